/* Built-in functions of float8 that PoCL 3.0 would call, saving every register first.
 *
 * Clang prefers an overload with `enable_if`, so these take the built-ins' place, and other types keep those.
 */

#ifndef INLINED_H
#define INLINED_H

#include "library.h"

#if defined(GPURT_CLANG_VECTORS) && defined(POCL_DEVICE_ADDRESS_BITS)

#define PREFERRED OVERLOAD __attribute__((enable_if(1, "")))

PREFERRED float8 fabs(float8 x) { return as_float8(as_int8(x) & INT_MAX); }
PREFERRED float8 fmax(float8 x, float8 y) { return x < y || x != x ? y : x; }
PREFERRED float8 fmin(float8 x, float8 y) { return y < x || x != x ? y : x; }
PREFERRED float8 fmax(float8 x, float y) { return fmax(x, (float8)y); }
PREFERRED float8 fmin(float8 x, float y) { return fmin(x, (float8)y); }

/* Adding this rounds a float to an integer, which then lies in its last bits. */
#define ROUNDER 0x1.8p23f

/* e^r 2^n, for |r| up to ln(2) / 2 and `rounded` = ROUNDER + n. Two factors reach infinity and the subnormals. */
INLINE float8 scaled_exponential(float8 r, float8 rounded)
{
    const float8 square = r * r, high = (1.0f / 24 + r * (1.0f / 120)) + square * (1.0f / 720 + r * (1.0f / 5040));
    const float8 series = 1.0f + (r + square * ((0.5f + r * (1.0f / 6)) + square * high));
    const uint8 biased = as_uint8(rounded) - (as_uint(ROUNDER) - 2 * 127), first = biased >> 1;
    return series * as_float8(first << 23) * as_float8((biased - first) << 23);
}

/* What vanishes is not computed, since an underflow is slow on some processors. */
PREFERRED float8 exp(float8 x)
{
    const float8 held = x < -104.0f ? (float8)0.0f : 89.0f < x ? (float8)89.0f : x;
    const float8 rounded = held * M_LOG2E_F + ROUNDER, n = rounded - ROUNDER;
    const float8 r = held - n * 0x1.62ep-1f - n * 0x1.0bfbe8p-15f; /* ln 2, with an exact first product. */
    return x < -104.0f ? (float8)0.0f : scaled_exponential(r, rounded);
}

PREFERRED float8 exp2(float8 x)
{
    const float8 held = x < -150.0f ? (float8)0.0f : 129.0f < x ? (float8)129.0f : x, rounded = held + ROUNDER;
    return x < -150.0f ? (float8)0.0f : scaled_exponential((held - (rounded - ROUNDER)) * M_LN2_F, rounded);
}

#endif

#endif
