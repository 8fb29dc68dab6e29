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
