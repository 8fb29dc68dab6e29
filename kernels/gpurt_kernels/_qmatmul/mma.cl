/* qmatmul on the matrix step, for x in halves: float16 activations, or the integers of int8 ones.
 *
 * See slices.h for who loads what. The step does not mind in which order rows and columns come, as long as
 * both operands agree, so a lane's loads are its fragments as they stand, and nothing passes through local
 * memory. The weights are its first operand, as exact integers; eight tokens, an octet, are its second.
 * Scales are applied to each block's sums, in float32.
 *
 * RUN_n, SLICES_n   for n tokens: see slices.h. Runs longer than 2 cost more in registers than they gain.
 */

#include "slices.h"

#define MOST_OCTETS 4
#define HALF_1024 0x6400u
#define TWO_ONES 0x3c003c00u

/* The eight columns of each of a lane's four rows, as halves. */
typedef struct {
    uint4 row[4];
} Halves;

/* A lane's four rows, for tokens 2t and 2t + 1 of an octet. */
typedef struct {
    float4 even, odd;
} Sums;

#ifdef WEIGHTS_Q4
INLINE Halves halves_of(Codes eight)
{
    const Halves halves = {{
        gpurt_nibbles_to_half8(eight.low.x), gpurt_nibbles_to_half8(eight.low.y),
        gpurt_nibbles_to_half8(eight.low.z), gpurt_nibbles_to_half8(eight.low.w),
    }};
    return halves;
}
#else
/* Set into the fraction of the half 1024, a code adds itself to it. */
INLINE uint pair_as_halves(uint pair)
{
    return gpurt_subtract_half2(pair | HALF_1024 * 0x10001, (HALF_1024 + BIAS) * 0x10001);
}

INLINE uint4 row_as_halves(uint4 pairs)
{
    return (uint4)(pair_as_halves(pairs.x), pair_as_halves(pairs.y), pair_as_halves(pairs.z), pair_as_halves(pairs.w));
}

INLINE Halves halves_of(Codes eight)
{
    const uint16 pairs = (uint16)(code_pair(eight, 0), code_pair(eight, 1), code_pair(eight, 2), code_pair(eight, 3));
    const Halves halves = {{
        row_as_halves(pairs.s048c), row_as_halves(pairs.s159d), row_as_halves(pairs.s26ae), row_as_halves(pairs.s37bf),
    }};
    return halves;
}
#endif

/* A block's products for two of a lane's rows: the first row's two tokens, then the second's. */
INLINE float4 two_steps(uint4 first, uint4 second, uint4 values)
{
    const float4 begun = gpurt_mma_16x8x16((uint4)(first.x, second.x, first.y, second.y), values.lo, (float4)(0.0f));
    return gpurt_mma_16x8x16((uint4)(first.z, second.z, first.w, second.w), values.hi, begun);
}

INLINE Sums block_sums(Halves weights, const Scaling *scalings, uint4 values)
{
    Sums sums;
#pragma unroll
    for (int which = 0; which < SCALINGS; which++) {
        /* A step sums over all four words of a block, so those under the other scale are masked. */
        const uint4 own = get_local_id(0) % 4 / SCALING_WORDS == which ? values : (uint4)(0);
        const float8 products =
            (float8)(two_steps(weights.row[0], weights.row[1], own), two_steps(weights.row[2], weights.row[3], own));
#ifdef HAS_OFFSETS
        const float2 sum_of_x = two_steps((uint4)(TWO_ONES), (uint4)(TWO_ONES), own).lo;
#else
        const float2 sum_of_x = 0.0f;
#endif
        const float4 even = scaled(scalings[which], products.even, sum_of_x.x);
        const float4 odd = scaled(scalings[which], products.odd, sum_of_x.y);
        sums.even = which ? sums.even + even : even;
        sums.odd = which ? sums.odd + odd : odd;
    }
    return sums;
}

INLINE void add_block(Sums *sums, int octets, Input input, int first_token, Rows rows, int block, Codes eight,
                      bool plain)
{
    const int g = get_local_id(0) % 32 / 4, t = get_local_id(0) % 4, column = block * BLOCK + t * 8;
    const Halves weights = halves_of(eight);
    Scaling scalings[SCALINGS];
#pragma unroll
    for (int which = 0; which < SCALINGS; which++)
        scalings[which] = load_scaling(rows, block, which);
#pragma unroll
    for (int octet = 0; octet < octets; octet++) {
        const int token = first_token + 8 * octet;
        global const half *row = (global const half *)input.values + start_of(input, token + g);
        const uint4 values =
            plain ? *(global const uint4 *)(row + column) : gpurt_pack_half8(load_x(input, token + g, column));
        const Sums more = block_sums(weights, scalings, values);
        sums[octet].even += step_of(input, token + 2 * t, block) * more.even;
        sums[octet].odd += step_of(input, token + 2 * t + 1, block) * more.odd;
    }
}

INLINE void multiply(PRODUCT_PARAMETERS, local float4 *partials, int octets, int run)
{
    const int item = get_local_id(0), slice = item / 32, slices = get_local_size(0) / 32;
    const int g = item % 32 / 4, t = item % 4, tokens = 8 * octets;
    const Input input = input_of(PRODUCT_ARGUMENTS);
    const int plain = plain_blocks(input, call.flags, run);
    for (long tile = get_group_id(0); tile < tile_count(call.n, call.m, tokens); tile += get_num_groups(0)) {
        const Corner corner = corner_of(tile, call.n, tokens);
        const Rows rows = rows_of(PRODUCT_ARGUMENTS, corner.row + 4 * g);
        Sums sums[MOST_OCTETS];
#pragma unroll
        for (int octet = 0; octet < octets; octet++)
            sums[octet].even = sums[octet].odd = 0.0f;

        Codes now[LONGEST_RUN], next[LONGEST_RUN];
        load_run(next, run, rows, slice * run, plain);
        for (int block = slice * run; block < plain; block += slices * run) {
#pragma unroll
            for (int i = 0; i < run; i++)
                now[i] = next[i];
            load_run(next, run, rows, block + slices * run, plain);
#pragma unroll
            for (int i = 0; i < run; i++)
                add_block(sums, octets, input, corner.token, rows, block + i, now[i], true);
        }
        for (int block = plain + slice; block < input.blocks; block += slices)
            add_block(sums, octets, input, corner.token, rows, block, load_codes(rows, block, t), false);

#pragma unroll
        for (int octet = 0; octet < octets; octet++) {
            local float4 *own = partials + (slice * tokens + 8 * octet + 2 * t) * (TILE / 4) + g;
            own[0] = sums[octet].even;
            own[TILE / 4] = sums[octet].odd;
        }
        store_tile(PRODUCT_ARGUMENTS, (local const float *)partials, slices, tokens, corner);
    }
}

kernel void qmatmul_mma_8(PRODUCT_PARAMETERS)
{
    local float4 partials[SLICES_8 * 8 * TILE / 4];
    multiply(PRODUCT_ARGUMENTS, partials, 1, RUN_8);
}

kernel void qmatmul_mma_16(PRODUCT_PARAMETERS)
{
    local float4 partials[SLICES_16 * 16 * TILE / 4];
    multiply(PRODUCT_ARGUMENTS, partials, 2, RUN_16);
}

kernel void qmatmul_mma_32(PRODUCT_PARAMETERS)
{
    local float4 partials[SLICES_32 * 32 * TILE / 4];
    multiply(PRODUCT_ARGUMENTS, partials, 4, RUN_32);
}
