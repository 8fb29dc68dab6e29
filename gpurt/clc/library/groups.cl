// Functions of work-groups and sub-groups.
//
// Votes, ballots and clusters are written over reductions and shuffles, which all of the sub-group must
// reach. The extensions that define them ask less, so their macros are not defined.

size_t get_local_linear_id(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}

size_t get_global_linear_id(void) {
    size_t x = get_global_id(0) - get_global_offset(0);
    size_t y = get_global_id(1) - get_global_offset(1);
    size_t z = get_global_id(2) - get_global_offset(2);
    return (z * get_global_size(1) + y) * get_global_size(0) + x;
}

int work_group_all(int holds) { return work_group_reduce_min(holds != 0); }
int work_group_any(int holds) { return work_group_reduce_max(holds != 0); }
int sub_group_all(int holds) { return sub_group_reduce_min(holds != 0); }
int sub_group_any(int holds) { return sub_group_reduce_max(holds != 0); }

T sub_group_shuffle_xor(T x, uint mask) { return sub_group_shuffle(x, get_sub_group_local_id() ^ mask); }
T sub_group_shuffle_up(T x, uint delta) { return sub_group_shuffle(x, get_sub_group_local_id() - delta); }
T sub_group_shuffle_down(T x, uint delta) { return sub_group_shuffle(x, get_sub_group_local_id() + delta); }

// cl_khr_subgroup_non_uniform_vote

int sub_group_elect(void) {
    uint id = get_sub_group_local_id();
    return id == sub_group_reduce_min(id);
}

int sub_group_non_uniform_all(int holds) { return sub_group_all(holds); }
int sub_group_non_uniform_any(int holds) { return sub_group_any(holds); }
int sub_group_non_uniform_all_equal(T x) { return sub_group_all(x == sub_group_broadcast_first(x)); }

// cl_khr_subgroup_ballot

T sub_group_broadcast_first(T x) {
    return sub_group_broadcast(x, sub_group_reduce_min(get_sub_group_local_id()));
}

uint4 get_sub_group_lt_mask(void) { return BALLOT_BELOW(get_sub_group_local_id()); }
uint4 get_sub_group_le_mask(void) { return BALLOT_BELOW(get_sub_group_local_id() + 1); }
uint4 get_sub_group_eq_mask(void) { return get_sub_group_le_mask() ^ get_sub_group_lt_mask(); }
uint4 get_sub_group_ge_mask(void) { return BALLOT_BELOW(get_max_sub_group_size()) ^ get_sub_group_lt_mask(); }
uint4 get_sub_group_gt_mask(void) { return BALLOT_BELOW(get_max_sub_group_size()) ^ get_sub_group_le_mask(); }

uint4 sub_group_ballot(int holds) {
    uint4 own = get_sub_group_eq_mask() * (uint)(holds != 0);
    return (uint4)(sub_group_reduce_add(own.x), sub_group_reduce_add(own.y),
                   sub_group_reduce_add(own.z), sub_group_reduce_add(own.w));
}

int sub_group_ballot_bit_extract(uint4 ballot, uint bit) { return ballot[bit / 32 % 4] >> bit & 1; }
int sub_group_inverse_ballot(uint4 ballot) { return any((ballot & get_sub_group_eq_mask()) != 0); }

uint sub_group_ballot_bit_count(uint4 ballot) {
    uint4 counts = popcount(ballot & BALLOT_BELOW(get_sub_group_size()));
    return FOLD_4(ADD, counts);
}

uint sub_group_ballot_inclusive_scan(uint4 ballot) {
    return sub_group_ballot_bit_count(ballot & get_sub_group_le_mask());
}

uint sub_group_ballot_exclusive_scan(uint4 ballot) {
    return sub_group_ballot_bit_count(ballot & get_sub_group_lt_mask());
}

uint sub_group_ballot_find_lsb(uint4 ballot) {
    ballot &= BALLOT_BELOW(get_sub_group_size());
    int4 bits = ballot != 0 ? BALLOT_WORDS + as_int4(ctz(ballot)) : INT_MAX;
    return FOLD_4(min, bits);
}

uint sub_group_ballot_find_msb(uint4 ballot) {
    ballot &= BALLOT_BELOW(get_sub_group_size());
    int4 bits = ballot != 0 ? BALLOT_WORDS + 31 - as_int4(clz(ballot)) : -1;
    return FOLD_4(max, bits);
}

// cl_khr_subgroup_clustered_reduce

T sub_group_clustered_reduce_add(T x, uint size) { return CLUSTERED(ADD, x, size); }
T sub_group_clustered_reduce_mul(T x, uint size) { return CLUSTERED(MULTIPLY, x, size); }
T sub_group_clustered_reduce_min(T x, uint size) { return CLUSTERED(min, x, size); }
T sub_group_clustered_reduce_max(T x, uint size) { return CLUSTERED(max, x, size); }
T sub_group_clustered_reduce_and(T x, uint size) { return CLUSTERED(AND, x, size); }
T sub_group_clustered_reduce_or(T x, uint size) { return CLUSTERED(OR, x, size); }
T sub_group_clustered_reduce_xor(T x, uint size) { return CLUSTERED(XOR, x, size); }
T sub_group_clustered_reduce_logical_and(T x, uint size) { return CLUSTERED(AND, x != 0, size); }
T sub_group_clustered_reduce_logical_or(T x, uint size) { return CLUSTERED(OR, x != 0, size); }
T sub_group_clustered_reduce_logical_xor(T x, uint size) { return CLUSTERED(XOR, x != 0, size); }
