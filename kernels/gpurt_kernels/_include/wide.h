/* Vectors of sixteen floats, for processors with AVX-512. WIDE says whether this is one.
 *
 * As in "library.h", the pointer's type picks the function. p is aligned to an element.
 *
 *     load16(p)                         store16(p, x)
 *     load16_first(p, count, others)    store16_first(p, x, count)     only the first `count` elements exist, at least 1
 *
 * prefetch_line(p) brings p's line into the cache, and prefetch_ahead(p) one that a stream through p will soon reach.
 * On other processors they do nothing.
 */

#ifndef WIDE_H
#define WIDE_H

#include "library.h"

#if defined(GPURT_CLANG_VECTORS) && defined(__AVX512BW__) && defined(__AVX512VL__) && !defined(GPURT_POCL_MAY_LACK_AVX512)
#define WIDE 1

#define ALL_SIXTEEN 0xffff
#define USUAL_ROUNDING 4

/* The instructions take one bit for each component. With all set, the compiler leaves the mask out. */
INLINE ushort mask_of(long count) { return count >= 16 ? ALL_SIXTEEN : (1u << count) - 1; }

/* PoCL 3.0 would move a comparison to the halves, one at a time. The empty statement hides where x is from. */
INLINE float16 from_halves(short16 bits)
{
    float16 x = __builtin_ia32_vcvtph2ps512_mask(bits, (float16)0.0f, ALL_SIXTEEN, USUAL_ROUNDING);
    __asm__("" : "+v"(x));
    return x;
}

INLINE short16 to_halves(float16 x) { return __builtin_ia32_vcvtps2ph512_mask(x, 0, (short16)0, ALL_SIXTEEN); }
INLINE float16 from_bfloats(short16 bits) { return as_float16(__builtin_convertvector(as_ushort16(bits), uint16) << 16); }
INLINE short16 to_bfloats(float16 x) { return __builtin_convertvector(ROUNDED(uint16, x), short16); }

OVERLOAD float16 first_components(float16 values, long count, float fill)
{
    return __builtin_ia32_selectps_512(mask_of(count), values, (float16)fill);
}

#define WIDE_ACCESS(T, Bits, load, store, unpack, pack)                                            \
    OVERLOAD float16 load16_first(global const T *p, long count, float others)                     \
    {                                                                                              \
        return first_components(unpack(load((const void *)(size_t)p, (Bits)0, mask_of(count))), count, others); \
    }                                                                                              \
    OVERLOAD void store16_first(global T *p, float16 x, long count) { store((void *)(size_t)p, pack(x), mask_of(count)); } \
    OVERLOAD float16 load16(global const T *p) { return load16_first(p, 16, 0.0f); }               \
    OVERLOAD void store16(global T *p, float16 x) { store16_first(p, x, 16); }

WIDE_ACCESS(float, float16, __builtin_ia32_loadups512_mask, __builtin_ia32_storeups512_mask, , )
WIDE_ACCESS(half, short16, __builtin_ia32_loaddquhi256_mask, __builtin_ia32_storedquhi256_mask, from_halves, to_halves)
WIDE_ACCESS(ushort, short16, __builtin_ia32_loaddquhi256_mask, __builtin_ia32_storedquhi256_mask, from_bfloats, to_bfloats)

/* Reading ahead repays its instruction on these processors. An address that is not the kernel's does no harm. */
INLINE void prefetch_line(global const void *p) { __builtin_prefetch(p, 0, 2); }
INLINE void prefetch_ahead(global const void *p) { __builtin_prefetch((global const char *)p + 3072); }

#else
#define WIDE 0
#define prefetch_line(p)
#define prefetch_ahead(p)
#endif

#endif
