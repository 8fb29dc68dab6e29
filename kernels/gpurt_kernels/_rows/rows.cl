/* The norms and softmax. One work-group takes one row, in vectors of eight elements:
 *
 *     | items 0..31: KEPT chunks | items 32..63: KEPT chunks | ... | all items, in turns ...
 *     <------ `held` chunks of 256 elements, kept in registers ----> <- the rest, read again for each pass
 *
 * So a row that the group can hold is read once, and a longer one needs no more registers. A work-item's
 * vectors lie at constant distances, so one address serves them all. Only aligned rows are held. Each
 * work-item writes only what it alone reads, so out may be x.
 *
 * There is no loop over rows: a GPU's compiler would keep its invariants in registers, and far fewer groups
 * would run at once. The host launches again when there are more rows than groups.
 *
 * KEPT     the most vectors that a work-item holds.
 * GROUP    1 for CPUs, which then meet no barrier. Otherwise the most work-items that a group may have.
 */

#include "lanes.h"
#include "spread.h"

#define ITEM ((int)get_local_id(0))
#define ITEMS (GROUP == 1 ? 1 : (int)get_local_size(0))
#define CHUNK (32 * 8)
#define FIRST_CHUNK (get_local_id(0) / 32 * KEPT)

#define FOR_EACH_HELD(i) \
    _Pragma("unroll") for (int i = 0; i < KEPT; i++) if (GROUP > 1 && FIRST_CHUNK + i < held)
#define FOR_THE_REST(column) \
    _Pragma("unroll 1") for (int column = CHUNK * held + 8 * ITEM; column < n; column += 8 * ITEMS)

#define READ_HELD(p, i) load_spread(p + CHUNK * (FIRST_CHUNK + i), get_local_id(0) % 32, 32)
#define WRITE_HELD(p, i, values) store_spread(p + CHUNK * (FIRST_CHUNK + i), get_local_id(0) % 32, 32, values)
#define READ(p, column, fill) load_lanes(p, column, n - column, aligned, fill)
#define WRITE(p, column, values) store_lanes(p, column, n - column, aligned, values)

/* All loads start before any is converted, or each would wait for the one before. */
INLINE void hold(float8 *kept, global const X_TYPE *row, int held)
{
#if X_IS_HALF
    uint4 packed[KEPT];
    FOR_EACH_HELD(i)
        packed[i] = ((global const uint4 *)(row + CHUNK * (FIRST_CHUNK + i)))[get_local_id(0) % 32];
    FOR_EACH_HELD(i)
        kept[i] = gpurt_unpack_half8(packed[i]);
#else
    FOR_EACH_HELD(i)
        kept[i] = READ_HELD(row, i);
#endif
}

kernel void rmsnorm(long first_row, int n, int held, int aligned, global const X_TYPE *x,
                    global const WEIGHT_TYPE *weight, float eps, global OUT_TYPE *out)
{
    local float scratch[GROUP];
    const long start = (first_row + get_group_id(0)) * n;
    float8 kept[KEPT], squares = 0.0f;
    hold(kept, x + start, held);
    FOR_THE_REST(column) {
        const float8 values = READ(x + start, column, 0.0f);
        squares += values * values;
    }
    FOR_EACH_HELD(i)
        squares += kept[i] * kept[i];
    const float factor = rsqrt(OVER_GROUP(sum, sum8(squares), scratch) / n + eps);

    FOR_EACH_HELD(i)
        WRITE_HELD(out + start, i, kept[i] * factor * READ_HELD(weight, i));
    FOR_THE_REST(column)
        WRITE(out + start, column, READ(x + start, column, 0.0f) * factor * READ(weight, column, 0.0f));
}

kernel void layernorm(long first_row, int n, int held, int aligned, global const X_TYPE *x,
                      global const WEIGHT_TYPE *weight, global const BIAS_TYPE *bias, float eps,
                      global OUT_TYPE *out)
{
    local float scratch[GROUP];
    const long start = (first_row + get_group_id(0)) * n;
    float8 kept[KEPT], sums = 0.0f, squares = 0.0f;
    hold(kept, x + start, held);
    FOR_THE_REST(column)
        sums += READ(x + start, column, 0.0f);
    FOR_EACH_HELD(i)
        sums += kept[i];
    const float mean = OVER_GROUP(sum, sum8(sums), scratch) / n;

    /* The variance takes a pass of its own: the mean square less the squared mean would cancel. */
    FOR_EACH_HELD(i) {
        kept[i] -= mean;
        squares += kept[i] * kept[i];
    }
    FOR_THE_REST(column) {
        const float8 centred = READ(x + start, column, mean) - mean;
        squares += centred * centred;
    }
    const float factor = rsqrt(OVER_GROUP(sum, sum8(squares), scratch) / n + eps);

    FOR_EACH_HELD(i)
        WRITE_HELD(out + start, i, kept[i] * factor * READ_HELD(weight, i) + READ_HELD(bias, i));
    FOR_THE_REST(column) {
        const float8 normal = (READ(x + start, column, 0.0f) - mean) * factor;
        WRITE(out + start, column, normal * READ(weight, column, 0.0f) + READ(bias, column, 0.0f));
    }
}

/* The maximum may pass over a NaN; the sum then spreads it to the whole row. */
kernel void softmax(long first_row, int n, int held, int aligned, global const X_TYPE *x,
                    global OUT_TYPE *out)
{
    local float scratch[GROUP];
    const long start = (first_row + get_group_id(0)) * n;
    float8 kept[KEPT], tops = -INFINITY, sums = 0.0f;
    hold(kept, x + start, held);
    FOR_THE_REST(column) {
        const float8 values = READ(x + start, column, -INFINITY);
        tops = LARGER(tops, values);
    }
    FOR_EACH_HELD(i)
        tops = LARGER(tops, kept[i]);
    const float top = OVER_GROUP(max, max8(tops), scratch);

    FOR_EACH_HELD(i) {
        kept[i] = exp(kept[i] - top);
        sums += kept[i];
    }
    FOR_THE_REST(column)
        sums += exp(READ(x + start, column, -INFINITY) - top);
    const float factor = 1.0f / OVER_GROUP(sum, sum8(sums), scratch);

    FOR_EACH_HELD(i)
        WRITE_HELD(out + start, i, kept[i] * factor);
    FOR_THE_REST(column)
        WRITE(out + start, column, exp(READ(x + start, column, -INFINITY) - top) * factor);
}
