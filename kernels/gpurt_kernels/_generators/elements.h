/* Every element type, as elements.py describes it to a kernel.
 *
 * An element is moved as Bits, the unsigned integer of its size, and computed as a Value. A decoder turns eight
 * Bits into eight Values, and an encoder does the reverse. For most types they are as_float8 and its kin.
 *
 * X_BITS, X_VALUE, X_DECODER            of x, for a kernel that reads one element at a time.
 * Result       the type that the kernel computes.
 * OUT_BITS, OUT_VALUE, OUT_ENCODER      of the type that it stores.
 * CONVERSION   the OUT_VALUE of a Result `r`.
 */

#ifndef ELEMENTS_H
#define ELEMENTS_H

#include "vectors.h"

#ifdef GPURT_HAS_FP16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#ifdef GPURT_HAS_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOINED(a, b) a##b
#define VECTOR_OF(T) JOINED(T, 8)
#define AS(T, x) JOINED(as_, T)(x)

/* A CPU's compiler makes one instruction of these eight. PoCL 3.0 calls convert_float8 as a function. */
#define EIGHT(f, v) f(v.s0), f(v.s1), f(v.s2), f(v.s3), f(v.s4), f(v.s5), f(v.s6), f(v.s7)

#if defined(GPURT_CLANG_VECTORS) && defined(__F16C__)
/* In these kernels PoCL 3.0 would convert the halves one at a time. It does so too if it sees that the floats
 * were halves, and moves a comparison to those: the empty statement hides that. */
INLINE float8 from_float16(ushort8 bits)
{
    float8 x = __builtin_ia32_vcvtph2ps256(as_short8(bits));
    __asm__("" : "+x"(x));
    return x;
}

INLINE ushort8 to_float16(float8 x) { return as_ushort8(__builtin_ia32_vcvtps2ph256(x, 0)); }
#else
INLINE float8 from_float16(ushort8 bits) { return gpurt_unpack_half8(as_uint4(bits)); }
INLINE ushort8 to_float16(float8 x) { return as_ushort8(gpurt_pack_half8(x)); }
#endif
INLINE float8 from_bfloat16(ushort8 bits) { return unpack_bfloat8(as_uint4(bits)); }
INLINE ushort8 to_bfloat16(float8 x) { return as_ushort8(pack_bfloat8(x)); }
INLINE uchar8 from_bool(uchar8 bits) { return as_uchar8(bits != (uchar8)0) & (uchar8)1; }

#ifdef GPURT_HAS_FP64
/* The neighbour whose last bit is 1, unless x is a float. Rounding that to 16 bits is as good as rounding x. */
INLINE float rounded_to_odd(double x)
{
    const float nearest = (float)x;
    const uint is_beyond = x < 0 ? nearest < x : nearest > x;
    return as_float((as_uint(nearest) - is_beyond) | (uint)(nearest != x));
}
#endif

#ifdef X_BITS
INLINE X_VALUE value_at(global const X_BITS *x, long at)
{
    const VECTOR_OF(X_BITS) bits = x[at];
    return X_DECODER(bits).s0;
}
#endif

#ifdef CONVERSION
typedef VECTOR_OF(Result) Result8;
INLINE OUT_VALUE converted(Result r) { return CONVERSION; }
INLINE VECTOR_OF(OUT_BITS) encoded(Result8 r) { return OUT_ENCODER((VECTOR_OF(OUT_VALUE))(EIGHT(converted, r))); }
#endif

#endif
