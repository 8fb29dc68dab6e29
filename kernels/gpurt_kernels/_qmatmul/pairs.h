/* Two 16-bit floats in a word, as tensor cores take them. They have the type of x, X_CODE. */

#if X_CODE == BFLOAT16
#define PAIR_TYPE bfloat16
#define PAIR_SUFFIX "bf16x2"
#define pack_pair pack_bfloat2
#define unpack_pair unpack_bfloat2
#define multiply_pairs gpurt_mma_16x8x16_bfloat16
#define TWO_ONES 0x3f803f80u
#define COUNTER 0x4300u
#else
#define PAIR_TYPE float16
#define PAIR_SUFFIX "f16x2"
#define pack_pair gpurt_pack_half2
#define unpack_pair gpurt_unpack_half2
#define multiply_pairs gpurt_mma_16x8x16
#define TWO_ONES 0x3c003c00u
#define COUNTER 0x6400u
#endif

/* COUNTER is the power of two whose last bit counts ones: set into its fraction, a code adds itself to it. */
#define BOTH(bits) ((bits) * 0x10001u)
#define NEGATED(pair) ((pair) ^ 0x80008000u)

#ifdef GPURT_HAS_PTX

INLINE uint fma_pairs(uint a, uint b, uint c)
{
    __asm__("fma.rn." PAIR_SUFFIX " %0, %1, %2, %3;" : "=r"(a) : "r"(a), "r"(b), "r"(c));
    return a;
}

/* Left alone, NVIDIA's compiler spends two instructions on this. */
INLINE uint counted(uint word)
{
    __asm__("lop3.b32 %0, %1, 0x000f000f, %2, 0xea;" : "=r"(word) : "r"(word), "n"(BOTH(COUNTER)));
    return word;
}

/* In this form the choice of a half becomes part of the instruction that uses it. */
INLINE uint2 each_twice(uint pair)
{
    uint low, high;
    __asm__("{ .reg .b16 l, h; mov.b32 {l, h}, %2; mov.b32 %0, {l, l}; mov.b32 %1, {h, h}; }"
            : "=r"(low), "=r"(high) : "r"(pair));
    return (uint2)(low, high);
}

#else

INLINE uint fma_pairs(uint a, uint b, uint c) { return pack_pair(unpack_pair(a) * unpack_pair(b) + unpack_pair(c)); }
INLINE uint counted(uint word) { return (word & 0x000f000fu) | BOTH(COUNTER); }
INLINE uint2 each_twice(uint pair) { return BOTH((uint2)(pair & 0xffffu, pair >> 16)); }

#endif

/* code - BIAS, exactly, for the two columns whose nibbles are lowest in each half of these words. */
INLINE uint integers_of(uint low, uint high)
{
#if BITS == 8 && X_CODE == BFLOAT16
    /* The fraction has seven bits, so the high nibble goes apart: 16 (128 + high) - 2304 + (128 + low). */
    return fma_pairs(counted(low), TWO_ONES, fma_pairs(counted(high), BOTH(0x4180u), BOTH(0xc510u)));
#else
    const uint codes = BITS == 4 ? counted(low) : counted(low) | (high & 0x000f000fu) << 4;
    return fma_pairs(codes, TWO_ONES, NEGATED(BOTH(COUNTER + BIAS)));
#endif
}

/* The same for all eight columns of a word, in order. */
INLINE uint4 eight_integers(uint low, uint high)
{
    if (BITS == 4 && X_CODE == FLOAT16)
        return BIAS ? gpurt_nibbles_to_half8(low) : gpurt_unsigned_nibbles_to_half8(low);
    return (uint4)(integers_of(low, high), integers_of(low >> 4, high >> 4), integers_of(low >> 8, high >> 8),
                   integers_of(low >> 12, high >> 12));
}
