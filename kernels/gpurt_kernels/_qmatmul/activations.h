/* How x becomes int8 activations: integers from -127 to 127, and a step for each row and group of columns. */

#include "../_weights/either.h"

#ifdef GPURT_CLANG_VECTORS
#define QUOTIENT(x, a) ((x) / (a))
#else
/* A GPU may divide 2.5 units in the last place wrong. One correction makes it round x / a as a CPU does. */
#define QUOTIENT(x, a) ((x) / (a) + fma(-((x) / (a)), (a), (x)) / (a))
#endif

/* Adding this rounds to a whole number, ties to even, and leaves it in the low bits in two's complement. */
#define ROUNDER 0x1.8p23f

#define LEAST_PEAK 0.001f

/* As integers, magnitudes keep their order and a NaN is the largest. Peaks start as LEAST_PEAK. */
INLINE int8 raised_peaks(int8 peaks, float8 values)
{
    const int8 bits = as_int8(values) & 0x7fffffff;
    return bits > peaks ? bits : peaks;
}

/* What one integer stands for; NaN if a value was not finite. */
INLINE float step_for(int8 peaks)
{
    const int4 four = peaks.lo > peaks.hi ? peaks.lo : peaks.hi;
    const int2 two = four.lo > four.hi ? four.lo : four.hi;
    const float peak = as_float(two.x > two.y ? two.x : two.y);
    return peak < INFINITY ? QUOTIENT(peak, 127.0f) : NAN;
}

/* The integers, each plus ROUNDER. */
INLINE float8 rounded_steps(float8 values, float step)
{
    return (step == step ? QUOTIENT(values, (float8)(step)) : (float8)(0.0f)) + ROUNDER;
}
