/* The one layout of quantized weights on a device, and the one decoder of each format.
 *
 * A weight is scale * (code - BIAS) - offset. Eight rows make a strip, 32 columns a block, and the codes are
 *
 *     uint codes[strip][block][BITS words][8 rows]
 *
 * Word w < 4 holds the low nibbles of the block's columns 8w to 8w + 7, and any higher bits lie at the same
 * places in the later words. A CPU so loads one word of eight rows as a vector, a GPU's sub-group reads
 * whole 128-byte lines, and one shift and mask gives two neighbouring columns, as the MMA wants them:
 *
 *     bit     31   27   23   19   15   11    7    3
 *     column  | 7  | 5  | 3  | 1  | 6  | 4  | 2  | 0  |
 *
 * A span is 2^shift blocks. Each strip has a record of scales for each span, again with its rows innermost:
 *
 *     WEIGHTS_Q4, _Q5, _Q8      half scale[8]
 *     WEIGHTS_Q4_K, _Q5_K       half d[8], dmin[8];  uchar {of d, of dmin}[8 blocks][2][8]
 *     WEIGHTS_Q6_K              half d[8];           char  {of d, for each half block}[8 blocks][2][8]
 *
 * Define one of those, and ROWS: how many neighbouring rows (1, 4 or 8) each value here is a vector of.
 * Padding holds anything finite, so a kernel multiplies it by zero.
 */

#ifndef WEIGHTS_H
#define WEIGHTS_H

#include "library.h"

#define STRIP 8
#define BLOCK 32
#define FACTOR_BYTES 128

/* SCALINGS is how many scales a row has in one block. */
#if defined(WEIGHTS_Q4)
#define BITS 4
#define BIAS 8
#define SCALINGS 1
#define RECORD_BYTES 16
#elif defined(WEIGHTS_Q5)
#define BITS 5
#define BIAS 16
#define SCALINGS 1
#define RECORD_BYTES 16
#elif defined(WEIGHTS_Q8)
#define BITS 8
#define BIAS 128
#define SCALINGS 1
#define RECORD_BYTES 16
#elif defined(WEIGHTS_Q4_K)
#define BITS 4
#define BIAS 0
#define SCALINGS 1
#define RECORD_BYTES (32 + FACTOR_BYTES)
#define HAS_OFFSETS 1
#elif defined(WEIGHTS_Q5_K)
#define BITS 5
#define BIAS 0
#define SCALINGS 1
#define RECORD_BYTES (32 + FACTOR_BYTES)
#define HAS_OFFSETS 1
#elif defined(WEIGHTS_Q6_K)
#define BITS 6
#define BIAS 32
#define SCALINGS 2
#define RECORD_BYTES (16 + FACTOR_BYTES)
#endif

#define SCALING_WORDS (4 / SCALINGS)

/* Which word has the higher bits that go with word w, and how they are moved to the low bits of its nibbles. */
#define HIGH_WORD(w) (4 + (w) * (BITS - 4) / 4)
#define HIGH_BITS(words, w) ((words) >> (w) * (BITS - 4) % 4 & ((1u << (BITS - 4)) - 1) * 0x11111111u)

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#if ROWS == 1
#define OF_ROWS(name) name
#else
#define OF_ROWS(name) JOIN(name, ROWS)
#endif

/* PoCL 3.0 calls convert_float8 as a function. */
#if ROWS == 1
#define TO_VALUES(x) ((float)(x))
#elif defined(GPURT_CLANG_VECTORS)
#define TO_VALUES(x) __builtin_convertvector(x, Values)
#else
#define TO_VALUES(x) OF_ROWS(convert_float)(x)
#endif

typedef OF_ROWS(uint) Words;
typedef OF_ROWS(float) Values;

/* A half or a byte of each row, in whole words: NVIDIA's compiler takes a vector of shorts apart at its load,
 * and so waits for it there. */
#if ROWS == 1
typedef ushort RowHalves;
typedef uchar RowBytes;
#define FROM_HALVES(halves) gpurt_unpack_half2(halves).x
#elif ROWS == 4
typedef uint2 RowHalves;
typedef uint RowBytes;
#define FROM_HALVES gpurt_unpack_half4
#else
typedef uint4 RowHalves;
typedef uint2 RowBytes;
#define FROM_HALVES gpurt_unpack_half8
#endif

#define WEIGHTS_PARAMETERS \
    global const uint *restrict codes, global const uchar *restrict scales, int n, int k, int shift
#define WEIGHTS_ARGUMENTS codes, scales, n, k, shift

/* Where ROWS rows start. */
typedef struct {
    global const uint *codes;
    global const uchar *records;
    int in_strip, shift;
} Rows;

/* Eight columns of them. */
typedef struct {
    Words low, high;
} Codes;

/* A block's part of a record, as far as the format has it. */
typedef struct {
    RowHalves d, dmin;
    RowBytes factors[2];
} Scales;

typedef struct {
    Values scale, offset;
} Scaling;

/* Those of a row, which are whole spans. */
INLINE int stored_blocks(int k, int shift) { return (k + (BLOCK << shift) - 1) >> (5 + shift) << shift; }

/* `first` is a multiple of ROWS. Rows past the last strip repeat it, so loading them needs no test. */
INLINE Rows rows_at(WEIGHTS_PARAMETERS, int first)
{
    const long strip = smaller(first, n - 1) / STRIP, spans = stored_blocks(k, shift) >> shift;
    const int in_strip = first % STRIP;
    const Rows rows = {
        codes + (strip * spans << shift) * (BITS * STRIP) + in_strip, scales + strip * spans * RECORD_BYTES,
        in_strip, shift,
    };
    return rows;
}

/* A hint that blocks `first` to `end` of the strip that starts with these rows will be read. */
INLINE void prefetch_strip(Rows rows, int first, int end)
{
    if (first >= end)
        return;
    const int span = first >> rows.shift, spans = ((end - 1) >> rows.shift) + 1 - span;
    gpurt_prefetch((global const uint4 *)(rows.records + (long)span * RECORD_BYTES), spans * (RECORD_BYTES / 16));
    gpurt_prefetch((global const uint4 *)rows.codes + (long)first * (BITS * 2), (end - first) * (BITS * 2));
}

/* Four rows are a GPU's. Its nearest cache is better spent on x. */
INLINE Words load_words(global const uint *words)
{
#if ROWS == 4
    return gpurt_load_once((global const uint4 *)words);
#else
    return *(global const Words *)words;
#endif
}

INLINE Codes load_codes(Rows rows, long block, int word)
{
    global const uint *words = rows.codes + block * (BITS * STRIP);
    Codes codes = {load_words(words + word * STRIP), (Words)(0)};
#if BITS > 4
    codes.high = HIGH_BITS(load_words(words + HIGH_WORD(word) * STRIP), word);
#endif
    return codes;
}

INLINE Scales load_scales(Rows rows, int block)
{
    global const uchar *record = rows.records + (ulong)((uint)block >> rows.shift) * RECORD_BYTES;
    global const uchar *halves = record + 2 * rows.in_strip;
    Scales scales = {*(global const RowHalves *)halves};
#ifdef HAS_OFFSETS
    scales.dmin = *(global const RowHalves *)(halves + 2 * STRIP);
#endif
#if RECORD_BYTES > FACTOR_BYTES
    global const uchar *factors = record + RECORD_BYTES - FACTOR_BYTES + (block & 7) * 2 * STRIP + rows.in_strip;
    scales.factors[0] = *(global const RowBytes *)factors;
    scales.factors[1] = *(global const RowBytes *)(factors + STRIP);
#endif
    return scales;
}

/* `which` counts the block's SCALINGS. Every product here is exact. */
INLINE Scaling scaling_of(Scales scales, int which)
{
    Scaling scaling = {FROM_HALVES(scales.d), (Values)(0.0f)};
#ifdef HAS_OFFSETS
    scaling.scale *= TO_VALUES(OF_ROWS(as_uchar)(scales.factors[0]));
    scaling.offset = FROM_HALVES(scales.dmin) * TO_VALUES(OF_ROWS(as_uchar)(scales.factors[1]));
#elif defined(WEIGHTS_Q6_K)
    const RowBytes factors = which ? scales.factors[1] : scales.factors[0];
    scaling.scale *= TO_VALUES(OF_ROWS(as_char)(factors));
#endif
    return scaling;
}

INLINE Scaling load_scaling(Rows rows, int block, int which)
{
    return scaling_of(load_scales(rows, block), which);
}

/* The codes of columns 2 `pair` and 2 `pair` + 1, in the low and high 16 bits. */
INLINE Words code_pair(Codes codes, int pair)
{
    const Words low = codes.low >> 4 * pair & 0x000f000fu;
    return BITS == 4 ? low : low | (codes.high >> 4 * pair & 0x000f000fu) << 4;
}

/* code - BIAS for one of the eight columns. Set into the fraction of a float 2^e, a code adds itself to it. */
INLINE Values code_value(Codes codes, int column)
{
#if BITS == 4
    /* A fraction has room for five nibbles where they lie: one shift serves the other three. */
    const int nibble = column / 2 + column % 2 * 4, bit = 4 * (nibble < 5 ? nibble : nibble - 3);
    const Words bits = nibble < 5 ? codes.low : codes.low >> 12;
#else
    const int bit = column % 2 * 8;
    const Words pair = code_pair(codes, column / 2), bits = column % 2 ? pair >> 8 : pair;
#endif
    /* With all bits of the exponent set, once for a word, one mask picks both the code and e. */
    const uint power = (127u + 23 - bit) << 23, mask = ((1u << BITS) - 1) << bit | power;
    return OF_ROWS(as_float)((bits | 0x7f800000u) & mask) - (as_float(power) + BIAS);
}

/* A sum of weights times x, from the sum of (code - BIAS) times x and the sum of x. */
INLINE Values scaled(Scaling scaling, Values products, float sum_of_x)
{
#ifdef HAS_OFFSETS
    return scaling.scale * products - scaling.offset * sum_of_x;
#else
    return scaling.scale * products;
#endif
}

INLINE Values weight_value(Codes codes, Scaling scaling, int column)
{
    return scaled(scaling, code_value(codes, column), 1.0f);
}

#if ROWS == 1
/* From a column that is a multiple of eight. */
INLINE float8 eight_weights(Rows rows, int column)
{
    const int block = column / BLOCK, word = column % BLOCK / 8;
    const Codes eight = load_codes(rows, block, word);
    const Scaling scaling = load_scaling(rows, block, word / SCALING_WORDS);
#define WEIGHT(i) weight_value(eight, scaling, i)
    return (float8)(WEIGHT(0), WEIGHT(1), WEIGHT(2), WEIGHT(3), WEIGHT(4), WEIGHT(5), WEIGHT(6), WEIGHT(7));
}
#endif

#endif
