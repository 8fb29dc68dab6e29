/* out = alpha op(a) op(b) + beta out, for float16 operands on tensor cores.
 *
 * A work-group of four sub-groups computes one square tile of the result, a quarter each, walking along k
 * in slices of TILE_K. A slice goes from its stage in local memory to registers all at once, which frees the
 * stage: asynchronous copies are then filling all STAGES of them while the slice is multiplied.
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
 * STAGES                   as local memory allows. Three were no faster than two on an H200.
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
    const int row = item / width, chunk = item % width, rows_a_pass = GROUP / width;
    slice += place(width, row, chunk);
    from += row * pitch + chunk;
    if (lines >= tile && depth >= TILE_K) {
#pragma unroll
        for (int pass = 0; pass < SLICE_CHUNKS(tile) / GROUP; pass++)
            gpurt_copy_async(slice + pass * GROUP, from + pass * rows_a_pass * pitch);
    } else if (depth > 0) {
        const int rows = 8 * chunk < (along_k ? depth : lines) ? (along_k ? lines : depth) : 0;
#pragma unroll 1
        for (int pass = 0; pass < SLICE_CHUNKS(tile) / GROUP; pass++)
            gpurt_copy_async_or_zero(slice + pass * GROUP, from + pass * rows_a_pass * pitch,
                                     row + pass * rows_a_pass < rows);
    }
}

/* The 16 x 16 block at (line, k): for a, the matrix step's operand; for b, two of them side by side. */
INLINE uint4 load_block(bool is_a, bool along_k, int tile, local const uint4 *slice, uint line, uint k)
{
    const uint width = row_chunks(along_k, tile), lane = (uint)get_local_id(0) % 32;
    const uint far_lines = is_a ? lane / 8 % 2 : lane / 16, far_k = is_a ? lane / 16 : lane / 8 % 2;
    if (along_k)
        return gpurt_load_matrices(slice + place(width, 8 * far_lines + lane % 8, k / 8 + far_k) + line * width);
    return gpurt_load_matrices_transposed(slice + place(width, 8 * far_k + lane % 8, line / 8 + far_lines) +
                                          k * width);
}

/* A sub-group's part of one slice: the blocks from `line` on, for each half of k. */
INLINE void load_blocks(bool is_a, bool along_k, int tile, local const uint4 *slice, uint line,
                        uint4 blocks[MOST_BLOCKS][2])
{
#pragma unroll
    for (int i = 0; i < BLOCKS(tile); i++) {
        blocks[i][0] = load_block(is_a, along_k, tile, slice, line + 16 * i, 0);
        blocks[i][1] = load_block(is_a, along_k, tile, slice, line + 16 * i, 16);
    }
}

/* Adds one slice's products.
 *
 * Tensor cores cut off the bits that they can't keep, so the error of a long sum of one sign would grow
 * with k and not with its root. Each slice is therefore summed from zero, and then added with rounding. */
INLINE void multiply(int tile, uint4 a[MOST_BLOCKS][2], uint4 b[MOST_BLOCKS][2],
                     float4 sums[MOST_BLOCKS][2 * MOST_BLOCKS])
{
#pragma unroll
    for (int r = 0; r < BLOCKS(tile); r++) {
#pragma unroll
        for (int c = 0; c < BLOCKS(tile); c++) {
            const float4 left = gpurt_mma_16x8x16(a[r][0], b[c][0].lo, 0.0f);
            const float4 right = gpurt_mma_16x8x16(a[r][0], b[c][0].hi, 0.0f);
            sums[r][2 * c] += gpurt_mma_16x8x16(a[r][1], b[c][1].lo, left);
            sums[r][2 * c + 1] += gpurt_mma_16x8x16(a[r][1], b[c][1].hi, right);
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
    a += A_ALONG_K ? tile_row * a_pitch : tile_row / 8;
    b += B_ALONG_K ? tile_column * b_pitch : tile_column / 8;
    const long a_step = A_ALONG_K ? TILE_K / 8 : TILE_K * a_pitch;
    const long b_step = B_ALONG_K ? TILE_K / 8 : TILE_K * b_pitch;

    float4 sums[MOST_BLOCKS][2 * MOST_BLOCKS];
#pragma unroll
    for (int r = 0; r < BLOCKS(tile); r++)
#pragma unroll
        for (int c = 0; c < 2 * BLOCKS(tile); c++)
            sums[r][c] = 0.0f;

    /* `left` counts the values of k that are still to be fetched. Each slice is one batch of copies. */
    int left = k;
#pragma unroll
    for (int stage = 0; stage < STAGES; stage++, left -= TILE_K, a += a_step, b += b_step) {
        fetch(A_ALONG_K, tile, a_slices + stage * SLICE_CHUNKS(tile), a, a_pitch, m - tile_row, left);
        fetch(B_ALONG_K, tile, b_slices + stage * SLICE_CHUNKS(tile), b, b_pitch, n - tile_column, left);
        gpurt_copy_commit();
    }

    for (int stage = 0; left + STAGES * TILE_K > 0; stage = (stage + 1) % STAGES) {
        local uint4 *a_slice = a_slices + stage * SLICE_CHUNKS(tile);
        local uint4 *b_slice = b_slices + stage * SLICE_CHUNKS(tile);
        uint4 a_blocks[MOST_BLOCKS][2], b_blocks[MOST_BLOCKS][2];
        gpurt_copy_wait(STAGES - 1);
        barrier(CLK_LOCAL_MEM_FENCE);
        load_blocks(true, A_ALONG_K, tile, a_slice, row, a_blocks);
        load_blocks(false, B_ALONG_K, tile, b_slice, column, b_blocks);
        barrier(CLK_LOCAL_MEM_FENCE);

        fetch(A_ALONG_K, tile, a_slice, a, a_pitch, m - tile_row, left);
        fetch(B_ALONG_K, tile, b_slice, b, b_pitch, n - tile_column, left);
        gpurt_copy_commit();
        left -= TILE_K;
        a += a_step;
        b += b_step;
        multiply(tile, a_blocks, b_blocks, sums);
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

/* The slices start on a cache line, so that no line of an operand is split between two rows of banks. */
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
