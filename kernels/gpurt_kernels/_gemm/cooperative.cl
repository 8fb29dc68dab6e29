/* gemm for float16 operands on any vendor's matrix units.
 *
 * A work-group computes one tile of the result, walking along k in slices. Each slice is staged in local memory,
 * and the next is fetched into registers while it is multiplied. The sub-groups divide the tile into patches, and
 * each holds its patch as ROWS x COLUMNS cooperative matrices.
 *
 * Edges cost the loop nothing. A line past the end repeats the last one, and its results are not stored. The last
 * slice, which may be short, goes first, padded with zeros.
 *
 * TILE_M, TILE_N          64 or 128
 * TILE_K                  the depth of a slice
 * A_ALONG_K, B_ALONG_K    whether k is the operand's contiguous axis. Its rows are whole chunks of eight halves
 * FAST                    whether the matrix units may keep the sums from one product to the next
 */

#define GROUP 128

#include <gpurt/cooperative.h>
#include "tiles.h"

#define SUB_GROUPS (GROUP / GPURT_MATRIX_LANES)
#define PATCHES_ACROSS (SUB_GROUPS >= 16 ? 4 : SUB_GROUPS >= 4 ? 2 : 1)
#define PATCH_M (TILE_M / (SUB_GROUPS / PATCHES_ACROSS))
#define PATCH_N (TILE_N / PATCHES_ACROSS)
#define ROWS (PATCH_M / GPURT_MATRIX_M)
#define COLUMNS (PATCH_N / GPURT_MATRIX_N)
#define FOR_PATCH(r, c) FOR_EACH(r, ROWS) FOR_EACH(c, COLUMNS)
#define QUADS (GPURT_MATRIX_M * GPURT_MATRIX_N / 4)

/* A staged slice lies as it does in its operand. A spare chunk in each row spreads a column over the banks. */
#define WIDTH(along_k, lines) (((along_k) ? TILE_K : (lines)) / 8)
#define STAGED(along_k, lines) (((along_k) ? (lines) : TILE_K) * (WIDTH(along_k, lines) + 1))
#define A_STRIDE (WIDTH(A_ALONG_K, TILE_M) + 1)
#define B_STRIDE (WIDTH(B_ALONG_K, TILE_N) + 1)
#define SLICES (STAGED(A_ALONG_K, TILE_M) + STAGED(B_ALONG_K, TILE_N))
#define SHARE(lines) ((lines) * TILE_K / 8 / GROUP)

/* Where this work-item's chunk `i` lies in a staged slice: (row, chunk). With rows of four chunks, eight
 * neighbours take two that are four rows apart, and so share no bank. */
INLINE int2 own_chunk(uint stride, int i)
{
    const uint width = stride - 1, item = get_local_id(0), row = item / width;
    const uint spread = width == 4 ? (row & ~7u) | (row & 7) >> 1 | (row & 1) << 2 : row;
    return (int2)(spread + i * (GROUP / width), item % width);
}

INLINE uint staged_place(uint stride, int i)
{
    const int2 first = own_chunk(stride, 0);
    return first.x * stride + first.y + i * (GROUP / (stride - 1) * stride);
}

/* Where a chunk of the slice that starts at (line, k) lies in an operand of so many `lines`. */
INLINE global const uint4 *source_of(bool along_k, int2 chunk, global const half *operand, int pitch, int lines,
                                     int line, int k)
{
    const int row = along_k ? min(line + chunk.x, lines - 1) : k + chunk.x;
    const uint column = along_k ? k / 8 + chunk.y : min(line / 8 + chunk.y, (lines - 1) / 8);
    return (global const uint4 *)(operand + (long)row * pitch) + column;
}

/* A chunk of a slice that has only `depth` values of k. */
INLINE uint4 padded(bool along_k, int2 chunk, global const uint4 *from, long offset, int depth)
{
    return (along_k ? 8 * chunk.y : chunk.x) < depth ? from[offset] : 0;
}

INLINE gpurt_matrix_a a_at(local const uint4 *slice, uint row, uint k)
{
    const uint place = A_ALONG_K ? row * A_STRIDE + k / 8 : k * A_STRIDE + row / 8;
    return gpurt_matrix_load_a(slice + place, A_STRIDE, !A_ALONG_K);
}

INLINE gpurt_matrix_b b_at(local const uint4 *slice, uint column, uint k)
{
    const uint place = B_ALONG_K ? column * B_STRIDE + k / 8 : k * B_STRIDE + column / 8;
    return gpurt_matrix_load_b(slice + place, B_STRIDE, B_ALONG_K);
}

/* Matrix units may truncate, so under the strict bound each product is summed from zero. */
INLINE gpurt_matrix_sums accumulated(gpurt_matrix_a a, gpurt_matrix_b b, gpurt_matrix_sums sums)
{
#if FAST
    return gpurt_matrix_multiply_add(a, b, sums);
#else
    return gpurt_matrix_add(sums, gpurt_matrix_multiply_add(a, b, gpurt_matrix_fill(0.0f)));
#endif
}

/* No function can take `sums`, since a matrix has no address. */
#define MULTIPLY_SLICES()                                                                                    \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                            \
    FOR_EACH(step, TILE_K / GPURT_MATRIX_K) {                                                                \
        gpurt_matrix_b right[COLUMNS];                                                                       \
        FOR_EACH(c, COLUMNS) right[c] = b_at(b_slice, column + c * GPURT_MATRIX_N, step * GPURT_MATRIX_K);   \
        FOR_EACH(r, ROWS) {                                                                                  \
            const gpurt_matrix_a left = a_at(a_slice, row + r * GPURT_MATRIX_M, step * GPURT_MATRIX_K);      \
            FOR_EACH(c, COLUMNS) sums[r][c] = accumulated(left, right[c], sums[r][c]);                       \
        }                                                                                                    \
    }                                                                                                        \
    barrier(CLK_LOCAL_MEM_FENCE)

/* Only memory shows where a matrix's elements are, so they leave through `room`. */
INLINE void finish(Result result, int row, int column, gpurt_matrix_sums sums, local float4 *room)
{
    const uint width = GPURT_MATRIX_N / 4;
    gpurt_matrix_store(room, width, false, sums);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    for (uint quad = get_sub_group_local_id(); quad < QUADS; quad += GPURT_MATRIX_LANES)
        store_quad(result, row + quad / width, column + quad % width * 4, room[quad]);
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void gemm_halves(int m, int n, int k, int span, float alpha, Batch batch, global const half *a, int a_pitch,
                 global const half *b, int b_pitch, float beta, global const BIAS_TYPE *bias, global OUT_TYPE *out,
                 int out_aligned, global float4 *partials)
{
    local uint4 stage[SLICES > SUB_GROUPS * QUADS ? SLICES : SUB_GROUPS * QUADS];
    local uint4 *const a_slice = stage, *const b_slice = stage + STAGED(A_ALONG_K, TILE_M);

    const long matrix = get_group_id(2);
    const Task task = own_task(m, n, k, span);
    const uint patch = get_sub_group_id();
    const uint row = patch / PATCHES_ACROSS * PATCH_M, column = patch % PATCHES_ACROSS * PATCH_N;
    a += starts_of(batch, matrix).x;
    b += starts_of(batch, matrix).y;

    gpurt_matrix_sums sums[ROWS][COLUMNS];
    FOR_PATCH(r, c) sums[r][c] = gpurt_matrix_fill(0.0f);

    const int whole = max(task.depth - 1, 0) / TILE_K, rest = task.depth - whole * TILE_K;
    const long a_step = (A_ALONG_K ? 1L : a_pitch) * (TILE_K / 8), b_step = (B_ALONG_K ? 1L : b_pitch) * (TILE_K / 8);
    global const uint4 *from_a[SHARE(TILE_M)], *from_b[SHARE(TILE_N)];
    FOR_EACH(i, SHARE(TILE_M)) {
        const int2 chunk = own_chunk(A_STRIDE, i);
        from_a[i] = source_of(A_ALONG_K, chunk, a, a_pitch, m, task.row, task.start);
        a_slice[staged_place(A_STRIDE, i)] = padded(A_ALONG_K, chunk, from_a[i], whole * a_step, rest);
    }
    FOR_EACH(i, SHARE(TILE_N)) {
        const int2 chunk = own_chunk(B_STRIDE, i);
        from_b[i] = source_of(B_ALONG_K, chunk, b, b_pitch, n, task.column, task.start);
        b_slice[staged_place(B_STRIDE, i)] = padded(B_ALONG_K, chunk, from_b[i], whole * b_step, rest);
    }

#pragma unroll 1
    for (int turn = 0; turn < whole; turn++) {
        uint4 a_chunks[SHARE(TILE_M)], b_chunks[SHARE(TILE_N)];
        FOR_EACH(i, SHARE(TILE_M)) a_chunks[i] = *from_a[i], from_a[i] += a_step;
        FOR_EACH(i, SHARE(TILE_N)) b_chunks[i] = *from_b[i], from_b[i] += b_step;
        MULTIPLY_SLICES();
        FOR_EACH(i, SHARE(TILE_M)) a_slice[staged_place(A_STRIDE, i)] = a_chunks[i];
        FOR_EACH(i, SHARE(TILE_N)) b_slice[staged_place(B_STRIDE, i)] = b_chunks[i];
    }
    MULTIPLY_SLICES();

    const Result result = result_of(matrix, m, n, alpha, beta, bias, out, out_aligned, partials);
    FOR_PATCH(r, c) {
        const int top = task.row + row + r * GPURT_MATRIX_M, left = task.column + column + c * GPURT_MATRIX_N;
        finish(result, top, left, sums[r][c], (local float4 *)stage + patch * QUADS);
    }
}
