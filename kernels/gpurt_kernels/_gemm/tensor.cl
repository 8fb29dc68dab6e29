/* gemm for 16-bit operands on tensor cores.
 *
 * A work-group of four sub-groups computes one tile of the result, a quarter each, walking along k in slices
 * of 32. A slice goes from its stage in local memory to registers all at once, which frees the stage:
 * asynchronous copies are then filling all of them while the slice is multiplied. So two stages are enough,
 * where local memory is small.
 *
 * TILE_M, TILE_N   64 or 128. halves.h has more parameters.
 * FAST             whether the tensor cores keep the sums from one slice to the next.
 */

#define GROUP 128
#define PATCH_M (TILE_M / 2)
#define PATCH_N (TILE_N / 2)

#include "halves.h"

/* A patch in blocks of 16 x 16. */
#define ROWS (PATCH_M / 16)
#define COLUMNS (PATCH_N / 16)

#if TILE_K != 32
#error a slice must be two blocks deep
#endif

#if A_CODE == BFLOAT16
#define mma gpurt_mma_16x8x16_bfloat16
#else
#define mma gpurt_mma_16x8x16
#endif

/* The chunk at which this lane points for the first block of the patch that starts at `line`. */
INLINE uint first_place(bool is_a, uint line)
{
    const uint lane = (uint)get_local_id(0) % 32;
    const uint far_lines = is_a ? lane / 8 % 2 : lane / 16, far_k = is_a ? lane / 16 : lane / 8 % 2;
    if (is_a ? A_ALONG_K : B_ALONG_K)
        return place(true, line + 8 * far_lines + lane % 8, far_k);
    return place(false, 8 * far_k + lane % 8, line / 8 + far_lines);
}

/* The two blocks at `line` of a patch: for a, the MMA's operands; for b, pairs of them. Every place
 * follows from the `first`, so that one register holds them all. */
INLINE void load_blocks(bool along_k, local const uint4 *stage, uint first, uint line, uint4 blocks[2])
{
#pragma unroll
    for (int k = 0; k < TILE_K; k += 16) {
        if (along_k)
            blocks[k / 16] = gpurt_load_matrices(stage + (first ^ k / 8) + place(true, line, 0));
        else
            blocks[k / 16] = gpurt_load_matrices_transposed(stage + (first ^ line / 8) + place(false, k, 0));
    }
}

/* Adds one slice's products to a row of blocks.
 *
 * Tensor cores cut off the bits that they can't keep, so the error of a long sum of one sign would grow
 * with k and not with its root. Under the strict bound each slice is therefore summed from zero, and then added
 * with rounding. */
INLINE void multiply(const uint4 a[2], uint4 b[COLUMNS][2], float4 sums[2 * COLUMNS])
{
#if FAST
    FOR_EACH(k, 2) FOR_EACH(c, COLUMNS) {
        sums[2 * c] = mma(a[k], b[c][k].lo, sums[2 * c]);
        sums[2 * c + 1] = mma(a[k], b[c][k].hi, sums[2 * c + 1]);
    }
#else
    FOR_EACH(c, COLUMNS) {
        const float4 left = mma(a[0], b[c][0].lo, 0.0f), right = mma(a[0], b[c][0].hi, 0.0f);
        sums[2 * c] += mma(a[1], b[c][1].lo, left);
        sums[2 * c + 1] += mma(a[1], b[c][1].hi, right);
    }
#endif
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void gemm_halves(int m, int n, int k, int span, float alpha, Batch batch, global const A_TYPE *a, int a_pitch,
                 global const B_TYPE *b, int b_pitch, float beta, global const BIAS_TYPE *bias, global OUT_TYPE *out,
                 int out_aligned, global float4 *partials)
{
    /* On a cache line, so that no line of an operand is split between two rows of banks. */
    local uint4 stages[STAGES * STAGE_CHUNKS] __attribute__((aligned(128)));

    const long matrix = get_group_id(2);
    const long2 starts = starts_of(batch, matrix);
    const Task task = own_task(m, n, k, span);
    Stream a_stream = stream_of(A_ALONG_K, TILE_M, a + starts.x, a_pitch, task.row, m, task);
    Stream b_stream = stream_of(B_ALONG_K, TILE_N, b + starts.y, b_pitch, task.column, n, task);
#pragma unroll 1
    for (int stage = 0; stage < STAGES; stage++)
        fetch(stages + stage * STAGE_CHUNKS, &a_stream, &b_stream);

    float4 sums[ROWS][2 * COLUMNS];
#pragma unroll
    for (int r = 0; r < ROWS; r++)
#pragma unroll
        for (int c = 0; c < 2 * COLUMNS; c++)
            sums[r][c] = 0.0f;

    const uint patch = (uint)get_local_id(0) / 32, row = patch / 2 * PATCH_M, column = patch % 2 * PATCH_N;
    const uint a_first = first_place(true, row), b_first = first_place(false, column);
    uint full = 0;
#pragma unroll 1
    for (int left = task.depth; left > 0; left -= TILE_K) {
        uint4 a_blocks[ROWS][2], b_blocks[COLUMNS][2];
        gpurt_copy_wait(STAGES - 1);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int c = 0; c < COLUMNS; c++)
            load_blocks(B_ALONG_K, stages + full + A_CHUNKS, b_first, 16 * c, b_blocks[c]);
#pragma unroll
        for (int r = 0; r < ROWS; r++)
            load_blocks(A_ALONG_K, stages + full, a_first, 16 * r, a_blocks[r]);

        /* The first row keeps the tensor cores busy while the last loads land. */
        multiply(a_blocks[0], b_blocks, sums[0]);
        barrier(CLK_LOCAL_MEM_FENCE);
        fetch(stages + full, &a_stream, &b_stream);
        full = stage_after(full);
#pragma unroll
        for (int r = 1; r < ROWS; r++)
            multiply(a_blocks[r], b_blocks, sums[r]);
    }
    gpurt_copy_wait(0);

    const Result result = result_of(matrix, m, n, alpha, beta, bias, out, out_aligned, partials);
#pragma unroll
    for (int r = 0; r < ROWS; r++)
        store_rows(result, task.row + row + 16 * r, task.column + column, sums[r], stages);
}
