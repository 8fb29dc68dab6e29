/* The norms and softmax, for CPUs. A group is one work-item, which takes a run of rows. A row stays in the cache
 * between its passes. Each vector is read before it is written, so out may be x.
 */

#include "vectors.h"
#include "inlined.h"
#include "scaling.h"

/* A vector is the widest that the processor has. EIGHT_OF joins its halves, if it has more than eight components. */
#if WIDE
#define WIDTH 16
#define EIGHT_OF(join, x) join(x.lo, x.hi)
#define READ(p, fill) load16_first(p + column, count, fill)
#define WRITE(values) store16_first(out + column, values, count)
typedef float16 Floats;
#else
#define WIDTH 8
#define EIGHT_OF(join, x) x
#define READ(p, fill) load_vector(p, column, count, false, fill)
#define WRITE(values) store_vector(out, column, count, false, values)
typedef float8 Floats;
#endif

/* Runs `step` on each vector of the row, of which `count` elements exist from `column` on. Only the last is tested
 * for that. `way` tells neighbouring vectors apart, so that no sum need wait for the one before. */
#define PASS(step)                                                \
    {                                                             \
        int at = 0;                                               \
        for (; at + 4 * WIDTH <= n; at += 4 * WIDTH)              \
            FOR_EACH(way, 4) {                                    \
                const int column = at + WIDTH * way;              \
                const int count = WIDTH;                          \
                step;                                             \
            }                                                     \
        _Pragma("unroll 1") for (; at < n; at += WIDTH) {         \
            const int column = at, count = n - at, way = 0;       \
            step;                                                 \
        }                                                         \
    }

#define FOUR(value) {(Floats)(value), (Floats)(value), (Floats)(value), (Floats)(value)}
#define SUM(a, b) ((a) + (b))

INLINE float sum_of(Floats x) { return sum8(EIGHT_OF(SUM, x)); }
INLINE float total(const Floats *sums) { return sum_of((sums[0] + sums[1]) + (sums[2] + sums[3])); }

INLINE float largest(const Floats *tops)
{
    const Floats low = LARGER(tops[0], tops[1]), high = LARGER(tops[2], tops[3]), top = LARGER(low, high);
    return max8(EIGHT_OF(LARGER, top));
}

/* layernorm if `centring`, and else rmsnorm. */
INLINE void norm(int n, global const X_TYPE *x, global const WEIGHT_TYPE *weight, global const BIAS_TYPE *bias,
                 float eps, global OUT_TYPE *out, bool centring)
{
    float scale = 1.0f, mean = 0.0f, spread;
    for (bool is_scaled = false;; is_scaled = true) {
        Floats sums[4] = FOUR(0.0f), squares[4] = FOUR(0.0f);
        if (centring) {
            PASS(sums[way] += READ(x, 0.0f) * scale)
            mean = total(sums) / n;
        }
        PASS(const Floats centred = first_components(READ(x, 0.0f) * scale - mean, count, 0.0f);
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

/* The powers of a row's first elements are kept for the last pass. Only PoCL's stack has room for a vocabulary. */
#if defined(GPURT_CLANG_VECTORS) && defined(POCL_DEVICE_ADDRESS_BITS)
#define KEPT 163840
#elif defined(GPURT_CLANG_VECTORS)
#define KEPT 8192
#else
#define KEPT 64
#endif

/* The maximum may pass over a NaN; the sum then spreads it to the whole row. */
kernel IN_VECTORS
void softmax(long rows, long share, int n, global const X_TYPE *matrix, global OUT_TYPE *result)
{
    Floats kept[KEPT / WIDTH];
    FOR_EACH_TASK(row, rows, share) {
        global const X_TYPE *x = matrix + row * n;
        global OUT_TYPE *out = result + row * n;
        Floats tops[4] = FOUR(-INFINITY), sums = 0.0f;
        PASS(const Floats values = READ(x, -INFINITY); tops[way] = LARGER(tops[way], values))
        const float top = largest(tops);
        for (int column = 0, count = n; count > 0; column += WIDTH, count -= WIDTH) {
            const Floats powers = exp(READ(x, -INFINITY) - top);
            sums += powers;
            if (column < KEPT)
                kept[column / WIDTH] = powers;
            prefetch_line(x + n + column); /* Only this pass leaves memory idle. */
            prefetch_line(out + column);
        }
        const float factor = 1.0f / sum_of(sums);
        for (int column = 0, count = n; count > 0; column += WIDTH, count -= WIDTH)
            WRITE(factor * (column < KEPT ? kept[column / WIDTH] : exp(READ(x, -INFINITY) - top)));
    }
}
