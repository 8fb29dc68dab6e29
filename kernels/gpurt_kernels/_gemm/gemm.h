/* What every variant shares: its batch, and the last step of each result.
 *
 * All compute out = activated(alpha op(a) op(b) + beta out + bias). A line is a row of op(a) or a column of op(b).
 */

#include "batch.h"
#include "epilogue.h"

/* `value` has alpha in it, and goes to that column. With beta = 0 the old out is not read: it may be NaN. */
#define FINISH(name, Value, load, store, load_bias) \
    INLINE void name(global OUT_TYPE *to, Value value, float beta, global const BIAS_TYPE *bias, int column) \
    { \
        if (beta != 0.0f) \
            value += beta * load(to); \
        if (HAS_BIAS) \
            value += load_bias(bias + column); \
        store(to, activated(value)); \
    }

FINISH(finish1, float, load1, store1, load1)
FINISH(finish4, float4, load4, store4, load4_unaligned)
FINISH(finish8_unaligned, float8, load8_unaligned, store8_unaligned, load8_unaligned)

/* For CPUs: ends `width` sums, which belong to one row of the result from its column `left`. */
INLINE void finish_row(local const float *sums, int left, int width, float alpha, float beta,
                       global const BIAS_TYPE *bias, global OUT_TYPE *row)
{
    int j = 0;
    for (; j + 8 <= width; j += 8)
        finish8_unaligned(row + left + j, alpha * *(local const float8 *)(sums + j), beta, bias, left + j);
    if (j < width) {
        float8 value = alpha * *(local const float8 *)(sums + j);
        if (beta != 0.0f)
            value += beta * load8_first(row + left + j, width - j, 0.0f);
        if (HAS_BIAS)
            value += load8_first(bias + left + j, width - j, 0.0f);
        store8_first(row + left + j, activated(value), width - j);
    }
}
