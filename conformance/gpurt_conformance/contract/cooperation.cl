// Work-items that work together: through local memory, barriers and atomics.

#define GROUP 32

// Each group passes its values through three arrays, which must not overlap: out[i] = 111 * the value of
// the work-item opposite i. The byte array puts the alignment of the one after it to the test.
kernel void mirror(global const int *in, global int *out, local uchar *bytes, local int4 *quads) {
    local int declared[GROUP];
    size_t i = get_local_id(0), opposite = GROUP - 1 - i;
    int value = in[get_global_id(0)];
    declared[i] = value;
    bytes[i] = value;
    quads[i] = (int4)(value);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = declared[opposite] + 10 * bytes[opposite] + 100 * quads[opposite].w;
}

// Writes all `n` words of dynamic local memory, and sums what its neighbours wrote.
kernel void sweep(uint n, local uint *words, global uint *sums) {
    uint i = get_local_id(0), sum = 0;
    for (uint at = i; at < n; at += GROUP)
        words[at] = at;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint at = GROUP - 1 - i; at < n; at += GROUP)
        sum += words[at];
    sums[i] = sum;
}

// A scan of the first `used` values of each group. The rest of the tile is never written, nor used.
kernel void scan(uint used, global int *data) {
    local int tile[GROUP];
    uint i = get_local_id(0);
    if (i < used)
        tile[i] = data[get_global_id(0)];
    for (uint step = 1; step < used; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int earlier = i >= step && i < used ? tile[i - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < used)
            tile[i] += earlier;
    }
    if (i < used)
        data[get_global_id(0)] = tile[i];
}

// Four work-items write the lanes of one vector; after a barrier, each reads its neighbour's vector whole.
kernel void share_lanes(global float4 *quads, global float *sums) {
    size_t i = get_global_id(0);
    switch (i % 4) {
    case 0: quads[i / 4].x = i; break;
    case 1: quads[i / 4].y = 2 * i; break;
    case 2: quads[i / 4].z = 3 * i; break;
    default: quads[i / 4].w = 4 * i;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    float4 other = quads[i / 4 ^ 1];
    sums[i] = other.x + other.y + other.z + other.w;
}

kernel void copy_async(global const int *in, global int *out) {
    local int tile[GROUP];
    size_t first = get_group_id(0) * GROUP;
    event_t copied = async_work_group_copy(tile, in + first, GROUP, 0);
    wait_group_events(1, &copied);
    out[get_global_id(0)] = tile[GROUP - 1 - get_local_id(0)];
}

kernel void atomics(global const int *in, volatile global int *totals, global int *tickets,
                    global int *group_sums) {
    local int group_sum;
    size_t i = get_global_id(0);
    int value = in[i];
    if (get_local_id(0) == 0)
        group_sum = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&group_sum, value);
    atomic_add(totals + 0, value);
    atomic_sub(totals + 1, value);
    atomic_min(totals + 2, value);
    atomic_max(totals + 3, value);
    atomic_max((volatile global uint *)totals + 4, (uint)value);
    atomic_xor(totals + 5, value);
    atomic_or(totals + 6, 1 << i % 20);
    atomic_and(totals + 7, ~(1 << i % 20));
    atomic_dec(totals + 8);
    tickets[2 * i] = atomic_inc(totals + 9);
    tickets[2 * i + 1] = atomic_xchg(totals + 10, (int)i + 1);
    int seen = totals[11], assumed;
    do {
        assumed = seen;
        seen = atomic_cmpxchg(totals + 11, assumed, as_int(as_float(assumed) + 1));
    } while (seen != assumed);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0)
        group_sums[get_group_id(0)] = group_sum;
}

#ifdef GPURT_HAS_INT64_ATOMICS
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
kernel void long_atomics(global const long *in, volatile global long *totals) {
    atom_add(totals, in[get_global_id(0)]);
    atom_max(totals + 1, in[get_global_id(0)]);
}
#endif
