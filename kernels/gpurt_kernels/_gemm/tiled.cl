/* out = alpha op(a) op(b) + beta out, for GPUs.
 *
 * A work-group computes one TILE_M x TILE_N tile of the result, walking along k in slices of TILE_K. While
 * one slice is multiplied from local memory, the next is fetched into registers and then put in a second
 * buffer, so that a slice costs one barrier. Both operands lie there in float32 as [k][line], where a line
 * is a row of op(a) or a column of op(b).
 *
 * A work-item sums ITEM_M x ITEM_N results in registers, as 4 x 4 blocks. Each run of 32 work-items covers
 * one patch of the tile, four down and eight across, so that its reads of local memory are few and
 * contiguous. That is a layout for speed only: no sub-group width is assumed.
 *
 *     patch, for 8 x 8:   0  1 ..  7 |  0  1 ..  7       each number: a 4 x 4 block of that work-item
 *                         :          |  :
 *                        24 25 .. 31 | 24 25 .. 31
 *                        ------------+------------
 *                         0  1 ..  7 |  0  1 ..  7
 *                         :          |  :
 *
 * Edges cost the inner loop nothing. A line past the end repeats the last one, and its results are not
 * stored. The part of k that fills no whole slice goes first, padded with zeros.
 *
 * TILE_M, TILE_N, TILE_K, ITEM_M, ITEM_N   can be tuned, in multiples of 4.
 * A_ALONG_K, B_ALONG_K                     whether k is the operand's contiguous axis.
 */

#include "update.h"

#define GROUP ((TILE_M / ITEM_M) * (TILE_N / ITEM_N))
#define PATCH_M (4 * ITEM_M)
#define PATCH_N (8 * ITEM_N)

/* The quads (four neighbours in memory) that a work-item fetches from each slice. */
#define A_QUADS (TILE_M * TILE_K / 4 / GROUP)
#define B_QUADS (TILE_N * TILE_K / 4 / GROUP)

/* In float4. The spare one moves each k to other banks, for the stores that transpose. */
#define A_PITCH (TILE_M / 4 + 1)
#define B_PITCH (TILE_N / 4 + 1)

#if TILE_M % PATCH_M || TILE_N % PATCH_N || TILE_M * TILE_K % (4 * GROUP) || TILE_N * TILE_K % (4 * GROUP)
#error the tile must divide into whole patches, and its slices evenly among the work-items
#endif

/* Where this work-item's quad number `q` starts in a slice of `lines` lines: (line, k). */
INLINE int2 quad_start(bool along_k, int lines, int q)
{
    const uint index = (uint)get_local_id(0) + q * GROUP;
    if (along_k)
        return (int2)(index / (TILE_K / 4), index % (TILE_K / 4) * 4);
    return (int2)(index % (lines / 4) * 4, index / (lines / 4));
}

/* The last line at which a quad may start. */
INLINE int last_start(bool along_k, bool aligned, int extent)
{
    return aligned && !along_k ? extent - 4 : extent - 1;
}

/* fetch gives one quad, whose lanes past `last` repeat that one. fetch_first gives a quad of the first
 * slice, of which only `depth` values of k count. */
#define FETCHES(T)                                                                                          \
    OVERLOAD float4 fetch(bool aligned, global const T *from, int last)                                     \
    {                                                                                                       \
        if (aligned)                                                                                        \
            return load4(from);                                                                             \
        return (float4)(load1(from), load1(from + min(1, last)), load1(from + min(2, last)),                \
                        load1(from + min(3, last)));                                                        \
    }                                                                                                       \
                                                                                                            \
    OVERLOAD float4 fetch_first(bool along_k, bool aligned, global const T *from, int last, int k, int depth) \
    {                                                                                                       \
        if (k >= depth)                                                                                     \
            return 0.0f;                                                                                    \
        if (!along_k || aligned)                                                                            \
            return fetch(aligned, from, last);                                                              \
        return (float4)(load1(from), k + 1 < depth ? load1(from + 1) : 0.0f,                                \
                        k + 2 < depth ? load1(from + 2) : 0.0f, k + 3 < depth ? load1(from + 3) : 0.0f);    \
    }

FETCHES(float)
FETCHES(half)

INLINE void put(bool along_k, local float4 *slice, int pitch, int2 start, float4 quad)
{
    if (along_k) {
        local float *to = (local float *)(slice + start.y * pitch) + start.x;
        to[0] = quad.x;
        to[4 * pitch] = quad.y;
        to[8 * pitch] = quad.z;
        to[12 * pitch] = quad.w;
    } else {
        slice[start.y * pitch + start.x / 4] = quad;
    }
}

/* Adds one slice's products. `a` and `b` point at this work-item's first block. */
INLINE void multiply(local const float4 *a, local const float4 *b, float4 sums[ITEM_M][ITEM_N / 4])
{
#pragma unroll
    for (int i = 0; i < TILE_K; i++) {
        float4 b_quads[ITEM_N / 4];
#pragma unroll
        for (int c = 0; c < ITEM_N / 4; c++)
            b_quads[c] = b[i * B_PITCH + 8 * c];
#pragma unroll
        for (int r = 0; r < ITEM_M; r += 4) {
            const float4 a_quad = a[i * A_PITCH + r];
#pragma unroll
            for (int c = 0; c < ITEM_N / 4; c++) {
                sums[r + 0][c] += a_quad.x * b_quads[c];
                sums[r + 1][c] += a_quad.y * b_quads[c];
                sums[r + 2][c] += a_quad.z * b_quads[c];
                sums[r + 3][c] += a_quad.w * b_quads[c];
            }
        }
    }
}

/* Stores the first `count` lanes. */
INLINE void store(bool aligned, global OUT_TYPE *to, int count, float4 value, float beta)
{
    if (aligned) {
        update4(to, value, beta);
        return;
    }
    const float lanes[4] = {value.x, value.y, value.z, value.w};
#pragma unroll
    for (int i = 0; i < 4; i++)
        if (i < count)
            update1(to + i, lanes[i], beta);
}

INLINE void gemm(bool aligned, int m, int n, int k, float alpha, global const A_TYPE *restrict a,
                 global const B_TYPE *restrict b, float beta, global OUT_TYPE *restrict out, bool out_aligned,
                 local float4 *a_slices, local float4 *b_slices)
{
    const int tile_row = get_group_id(1) * TILE_M, tile_column = get_group_id(0) * TILE_N;
    const uint patch = (uint)get_local_id(0) / 32, seat = (uint)get_local_id(0) % 32;
    const int row = patch / (TILE_N / PATCH_N) * PATCH_M + seat / 8 * 4;
    const int column = patch % (TILE_N / PATCH_N) * PATCH_N + seat % 8 * 4;
    const bool has_results = tile_row + row < m && tile_column + column < n;

    const long a_step = A_ALONG_K ? 1 : m, b_step = B_ALONG_K ? 1 : n;
    const int first_depth = k % TILE_K;
    global const A_TYPE *a_from[A_QUADS];
    global const B_TYPE *b_from[B_QUADS];
    int a_last[A_QUADS], b_last[B_QUADS];
    float4 a_quads[A_QUADS], b_quads[B_QUADS];

    /* An empty first slice would only add zeros: start with a whole one. */
    const int depth = first_depth == 0 ? min(k, TILE_K) : first_depth;
#pragma unroll
    for (int q = 0; q < A_QUADS; q++) {
        const int2 start = quad_start(A_ALONG_K, TILE_M, q);
        const int line = min(tile_row + start.x, last_start(A_ALONG_K, aligned, m));
        a_from[q] = a + line * (A_ALONG_K ? (long)k : 1) + start.y * a_step;
        a_last[q] = A_ALONG_K ? 3 : m - 1 - line;
        a_quads[q] = fetch_first(A_ALONG_K, aligned, a_from[q], a_last[q], start.y, depth);
        put(A_ALONG_K, a_slices, A_PITCH, start, a_quads[q]);
        a_from[q] += depth * a_step;
    }
#pragma unroll
    for (int q = 0; q < B_QUADS; q++) {
        const int2 start = quad_start(B_ALONG_K, TILE_N, q);
        const int line = min(tile_column + start.x, last_start(B_ALONG_K, aligned, n));
        b_from[q] = b + line * (B_ALONG_K ? (long)k : 1) + start.y * b_step;
        b_last[q] = B_ALONG_K ? 3 : n - 1 - line;
        b_quads[q] = fetch_first(B_ALONG_K, aligned, b_from[q], b_last[q], start.y, depth);
        put(B_ALONG_K, b_slices, B_PITCH, start, b_quads[q]);
        b_from[q] += depth * b_step;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    float4 sums[ITEM_M][ITEM_N / 4];
#pragma unroll
    for (int r = 0; r < ITEM_M; r++)
#pragma unroll
        for (int c = 0; c < ITEM_N / 4; c++)
            sums[r][c] = 0.0f;

    int side = 0;
    for (int done = depth; done < k; done += TILE_K) {
#pragma unroll
        for (int q = 0; q < A_QUADS; q++) {
            a_quads[q] = fetch(aligned, a_from[q], a_last[q]);
            a_from[q] += TILE_K * a_step;
        }
#pragma unroll
        for (int q = 0; q < B_QUADS; q++) {
            b_quads[q] = fetch(aligned, b_from[q], b_last[q]);
            b_from[q] += TILE_K * b_step;
        }
        if (has_results)
            multiply(a_slices + side * TILE_K * A_PITCH + row / 4,
                     b_slices + side * TILE_K * B_PITCH + column / 4, sums);
        side ^= 1;
#pragma unroll
        for (int q = 0; q < A_QUADS; q++)
            put(A_ALONG_K, a_slices + side * TILE_K * A_PITCH, A_PITCH, quad_start(A_ALONG_K, TILE_M, q),
                a_quads[q]);
#pragma unroll
        for (int q = 0; q < B_QUADS; q++)
            put(B_ALONG_K, b_slices + side * TILE_K * B_PITCH, B_PITCH, quad_start(B_ALONG_K, TILE_N, q),
                b_quads[q]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (!has_results)
        return;
    multiply(a_slices + side * TILE_K * A_PITCH + row / 4, b_slices + side * TILE_K * B_PITCH + column / 4, sums);

#pragma unroll
    for (int r = 0; r < ITEM_M; r++) {
#pragma unroll
        for (int c = 0; c < ITEM_N / 4; c++) {
            const int i = tile_row + row + r / 4 * 16 + r % 4, j = tile_column + column + 32 * c;
            if (i < m && j < n)
                store(out_aligned, out + (long)i * n + j, n - j, alpha * sums[r][c], beta);
        }
    }
}

/* The two kernels differ in one constant: whether every row of a and b is whole, aligned quads. */
#define GEMM_KERNEL(name, aligned)                                                                        \
    kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))                                             \
    void name(int m, int n, int k, float alpha, global const A_TYPE *restrict a, long a_matrix,           \
              global const B_TYPE *restrict b, long b_matrix, float beta, global OUT_TYPE *restrict out,  \
              int out_aligned)                                                                            \
    {                                                                                                     \
        local float4 a_slices[2 * TILE_K * A_PITCH], b_slices[2 * TILE_K * B_PITCH];                      \
        const long matrix = get_group_id(2);                                                              \
        gemm(aligned, m, n, k, alpha, a + matrix * a_matrix, b + matrix * b_matrix, beta,                 \
             out + matrix * m * n, out_aligned, a_slices, b_slices);                                      \
    }

GEMM_KERNEL(gemm_tiled, false)
GEMM_KERNEL(gemm_tiled_aligned, true)
