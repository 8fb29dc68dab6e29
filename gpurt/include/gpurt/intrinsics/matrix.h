/* Part of <gpurt/intrinsics.h>: MMA (multiply and accumulate on tensor cores), with GPURT_HAS_MMA.
 *
 * A whole sub-group of 32 makes each call together, and holds each matrix between its lanes. Below,
 * g = lane / 4 and t = lane % 4, and a word is two halves that are neighbours along k.
 *
 * float4 gpurt_mma_16x8x16(uint4 a, uint2 b, float4 c) gives a b + c, summed in float32.
 *
 *          a: 16 x 16 halves          b: 16 x 8 halves         c: 16 x 8 floats
 *            k = 2t    2t + 8              column g              column 2t   2t + 1
 *     row g      .x      .z         k = 2t       .x         row g       .x     .y
 *     row g + 8  .y      .w         k = 2t + 8   .y         row g + 8   .z     .w
 *
 * gpurt_mma_16x8x16_bfloat16 is the same for words of two bfloat16. The loads below serve both types.
 *
 * uint4 gpurt_load_matrices(local const uint4 *row) loads four matrices of 8 x 8 halves. Lane 8i + r points
 * at row r of matrix i. Word i of the result is that matrix's row g, columns 2t and 2t + 1.
 * gpurt_load_matrices_transposed gives its column g, rows 2t and 2t + 1.
 */

#if defined(__GPURT_AMPERE)

#define __GPURT_MMA(name, types) \
    __GPURT_INLINE float4 name(uint4 a, uint2 b, float4 c) \
    { \
        float x = c.x, y = c.y, z = c.z, w = c.w; \
        __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32." types ".f32 " \
                         "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                         : "+f"(x), "+f"(y), "+f"(z), "+f"(w) \
                         : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y)); \
        return (float4)(x, y, z, w); \
    }

__GPURT_MMA(gpurt_mma_16x8x16, "f16.f16")
__GPURT_MMA(gpurt_mma_16x8x16_bfloat16, "bf16.bf16")

#define __GPURT_LDMATRIX(name, form) \
    __GPURT_INLINE uint4 name(local const uint4 *row) \
    { \
        uint x, y, z, w; \
        __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                         : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"((uint)(size_t)row) : "memory"); \
        return (uint4)(x, y, z, w); \
    }

__GPURT_LDMATRIX(gpurt_load_matrices, "")
__GPURT_LDMATRIX(gpurt_load_matrices_transposed, ".trans")

#elif defined(GPURT_HAS_MMA)

/* The same meaning over shuffles and plain loads, which the checker can follow. */

#define __gpurt_shuffle2(words, lane) as_uint2(sub_group_shuffle(as_ulong(words), lane))
#define __gpurt_shuffle4(words, lane) (uint4)(__gpurt_shuffle2(words.lo, lane), __gpurt_shuffle2(words.hi, lane))

#define __GPURT_MMA(name, unpack) \
    __GPURT_INLINE float4 name(uint4 a, uint2 b, float4 c) \
    { \
        const uint g = gpurt_lane_id() / 4, t = gpurt_lane_id() % 4; \
        float16 terms = 0.0f; \
        for (uint holder = 0; holder < 4; holder++) { \
            const float8 rows = unpack(__gpurt_shuffle4(a, 4 * g + holder)); \
            const float8 columns = \
                unpack((uint4)(__gpurt_shuffle2(b, 8 * t + holder), __gpurt_shuffle2(b, 8 * t + 4 + holder))); \
            terms += rows.s0145014523672367 * columns.s0123456701234567; \
        } \
        const float8 pairs = terms.even + terms.odd; \
        return c + (pairs.even + pairs.odd); \
    }

__GPURT_INLINE float8 __gpurt_unpack_bfloat8(uint4 words)
{
    return as_float8((uint8)(words << 16, words & 0xffff0000)).s04152637;
}

__GPURT_MMA(gpurt_mma_16x8x16, gpurt_unpack_half8)
__GPURT_MMA(gpurt_mma_16x8x16_bfloat16, __gpurt_unpack_bfloat8)

/* Word `i` of the row that `lane` has loaded. */
__GPURT_INLINE uint __gpurt_word_of(uint4 own_row, uint lane, uint i)
{
    const uint4 row = __gpurt_shuffle4(own_row, lane);
    const uint2 pair = i < 2 ? row.lo : row.hi;
    return i % 2 ? pair.y : pair.x;
}

__GPURT_INLINE uint4 __gpurt_words_of(uint4 own_row, uint row, uint i)
{
    return (uint4)(__gpurt_word_of(own_row, row, i), __gpurt_word_of(own_row, 8 + row, i),
                   __gpurt_word_of(own_row, 16 + row, i), __gpurt_word_of(own_row, 24 + row, i));
}

__GPURT_INLINE uint4 gpurt_load_matrices(local const uint4 *row)
{
    return __gpurt_words_of(*row, gpurt_lane_id() / 4, gpurt_lane_id() % 4);
}

__GPURT_INLINE uint4 gpurt_load_matrices_transposed(local const uint4 *row)
{
    const uint g = gpurt_lane_id() / 4, t = gpurt_lane_id() % 4, shift = g % 2 * 16;
    const uint4 own_row = *row;
    const uint4 upper = __gpurt_words_of(own_row, 2 * t, g / 2), lower = __gpurt_words_of(own_row, 2 * t + 1, g / 2);
    return (upper >> shift & 0xffff) | lower >> shift << 16;
}

#endif
