// The math functions that Vulkan lacks, or has with errors beyond OpenCL's bounds. Each file is compiled for
// one scalar type T, with the macros of front/library/generic.h. A function that has the name of a built-in
// takes its place. Numbers go through K(), so that a device without double can run the functions of float.
// There are no structs, since each entry is compiled by itself and would get a type of its own.
//
// They rely on no more than Vulkan promises:
//
//     + - *        correctly rounded, in the order written
//     fma          fused or not, so it only ever stands for a * b + c
//     division     of floats, within 2.5 ulps, if the divisor is from 2^-126 to 2^126
//     rsqrt        of floats, within 2 ulps
//     subnormals   may count as zero in one operation or comparison, and not in the next
//
// This file takes numbers apart and puts them together.

#pragma once

#define INF K(INFINITY)
// Below this, x^2 is lost beside 1.
#define TINY K(BY_WIDTH(, 0x1p-12f, 0x1p-27))

#define SIGN_BIT ((UNSIGNED)1 << (BITS - 1))
#define HIDDEN_BIT ((UNSIGNED)1 << FRACTION_BITS)
#define INFINITE_BITS (SIGN_BIT - HIDDEN_BIT)
#define FROM_BITS(bits) AS(T, (UNSIGNED)(bits))
#define SIGN(x) (AS(UNSIGNED, x) & SIGN_BIT)
#define MAGNITUDE(x) (AS(UNSIGNED, x) & (SIGN_BIT - 1))
// A device's own may flush a subnormal.
#undef fabs
#define fabs(x) FROM_BITS(MAGNITUDE(x))

#define IS_NAN(x) (MAGNITUDE(x) > INFINITE_BITS)
#define IS_FINITE(x) (MAGNITUDE(x) < INFINITE_BITS)
#define IS_ZERO(x) (MAGNITUDE(x) == 0)
#define IS_ORDINARY(x) (IS_FINITE(x) & !IS_ZERO(x))

// floor(log2 |x|), of an x that is finite and not zero.
int exponent_of(T x) {
    int field = MAGNITUDE(x) >> FRACTION_BITS;
    return (field ? field : BITS - FRACTION_BITS - (int)clz((UNSIGNED)MAGNITUDE(x))) - BIAS;
}

// The integer |x| * 2^(FRACTION_BITS - exponent_of(x)).
ulong significand_of(T x) {
    UNSIGNED bits = MAGNITUDE(x) << max(1 - BIAS - exponent_of(x), 0);
    return bits & (HIDDEN_BIT - 1) | HIDDEN_BIT;
}

// |x| * 2^(n - exponent_of(x)), which must be normal.
T with_exponent(T x, int n) {
    return FROM_BITS((UNSIGNED)significand_of(x) + ((UNSIGNED)(n + BIAS - 1) << FRACTION_BITS));
}

// |x| / 2^n, where n is at least its exponent. What is too small to matter beside 1 becomes zero.
T relative_to(T x, int n) {
    int exponent = exponent_of(x) - n;
    return IS_ZERO(x) | (exponent < -60) ? K(0) : with_exponent(x, exponent);
}

// The number nearest to m * 2^n, with a sign bit. An m that has lost bits must have its lowest one set.
T rounded(ulong sign, ulong m, int n) {
    int zeros = clz(m), field = n + 63 - zeros + BIAS;
    int dropped = 63 - FRACTION_BITS + max(1 - field, 0);
    if ((m == 0) | (dropped > 64)) return FROM_BITS(sign);
    if (field > 2 * BIAS) return FROM_BITS(sign | INFINITE_BITS);
    m <<= zeros;
    ulong kept = m >> 1 >> (dropped - 1), rest = m << (64 - dropped);
    kept += (rest | kept & 1) > 1UL << 63;
    // The hidden bit adds one to the field, and so does a carry.
    return FROM_BITS(sign | kept + ((ulong)max(field - 1, 0) << FRACTION_BITS));
}

// 2^n, which must be normal.
T two_to(int n) { return FROM_BITS((UNSIGNED)(n + BIAS) << FRACTION_BITS); }

// x * 2^n, for an n of up to twice a normal exponent.
T scaled(T x, int n) { return x * two_to(n >> 1) * two_to(n - (n >> 1)); }

// The same for a normal x, where the result may be subnormal. OpenCL lets only floats be flushed.
T rescaled(T x, int n) {
    T y = scaled(x, n);
#if BITS == 64
    // The bits of a subnormal count its multiples of 2^-1074.
    if (fabs(y) <= DBL_MIN) return FROM_BITS(SIGN(x) | (ulong)rint(scaled(fabs(x), n + 1074)));
#endif
    return y;
}

// 1 / x, within 2.5 ulps, for an x within a float's range. A step of Newton's method doubles the good bits.
T reciprocal(T x) {
    T y = native_recip((float)x);
#if BITS == 64
    y = fma(fma(-x, y, 1.0), y, y);
    y = fma(fma(-x, y, 1.0), y, y);
#endif
    return y;
}

// 1 / sqrt(x), within 2 ulps, for an x within a float's range.
T reciprocal_root(T x) {
    T y = native_rsqrt((float)x);
#if BITS == 64
    y = fma(fma(-x * y, y, 1.0), 0.5 * y, y);
    y = fma(fma(-x * y, y, 1.0), 0.5 * y, y);
#endif
    return y;
}
