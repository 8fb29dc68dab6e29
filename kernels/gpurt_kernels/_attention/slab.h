/* The softmax of a slab: 16 rows that a sub-group holds as the MMA leaves them, over tiles of TILE keys.
 *
 * A lane has two columns in every eight, of two rows 8 apart. Scores lie in the lanes where the MMA wants its left
 * operand, so they become weights without leaving their registers.
 *
 * SLABS    how many a sub-group has. They take each step together, so that their latencies overlap.
 */

#include "halves.h"

/* Lanes compare their scores, and scale their sums down, only when one passes `top` by so much, which is rare.
 * A half holds 2^8. */
#define HEADROOM 8.0f

/* Past this, the rounding of `top` is too coarse to be taken from a score that is not rounded likewise. */
#define COARSE 0x1p20f

typedef struct {
    float4 scores[TILE / 8], sums[DIM / 8];
    uint4 weights[TILE / 16];
    float2 top, total, fade;
    bool fades; /* in the first slab: whether this tile raised a top of the sub-group, and so set each `fade` */
    int2 ends; /* of the keys that each row sees */
    int window;
    long2 mask_rows;
} Slab;

/* The `last` row stands in for those past it, whose results are dropped. */
INLINE int2 rows_of_lane(int first, int last)
{
    return min(first + (int)gpurt_lane_id() / 4 + (int2)(0, 8), last);
}

INLINE void begin(Slab *slab, Head head, int2 rows, long4 mask_layout)
{
    FOR_EACH(c, DIM / 8)
        slab->sums[c] = 0.0f;
    slab->top = NO_SCORE;
    slab->total = 0.0f;
    slab->ends = (int2)(keys_seen(head, rows.x).y, keys_seen(head, rows.y).y);
    slab->window = head.window;
    slab->mask_rows = (long2)(row_start(mask_layout, head, rows.x), row_start(mask_layout, head, rows.y));
}

/* Scales the scores of the tile from key `start`, and hides those before `fresh` or that a row does not see. */
INLINE void hide(Slab *slab, float factor, int start, int fresh, global const MASK_TYPE *mask)
{
    const int own = start + gpurt_lane_id() % 4 * 2;
    const int2 from = max(slab->ends - slab->window, fresh) - own, to = slab->ends - own;
    const long2 rows = slab->mask_rows + own * MASK_STEP;
#define HIDE(component, row, key) \
    score->component = from.row <= key && key < to.row \
        ? masked(score->component * factor, mask, rows.row, key, M_LOG2E_F) : -INFINITY;
    FOR_EACH(n, TILE / 8) {
        float4 *score = slab->scores + n;
        HIDE(x, x, 8 * n) HIDE(y, x, 8 * n + 1) HIDE(z, y, 8 * n) HIDE(w, y, 8 * n + 1)
    }
}

/* `own` has the largest scores of this lane's columns. */
INLINE void raise_top(Slab *slab, float2 own)
{
    const float2 highest = (float2)(largest_in_row(own.x), largest_in_row(own.y));
    const float2 top = highest - slab->top > HEADROOM ? highest : slab->top;
    slab->fade = (float2)(POWER(slab->top.x - top.x), POWER(slab->top.y - top.y));
    slab->top = top;
    slab->total *= slab->fade;
}

/* Turns a tile's scores into their powers. Every row of the work-group sees the keys `common`. A tile of only those
 * takes one instruction to scale a score and subtract the top. */
INLINE void weigh(Slab *slabs, float factor, int start, int fresh, int2 common, global const MASK_TYPE *mask)
{
    if (MASK != NO_MASK || !(factor > 0.0f) || start < max(common.x, fresh) || start + TILE > common.y) {
        FOR_EACH(s, SLABS)
            hide(slabs + s, factor, start, fresh, mask);
        factor = 1.0f;
    }
    float2 tops[SLABS];
    bool rises = false;
    FOR_EACH(s, SLABS) {
        tops[s] = -INFINITY;
        FOR_EACH(n, TILE / 8)
            tops[s] = fmax(tops[s], fmax(slabs[s].scores[n].even, slabs[s].scores[n].odd));
        tops[s] *= factor;
        rises |= any(tops[s] - slabs[s].top > HEADROOM);
    }
    slabs->fades = in_any_lane(rises);
    if (slabs->fades)
        FOR_EACH(s, SLABS) raise_top(slabs + s, tops[s]);
    float largest = 0.0f;
    FOR_EACH(s, SLABS)
        largest = fmax(largest, fmax(fabs(slabs[s].top.x), fabs(slabs[s].top.y)));
    if (largest > COARSE) {
        FOR_EACH(s, SLABS) FOR_EACH(n, TILE / 8)
            slabs[s].scores[n] *= factor;
        factor = 1.0f;
    }
    FOR_EACH(s, SLABS) FOR_EACH(n, TILE / 8) {
        const float4 weights = slabs[s].scores[n] = powers(slabs[s].scores[n] * factor - slabs[s].top.xxyy);
        slabs[s].total += weights.even + weights.odd;
    }
}

/* Readies the sums and the weights for the tile's values. */
INLINE void settle(Slab *slabs)
{
    if (slabs->fades)
        FOR_EACH(s, SLABS) FOR_EACH(c, DIM / 8)
            slabs[s].sums[c] *= slabs[s].fade.xxyy;
    FOR_EACH(s, SLABS) FOR_EACH(n, TILE / 16)
        slabs[s].weights[n] = (uint4)(PACK4(slabs[s].scores[2 * n]), PACK4(slabs[s].scores[2 * n + 1]));
}

INLINE float2 totals_of(const Slab *slab)
{
    return (float2)(sum_of_row(slab->total.x), sum_of_row(slab->total.y));
}

/* Stores the slab whose rows begin at `first`, as `deliver` does. */
INLINE void deliver_slab(const Slab *slab, Head head, int first, int last, int dim, global OUT_TYPE *out, int part,
                         PART_PARAMETERS)
{
    const float2 totals = totals_of(slab);
    const int column = gpurt_lane_id() % 4 * 2;
    FOR_EACH(lower, 2) {
        const int row = first + gpurt_lane_id() / 4 + 8 * lower;
        if (row > last)
            continue;
        const long at = query_of(head, row) * parts + part;
        const float total = lower ? totals.y : totals.x, factor = reciprocal(total);
        FOR_EACH(c, DIM / 8) {
            const float2 pair = lower ? slab->sums[c].hi : slab->sums[c].lo;
            if (8 * c < dim && parts == 1)
                store2(out + at * dim + 8 * c + column, pair * factor);
            else if (8 * c < dim)
                store2(partials + at * dim + 8 * c + column, pair);
        }
        if (parts > 1 && column == 0)
            states[at] = (float2)(lower ? slab->top.y : slab->top.x, total);
    }
}
