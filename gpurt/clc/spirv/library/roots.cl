// Division and square roots over the whole range of T. OpenCL wants those of double correctly rounded.

#pragma once
#include "exact.cl"
#include "pairs.h"

#if BITS == 32
// Vulkan divides only by numbers from 2^-126 to 2^126.
T divide(T x, T y) {
    T scale = fabs(y) > 0x1p126f ? 0.25f : fabs(y) < FLT_MIN ? 0x1p24f : 1.0f;
    return native_divide(x * scale, y * scale);
}

// Vulkan's is 1 / rsqrt(x), which may be 4.5 ulps off. This takes a step of Newton's method.
T sqrt(T x) {
    int n = x > 0x1p64f ? 32 : x < 0x1p-64f ? -32 : 0;
    T reduced = x * two_to(-2 * n), inverse = native_rsqrt(reduced), guess = reduced * inverse;
    T y = fma(fma(-guess, guess, reduced), 0.5f * inverse, guess) * two_to(n);
    return reduced < 0.0f ? NAN : (reduced < 0x1p-100f) | (x == INF) ? reduced : y;
}
#else
T divide(T x, T y) { return exact_divide(x, y); }

T sqrt(T x) { return exact_sqrt(x); }

T rsqrt(T x) {
    if (!IS_ORDINARY(x) || SIGN(x)) return IS_ZERO(x) ? copysign(INF, x) : x == INF ? 0.0 : K(NAN);
    int exponent = exponent_of(x);
    return over(PAIR(1.0), root(PAIR(with_exponent(x, exponent & 1)))).x * two_to(-(exponent >> 1));
}
#endif

T hypot(T x, T y) {
    if ((fabs(x) == INF) | (fabs(y) == INF)) return INF;
    T larger = FROM_BITS(max(MAGNITUDE(x), MAGNITUDE(y)));
    if (!IS_ORDINARY(larger)) return larger;
    int n = exponent_of(larger);
    x = relative_to(x, n);
    y = relative_to(y, n);
    return rescaled(root(plus(product(x, x), product(y, y))).x, n);
}
