/* What a product applies last, in float32: activated(sum + bias_at(bias, column)). _epilogue.py gives the macros.
 *
 * ACTIVATION   relu_of, gelu_of, silu_of or unchanged. Each takes a float, float2, float4 or float8, and keeps a NaN.
 * HAS_BIAS     whether there is a bias, of BIAS_TYPE. Without it the pointer is null.
 *
 * Both are constants, so that a plain product pays for neither.
 */

#ifndef EPILOGUE_H
#define EPILOGUE_H

#include "library.h"

/* Adding -0 changes nothing, so the compiler drops it. */
#define bias_at(bias, column) (HAS_BIAS ? load1((bias) + (column)) : -0.0f)
#define activated(x) ACTIVATION(x)
#define unchanged(x) (x)

/* Where subnormal results may be 0, single instructions of NVIDIA's are as good as the built-ins. */
#ifdef GPURT_HAS_PTX
#define BY_COMPONENT(name, scalar) \
    OVERLOAD float name(float x) { return scalar(x); } \
    OVERLOAD float2 name(float2 x) { return (float2)(name(x.lo), name(x.hi)); } \
    OVERLOAD float4 name(float4 x) { return (float4)(name(x.lo), name(x.hi)); } \
    OVERLOAD float8 name(float8 x) { return (float8)(name(x.lo), name(x.hi)); }
BY_COMPONENT(powers_of_two, gpurt_exp2)
BY_COMPONENT(inverses, gpurt_reciprocal)
#else
#define powers_of_two exp2
#define inverses(x) (1.0f / (x))
#endif

/* The normal distribution's tail beyond a is exp(-a^2 / 2) times a smooth function of t. gelu's polynomial is a
 * minimax fit of that up to 14.5, within 1.4 epsilons, and takes half of the instructions of erfc.
 * Below -20 and -300 the results are 0 in float32. Holding x there keeps -infinity from giving NaN. */
#define ACTIVATIONS(T) \
    OVERLOAD T relu_of(T x) { return x < 0.0f ? (T)0.0f : x; } \
    OVERLOAD T silu_of(T x) \
    { \
        return (x < -300.0f ? (T)(-300.0f) : x) * inverses(1.0f + powers_of_two(x * -M_LOG2E_F)); \
    } \
    OVERLOAD T gelu_of(T x) \
    { \
        const T a = fmin(fabs(x), 20.0f), t = inverses(1.0f + 0.3f * fabs(x)); \
        const T high = 0.0354247913f * t - 0.156162828f; \
        const T middle = ((high * t + 0.204564288f) * t - 0.0520408638f) * t + 0.127695352f; \
        const T fit = ((middle * t + 0.100174882f) * t + 0.120712303f) * t + 0.119631998f; \
        return fmax(x, 0.0f) - a * t * fit * powers_of_two(a * a * (-0.5f * M_LOG2E_F)); \
    }

ACTIVATIONS(float)
ACTIVATIONS(float2)
ACTIVATIONS(float4)
ACTIVATIONS(float8)

#endif
