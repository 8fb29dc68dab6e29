/* gemm for GPUs where a side is short: a few rows, a few columns, or a batch of tiny matrices.
 *
 * Such products are bound by memory, and no fixed tile suits them. So the host chooses the tile for each shape, in
 * blocks of 4 x 4: `matrices` products at once, each `down` by `across` blocks, in slices `deep` blocks along k.
 *
 *                    across                    Every work-item fetches one block of a and one of b for each slice,
 *                 +--+--+--+                   while the slice before is multiplied from local memory. It sums
 *            deep |  |  |  |  b                ITEM_M x 4 results.
 *         deep    +--+--+--+
 *        +--+--+  +--+--+--+                   If that leaves work-items over, `teams` of them take turns along k,
 *   down |  a  |  |  |  |  |  x matrices       and add up at the end.
 *        +--+--+  +--+--+--+
 *
 * Blocks keep their layout in local memory, with row r in plane r. What lies past an edge is zeros.
 * The grid of groups is (tiles, splits, batch / matrices).
 *
 * GROUP, ITEM_M          can be tuned. `down` is a multiple of ITEM_M / 4.
 * A_ALONG_K, B_ALONG_K   whether k is the operand's contiguous axis.
 * ONE_SLICE              a promise that there is no next slice. It frees registers, for more groups at a time.
 */

#include "splits.h"

/* In quads. The spare ones let blocks along k have an odd pitch, which spreads them over the banks. */
#define PLANE (GROUP + GROUP / 4)
#define STACK (ITEM_M / 4)

/* For x up to GROUP, in a quarter of the instructions of an integer division. */
INLINE uint quotient(uint x, uint divisor) { return (uint)((x + 0.5f) * gpurt_reciprocal(divisor)); }

/* x as digits (z, y, x), where the last two count to `height` and `width`. */
INLINE uint3 digits(uint x, uint height, uint width)
{
    const uint rows = quotient(x, width), layers = quotient(rows, height);
    return (uint3)(layers, rows - layers * height, x - rows * width);
}

/* An operand's part of a slice, in blocks. */
typedef struct {
    bool along_k;
    uint lines, deep;
} Slice;

INLINE uint place_of(Slice slice, uint matrix, uint line, uint k)
{
    if (slice.along_k)
        return (matrix * slice.lines + line) * (slice.deep | slice.deep > 2) + k;
    return (matrix * slice.deep + k) * slice.lines + line;
}

/* The (matrix, line, k) of the block that this work-item fetches. Neighbours fetch neighbouring memory. */
INLINE uint3 own_block(Slice slice)
{
    const uint item = get_local_id(0);
    return slice.along_k ? digits(item, slice.lines, slice.deep) : digits(item, slice.deep, slice.lines).xzy;
}

/* From `from` on, `room` columns and rows exist. */
#define ELEMENT(r, c) (r < room.y && c < room.x ? load1(from + r * pitch + c) : 0.0f)
#define FETCH(T) \
    OVERLOAD void fetch(float4 block[4], global const T *from, long pitch, bool aligned, int2 room) \
    { \
        if (aligned) { \
            FOR_EACH(r, 4) \
                block[r] = r < room.y && room.x > 0 ? load4(from + r * pitch) : (float4)0.0f; \
        } else { \
            FOR_EACH(r, 4) \
                block[r] = (float4)(ELEMENT(r, 0), ELEMENT(r, 1), ELEMENT(r, 2), ELEMENT(r, 3)); \
        } \
    }

FETCH(float)
FETCH(half)
FETCH(ushort)

INLINE void read_block(float4 block[4], local const float4 *from, bool transposed)
{
    const float4 p = from[0], q = from[PLANE], r = from[2 * PLANE], s = from[3 * PLANE];
    block[0] = transposed ? (float4)(p.x, q.x, r.x, s.x) : p;
    block[1] = transposed ? (float4)(p.y, q.y, r.y, s.y) : q;
    block[2] = transposed ? (float4)(p.z, q.z, r.z, s.z) : r;
    block[3] = transposed ? (float4)(p.w, q.w, r.w, s.w) : s;
}

INLINE void multiply(const float4 a[4], const float4 b[4], float4 sums[4])
{
    FOR_EACH(r, 4)
        sums[r] = sums[r] + a[r].x * b[0] + a[r].y * b[1] + a[r].z * b[2] + a[r].w * b[3];
}

/* Adds up one row of the tile, which lies `members` quads apart for each team, and ends this work-item's part
 * of it. Where quads can't be stored, neighbours store neighbouring elements. */
INLINE void store_row(Result result, int i, int j, local const float4 *row, uint column, uint across, uint members,
                      uint teams)
{
    if (result.aligned || result.partials) {
        float4 total = 0.0f;
#pragma unroll 4
        for (uint team = 0; team < teams; team++)
            total += row[team * members + column];
        store_quad(result, i, j + 4 * column, total);
        return;
    }
    float totals[4] = {0};
#pragma unroll 1
    for (uint team = 0; team < teams; team++)
        FOR_EACH(c, 4)
            totals[c] += ((local const float *)(row + team * members))[column + c * across];
    global OUT_TYPE *to = result.out + (long)i * result.n;
    j += column;
    FOR_EACH(c, 4) {
        if (j < result.n)
            finish1(to + j, result.alpha * totals[c], result.beta, result.bias, j);
        j += across;
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void gemm_blocks(uint count, uint matrices, uint down, uint across, uint deep, uint teams, int a_aligned, int b_aligned,
                 int m, int n, int k, int span, float alpha, Batch batch, global const A_TYPE *a, int a_pitch,
                 global const B_TYPE *b, int b_pitch, float beta, global const BIAS_TYPE *bias, global OUT_TYPE *out,
                 int out_aligned, global float4 *partials)
{
    gpurt_await_earlier_launch();
    local float4 planes[8 * PLANE];
    local float4 *const a_planes = planes, *const b_planes = planes + 4 * PLANE;

    const uint tile = get_group_id(0), tiles_down = CEIL_DIV((uint)m, 4 * down), first = get_group_id(2) * matrices;
    const int top = tile % tiles_down * 4 * down, left = tile / tiles_down * 4 * across, start = get_group_id(1) * span;
    const int depth = min(span, k - start), step = 4 * deep;
    matrices = min(matrices, count - first);

    /* What this work-item fetches, and how many (lines, values of k) exist from there on. */
    const Slice a_slice = {A_ALONG_K, down, deep}, b_slice = {B_ALONG_K, across, deep};
    const uint3 a_own = own_block(a_slice), b_own = own_block(b_slice);
    const int2 a_at = (int2)(top + 4 * a_own.y, 4 * a_own.z), b_at = (int2)(left + 4 * b_own.y, 4 * b_own.z);
    const long a_step = A_ALONG_K ? 1 : a_pitch, b_step = B_ALONG_K ? 1 : b_pitch;
    a += starts_of(batch, first + a_own.x).x + a_at.x * (A_ALONG_K ? (long)a_pitch : 1) + (start + a_at.y) * a_step;
    b += starts_of(batch, first + b_own.x).y + b_at.x * (B_ALONG_K ? (long)b_pitch : 1) + (start + b_at.y) * b_step;
    int2 a_room = (int2)(m, depth) - a_at, b_room = (int2)(n, depth) - b_at;

    float4 a_block[4], b_block[4];
#define FETCH_SLICE \
    if (a_own.x < matrices) \
        fetch(a_block, a, a_pitch, a_aligned, A_ALONG_K ? a_room.yx : a_room); \
    if (b_own.x < matrices) \
        fetch(b_block, b, b_pitch, b_aligned, B_ALONG_K ? b_room.yx : b_room);
    FETCH_SLICE

    /* What it sums. */
    const uint item = get_local_id(0), stacks = down / STACK, members = matrices * stacks * across;
    const uint team = quotient(item, members), member = item - team * members;
    const uint3 own = digits(member, stacks, across);
    const uint matrix = own.x, row = own.y * STACK, column = own.z;
    float4 sums[ITEM_M];
    FOR_EACH(r, ITEM_M)
        sums[r] = 0.0f;

    /* An empty k is one slice of zeros. PoCL 7.1 loses the sums if the barriers of a single turn can be skipped. */
    int rest = depth;
#pragma unroll 1
    do {
        if (a_own.x < matrices)
            FOR_EACH(r, 4) a_planes[r * PLANE + place_of(a_slice, a_own.x, a_own.y, a_own.z)] = a_block[r];
        if (b_own.x < matrices)
            FOR_EACH(r, 4) b_planes[r * PLANE + place_of(b_slice, b_own.x, b_own.y, b_own.z)] = b_block[r];
        if (!ONE_SLICE && rest > step) {
            a += step * a_step, a_room.y -= step;
            b += step * b_step, b_room.y -= step;
            FETCH_SLICE
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
        for (uint i = team < teams ? team : deep; i < deep; i += teams) {
            float4 rows[4], columns[4];
            read_block(columns, b_planes + place_of(b_slice, matrix, column, i), B_ALONG_K);
            FOR_EACH(s, STACK) {
                read_block(rows, a_planes + place_of(a_slice, matrix, row + s, i), !A_ALONG_K);
                multiply(rows, columns, sums + 4 * s);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (!ONE_SLICE && (rest -= step) > 0);

    FOR_EACH(r, ITEM_M)
        planes[r * GROUP + item] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    const Result result = result_of(first + matrix, m, n, alpha, beta, bias, out, out_aligned, partials);
    const int own_top = top + 4 * row;
#pragma unroll 1
    for (int r = team < teams ? team : ITEM_M; r < min(ITEM_M, m - own_top); r += teams)
        store_row(result, own_top + r, left, planes + r * GROUP + member - column, column, across, members, teams);
}
