/* The norms and softmax, for CPUs. A group is one work-item, which takes a run of rows. A row stays in the cache
 * between its passes. Each vector is read before it is written, so out may be x.
 */

#include "vectors.h"
#include "inlined.h"
#include "scaling.h"

#define READ(p, fill) load_vector(p, column, count, false, fill)
#define WRITE(values) store_vector(out, column, count, false, values)

/* Runs `step` on each vector of the row, of which `count` elements exist from `column` on. Only the last is tested
 * for that. `way` tells neighbouring vectors apart, so that no sum need wait for the one before. */
#define PASS(step)                                                \
    {                                                             \
        int at = 0;                                               \
        for (; at + 32 <= n; at += 32)                            \
            FOR_EACH(way, 4) {                                    \
                const int column = at + 8 * way, count = 8;       \
                step;                                             \
            }                                                     \
        _Pragma("unroll 1") for (; at < n; at += 8) {             \
            const int column = at, count = n - at, way = 0;       \
            step;                                                 \
        }                                                         \
    }

#define FOUR(value) {(float8)(value), (float8)(value), (float8)(value), (float8)(value)}

INLINE float total(const float8 *sums) { return sum8((sums[0] + sums[1]) + (sums[2] + sums[3])); }

INLINE float largest(const float8 *tops)
{
    const float8 low = LARGER(tops[0], tops[1]), high = LARGER(tops[2], tops[3]);
    return max8(LARGER(low, high));
}

/* layernorm if `centring`, and else rmsnorm. */
INLINE void norm(int n, global const X_TYPE *x, global const WEIGHT_TYPE *weight, global const BIAS_TYPE *bias,
                 float eps, global OUT_TYPE *out, bool centring)
{
    float scale = 1.0f, mean = 0.0f, spread;
    for (bool is_scaled = false;; is_scaled = true) {
        float8 sums[4] = FOUR(0.0f), squares[4] = FOUR(0.0f);
        if (centring) {
            PASS(sums[way] += READ(x, 0.0f) * scale)
            mean = total(sums) / n;
        }
        PASS(const float8 centred = first_components(READ(x, 0.0f) * scale - mean, count, 0.0f);
             squares[way] += centred * centred)
        spread = total(squares) / n + (is_scaled ? scaled_eps(eps, scale) : eps);
        if (is_scaled || is_in_range(spread))
            break;
        float top = sqrt(eps);
        for (int i = 0; i < n; i++)
            top = fmax(top, fabs(load1(x + i)));
        scale = scale_for(top);
    }
    const float factor = rsqrt(spread);
    /* Adding -0 changes no value, not even a zero's sign. */
    PASS(WRITE((READ(x, 0.0f) * scale - mean) * factor * READ(weight, 0.0f) + (centring ? READ(bias, 0.0f) : -0.0f)))
}

kernel IN_VECTORS
void rmsnorm(long rows, long share, int n, global const X_TYPE *x, global const WEIGHT_TYPE *weight, float eps,
             global OUT_TYPE *out)
{
    FOR_EACH_TASK(row, rows, share)
        norm(n, x + row * n, weight, 0, eps, out + row * n, false);
}

kernel IN_VECTORS
void layernorm(long rows, long share, int n, global const X_TYPE *x, global const WEIGHT_TYPE *weight,
               global const BIAS_TYPE *bias, float eps, global OUT_TYPE *out)
{
    FOR_EACH_TASK(row, rows, share)
        norm(n, x + row * n, weight, bias, eps, out + row * n, true);
}

/* The powers of a row's first vectors are kept for the last pass. Only PoCL's stack has room for a vocabulary. */
#if defined(GPURT_CLANG_VECTORS) && defined(POCL_DEVICE_ADDRESS_BITS)
#define KEPT 20480
#elif defined(GPURT_CLANG_VECTORS)
#define KEPT 1024
#else
#define KEPT 8
#endif

/* The maximum may pass over a NaN; the sum then spreads it to the whole row. */
kernel IN_VECTORS
void softmax(long rows, long share, int n, global const X_TYPE *matrix, global OUT_TYPE *result)
{
    float8 kept[KEPT];
    FOR_EACH_TASK(row, rows, share) {
        global const X_TYPE *x = matrix + row * n;
        global OUT_TYPE *out = result + row * n;
        float8 tops[4] = FOUR(-INFINITY), sums = 0.0f;
        PASS(const float8 values = READ(x, -INFINITY); tops[way] = LARGER(tops[way], values))
        const float top = largest(tops);
        for (int column = 0, count = n; count > 0; column += 8, count -= 8) {
            const float8 powers = exp(READ(x, -INFINITY) - top);
            sums += powers;
            if (column < 8 * KEPT)
                kept[column / 8] = powers;
        }
        const float factor = 1.0f / sum8(sums);
        for (int column = 0, count = n; count > 0; column += 8, count -= 8)
            WRITE(factor * (column < 8 * KEPT ? kept[column / 8] : exp(READ(x, -INFINITY) - top)));
    }
}
