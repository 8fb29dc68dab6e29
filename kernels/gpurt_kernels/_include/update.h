/* The last step of a product: out = value + beta out. With beta = 0 the old out is not read: it may be NaN. */

#include "library.h"

#define UPDATE(name, Value, load, store) \
    INLINE void name(global OUT_TYPE *out, Value value, float beta) \
    { \
        store(out, beta == 0.0f ? value : value + beta * load(out)); \
    }

UPDATE(update1, float, load1, store1)
UPDATE(update2, float2, load2, store2)
UPDATE(update4, float4, load4, store4)
UPDATE(update8_unaligned, float8, load8_unaligned, store8_unaligned)
