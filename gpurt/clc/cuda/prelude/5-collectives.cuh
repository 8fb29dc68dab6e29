// Sub-groups, which are warps, and what a sub-group or work-group does together.
// A mask may name lanes that a short last warp lacks: they count as having exited.

//: get_max_sub_group_size get_num_sub_groups get_sub_group_id get_sub_group_local_id get_sub_group_size
GPURT_INLINE uint get_max_sub_group_size() { return 32; }
GPURT_INLINE uint get_num_sub_groups() { return (items_in_group() + 31) / 32; }
GPURT_INLINE uint get_sub_group_id() { return item_in_group() / 32; }
GPURT_INLINE uint get_sub_group_local_id() { return item_in_group() % 32; }
GPURT_INLINE uint get_sub_group_size() {
    return items_in_group() % 32 && get_sub_group_id() == items_in_group() / 32 ? items_in_group() % 32 : 32;
}

//: sub_group_barrier
GPURT_INLINE void sub_group_barrier(uint) { __syncwarp(); }

//: sub_group_shuffle
template <class T> GPURT_INLINE T sub_group_shuffle(T x, uint lane, uint members = ~0u) {
    if constexpr (sizeof(T) == 8) return as<T>(__shfl_sync(members, as<ulong>(x), lane));
    else return as<T>(unsigned_of<T>(__shfl_sync(members, uint(as<unsigned_of<T>>(x)), lane)));
}
template <class T, int... I>
GPURT_INLINE GPURT_VECTOR sub_group_shuffle(GPURT_VECTOR v, uint lane, uint members = ~0u) {
    return {sub_group_shuffle(v.s[I], lane, members)...};
}

//: sub_group_non_uniform_broadcast
template <class T> GPURT_INLINE T sub_group_non_uniform_broadcast(T x, uint lane) {
    return sub_group_shuffle(x, lane, __activemask());
}

//: sub_group_ballot
GPURT_INLINE vec<uint, 0, 1, 2, 3> sub_group_ballot(int holds) { return {__ballot_sync(__activemask(), holds)}; }

//: Sum
struct Sum {
    template <class T> static GPURT_INLINE T of(T a, T b) { return T(wrapping(a) + wrapping(b)); }
    template <class T> static GPURT_INLINE T of_none() { return {}; }
};

//: Extreme Least Greatest
// As fmin and fmax do, these pass over NaN.
template <bool least> struct Extreme {
    template <class T> static GPURT_INLINE T of(T a, T b) { return (least ? b < a : b > a) || a != a ? b : a; }
    template <class T> static GPURT_INLINE T of_none() {
        if constexpr (is_real<T> || same_type<T, half>) return convert<T>(as<float>(least ? 0x7f800000u : 0xff800000u));
        else return least ? highest_of<T> : lowest_of<T>;
    }
};
using Least = Extreme<true>;
using Greatest = Extreme<false>;

//: sub_group_scan_inclusive
template <class Op, class T> GPURT_INLINE T sub_group_scan_inclusive(T x) {
    const uint lane = get_sub_group_local_id();
#pragma unroll
    for (uint step = 1; step < 32; step *= 2) {
        const T before = sub_group_shuffle(x, lane - step);
        if (lane >= step) x = Op::of(before, x);
    }
    return x;
}

//: sub_group_scan_exclusive
template <class Op, class T> GPURT_INLINE T sub_group_scan_exclusive(T x) {
    const T before = sub_group_shuffle(sub_group_scan_inclusive<Op>(x), get_sub_group_local_id() - 1);
    return get_sub_group_local_id() ? before : Op::template of_none<T>();
}

//: sub_group_reduce
template <class Op, class T> GPURT_INLINE T sub_group_reduce(T x) {
    if (get_sub_group_size() < 32) return sub_group_shuffle(sub_group_scan_inclusive<Op>(x), get_sub_group_size() - 1);
#pragma unroll
    for (uint step = 16; step; step /= 2) x = Op::of(x, sub_group_shuffle(x, get_sub_group_local_id() ^ step));
    return x;
}

//: group_scratch
// One value for each warp. local_memory.py counts its bytes.
__shared__ ulong group_scratch[32];

//: work_group_broadcast
template <class T> GPURT_INLINE T work_group_broadcast(T x, ulong item) {
    if (item_in_group() == item) *(T*)group_scratch = x;
    __syncthreads();
    x = *(T*)group_scratch;
    __syncthreads();
    return x;
}

//: over_sub_groups
// Combines the totals of the first `count` sub-groups. The last lane of each gives its `total`.
template <class Op, class T> GPURT_INLINE T over_sub_groups(T total, uint count) {
    T* totals = (T*)group_scratch;
    if (get_sub_group_local_id() == get_sub_group_size() - 1) totals[get_sub_group_id()] = total;
    __syncthreads();
    total = count ? totals[0] : Op::template of_none<T>();
    for (uint i = 1; i < count; i++) total = Op::of(total, totals[i]);
    __syncthreads();
    return total;
}

//: work_group_reduce
template <class Op, class T> GPURT_INLINE T work_group_reduce(T x) {
    return over_sub_groups<Op>(sub_group_reduce<Op>(x), get_num_sub_groups());
}

//: work_group_scan_inclusive
template <class Op, class T> GPURT_INLINE T work_group_scan_inclusive(T x) {
    x = sub_group_scan_inclusive<Op>(x);
    const T earlier = over_sub_groups<Op>(x, get_sub_group_id());
    return get_sub_group_id() ? Op::of(earlier, x) : x;
}

//: work_group_scan_exclusive
template <class Op, class T> GPURT_INLINE T work_group_scan_exclusive(T x) {
    x = sub_group_scan_inclusive<Op>(x);
    const T earlier = over_sub_groups<Op>(x, get_sub_group_id());
    const T before = sub_group_shuffle(x, get_sub_group_local_id() - 1);
    return !get_sub_group_local_id() ? earlier : get_sub_group_id() ? Op::of(earlier, before) : before;
}
