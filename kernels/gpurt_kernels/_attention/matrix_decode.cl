/* Attention on the MMA for a few rows and many keys. It is bound by memory, so
 * keys and values go straight to registers, 16 bytes at a time, and the loop has no barrier.
 *
 * A work-group takes 8 rows and one part of the keys. Its sub-groups take tiles of 16 keys in turns, and are
 * merged at the end. With g = lane / 4 and t = lane % 4:
 *
 *     queries x keys        -> scores     A lane loads columns 8t on, of each 32, of query g and of keys g and
 *                                         g + 8. That is not the MMA's order, but it is the same for both.
 *     values^T x weights^T  -> sums^T     It loads columns 8g on, of each 64, of keys 2t, 2t + 1, 2t + 8 and
 *                                         2t + 9, and ends with those columns of rows 2t and 2t + 1.
 *
 * SUB_GROUPS    how many a work-group has.
 * STEP          if defined, it does all of self_attention for a token whose rows are one block: see step.h.
 */

#ifdef STEP
#include "step.h"
#define OWN_PARAMETERS STEP_PARAMETERS, ATTENTION_PARAMETERS
#else
#define OWN_PARAMETERS ATTENTION_PARAMETERS
#endif
#include "halves.h"

#define ROWS 8
#define TILE 16
#define SPANS (DIM / 64)
#define VECTORS (DIM / 8)

INLINE uint4 eight_of(global const Q_TYPE *row, int column, int dim)
{
    return column < dim ? *(global const uint4 *)(row + column) : (uint4)0;
}

/* The last key stands in for those from `end` on, which get no weight. */
INLINE void fetch_keys(uint4 *keys, global const Q_TYPE *k, long pitch, int tile, int end, int dim)
{
    const int g = gpurt_lane_id() / 4, t = gpurt_lane_id() % 4;
    FOR_EACH(n, 2) {
        const int key = smaller(tile + 8 * n + g, end - 1);
        FOR_EACH(i, 2 * SPANS)
            keys[2 * SPANS * n + i] = eight_of(k + key * pitch, 32 * i + 8 * t, dim);
    }
}

INLINE void fetch_values(uint4 *values, global const Q_TYPE *v, long pitch, int tile, int end, int dim)
{
    const int g = gpurt_lane_id() / 4, t = gpurt_lane_id() % 4;
    FOR_EACH(n, 4) {
        const int key = smaller(tile + n / 2 * 8 + 2 * t + n % 2, end - 1);
        FOR_EACH(i, SPANS)
            values[4 * i + n] = eight_of(v + key * pitch, 64 * i + 8 * g, dim);
    }
}

/* Two columns of four keys, as a left operand. */
INLINE uint4 transposed(uint a, uint b, uint c, uint d)
{
    return (uint4)((a & 0xffff) | b << 16, a >> 16 | (b & 0xffff0000), (c & 0xffff) | d << 16,
                   c >> 16 | (d & 0xffff0000));
}

/* Row g's products with keys 2t and 2t + 1 of eight. */
INLINE float2 products_of(const uint4 *queries, const uint4 *key)
{
    float4 products = 0.0f;
    FOR_EACH(i, 2 * SPANS) {
        products = MMA((uint4)(queries[i].x, 0, queries[i].y, 0), key[i].lo, products);
        products = MMA((uint4)(queries[i].z, 0, queries[i].w, 0), key[i].hi, products);
    }
    return products.lo;
}

INLINE void add_values(float4 *sums, float4 fade, const uint4 *v, uint2 weights)
{
    sums[0] = MMA(transposed(v[0].x, v[1].x, v[2].x, v[3].x), weights, sums[0] * fade);
    sums[1] = MMA(transposed(v[0].y, v[1].y, v[2].y, v[3].y), weights, sums[1] * fade);
    sums[2] = MMA(transposed(v[0].z, v[1].z, v[2].z, v[3].z), weights, sums[2] * fade);
    sums[3] = MMA(transposed(v[0].w, v[1].w, v[2].w, v[3].w), weights, sums[3] * fade);
}

kernel __attribute__((reqd_work_group_size(32 * SUB_GROUPS, 1, 1)))
void attention_matrix_decode(BLOCK_PARAMETERS, OWN_PARAMETERS)
{
    local float8 row_sums[SUB_GROUPS][ROWS * VECTORS];
    local float2 row_states[SUB_GROUPS][ROWS];
    const int own = gpurt_sub_group_id(), g = gpurt_lane_id() / 4, t = gpurt_lane_id() % 4;
    const Block block = BLOCK(get_group_id(0), ROWS);
    gpurt_await_earlier_launch();
    const Head head = HEAD(block.head);
    const int2 keys = keys_of_part(keys_of_rows(head, block.first, block.last), block.part, parts, TILE);

#ifdef STEP
    /* Only the part with the last keys reads the new row, so it writes that too. */
    local uint4 turned_queries[ROWS][VECTORS];
    const int writes = HAS_NEW_ROW(head) && keys.x < keys.y && keys.y == head.length, steps = dim / 16;
    for (int task = get_local_id(0); task < (head.sharing + 2 * writes) * steps; task += 32 * SUB_GROUPS) {
        const int r = task / steps, low = task % steps * 8, which = r - head.sharing;
        const Pairs pairs = pairs_of_head(q + (which < 0 ? row_start(q_layout, head, r) : NEW_START(head, which)), low, dim);
        const Pairs result = TURNED(pairs, turn_of(POSITION(head), low, dim, ROPE_ARGUMENTS));
        if (which < 0) {
            turned_queries[r][low / 8] = (uint4)(PACK4(result.low.lo), PACK4(result.low.hi));
            turned_queries[r][low / 8 + steps] = (uint4)(PACK4(result.high.lo), PACK4(result.high.hi));
        } else if (which == 0)
            WRITE_NEW_ROW(k, head, low, result);
        else
            WRITE_NEW_ROW(v, head, low, pairs);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#define QUERY(column) (column < dim ? turned_queries[row][(column) / 8] : (uint4)0)
#else
#define QUERY(column) eight_of(q + row_start(q_layout, head, row), column, dim)
#endif

    /* The last row stands in for those past the end, whose results are dropped. */
    const int row = smaller(block.first + g, block.last);
    const int2 seen = keys_seen(head, row);
    const long mask_row = row_start(mask_layout, head, row);
    k += key_start(k_layout, head, 0);
    v += key_start(v_layout, head, 0);
    uint4 queries[2 * SPANS];
    float4 sums[4 * SPANS];
    FOR_EACH(i, 2 * SPANS) {
        queries[i] = QUERY(32 * i + 8 * t);
        sums[2 * i] = sums[2 * i + 1] = 0.0f;
    }

    /* Each tile is asked for in the round before its own, or the compiler would delay the values' loads. */
    uint4 key_tile[4 * SPANS], value_tile[4 * SPANS];
    int tile = keys.x + TILE * own;
    if (tile < keys.y) {
        fetch_keys(key_tile, k, k_layout.y, tile, keys.y, dim);
        fetch_values(value_tile, v, v_layout.y, tile, keys.y, dim);
    }
    float top = NO_SCORE, total = 0.0f;
    for (; tile < keys.y; tile += TILE * SUB_GROUPS) {
        const int next = tile + TILE * SUB_GROUPS;
        float4 scores = (float4)(products_of(queries, key_tile), products_of(queries, key_tile + 2 * SPANS));
        if (next < keys.y)
            fetch_keys(key_tile, k, k_layout.y, next, keys.y, dim);
        const int4 key = tile + 2 * t + (int4)(0, 1, 8, 9);
#define HIDE(c) \
    scores.c = seen.x <= key.c && key.c < seen.y \
        ? masked(scores.c * (scale * M_LOG2E_F), mask, mask_row, key.c, M_LOG2E_F) : -INFINITY;
        HIDE(x) HIDE(y) HIDE(z) HIDE(w)
        const float2 tops = fmax(scores.lo, scores.hi);
        const float new_top = fmax(top, largest_in_row(fmax(tops.x, tops.y)));
        const float fade = POWER(top - new_top);
        const float4 weights = powers(scores - new_top);
        top = new_top;
        total = total * fade + (weights.x + weights.y) + (weights.z + weights.w);

        const float2 fades = (float2)(gpurt_shuffle(fade, 8 * t), gpurt_shuffle(fade, 8 * t + 4));
        FOR_EACH(i, SPANS)
            add_values(sums + 4 * i, fades.xyxy, value_tile + 4 * i, PACK4(weights));
        if (next < keys.y)
            fetch_values(value_tile, v, v_layout.y, next, keys.y, dim);
    }

    total = sum_of_row(total);
    if (t == 0)
        row_states[own][g] = (float2)(top, total);
    FOR_EACH(i, SPANS) {
        const float4 *four = sums + 4 * i;
        local float8 *upper = row_sums[own] + 2 * t * VECTORS + 8 * i + g;
        upper[0] = (float8)(four[0].even, four[1].even, four[2].even, four[3].even);
        upper[VECTORS] = (float8)(four[0].odd, four[1].odd, four[2].odd, four[3].odd);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int item = get_local_id(0); item < (block.last + 1 - block.first) * VECTORS; item += 32 * SUB_GROUPS) {
        const int r = item / VECTORS;
        float8 merged = 0.0f;
        top = NO_SCORE;
        total = 0.0f;
        FOR_EACH(other, SUB_GROUPS)
            top = fmax(top, row_states[other][r].x);
        FOR_EACH(other, SUB_GROUPS) {
            const float fade = POWER(row_states[other][r].x - top);
            total += fade * row_states[other][r].y;
            merged += fade * row_sums[other][item];
        }
        deliver(query_of(head, block.first + r), item % VECTORS * 8, merged, top, total, dim, true, out, block.part, parts,
                partials, states);
    }
}
