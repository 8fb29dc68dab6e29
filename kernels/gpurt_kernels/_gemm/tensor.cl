/* out = alpha op(a) op(b) + beta out, for float16 operands on tensor cores.
 *
 * A work-group of four sub-groups computes one square tile of the result, a quarter each, walking along k
 * in slices of TILE_K. Asynchronous copies keep STAGES - 1 slices on their way to local memory while one
 * is multiplied, so a slice costs one barrier.
 *
 * Operands move in chunks of eight halves and keep their layout: a slice is [line][k] if k is contiguous,
 * else [k][line], and the matrix load transposes the latter. A line is a row of op(a) or a column of op(b).
 * Each row's chunks are permuted, so that the eight rows of a matrix load fall on different banks:
 *
 *     row 0   0 1 2 3 4 5 6 7
 *     row 1   1 0 3 2 5 4 7 6        chunk ^ row
 *     row 2   2 3 0 1 6 7 4 5
 *
 * Chunks past an edge are zeros. An operand whose rows are not whole, aligned chunks goes through
 * gemm_pad_rows first.
 *
 * LARGE_TILE, SMALL_TILE   64 or 128. The small one is for results too small to fill the device.
 * STAGES                   2 or more, as local memory allows.
 * A_ALONG_K, B_ALONG_K     whether k is the operand's contiguous axis.
 */

#include "update.h"

#define GROUP 128
#define TILE_K 32
#define SLICE_CHUNKS(tile) ((tile) * TILE_K / 8)

/* The 16 x 16 blocks along one side of a sub-group's quarter. */
#define BLOCKS(tile) ((tile) / 32)
#define MOST_BLOCKS BLOCKS(LARGE_TILE)

/* Copies `rows` rows of `length` halves to rows of whole chunks, padded with zeros. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void gemm_pad_rows(long rows, int length, global const half *from, global half *to)
{
    const int chunks = PARTS(length, 8);
    for (long i = get_global_id(0); i < rows * chunks; i += get_global_size(0)) {
        const int start = i % chunks * 8;
        store8(to + 8 * i, load8_first(from + i / chunks * length + start, length - start, 0.0f));
    }
}

INLINE uint row_chunks(bool along_k, int tile)
{
    return (along_k ? TILE_K : tile) / 8;
}

/* Where a chunk lies in its slice. Two rows of four chunks fill the banks as one of eight does. */
INLINE uint place(uint width, uint row, uint chunk)
{
    return row * width + (chunk ^ (width == 4 ? row / 2 % 4 : row % 8));
}

/* Starts this work-item's copies of the slice at `from`, of which `lines` x `depth` values exist. */
INLINE void fetch(bool along_k, int tile, local uint4 *slice, global const uint4 *from, long pitch, int lines,
                  int depth)
{
    const uint width = row_chunks(along_k, tile), item = get_local_id(0);
    const int chunk = item % width;
#pragma unroll
    for (int pass = 0; pass < SLICE_CHUNKS(tile) / GROUP; pass++) {
        const int row = item / width + pass * (GROUP / width);
        const bool exists = row < (along_k ? lines : depth) && 8 * chunk < (along_k ? depth : lines);
        gpurt_copy_async_or_zero(slice + place(width, row, chunk), from + row * pitch + chunk, exists);
    }
}

/* The 16 x 16 block at (line, k): for a, the matrix step's operand; for b, two of them side by side. */
INLINE uint4 load_block(bool is_a, bool along_k, int tile, local const uint4 *slice, uint line, uint k)
{
    const uint width = row_chunks(along_k, tile), lane = (uint)get_local_id(0) % 32;
    line += 8 * (is_a ? lane / 8 % 2 : lane / 16);
    k += 8 * (is_a ? lane / 16 : lane / 8 % 2);
    if (along_k)
        return gpurt_load_matrices(slice + place(width, line + lane % 8, k / 8));
    return gpurt_load_matrices_transposed(slice + place(width, k + lane % 8, line / 8));
}

/* Adds one slice's products to the quarter that starts at (row, column).
 *
 * Tensor cores cut off the bits that they can't keep, so the error of a long sum of one sign would grow
 * with k and not with its root. Each slice is therefore summed from zero, and then added with rounding. */
INLINE void multiply(int tile, local const uint4 *a, local const uint4 *b, uint row, uint column,
                     float4 sums[MOST_BLOCKS][2 * MOST_BLOCKS])
{
    uint4 b_near[MOST_BLOCKS], b_far[MOST_BLOCKS];
#pragma unroll
    for (int c = 0; c < BLOCKS(tile); c++) {
        b_near[c] = load_block(false, B_ALONG_K, tile, b, column + 16 * c, 0);
        b_far[c] = load_block(false, B_ALONG_K, tile, b, column + 16 * c, 16);
    }
#pragma unroll
    for (int r = 0; r < BLOCKS(tile); r++) {
        const uint4 a_near = load_block(true, A_ALONG_K, tile, a, row + 16 * r, 0);
        const uint4 a_far = load_block(true, A_ALONG_K, tile, a, row + 16 * r, 16);
#pragma unroll
        for (int c = 0; c < BLOCKS(tile); c++) {
            const float4 left = gpurt_mma_16x8x16(a_near, b_near[c].lo, 0.0f);
            const float4 right = gpurt_mma_16x8x16(a_near, b_near[c].hi, 0.0f);
            sums[r][2 * c] += gpurt_mma_16x8x16(a_far, b_far[c].lo, left);
            sums[r][2 * c + 1] += gpurt_mma_16x8x16(a_far, b_far[c].hi, right);
        }
    }
}

/* Stores two neighbours in a row of the result, if they exist. */
INLINE void store_pair(global OUT_TYPE *out, bool aligned, int m, int n, int i, int j, float2 value, float beta)
{
    if (i >= m || j >= n)
        return;
    out += (long)i * n + j;
    if (aligned) {
        update2(out, value, beta);
        return;
    }
    update1(out, value.x, beta);
    if (j + 1 < n)
        update1(out + 1, value.y, beta);
}

/* A pitch is the chunks from one row to the next. */
INLINE void gemm(int tile, int m, int n, int k, float alpha, global const uint4 *a, long a_pitch,
                 global const uint4 *b, long b_pitch, float beta, global OUT_TYPE *out, bool out_aligned,
                 local uint4 *a_slices, local uint4 *b_slices)
{
    const int tile_row = get_group_id(1) * tile, tile_column = get_group_id(0) * tile;
    const uint quarter = (uint)get_local_id(0) / 32, lane = (uint)get_local_id(0) % 32;
    const int row = quarter / 2 * (tile / 2), column = quarter % 2 * (tile / 2);
    const bool has_results = tile_row + row < m && tile_column + column < n;
    a += A_ALONG_K ? tile_row * a_pitch : tile_row / 8;
    b += B_ALONG_K ? tile_column * b_pitch : tile_column / 8;

    float4 sums[MOST_BLOCKS][2 * MOST_BLOCKS];
#pragma unroll
    for (int r = 0; r < BLOCKS(tile); r++)
#pragma unroll
        for (int c = 0; c < 2 * BLOCKS(tile); c++)
            sums[r][c] = 0.0f;

    /* Each turn fills one stage, and multiplies the next: the one that was filled longest ago. */
    int stage = 0;
    for (int fetched = 0; fetched < k + (STAGES - 1) * TILE_K; fetched += TILE_K) {
        gpurt_copy_wait(STAGES - 2);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (fetched < k) {
            fetch(A_ALONG_K, tile, a_slices + stage * SLICE_CHUNKS(tile), a, a_pitch, m - tile_row, k - fetched);
            fetch(B_ALONG_K, tile, b_slices + stage * SLICE_CHUNKS(tile), b, b_pitch, n - tile_column, k - fetched);
            a += A_ALONG_K ? TILE_K / 8 : TILE_K * a_pitch;
            b += B_ALONG_K ? TILE_K / 8 : TILE_K * b_pitch;
        }
        gpurt_copy_commit();
        stage = stage == STAGES - 1 ? 0 : stage + 1;
        if (has_results && fetched >= (STAGES - 1) * TILE_K)
            multiply(tile, a_slices + stage * SLICE_CHUNKS(tile), b_slices + stage * SLICE_CHUNKS(tile), row, column,
                     sums);
    }

#pragma unroll
    for (int r = 0; r < BLOCKS(tile); r++) {
#pragma unroll
        for (int c = 0; c < 2 * BLOCKS(tile); c++) {
            const int i = tile_row + row + 16 * r + lane / 4, j = tile_column + column + 8 * c + lane % 4 * 2;
            store_pair(out, out_aligned, m, n, i, j, alpha * sums[r][c].lo, beta);
            store_pair(out, out_aligned, m, n, i + 8, j, alpha * sums[r][c].hi, beta);
        }
    }
}

#define GEMM_KERNEL(name, tile)                                                                           \
    kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))                                             \
    void name(int m, int n, int k, float alpha, global const half *a, long a_matrix, int a_length,        \
              global const half *b, long b_matrix, int b_length, float beta, global OUT_TYPE *out,        \
              int out_aligned)                                                                            \
    {                                                                                                     \
        local uint4 a_slices[STAGES * SLICE_CHUNKS(tile)] __attribute__((aligned(128)));                  \
        local uint4 b_slices[STAGES * SLICE_CHUNKS(tile)] __attribute__((aligned(128)));                  \
        const long matrix = get_group_id(2);                                                              \
        gemm(tile, m, n, k, alpha, (global const uint4 *)(a + matrix * a_matrix), a_length / 8,           \
             (global const uint4 *)(b + matrix * b_matrix), b_length / 8, beta, out + matrix * m * n,     \
             out_aligned, a_slices, b_slices);                                                            \
    }

GEMM_KERNEL(gemm_tensor, LARGE_TILE)
GEMM_KERNEL(gemm_tensor_small, SMALL_TILE)
