/* What the variants for CPUs share. */

#include "gemm.h"
#include "vectors.h"
#include "wide.h"

/* As FINISH, for a vector of n, of which only the first `count` components exist. */
#define FINISH_FIRST(n) \
    INLINE void finish_first(global OUT_TYPE *to, float##n value, int count, float beta, \
                             global const BIAS_TYPE *bias, int column) \
    { \
        if (beta != 0.0f) \
            value += beta * load##n##_first(to, count, 0.0f); \
        if (HAS_BIAS) \
            value += load##n##_first(bias + column, count, 0.0f); \
        store##n##_first(to, activated(value), count); \
    }

#if WIDE
ACTIVATIONS(float16)
FINISH_FIRST(16)
#else
FINISH(finish8_unaligned, float8, load8_unaligned, store8_unaligned, load8_unaligned)
FINISH_FIRST(8)
#endif

/* Ends `width` sums, which belong to one row of the result from its column `left`. */
INLINE void finish_row(local const float *sums, int left, int width, float alpha, float beta,
                       global const BIAS_TYPE *bias, global OUT_TYPE *row)
{
    int j = 0;
#if WIDE
    for (; j < width; j += 16)
        finish_first(row + left + j, alpha * *(local const float16 *)(sums + j), width - j, beta, bias, left + j);
#else
    for (; j + 8 <= width; j += 8)
        finish8_unaligned(row + left + j, alpha * *(local const float8 *)(sums + j), beta, bias, left + j);
    if (j < width)
        finish_first(row + left + j, alpha * *(local const float8 *)(sums + j), width - j, beta, bias, left + j);
#endif
}
