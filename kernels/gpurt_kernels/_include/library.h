/* What all of the library's kernels share: the intrinsics, and one load and store for the three float types.
 *
 * The pointer's type picks the function: `global float *`, `global half *`, or for bfloat16 `global ushort *`.
 * Values are always float32, and a store rounds once, to nearest even.
 *
 *     load1(p)                          store1(p, x)
 *     load2, load4, load8               store2, store4, store8         p is aligned to the vector, or to 16 bytes
 *     load4_unaligned, load8_unaligned  store4_unaligned, store8_...   p is aligned to an element
 *     load8_first(p, count, others)     store8_first(p, x, count)      only the first `count` elements exist
 *
 * On a CPU the unaligned forms cost nothing more. On a GPU they move one element at a time.
 */

#ifndef LIBRARY_H
#define LIBRARY_H

#include <gpurt/intrinsics.h>

#define GPURT_SMALL_PRIVATE_MEMORY

#define INLINE static inline __attribute__((always_inline))
#define OVERLOAD INLINE __attribute__((overloadable))

/* Type codes, as `gpurt.element_type` gives them. An operand x has X_TYPE, its C type, and X_CODE. */
#define FLOAT32 0
#define FLOAT16 1
#define BFLOAT16 2
#define INT32 8
#define BITS_OF(code) ((code) == FLOAT16 || (code) == BFLOAT16 ? 16 : 32)

/* PoCL 3.0 calls min as a function. */
OVERLOAD int smaller(int x, int y) { return x < y ? x : y; }
OVERLOAD long smaller(long x, long y) { return x < y ? x : y; }

#define CEIL_DIV(total, each) (((total) + (each) - 1) / (each))

/* An unrolled loop, so that the arrays which it indexes stay in registers. */
#define FOR_EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

OVERLOAD float load1(global const float *p) { return *p; }
OVERLOAD float2 load2(global const float *p) { return *(global const float2 *)p; }
OVERLOAD float4 load4(global const float *p) { return *(global const float4 *)p; }
OVERLOAD void store1(global float *p, float x) { *p = x; }
OVERLOAD void store2(global float *p, float2 x) { *(global float2 *)p = x; }
OVERLOAD void store4(global float *p, float4 x) { *(global float4 *)p = x; }

#if defined(GPURT_HAS_PTX) || defined(GPURT_CLANG_VECTORS)
OVERLOAD float load1(global const half *p) { return gpurt_unpack_half2(*(global const ushort *)p).x; }
OVERLOAD float2 load2(global const half *p) { return gpurt_unpack_half2(*(global const uint *)p); }
OVERLOAD float4 load4(global const half *p) { return gpurt_unpack_half4(*(global const uint2 *)p); }
OVERLOAD float8 load8(global const half *p) { return gpurt_unpack_half8(*(global const uint4 *)p); }
OVERLOAD void store1(global half *p, float x) { *(global ushort *)p = (ushort)gpurt_pack_half2((float2)(x, 0.0f)); }
OVERLOAD void store2(global half *p, float2 x) { *(global uint *)p = gpurt_pack_half2(x); }
OVERLOAD void store4(global half *p, float4 x) { *(global uint2 *)p = gpurt_pack_half4(x); }
OVERLOAD void store8(global half *p, float8 x) { *(global uint4 *)p = gpurt_pack_half8(x); }
#else
OVERLOAD float load1(global const half *p) { return vload_half(0, p); }
OVERLOAD float2 load2(global const half *p) { return vloada_half2(0, p); }
OVERLOAD float4 load4(global const half *p) { return vloada_half4(0, p); }
OVERLOAD float8 load8(global const half *p) { return vloada_half8(0, p); }
OVERLOAD void store1(global half *p, float x) { vstore_half_rte(x, 0, p); }
OVERLOAD void store2(global half *p, float2 x) { vstorea_half2_rte(x, 0, p); }
OVERLOAD void store4(global half *p, float4 x) { vstorea_half4_rte(x, 0, p); }
OVERLOAD void store8(global half *p, float8 x) { vstorea_half8_rte(x, 0, p); }
#endif

/* A bfloat16 is the upper half of a float32. ROUNDED leaves the nearest one in the lower half of its word. */
#define ROUNDED(Words, x) (x == x ? (as_##Words(x) + 0x7fffu + (as_##Words(x) >> 16 & 1u)) >> 16 : (Words)0x7fffu)

INLINE float2 unpack_bfloat2(uint pair) { return (float2)(as_float(pair << 16), as_float(pair & 0xffff0000)); }

INLINE uint pack_bfloat2(float2 x)
{
#if defined(GPURT_HAS_PTX) && defined(GPURT_HAS_MMA)
    uint pair;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(x.y), "f"(x.x));
    return pair;
#else
    const uint2 rounded = ROUNDED(uint2, x);
    return rounded.x | rounded.y << 16;
#endif
}

#ifdef GPURT_CLANG_VECTORS
#define BFLOAT_PACKING(n, Words, half_of_n) \
    INLINE float##n unpack_bfloat##n(Words x) \
    { \
        return as_float##n(__builtin_convertvector(as_ushort##n(x), uint##n) << 16); \
    } \
    INLINE Words pack_bfloat##n(float##n x) { return as_##Words(__builtin_convertvector(ROUNDED(uint##n, x), ushort##n)); }
#else
#define BFLOAT_PACKING(n, Words, half_of_n) \
    INLINE float##n unpack_bfloat##n(Words x) \
    { \
        return (float##n)(unpack_bfloat##half_of_n(x.lo), unpack_bfloat##half_of_n(x.hi)); \
    } \
    INLINE Words pack_bfloat##n(float##n x) { return (Words)(pack_bfloat##half_of_n(x.lo), pack_bfloat##half_of_n(x.hi)); }
#endif

BFLOAT_PACKING(4, uint2, 2)
BFLOAT_PACKING(8, uint4, 4)

OVERLOAD float load1(global const ushort *p) { return as_float((uint)*p << 16); }
OVERLOAD float2 load2(global const ushort *p) { return unpack_bfloat2(*(global const uint *)p); }
OVERLOAD float4 load4(global const ushort *p) { return unpack_bfloat4(*(global const uint2 *)p); }
OVERLOAD float8 load8(global const ushort *p) { return unpack_bfloat8(*(global const uint4 *)p); }
OVERLOAD void store1(global ushort *p, float x) { *p = (ushort)pack_bfloat2(x); }
OVERLOAD void store2(global ushort *p, float2 x) { *(global uint *)p = pack_bfloat2(x); }
OVERLOAD void store4(global ushort *p, float4 x) { *(global uint2 *)p = pack_bfloat4(x); }
OVERLOAD void store8(global ushort *p, float8 x) { *(global uint4 *)p = pack_bfloat8(x); }

#ifdef GPURT_CLANG_VECTORS

/* PoCL 3.0 calls vload8 and its kin as functions, at a third of the speed of a dereference. */
#define UNALIGNED_ACCESS(n, Words) \
    typedef float##n __attribute__((aligned(4))) loose_float##n; \
    typedef Words __attribute__((aligned(2))) loose_half##n; \
    OVERLOAD float##n load##n##_unaligned(global const float *p) { return *(global const loose_float##n *)p; } \
    OVERLOAD void store##n##_unaligned(global float *p, float##n x) { *(global loose_float##n *)p = x; } \
    OVERLOAD float##n load##n##_unaligned(global const half *p) \
    { \
        return gpurt_unpack_half##n(*(global const loose_half##n *)p); \
    } \
    OVERLOAD void store##n##_unaligned(global half *p, float##n x) \
    { \
        *(global loose_half##n *)p = gpurt_pack_half##n(x); \
    } \
    OVERLOAD float##n load##n##_unaligned(global const ushort *p) { return unpack_bfloat##n(*(global const loose_half##n *)p); } \
    OVERLOAD void store##n##_unaligned(global ushort *p, float##n x) { *(global loose_half##n *)p = pack_bfloat##n(x); }

#else

#define UNALIGNED_ACCESS(n, Words) \
    OVERLOAD float##n load##n##_unaligned(global const float *p) { return vload##n(0, p); } \
    OVERLOAD void store##n##_unaligned(global float *p, float##n x) { vstore##n(x, 0, p); } \
    OVERLOAD float##n load##n##_unaligned(global const half *p) { return vload_half##n(0, p); } \
    OVERLOAD void store##n##_unaligned(global half *p, float##n x) { vstore_half##n##_rte(x, 0, p); } \
    OVERLOAD float##n load##n##_unaligned(global const ushort *p) { return unpack_bfloat##n(as_##Words(vload##n(0, p))); } \
    OVERLOAD void store##n##_unaligned(global ushort *p, float##n x) { vstore##n(as_ushort##n(pack_bfloat##n(x)), 0, p); }

#endif

UNALIGNED_ACCESS(4, uint2)
UNALIGNED_ACCESS(8, uint4)

#ifdef GPURT_CLANG_VECTORS
OVERLOAD float8 load8(global const float *p) { return load8_unaligned(p); }
OVERLOAD void store8(global float *p, float8 x) { store8_unaligned(p, x); }
#else
OVERLOAD float8 load8(global const float *p) { return (float8)(load4(p), load4(p + 4)); }
OVERLOAD void store8(global float *p, float8 x)
{
    store4(p, x.lo);
    store4(p + 4, x.hi);
}
#endif

#define EACH_COMPONENT(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
#define LOAD_COMPONENT(i) if (i < count) x.s##i = load1(p + i);
#define STORE_COMPONENT(i) if (i < count) store1(p + i, x.s##i);

#define PARTIAL_ACCESS(T) \
    OVERLOAD float8 load8_first(global const T *p, long count, float others) \
    { \
        float8 x = others; \
        EACH_COMPONENT(LOAD_COMPONENT) \
        return x; \
    } \
    OVERLOAD void store8_first(global T *p, float8 x, long count) { EACH_COMPONENT(STORE_COMPONENT) }

PARTIAL_ACCESS(float)
PARTIAL_ACCESS(half)
PARTIAL_ACCESS(ushort)

INLINE float sum8(float8 x)
{
    const float4 four = x.lo + x.hi;
    const float2 two = four.lo + four.hi;
    return two.x + two.y;
}

#endif
