// Each work-item writes all that it can ask about its place, as one row of a table.

#define AXES 3  // Whatever the grid's rank: the answers for the axes that it lacks are defined too.
#define ROW (1 + 7 * AXES)

// The row comes from a counter, so that wrong ids show as wrong values, and not as wild writes.
void describe(uint rows, global uint *count, global ulong *table) {
    uint index = atomic_inc(count);
    if (index >= rows)
        return;
    global ulong *row = table + (size_t)index * ROW;
    *row++ = get_work_dim();
#define ASK(query) *row++ = query(0), *row++ = query(1), *row++ = query(2)
    ASK(get_global_id);
    ASK(get_local_id);
    ASK(get_group_id);
    ASK(get_global_size);
    ASK(get_local_size);
    ASK(get_num_groups);
    ASK(get_global_offset);
}

kernel void whereabouts(uint rows, global uint *count, global ulong *table) {
    describe(rows, count, table);
}

__attribute__((reqd_work_group_size(4, 2, 1)))
kernel void whereabouts_in_4_by_2(uint rows, global uint *count, global ulong *table) {
    describe(rows, count, table);
}

// For grids too long for a table: each group adds to its own slot what it thinks its place is.
kernel void tally_groups(uint axis, uint slots, global uint *tally) {
    size_t group = get_group_id(axis);
    if (group < slots)
        atomic_add(tally + group, (uint)(get_global_id(axis) + get_num_groups(axis)));
}
