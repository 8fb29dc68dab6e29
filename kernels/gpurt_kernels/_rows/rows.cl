/* The norms and softmax. One work-group takes one row at a time, in vectors of eight elements:
 *
 *     | item 0 | item 1 | ... | item 0 | item 1 | ... | item 0 | ...
 *     <------ kept in registers: KEPT rounds --------> <-- read again for each pass
 *
 * So a row of up to 8 GROUP KEPT elements is read once, and a longer one needs no more registers. Each
 * work-item writes only what it alone reads, so out may be x.
 *
 * GROUP                   the work-items of a group. With 1, for CPUs, there is no barrier.
 * KEPT                    the vectors that each keeps.
 */

#include "lanes.h"

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

#define FOR_EACH_ROW(start) \
    for (long start = get_group_id(0) * n; start < rows * n; start += get_num_groups(0) * n)

#define COLUMN(round) (8 * ((round) * GROUP + (int)get_local_id(0)))
#define FOR_EACH_KEPT(i) _Pragma("unroll") for (int i = 0; i < KEPT; i++)
#define FOR_THE_REST(column) for (int column = COLUMN(KEPT); column < n; column += 8 * GROUP)

/* Elements of the row at `start`, with `fill` past its end. */
#define READ(p, start, column, fill) load_lanes(p, start + column, n - column, aligned, fill)
#define WRITE(start, column, values) store_lanes(out, start + column, n - column, aligned, values)

KERNEL rmsnorm(long rows, int n, int aligned, global const X_TYPE *x, global const WEIGHT_TYPE *weight, float eps,
               global OUT_TYPE *out)
{
    local float scratch[GROUP];
    FOR_EACH_ROW(start) {
        float8 kept[KEPT], squares = 0.0f;
        FOR_EACH_KEPT(i)
            kept[i] = READ(x, start, COLUMN(i), 0.0f);
        FOR_THE_REST(column) {
            const float8 values = READ(x, start, column, 0.0f);
            squares += values * values;
        }
        FOR_EACH_KEPT(i)
            squares += kept[i] * kept[i];
        const float factor = rsqrt(OVER_GROUP(sum, sum8(squares), scratch) / n + eps);

        FOR_EACH_KEPT(i)
            WRITE(start, COLUMN(i), kept[i] * factor * READ(weight, 0, COLUMN(i), 0.0f));
        FOR_THE_REST(column)
            WRITE(start, column, READ(x, start, column, 0.0f) * factor * READ(weight, 0, column, 0.0f));
    }
}

KERNEL layernorm(long rows, int n, int aligned, global const X_TYPE *x, global const WEIGHT_TYPE *weight,
                 global const BIAS_TYPE *bias, float eps, global OUT_TYPE *out)
{
    local float scratch[GROUP];
    FOR_EACH_ROW(start) {
        float8 kept[KEPT], sums = 0.0f, squares = 0.0f;
        FOR_EACH_KEPT(i)
            kept[i] = READ(x, start, COLUMN(i), 0.0f);
        FOR_THE_REST(column)
            sums += READ(x, start, column, 0.0f);
        FOR_EACH_KEPT(i)
            sums += kept[i];
        const float mean = OVER_GROUP(sum, sum8(sums), scratch) / n;

        /* The variance takes a pass of its own: the mean square less the squared mean would cancel. */
        FOR_EACH_KEPT(i) {
            kept[i] = first_lanes(kept[i] - mean, n - COLUMN(i), 0.0f);
            squares += kept[i] * kept[i];
        }
        FOR_THE_REST(column) {
            const float8 centred = READ(x, start, column, mean) - mean;
            squares += centred * centred;
        }
        const float factor = rsqrt(OVER_GROUP(sum, sum8(squares), scratch) / n + eps);

#define AFFINE(centred, column) ((centred) * factor * READ(weight, 0, column, 0.0f) + READ(bias, 0, column, 0.0f))
        FOR_EACH_KEPT(i)
            WRITE(start, COLUMN(i), AFFINE(kept[i], COLUMN(i)));
        FOR_THE_REST(column)
            WRITE(start, column, AFFINE(READ(x, start, column, 0.0f) - mean, column));
    }
}

/* The maximum may pass over a NaN; the sum then spreads it to the whole row. */
KERNEL softmax(long rows, int n, int aligned, global const X_TYPE *x, global OUT_TYPE *out)
{
    local float scratch[GROUP];
    FOR_EACH_ROW(start) {
        float8 kept[KEPT], tops = -INFINITY, sums = 0.0f;
        FOR_EACH_KEPT(i)
            kept[i] = READ(x, start, COLUMN(i), -INFINITY);
        FOR_THE_REST(column) {
            const float8 values = READ(x, start, column, -INFINITY);
            tops = LARGER(tops, values);
        }
        FOR_EACH_KEPT(i)
            tops = LARGER(tops, kept[i]);
        const float top = OVER_GROUP(max, max8(tops), scratch);

        FOR_EACH_KEPT(i) {
            if (COLUMN(i) < n) {
                kept[i] = exp(kept[i] - top);
                sums += kept[i];
            }
        }
        FOR_THE_REST(column)
            sums += exp(READ(x, start, column, -INFINITY) - top);
        const float factor = 1.0f / OVER_GROUP(sum, sum8(sums), scratch);

        FOR_EACH_KEPT(i)
            WRITE(start, COLUMN(i), kept[i] * factor);
        FOR_THE_REST(column)
            WRITE(start, column, exp(READ(x, start, column, -INFINITY) - top) * factor);
    }
}
