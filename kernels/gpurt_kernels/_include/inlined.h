/* Built-in functions of float8, and of float16 with AVX-512, that PoCL 3.0 would call, saving every register first.
 *
 * Clang prefers an overload with `enable_if`, so these take the built-ins' place, and other types keep those.
 */

#ifndef INLINED_H
#define INLINED_H

#include "wide.h"

#if defined(GPURT_CLANG_VECTORS) && defined(POCL_DEVICE_ADDRESS_BITS)

#define PREFERRED OVERLOAD __attribute__((enable_if(1, "")))

/* Adding this rounds a float to an integer, which then lies in its last bits. */
#define ROUNDER 0x1.8p23f

/* x 2^n, for `rounded` = ROUNDER + n. Two factors reach infinity and the subnormals. */
OVERLOAD float8 scaled(float8 x, float8 rounded)
{
    const uint8 biased = as_uint8(rounded) - (as_uint(ROUNDER) - 2 * 127), first = biased >> 1;
    return x * as_float8(first << 23) * as_float8((biased - first) << 23);
}

/* `exponential` is e^r, for |r| up to ln(2) / 2. In exp, ln 2 is two numbers, so that the first product is exact.
 * What vanishes is not computed, since an underflow is slow on some processors. */
#define INLINED(T, Bits)                                                                           \
    PREFERRED T fabs(T x) { return as_##T(as_##Bits(x) & INT_MAX); }                               \
    PREFERRED T fmax(T x, T y) { return y <= x || y != y ? x : y; }                                 \
    PREFERRED T fmin(T x, T y) { return x <= y || y != y ? x : y; }                                 \
    PREFERRED T fmax(T x, float y) { return fmax(x, (T)y); }                                       \
    PREFERRED T fmin(T x, float y) { return fmin(x, (T)y); }                                       \
    OVERLOAD T exponential(T r)                                                                    \
    {                                                                                              \
        const T square = r * r, highest = 1.0f / 720 + r * (1.0f / 5040);                          \
        const T high = (1.0f / 24 + r * (1.0f / 120)) + square * highest;                          \
        return 1.0f + (r + square * ((0.5f + r * (1.0f / 6)) + square * high));                    \
    }                                                                                              \
    PREFERRED T exp(T x)                                                                           \
    {                                                                                              \
        const T held = x < -104.0f ? (T)0.0f : 89.0f < x ? (T)89.0f : x;                           \
        const T rounded = held * M_LOG2E_F + ROUNDER, n = rounded - ROUNDER;                       \
        const T r = held - n * 0x1.62ep-1f - n * 0x1.0bfbe8p-15f;                                  \
        return x < -104.0f ? (T)0.0f : scaled(exponential(r), rounded);                            \
    }                                                                                              \
    PREFERRED T exp2(T x)                                                                          \
    {                                                                                              \
        const T held = x < -150.0f ? (T)0.0f : 129.0f < x ? (T)129.0f : x;                         \
        const T rounded = held + ROUNDER, r = (held - (rounded - ROUNDER)) * M_LN2_F;              \
        return x < -150.0f ? (T)0.0f : scaled(exponential(r), rounded);                            \
    }

INLINED(float8, int8)

#if WIDE
OVERLOAD float16 scaled(float16 x, float16 rounded)
{
    return __builtin_ia32_scalefps512_mask(x, rounded - ROUNDER, x, ALL_SIXTEEN, USUAL_ROUNDING);
}

INLINED(float16, int16)
#endif

#endif

#endif
