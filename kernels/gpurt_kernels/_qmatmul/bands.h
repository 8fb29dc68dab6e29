/* A warp's band of 32 rows on its way to the tensor cores, which local memory holds packed, a run of RUN blocks at
 * a time. Each of the band's four strips has a slot there, of chunks of 16 bytes:
 *
 *     | the codes of the run | HEAD: d and dmin of a K format | for each block, its scales or its factors |
 *
 * Lane 4g + t decodes rows 4g to 4g + 3. Rows 4g + 2p and 4g + 2p + 1 are rows g and g + 8 of the MMA's first
 * operand number p.
 */

#define ROWS 4
#include "../_weights/weights.h"
#include "pairs.h"

#define LANE ((uint)get_local_id(0) % 32)
#define CODE_CHUNKS (RUN * BITS * 2)
#define HEAD (RECORD_BYTES > FACTOR_BYTES ? (RECORD_BYTES - FACTOR_BYTES) / 16 : 0)
/* With two chunks over a multiple of four, the four strips lie in different banks. */
#define SLOT ((CODE_CHUNKS + HEAD + RUN + 1) / 4 * 4 + 2)
#define BAND_CHUNKS (4 * SLOT)

/* Each eight lanes have the `rows` of one strip. Of the run from `block`, only `count` blocks exist. */
INLINE void copy_run(local uint4 *band, Rows rows, uint block, int count)
{
    const int own = LANE % 8;
    local uint4 *to = band + LANE / 8 * SLOT + own;
    global const uint4 *codes = (global const uint4 *)rows.codes + own + (ulong)block * (BITS * 2);
    FOR_EACH(i, CEIL_DIV(CODE_CHUNKS, 8))
        if (8 * i + own < CODE_CHUNKS)
            gpurt_copy_async_or_zero(to + 8 * i, codes + 8 * i, 8 * i + own < count * (BITS * 2));
    const uint chunk = HEAD ? block / 8 * (RECORD_BYTES / 16) + own + (own < HEAD ? 0 : block % 8)
                            : (block + own) >> rows.shift;
    if (own < HEAD + RUN)
        gpurt_copy_async_or_zero(to + CODE_CHUNKS, (global const uint4 *)rows.records + chunk, HEAD || own < count);
}

/* Starts the copies of the run from `block`. The blocks past the last become zeros. A K format has whole runs. */
INLINE void fetch_band(local uint4 *band, Rows rows, int block, int blocks)
{
    if (HEAD || block + RUN <= blocks)
        copy_run(band, rows, block, RUN);
    else
        copy_run(band, rows, block, blocks - block);
}

INLINE uint2 two_words(local const uint4 *band, int p, int block, int word)
{
    const uint4 four = band[LANE / 8 * SLOT + (block * BITS + word) * 2 + LANE / 4 % 2];
    return p ? four.hi : four.lo;
}

/* A word of a block of the run, for the two rows of operand p: their low nibbles, and then their higher bits. */
INLINE uint4 words_of(local const uint4 *band, int p, int block, int word)
{
    const uint2 high = BITS > 4 ? HIGH_BITS(two_words(band, p, block, HIGH_WORD(word)), word) : (uint2)(0);
    return (uint4)(two_words(band, p, block, word), high);
}

/* The scales and the negated offsets of a lane's four rows in block t of the run, rounded to 16 bits. */
typedef struct {
    uint2 scales[SCALINGS], offsets;
} RoundedScaling;

INLINE RoundedScaling rounded_scaling(local const uint4 *band)
{
    local const uint *head = (local const uint *)(band + LANE / 8 * SLOT + CODE_CHUNKS);
    local const uint *own = head + 4 * (HEAD + LANE % RUN);
    const uint upper = LANE / 4 % 2;
    Scales scales = {((local const uint2 *)(HEAD ? head : own))[upper]};
    if (HEAD == 2)
        scales.dmin = ((local const uint2 *)head)[2 + upper];
    if (HEAD)
        FOR_EACH(i, 2)
            scales.factors[i] = own[2 * i + upper];
    RoundedScaling rounded;
    FOR_EACH(which, SCALINGS) {
        const Scaling exact = scaling_of(scales, which);
        rounded.scales[which] = (uint2)(pack_pair(exact.scale.lo), pack_pair(exact.scale.hi));
        rounded.offsets = (uint2)(pack_pair(-exact.offset.lo), pack_pair(-exact.offset.hi));
    }
    return rounded;
}

/* For each of the two rows of operand p, a pair of its value, from the lane that has the block's. */
INLINE uint2 of_two_rows(uint2 rounded, int p, int block)
{
    return each_twice(gpurt_shuffle(p ? rounded.y : rounded.x, (LANE & ~3u) + block));
}

INLINE uint2 offsets_of(RoundedScaling rounded, int p, int block)
{
    return HEAD == 2 ? of_two_rows(rounded.offsets, p, block) : (uint2)(0);
}
