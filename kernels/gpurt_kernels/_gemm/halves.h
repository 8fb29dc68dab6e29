/* For tensor.cl: how 16-bit slices reach local memory, and how sums leave the lanes.
 *
 * Operands move in chunks of eight halves and keep their layout. A line is a row of op(a) or a column of
 * op(b). If k is contiguous, a slice is [line][k]. Otherwise it is [k][line], for 64 lines at a time. Each row's
 * chunks are permuted, so that the same chunk of eight rows falls on different banks:
 *
 *     row 0   0 1 2 3 4 5 6 7
 *     row 1   1 0 3 2 5 4 7 6        chunk ^ row
 *     row 2   2 3 0 1 6 7 4 5
 *
 * Chunks past an edge are zeros. An operand whose rows are not whole, aligned chunks goes through
 * gemm_pad_rows first.
 *
 * STAGES                 the slices of a and b that local memory holds.
 * A_ALONG_K, B_ALONG_K   whether k is the operand's contiguous axis.
 */

#include "tiles.h"

#define A_CHUNKS (TILE_M * TILE_K / 8)
#define STAGE_CHUNKS (A_CHUNKS + TILE_N * TILE_K / 8)

/* In quads. The spare two move each row of sums to other banks. */
#define SUMS_PITCH (PATCH_N / 4 + 2)

#if GROUP < TILE_M || GROUP < TILE_N || GROUP / 2 * SUMS_PITCH > STAGES * STAGE_CHUNKS
#error the group must be as wide as the tile, and the stages must hold 16 rows of sums for each sub-group
#endif

/* Where a chunk lies in its slice. Two rows of four chunks fill the banks as one of eight does. */
INLINE uint place(bool along_k, uint row, uint chunk)
{
    if (along_k && TILE_K == 32)
        return row * 4 + (chunk ^ row / 2 % 4);
    return (chunk / 8 * TILE_K + row) * 8 + (chunk % 8 ^ row % 8);
}

/* One work-item's way through an operand. From `next` on, `lines` x `depth` values exist. */
typedef struct {
    global const uint4 *next;
    uint pitch;
    int lines, depth;
} Stream;

/* The tile has `tile` of the operand's `extent` lines, from `line`. Its rows start `pitch` values apart. */
INLINE Stream stream_of(bool along_k, int tile, global const A_TYPE *matrix, int pitch, int line, int extent,
                        Task task)
{
    const uint width = (along_k ? TILE_K : tile) / 8, item = get_local_id(0);
    const int row = item / width, column = item % width * 8;
    const int own_line = line + (along_k ? row : column), own_k = along_k ? column : row;
    const long start = task.start + own_k;
    matrix += along_k ? (long)own_line * pitch + start : start * pitch + own_line;
    const Stream stream = {(global const uint4 *)matrix, pitch / 8, extent - own_line, task.depth - own_k};
    return stream;
}

/* Starts this work-item's copies of the next slice. */
INLINE void fetch_slice(bool along_k, int tile, local uint4 *slice, Stream *stream)
{
    const uint width = (along_k ? TILE_K : tile) / 8, item = get_local_id(0);
    slice += place(along_k, item / width, item % width);
#pragma unroll
    for (int pass = 0; pass < tile * TILE_K / 8 / GROUP; pass++) {
        const int down = pass * (GROUP / width);
        const bool exists = (stream->lines > (along_k ? down : 0)) & (stream->depth > (along_k ? 0 : down));
        gpurt_copy_async_or_zero(slice + place(along_k, down, 0), stream->next + (ulong)down * stream->pitch, exists);
    }
    stream->next += along_k ? TILE_K / 8 : (ulong)TILE_K * stream->pitch;
    stream->depth -= TILE_K;
}

/* Fills a stage, as one batch of copies. */
INLINE void fetch(local uint4 *stage, Stream *a, Stream *b)
{
    fetch_slice(A_ALONG_K, TILE_M, stage, a);
    fetch_slice(B_ALONG_K, TILE_N, stage + A_CHUNKS, b);
    gpurt_copy_commit();
}

/* Stages are used in a ring, and known by their first chunk. */
INLINE uint stage_after(uint stage)
{
    return stage == (STAGES - 1) * STAGE_CHUNKS ? 0 : stage + STAGE_CHUNKS;
}

/* Stores a sub-group's 16 x PATCH_N sums at (i, j). They pass through local memory, to leave it as whole rows. */
INLINE void store_rows(Result result, int i, int j, const float4 sums[PATCH_N / 8], local uint4 *stages)
{
    const uint lane = (uint)get_local_id(0) % 32;
    local float4 *rows = (local float4 *)stages + (uint)get_local_id(0) / 32 * 16 * SUMS_PITCH;
    local float2 *pairs = (local float2 *)(rows + lane / 4 * SUMS_PITCH) + lane % 4;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int c = 0; c < PATCH_N / 8; c++) {
        pairs[4 * c] = sums[c].lo;
        pairs[4 * c + 16 * SUMS_PITCH] = sums[c].hi;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint row = lane / (PATCH_N / 4), quad = lane % (PATCH_N / 4), rows_a_pass = 128 / PATCH_N;
    rows += row * SUMS_PITCH + quad;
    if (is_plain(result, i + 15, j + PATCH_N - 1)) {
        global OUT_TYPE *to = result.out + (long)(i + row) * result.n + j + 4 * quad;
        const float4 biases = biases_at(result, j + 4 * quad);
#pragma unroll
        for (uint down = 0; down < 16; down += rows_a_pass)
            store4(to + (long)down * result.n, plain(result, rows[down * SUMS_PITCH], biases));
    } else {
#pragma unroll 1
        for (uint down = 0; down < 16; down += rows_a_pass)
            store_quad(result, i + row + down, j + 4 * quad, rows[down * SUMS_PITCH]);
    }
}
