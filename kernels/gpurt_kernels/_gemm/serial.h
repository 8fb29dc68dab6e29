/* What the variants for CPUs share. */

#include "gemm.h"
#include "vectors.h"
#include "wide.h"

#if WIDE
ACTIVATIONS(float16)
#else
FINISH(finish8_unaligned, float8, load8_unaligned, store8_unaligned, load8_unaligned)
#endif

/* Ends `width` sums, which belong to one row of the result from its column `left`. */
INLINE void finish_row(local const float *sums, int left, int width, float alpha, float beta,
                       global const BIAS_TYPE *bias, global OUT_TYPE *row)
{
#if WIDE
    for (int j = 0; j < width; j += 16) {
        float16 value = alpha * *(local const float16 *)(sums + j);
        if (beta != 0.0f)
            value += beta * load16_first(row + left + j, width - j, 0.0f);
        if (HAS_BIAS)
            value += load16_first(bias + left + j, width - j, 0.0f);
        store16_first(row + left + j, activated(value), width - j);
    }
#else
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
#endif
}
