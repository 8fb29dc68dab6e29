/* Attention on the matrix step, for q, k and v of aligned halves. Scores and sums are float32; the weights
 * are rounded to half to meet the values.
 *
 * A work-group takes 64 rows, 16 for each of its sub-groups, and one part of the keys, in tiles of 64:
 *
 *     queries (registers) x keys (local)   -> scores -> weights (registers)     while the values arrive
 *     weights (registers) x values (local) -> sums (registers)                  while the next keys arrive
 *
 * The step leaves scores in the lanes where it wants its left operand, so they never leave their registers.
 * Each lane holds a share of two rows, 8 apart; the four lanes of a row are neighbours.
 *
 * MOST_DIM    the largest dim.
 */

#include "parts.h"

#define GROUP 128
#define ROWS 64
#define TILE 64
#define MOST_STEPS (MOST_DIM / 16)

/* Where a tile keeps 8 halves of a key. The xor spreads the 8 rows of a matrix over all the banks. */
INLINE int slot(int steps, int key, int chunk)
{
    return key * 2 * steps + (chunk ^ key % 8);
}

/* Starts to copy the tile at `first`, with zeros from key `end` on and past dim. */
INLINE void fetch(int steps, local uint4 *tile, global const half *from, Shape shape, int kv_head, int first,
                  int end)
{
    const int chunk = get_local_id(0) % (2 * steps), stride = GROUP / (2 * steps);
#pragma unroll
    for (int i = 0; i < TILE / stride; i++) {
        const int key = i * stride + get_local_id(0) / (2 * steps);
        const bool wanted = first + key < end && 8 * chunk < shape.dim;
        const long at = wanted ? key_start(shape, kv_head, first + key) + 8 * chunk : 0;
        gpurt_copy_async_or_zero(tile + slot(steps, key, chunk), (global const uint4 *)(from + at), wanted);
    }
    gpurt_copy_commit();
}

INLINE void await_tile(void)
{
    gpurt_copy_wait(0);
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Two columns of each of two queries, or zeros past dim. */
INLINE uint2 pairs_of(global const half *q, long upper, long lower, int column, int dim)
{
    if (column >= dim)
        return 0;
    global const uint *pairs = (global const uint *)(q + column);
    return (uint2)(pairs[upper * (dim / 2)], pairs[lower * (dim / 2)]);
}

INLINE float2 from_lane(float2 x, uint mask)
{
    return (float2)(gpurt_shuffle_xor(x.x, mask), gpurt_shuffle_xor(x.y, mask));
}

INLINE void multiply_keys(int steps, float4 *scores, const uint4 *queries, local const uint4 *keys)
{
    const int lane = gpurt_lane_id();
#pragma unroll
    for (int n = 0; n < TILE / 8; n++)
        scores[n] = 0.0f;
#pragma unroll
    for (int step = 0; step < steps; step++) {
#pragma unroll
        for (int n = 0; n < TILE / 8; n += 2) {
            const int key = 8 * (n + lane / 16) + lane % 8, chunk = 2 * step + lane / 8 % 2;
            const uint4 b = gpurt_load_matrices(keys + slot(steps, key, chunk));
            scores[n] = gpurt_mma_16x8x16(queries[step], b.lo, scores[n]);
            scores[n + 1] = gpurt_mma_16x8x16(queries[step], b.hi, scores[n + 1]);
        }
    }
}

INLINE void add_values(int steps, float4 *sums, const float4 *weights, local const uint4 *values)
{
    const int lane = gpurt_lane_id();
#pragma unroll
    for (int n = 0; n < TILE / 8; n += 2) {
        const uint4 a = gpurt_pack_half8((float8)(weights[n], weights[n + 1]));
#pragma unroll
        for (int c = 0; c < 2 * steps; c += 2) {
            const int key = 8 * n + lane % 16, chunk = c + lane / 16;
            const uint4 b = gpurt_load_matrices_transposed(values + slot(steps, key, chunk));
            sums[c] = gpurt_mma_16x8x16(a, b.lo, sums[c]);
            sums[c + 1] = gpurt_mma_16x8x16(a, b.hi, sums[c + 1]);
        }
    }
}

/* Turns products into weights, and gives the factor for all that came before. The rows see `seen` keys of
 * the tile. */
INLINE float2 weigh(float4 *scores, float scale, int2 seen, float2 *top, float2 *total)
{
#pragma unroll
    for (int n = 0; n < TILE / 8; n++)
        scores[n] *= scale;
    if (seen.x < TILE) {
        const int4 key = (int4)(0, 1, 0, 1) + (int)gpurt_lane_id() % 4 * 2;
#pragma unroll
        for (int n = 0; n < TILE / 8; n++)
            scores[n] = key + 8 * n < seen.xxyy ? scores[n] : (float4)-INFINITY;
    }
    float2 new_top = *top;
#pragma unroll
    for (int n = 0; n < TILE / 8; n++)
        new_top = fmax(new_top, fmax(scores[n].even, scores[n].odd));
    new_top = fmax(new_top, from_lane(new_top, 1));
    new_top = fmax(new_top, from_lane(new_top, 2));

    const float2 fade = native_exp(*top - new_top);
    *top = new_top;
    *total *= fade;
#pragma unroll
    for (int n = 0; n < TILE / 8; n++) {
        scores[n] = native_exp(scores[n] - new_top.xxyy);
        *total += scores[n].even + scores[n].odd;
    }
    return fade;
}

/* Stores one row's share of a lane: two columns in every eight. */
INLINE void deliver_pairs(int steps, const float4 *sums, bool lower, long query, float top, float total,
                          int dim, global OUT_TYPE *out, int part, PART_PARAMETERS)
{
    const int first = gpurt_lane_id() % 4 * 2;
    const float factor = reciprocal(total);
#pragma unroll
    for (int c = 0; c < 2 * steps; c++) {
        const float2 pair = lower ? sums[c].hi : sums[c].lo;
        if (8 * c < dim && parts == 1)
            store2(out + query * dim + 8 * c + first, pair * factor);
        else if (8 * c < dim)
            store2(partials + (query * parts + part) * dim + 8 * c + first, pair);
    }
    if (parts > 1 && first == 0)
        states[query * parts + part] = (float2)(top, total);
}

/* `steps` of 16 cover dim. It is a constant at each call, so that all arrays are registers. */
INLINE void attend(int steps, long task, Shape shape, float scale, global const half *q, global const half *k,
                   global const half *v, global OUT_TYPE *out, PART_PARAMETERS, local uint4 *tiles)
{
    local uint4 *const key_tile = tiles, *const value_tile = tiles + TILE * 2 * MOST_STEPS;

    /* The last rows see the most keys, so they start first. */
    const int kv_head = task % shape.kv_heads, part = task / shape.kv_heads % parts;
    const int first = (PARTS(shape.rows, ROWS) - 1 - task / shape.kv_heads / parts) * ROWS;
    const int last = min(first + ROWS, shape.rows) - 1;
    const int2 keys = keys_of_part(keys_seen(shape, last), part, parts, TILE);
    if (keys.x < keys.y)
        fetch(steps, key_tile, k, shape, kv_head, keys.x, keys.y);

    /* The last row stands in for those past the end, whose results are dropped. */
    const int own_first = first + 16 * gpurt_sub_group_id(), row = own_first + gpurt_lane_id() / 4;
    const int2 rows = min((int2)(row, row + 8), last);
    const int2 seen = (int2)(keys_seen(shape, rows.x), keys_seen(shape, rows.y));
    const long upper = query_of(shape, kv_head, rows.x), lower = query_of(shape, kv_head, rows.y);
    const int dim = shape.dim;
    uint4 queries[MOST_STEPS];
    float4 sums[2 * MOST_STEPS];
#pragma unroll
    for (int step = 0; step < steps; step++) {
        const int column = 16 * step + gpurt_lane_id() % 4 * 2;
        queries[step] = (uint4)(pairs_of(q, upper, lower, column, dim),
                                pairs_of(q, upper, lower, column + 8, dim));
        sums[2 * step] = sums[2 * step + 1] = 0.0f;
    }

    float2 top = NO_SCORE, total = 0.0f;
    for (int tile = keys.x; tile < keys.y; tile += TILE) {
        float4 scores[TILE / 8];
        await_tile();
        fetch(steps, value_tile, v, shape, kv_head, tile, keys.y);
        if (own_first <= last)
            multiply_keys(steps, scores, queries, key_tile);

        await_tile();
        if (tile + TILE < keys.y)
            fetch(steps, key_tile, k, shape, kv_head, tile + TILE, keys.y);
        if (own_first <= last) {
            const float2 fade = weigh(scores, scale, seen - tile, &top, &total);
#pragma unroll
            for (int c = 0; c < 2 * steps; c++)
                sums[c] *= fade.xxyy;
            add_values(steps, sums, scores, value_tile);
        }
    }

    total += from_lane(total, 1);
    total += from_lane(total, 2);
    if (row <= last)
        deliver_pairs(steps, sums, false, upper, top.x, total.x, dim, out, part, parts, partials, states);
    if (row + 8 <= last)
        deliver_pairs(steps, sums, true, lower, top.y, total.y, dim, out, part, parts, partials, states);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void attention_matrix(long tasks, PART_PARAMETERS, ATTENTION_PARAMETERS)
{
    local uint4 tiles[2 * TILE * 2 * MOST_STEPS];
    const Shape shape = SHAPE;
    for (long task = get_group_id(0); task < tasks; task += get_num_groups(0)) {
        if (dim <= MOST_DIM / 2)
            attend(MOST_STEPS / 2, task, shape, scale, q, k, v, out, parts, partials, states, tiles);
        else
            attend(MOST_STEPS, task, shape, scale, q, k, v, out, parts, partials, states, tiles);
    }
}
