// The exponential and the hyperbolic functions. Each writes x as n ln 2 + r, with |r| at most ln 2 / 2.

#pragma once
#include "pairs.h"

// Beyond this e^x overflows or vanishes, whatever factor it is given here.
#define EXP_LIMIT K(BY_WIDTH(, 170, 1400))
// Beyond this e^-x is lost beside 1.
#define ONE_SIDED K(BY_WIDTH(, 18, 38))
// Adding this rounds a number, and leaves it in the low bits. A GPU's conversions are slower.
#define SHIFT K(BY_WIDTH(, 0x1.8p23f, 0x1.8p52))

T within(T x, T limit) { return fmin(fmax(x, -limit), limit); }

// e^r * 2^n.
T exp_reduced(T r, T shifted_n) {
    return rescaled(K(1) + fma(r * r, EXP_SERIES(r), r), AS(UNSIGNED, shifted_n) - AS(UNSIGNED, SHIFT));
}

// These have no branch, so that a GPU can interleave the components of a vector.
T exp(T x) {
    T bounded = within(x, EXP_LIMIT), shifted_n = fma(bounded, LOG2_E, SHIFT), n = shifted_n - SHIFT;
    T y = exp_reduced(fma(-n, LN2_PART_2, fma(-n, LN2_PART_1, bounded)), shifted_n);
    return IS_NAN(x) ? x : y;
}

T exp2(T x) {
    T bounded = within(x, EXP_LIMIT), shifted_n = bounded + SHIFT;
    T y = exp_reduced((bounded - (shifted_n - SHIFT)) * LN2.x, shifted_n);
    return IS_NAN(x) ? x : y;
}

// e^(x - n ln 2) - 1.
Pair expm1_reduced(Pair x, T n) {
    Pair r = sum(fma(-n, LN2_PART_1, x.x), fma(-n, LN2_PART_2, x.y));
    T head = r.x;
    return ordered_sum(head, fma(head * head, EXP_SERIES(head), fma(head, r.y, r.y)));
}

// factor * e^x, which is exact wherever the result is a T.
T times_exp(T factor, Pair x) {
    if (fabs(x.x) > EXP_LIMIT) x = PAIR(copysign(EXP_LIMIT, x.x));
    T n = rint(x.x * LOG2_E);
    return rescaled(factor * plus(PAIR(K(1)), expm1_reduced(x, n)).x, (int)n);
}

// e^x - 1, for an |x| of at most twice ONE_SIDED.
Pair expm1_pair(T x) {
    T n = rint(x * LOG2_E), power = two_to((int)n);
    return plus(sum(power, -K(1)), expm1_reduced(PAIR(x), n) * power);
}

T expm1(T x) {
    if (!(fabs(x) >= TINY * TINY)) return x;
    return x > ONE_SIDED ? exp(x) : expm1_pair(fmax(x, -ONE_SIDED)).x;
}

T sinh(T x) {
    T size = fabs(x);
    if (!(size >= TINY)) return x;
    if (size > ONE_SIDED) return times_exp(copysign(K(0.5f), x), PAIR(size));
    Pair grown = expm1_pair(size);
    return copysign(K(0.5f), x) * plus(grown, over(grown, plus(grown, PAIR(K(1))))).x;
}

T cosh(T x) {
    if (IS_NAN(x)) return x;
    T rising = times_exp(K(0.5f), PAIR(fabs(x)));
    return fabs(x) > ONE_SIDED ? rising : fma(K(0.25f), reciprocal(rising), rising);
}

T tanh(T x) {
    if (!(fabs(x) >= TINY)) return x;
    Pair grown = expm1_pair(K(2) * fmin(fabs(x), ONE_SIDED));
    return copysign(over(grown, plus(grown, PAIR(K(2)))).x, x);
}
