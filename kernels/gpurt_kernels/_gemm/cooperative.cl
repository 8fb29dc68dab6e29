/* gemm for float16 operands on any vendor's matrix units.
 *
 * A work-group computes one tile of the result, walking along k in slices. Each slice is staged in local memory,
 * with zeros beyond the operands' edges, and the next is fetched into registers while it is multiplied. The
 * sub-groups divide the tile into patches, and each holds its patch as ROWS x COLUMNS cooperative matrices.
 *
 * TILE_M, TILE_N          64 or 128
 * TILE_K                  the depth of a slice
 * A_ALONG_K, B_ALONG_K    whether k is the operand's contiguous axis. Its rows are whole chunks of eight halves
 * FAST                    whether the matrix units may keep the sums from one slice to the next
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

/* This work-item's chunk `i` of the slice from `start`, or zeros beyond `end`. Both are (line, k). */
INLINE uint4 fetch(bool along_k, uint width, global const half *operand, int pitch, int2 start, int2 end, int i)
{
    const uint chunk = i * GROUP + get_local_id(0);
    const int2 first = along_k ? start : start.yx, left = (along_k ? end : end.yx) - first;
    const int row = chunk / width, column = chunk % width * 8;
    if (row >= left.x || column >= left.y)
        return 0;
    return *(global const uint4 *)(operand + (long)(first.x + row) * pitch + first.y + column);
}

INLINE uint staged_place(uint stride, int i)
{
    const uint chunk = i * GROUP + get_local_id(0);
    return chunk + chunk / (stride - 1);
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

    /* The first turn only fetches, and the last finds nothing more to fetch. */
    const int end = task.start + task.depth;
    for (int turn = 0; turn <= CEIL_DIV(task.depth, TILE_K); turn++) {
        const int next = task.start + turn * TILE_K;
        uint4 a_chunks[SHARE(TILE_M)], b_chunks[SHARE(TILE_N)];
        FOR_EACH(i, SHARE(TILE_M))
            a_chunks[i] = fetch(A_ALONG_K, A_STRIDE - 1, a, a_pitch, (int2)(task.row, next), (int2)(m, end), i);
        FOR_EACH(i, SHARE(TILE_N))
            b_chunks[i] = fetch(B_ALONG_K, B_STRIDE - 1, b, b_pitch, (int2)(task.column, next), (int2)(n, end), i);

        if (turn > 0) {
            /* Matrix units may truncate, so under the strict bound each slice is summed from zero. */
            gpurt_matrix_sums part[ROWS][COLUMNS];
            FOR_PATCH(r, c) part[r][c] = FAST ? sums[r][c] : gpurt_matrix_fill(0.0f);
            for (uint d = 0; d < TILE_K; d += GPURT_MATRIX_K) {
                gpurt_matrix_a left[ROWS];
                gpurt_matrix_b right[COLUMNS];
                FOR_EACH(r, ROWS) left[r] = a_at(a_slice, row + r * GPURT_MATRIX_M, d);
                FOR_EACH(c, COLUMNS) right[c] = b_at(b_slice, column + c * GPURT_MATRIX_N, d);
                FOR_PATCH(r, c) part[r][c] = gpurt_matrix_multiply_add(left[r], right[c], part[r][c]);
            }
            FOR_PATCH(r, c) sums[r][c] = FAST ? part[r][c] : gpurt_matrix_add(sums[r][c], part[r][c]);
            barrier(CLK_LOCAL_MEM_FENCE);
        }

        FOR_EACH(i, SHARE(TILE_M)) a_slice[staged_place(A_STRIDE, i)] = a_chunks[i];
        FOR_EACH(i, SHARE(TILE_N)) b_slice[staged_place(B_STRIDE, i)] = b_chunks[i];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    const Result result = result_of(matrix, m, n, alpha, beta, bias, out, out_aligned, partials);
    FOR_PATCH(r, c) {
        const int top = task.row + row + r * GPURT_MATRIX_M, left = task.column + column + c * GPURT_MATRIX_N;
        finish(result, top, left, sums[r][c], (local float4 *)stage + patch * QUADS);
    }
}
