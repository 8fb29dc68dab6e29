// The primitives of <gpurt/intrinsics.h> on packed values, matrices and copies.

#include <gpurt/intrinsics.h>

// Eight halves a work-item, unpacked whole, in fours and in twos.
kernel void unpack(global const uint4 *in, global float8 *out) {
    size_t i = get_global_id(0), n = get_global_size(0);
    uint4 x = in[i];
    out[i] = gpurt_unpack_half8(x);
    out[n + i] = (float8)(gpurt_unpack_half4(x.lo), gpurt_unpack_half4(x.hi));
    out[2 * n + i] = (float8)(gpurt_unpack_half2(x.x), gpurt_unpack_half2(x.y), gpurt_unpack_half2(x.z),
                              gpurt_unpack_half2(x.w));
}

kernel void pack(global const float8 *in, global uint4 *out) {
    size_t i = get_global_id(0), n = get_global_size(0);
    float8 x = in[i];
    out[i] = gpurt_pack_half8(x);
    out[n + i] = (uint4)(gpurt_pack_half4(x.lo), gpurt_pack_half4(x.hi));
    out[2 * n + i] = (uint4)(gpurt_pack_half2(x.s01), gpurt_pack_half2(x.s23), gpurt_pack_half2(x.s45),
                             gpurt_pack_half2(x.s67));
}

kernel void subtract(global const uint *x, global const uint *y, global uint *out) {
    size_t i = get_global_id(0);
    out[i] = gpurt_subtract_half2(x[i], y[i]);
}

kernel void powers(global float *x) {
    size_t i = get_global_id(0);
    x[i] = gpurt_exp2(x[i]);
}

kernel void reciprocals(global float *x) {
    size_t i = get_global_id(0);
    x[i] = gpurt_reciprocal(x[i]);
}

kernel void load_once(global const uint4 *in, global uint4 *out) {
    size_t i = get_global_id(0);
    out[i] = gpurt_load_once(in + i);
}

kernel void nibbles(global const uint *words, global float8 *floats, global uint4 *halves) {
    size_t i = get_global_id(0);
    floats[i] = gpurt_nibbles_to_float8(words[i]);
    halves[i] = gpurt_nibbles_to_half8(words[i]);
    halves[get_global_size(0) + i] = gpurt_unsigned_nibbles_to_half8(words[i]);
}

// Two batches in flight, for one group of 32. Every third copy of the second is unwanted.
kernel void copies(global const uint4 *in, global uint4 *out) {
    local uint4 tile[2][32];
    size_t i = get_local_id(0);
    tile[1][i] = 7;
    gpurt_copy_async(&tile[0][i], in + i);
    gpurt_copy_commit();
    gpurt_copy_async_or_zero(&tile[1][i], in + 32 + i, i % 3 != 0);
    gpurt_copy_commit();
    gpurt_copy_wait(1);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[0][31 - i];
    gpurt_copy_commit();
    gpurt_copy_wait(1);  // The newest batch is the empty one.
    barrier(CLK_LOCAL_MEM_FENCE);
    out[32 + i] = tile[1][31 - i];
    gpurt_copy_wait(0);
}

#ifdef GPURT_HAS_MMA
kernel void matrix_step(global const uint4 *a, global const uint2 *b, global float4 *c) {
    size_t i = 32 * gpurt_sub_group_id() + gpurt_lane_id();
    c[i] = gpurt_mma_16x8x16(a[i], b[i], c[i]);
}

kernel void bfloat16_step(global const uint4 *a, global const uint2 *b, global float4 *c) {
    size_t i = 32 * gpurt_sub_group_id() + gpurt_lane_id();
    c[i] = gpurt_mma_16x8x16_bfloat16(a[i], b[i], c[i]);
}

// The rows lie in local memory in reverse, so that only each lane's own pointer finds them.
kernel void load_matrices(global const uint4 *rows, global uint4 *plain, global uint4 *transposed) {
    local uint4 tile[64];
    size_t i = 32 * gpurt_sub_group_id() + gpurt_lane_id();
    tile[63 - i] = rows[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    plain[i] = gpurt_load_matrices(tile + 63 - i);
    transposed[i] = gpurt_load_matrices_transposed(tile + 63 - i);
}
#endif

#ifdef GPURT_HAS_PANEL_MMA
// Two crews, with a panel of a each.
kernel void panels(global const uint4 *in, int a_along_k, int b_along_k, global float4 *out) {
    local uint4 panels[4 * 512] __attribute__((aligned(1024)));
    size_t i = 32 * gpurt_sub_group_id() + gpurt_lane_id();
    for (size_t chunk = i; chunk < 4 * 512; chunk += 256)
        panels[chunk ^ chunk / 8 % 8] = in[chunk];
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 sums[16];
    for (int j = 0; j < 16; j++)
        sums[j] = out[16 * i + j];
    gpurt_multiply_panels(sums, panels + i / 128 * 512, a_along_k, panels + 2 * 512, b_along_k);
    for (int j = 0; j < 16; j++)
        out[16 * i + j] = sums[j];
}
#endif
