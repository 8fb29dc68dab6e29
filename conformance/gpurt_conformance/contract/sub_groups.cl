// Sub-groups, through <gpurt/intrinsics.h> and through cl_khr_subgroups. WIDTH, if defined, requires a width.

#include <gpurt/intrinsics.h>

#ifdef WIDTH
#define AT_WIDTH __attribute__((intel_reqd_sub_group_size(WIDTH)))
#else
#define AT_WIDTH
#endif

#define MOST_ITEMS 128

// The sum, least and greatest of x as a float, an int and a uint.
#define REDUCE_ALL(reduce) \
    *row++ = reduce(sum, (float)x, floats), *row++ = reduce(min, (float)x, floats); \
    *row++ = reduce(max, (float)x, floats); \
    *row++ = reduce(sum, x, ints), *row++ = reduce(min, x, ints), *row++ = reduce(max, x, ints); \
    *row++ = reduce(sum, (uint)x, uints), *row++ = reduce(min, (uint)x, uints); \
    *row++ = reduce(max, (uint)x, uints)

#define OVER_WORK_GROUP(name, x, scratch) gpurt_work_group_##name(x, scratch)
#define OVER_SUB_GROUP(name, x, scratch) gpurt_sub_group_##name(x)

AT_WIDTH kernel void work_group_reductions(global const int *in, global int *table) {
    local float floats[MOST_ITEMS];
    local int ints[MOST_ITEMS];
    local uint uints[MOST_ITEMS];
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    global int *row = table + 11 * i;
    int x = in[i];
    REDUCE_ALL(OVER_WORK_GROUP);
    *row++ = gpurt_work_group_min(x % 2 ? NAN : x, floats);
    *row++ = gpurt_work_group_max(x % 2 ? NAN : x, floats);
}

#ifdef GPURT_HAS_SHUFFLE
AT_WIDTH kernel void shuffles(global const int *in, global int *table) {
    global int *row = table + 19 * get_global_id(0);
    int x = in[get_global_id(0)];
    uint lane = gpurt_lane_id(), size = gpurt_sub_group_size();
    *row++ = gpurt_sub_group_id(), *row++ = lane, *row++ = size, *row++ = gpurt_sub_group_count();
    REDUCE_ALL(OVER_SUB_GROUP);
    uint next = (lane + 1) % size;
    *row++ = gpurt_shuffle((float)x, next), *row++ = gpurt_shuffle(x, next), *row++ = gpurt_shuffle((uint)x, next);
    *row++ = gpurt_shuffle_xor((float)x, 1), *row++ = gpurt_shuffle_xor(x, 2);
    *row++ = gpurt_shuffle_xor((uint)x, 3);
}
#endif

#ifdef GPURT_HAS_SUB_GROUPS
AT_WIDTH kernel void collectives(global const int *in, global int *table) {
    global int *row = table + 9 * get_global_id(0);
    int x = in[get_global_id(0)];
    *row++ = get_sub_group_id(), *row++ = get_sub_group_local_id();
    *row++ = get_sub_group_size(), *row++ = get_num_sub_groups();
    *row++ = sub_group_reduce_add(x), *row++ = sub_group_scan_inclusive_add(x);
    *row++ = sub_group_scan_exclusive_add(x), *row++ = sub_group_broadcast(x, 1);
    local int mailbox[MOST_ITEMS];
    local int *own = mailbox + get_sub_group_id() * get_max_sub_group_size();
    own[get_sub_group_local_id()] = x;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    *row++ = own[get_sub_group_local_id() ^ 1];
}
#endif
