/* Part of <gpurt/intrinsics.h>: halves and nibbles packed in 32-bit words, the first in the low bits.
 *
 * On every device, with or without cl_khr_fp16. Packing rounds to nearest even.
 *
 *     float2 gpurt_unpack_half2(uint)     float4 gpurt_unpack_half4(uint2)    float8 gpurt_unpack_half8(uint4)
 *     uint gpurt_pack_half2(float2)       uint2 gpurt_pack_half4(float4)      uint4 gpurt_pack_half8(float8)
 *
 *     uint gpurt_subtract_half2(uint, uint)  the differences of two pairs, rounded to halves
 *     float8 gpurt_nibbles_to_float8(uint)   each nibble minus 8, in order
 *     uint4 gpurt_nibbles_to_half8(uint)     the same as halves; word i holds nibbles i and i + 4
 *     uint4 gpurt_unsigned_nibbles_to_half8(uint)   the same, with nothing subtracted
 *
 * For nibbles in two's complement, pass `word ^ 0x88888888`.
 */

#if defined(GPURT_HAS_PTX)

__GPURT_INLINE float2 gpurt_unpack_half2(uint pair)
{
    float low, high;
    __asm__("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
            : "=f"(low), "=f"(high) : "r"(pair));
    return (float2)(low, high);
}

__GPURT_INLINE uint gpurt_pack_half2(float2 x)
{
    uint pair;
#ifdef __GPURT_AMPERE
    __asm__("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x.x), "f"(x.y));
#else
    __asm__("{ .reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"
            : "=r"(pair) : "f"(x.x), "f"(x.y));
#endif
    return pair;
}

__GPURT_INLINE float4 gpurt_unpack_half4(uint2 x)
{
    return (float4)(gpurt_unpack_half2(x.x), gpurt_unpack_half2(x.y));
}

__GPURT_INLINE float8 gpurt_unpack_half8(uint4 x)
{
    return (float8)(gpurt_unpack_half4(x.lo), gpurt_unpack_half4(x.hi));
}

__GPURT_INLINE uint2 gpurt_pack_half4(float4 x)
{
    return (uint2)(gpurt_pack_half2(x.lo), gpurt_pack_half2(x.hi));
}

__GPURT_INLINE uint4 gpurt_pack_half8(float8 x)
{
    return (uint4)(gpurt_pack_half4(x.lo), gpurt_pack_half4(x.hi));
}

#else

#if defined(GPURT_CLANG_VECTORS)
#define __GPURT_HALVES(n, Words) \
    typedef __fp16 __gpurt_half##n __attribute__((ext_vector_type(n))); \
    __GPURT_INLINE float##n gpurt_unpack_half##n(Words words) \
    { \
        return __builtin_convertvector(__builtin_astype(words, __gpurt_half##n), float##n); \
    } \
    __GPURT_INLINE Words gpurt_pack_half##n(float##n x) \
    { \
        return __builtin_astype(__builtin_convertvector(x, __gpurt_half##n), Words); \
    }
#else
#define __GPURT_HALVES(n, Words) \
    __GPURT_INLINE float##n gpurt_unpack_half##n(Words words) \
    { \
        return vload_half##n(0, (private const half *)&words); \
    } \
    __GPURT_INLINE Words gpurt_pack_half##n(float##n x) \
    { \
        Words words; \
        vstore_half##n##_rte(x, 0, (private half *)&words); \
        return words; \
    }
#endif

__GPURT_HALVES(2, uint)
__GPURT_HALVES(4, uint2)
__GPURT_HALVES(8, uint4)

#endif

__GPURT_INLINE float8 gpurt_nibbles_to_float8(uint word)
{
    /* A nibble in the last bits of the float 2^23 adds itself to it. */
    const uint8 nibbles = (uint8)(word) >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28) & 15;
    return as_float8(nibbles | 0x4b000000) - (0x1p23f + 8.0f);
}

#ifdef __GPURT_AMPERE

__GPURT_INLINE uint gpurt_subtract_half2(uint x, uint y)
{
    __asm__("sub.rn.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
    return x;
}

/* Nibbles 0 and 4, then 1 and 5. Set into the half 1024, they give 1024 + n and 1024 + 16 n. To give n - 8,
 * `subtrahends` are 1032 and `addends` -72. */
__GPURT_INLINE uint2 __gpurt_four_nibbles(uint word, uint subtrahends, uint addends)
{
    const uint sixteenths = 0x2c002c00;
    uint low, high;
    __asm__("lop3.b32 %0, %1, 0x000f000f, 0x64006400, 0xea;" : "=r"(low) : "r"(word));
    __asm__("lop3.b32 %0, %1, 0x00f000f0, 0x64006400, 0xea;" : "=r"(high) : "r"(word));
    __asm__("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(high) : "r"(sixteenths), "r"(addends));
    return (uint2)(gpurt_subtract_half2(low, subtrahends), high);
}

__GPURT_INLINE uint4 gpurt_nibbles_to_half8(uint word)
{
    return (uint4)(__gpurt_four_nibbles(word, 0x64086408, 0xd480d480),
                   __gpurt_four_nibbles(word >> 8, 0x64086408, 0xd480d480));
}

__GPURT_INLINE uint4 gpurt_unsigned_nibbles_to_half8(uint word)
{
    return (uint4)(__gpurt_four_nibbles(word, 0x64006400, 0xd400d400),
                   __gpurt_four_nibbles(word >> 8, 0x64006400, 0xd400d400));
}

#else

__GPURT_INLINE uint gpurt_subtract_half2(uint x, uint y)
{
    return gpurt_pack_half2(gpurt_unpack_half2(x) - gpurt_unpack_half2(y));
}

__GPURT_INLINE uint4 gpurt_nibbles_to_half8(uint word)
{
    return gpurt_pack_half8(gpurt_nibbles_to_float8(word).s04152637);
}

__GPURT_INLINE uint4 gpurt_unsigned_nibbles_to_half8(uint word)
{
    return gpurt_pack_half8(gpurt_nibbles_to_float8(word).s04152637 + 8.0f);
}

#endif
