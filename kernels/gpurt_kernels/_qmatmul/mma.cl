/* qmatmul on the MMA, for x of 16 bits: float16 or bfloat16 activations, or the integers of int8 ones.
 *
 * See slices.h for who loads what. The MMA does not mind in which order rows and columns come, as long as
 * both operands agree, so a lane's loads are its fragments as they stand. The weights are its first operand,
 * as exact integers, and scales are applied to the sums in float32. Lane t gets the results for columns 2t and
 * 2t + 1 of the second operand. Those eight columns are
 *
 *     for 2 tokens    both tokens of each block of a run. Lane t so gets block t, whose scales it has loaded,
 *                     and scaling costs a quarter.
 *     for more        eight tokens, an octet, of one block.
 *
 * sums[2i] and sums[2i + 1] have a lane's four rows for its two columns of octet i.
 */

#define SHUFFLES 1
#include "slices.h"
#include "pairs.h"

/* The MMA truncates, and over a run may lose 40 epsilons. Only a row as long as this is allowed so much. */
#define LONG_ROW 1536

/* The eight columns of each of a lane's four rows, as halves. */
typedef struct {
    uint4 row[4];
} Halves;

/* For each of a lane's four rows, its two columns. */
typedef struct {
    float8 of[SCALINGS];
} Products;

INLINE Halves halves_of(Codes eight)
{
    const Halves halves = {{
        eight_integers(eight.low.x, eight.high.x), eight_integers(eight.low.y, eight.high.y),
        eight_integers(eight.low.z, eight.high.z), eight_integers(eight.low.w, eight.high.w),
    }};
    return halves;
}

/* Adds a block's products for two of a lane's rows: the first row's two columns, then the second's. */
INLINE float4 two_steps(uint4 first, uint4 second, uint4 values, float4 sums)
{
    const float4 begun = multiply_pairs((uint4)(first.x, second.x, first.y, second.y), values.lo, sums);
    return multiply_pairs((uint4)(first.z, second.z, first.w, second.w), values.hi, begun);
}

INLINE Products with_block(Products products, Halves weights, uint4 values)
{
    FOR_EACH(which, SCALINGS) {
        /* A step sums over all four words of a block, so those under the other scale are masked. */
        const uint4 own = LANE_T / SCALING_WORDS == which ? values : (uint4)(0);
        products.of[which] = (float8)(two_steps(weights.row[0], weights.row[1], own, products.of[which].lo),
                                      two_steps(weights.row[2], weights.row[3], own, products.of[which].hi));
    }
    return products;
}

/* The lane's two columns are those of `token` and the next, in `block`; `values` is the whole second operand. */
INLINE void add_scaled(float4 *sums, Products products, const Scaling *scalings, uint4 values, Input input, int token,
                       int block)
{
#ifdef HAS_OFFSETS
    const float2 sum_of_x = two_steps((uint4)(TWO_ONES), (uint4)(TWO_ONES), values, (float4)(0.0f)).lo;
#else
    const float2 sum_of_x = 0.0f;
#endif
    FOR_EACH(which, SCALINGS) {
        sums[0] += step_of(input, token, block) * scaled(scalings[which], products.of[which].even, sum_of_x.x);
        sums[1] += step_of(input, token + 1, block) * scaled(scalings[which], products.of[which].odd, sum_of_x.y);
    }
}

/* The eight values of x that the lane's word of the run's block i meets. */
INLINE uint4 load_values(Input input, Place place, int token, int i)
{
    if (STAGED && place.plain)
        return *staged_piece(place, token, 4 * i + LANE_T);
    const int column = (place.block + i) * BLOCK + LANE_T * 8;
    global const half *row = (global const half *)input.values + start_of(input, place.token + token);
    if (place.plain)
        return *(global const uint4 *)(row + column);
    const float8 values = load_x(input, place.token + token, column);
    return X_CODE == BFLOAT16 ? pack_bfloat8(values) : gpurt_pack_half8(values);
}

INLINE void add_for_two(float4 *sums, Input input, Place place, Run run, const Scaling *scalings)
{
    const uint4 values = load_values(input, place, LANE_G % 2, LANE_G / 2);
    Products products = {{(float8)(0.0f)}};
    FOR_EACH(i, RUN)
        if (place.plain || place.block + i < input.blocks)
            products = with_block(products, halves_of(run.codes[i]), LANE_G / 2 == i ? values : (uint4)(0));
    add_scaled(sums, products, scalings, values, input, place.token, block_at(input, place, LANE_T));
}

INLINE float4 from_lane(float4 x, int lane)
{
    return (float4)(gpurt_shuffle(x.x, lane), gpurt_shuffle(x.y, lane), gpurt_shuffle(x.z, lane),
                    gpurt_shuffle(x.w, lane));
}

INLINE void add_for_octets(float4 *sums, Input input, Place place, Run run, const Scaling *own_scalings)
{
    FOR_EACH(i, RUN) {
        if (!place.plain && place.block + i >= input.blocks)
            break;
        Scaling scalings[SCALINGS];
        FOR_EACH(which, SCALINGS) {
            scalings[which].scale = from_lane(own_scalings[which].scale, 4 * LANE_G + i);
#ifdef HAS_OFFSETS
            scalings[which].offset = from_lane(own_scalings[which].offset, 4 * LANE_G + i);
#endif
        }
        const Halves weights = halves_of(run.codes[i]);
        FOR_EACH(octet, TOKENS / 8) {
            const uint4 values = load_values(input, place, 8 * octet + LANE_G, i);
            const Products none = {{(float8)(0.0f)}};
            add_scaled(sums + 2 * octet, with_block(none, weights, values), scalings, values, input,
                       place.token + 8 * octet + 2 * LANE_T, place.block + i);
        }
    }
}

/* For a run with one scale, which every lane has loaded: the MMA's own sums go on through all four blocks. */
INLINE void add_group_for_octets(float4 *sums, Input input, Place place, Run run, const Scaling *scalings)
{
    Products products[SUMS / 2] = {{{(float8)(0.0f)}}};
    FOR_EACH(i, RUN) {
        const Halves weights = halves_of(run.codes[i]);
        FOR_EACH(octet, TOKENS / 8)
            products[octet] = with_block(products[octet], weights, load_values(input, place, 8 * octet + LANE_G, i));
    }
    FOR_EACH(octet, TOKENS / 8)
        add_scaled(sums + 2 * octet, products[octet], scalings, (uint4)(0), input,
                   place.token + 8 * octet + 2 * LANE_T, place.block);
}

INLINE void add_run(float4 *sums, Input input, Place place, Run run)
{
    Scaling scalings[SCALINGS];
    FOR_EACH(which, SCALINGS)
        scalings[which] = scaling_of(run.scales[0], which);
    if (TOKENS == 2)
        add_for_two(sums, input, place, run, scalings);
#ifdef WEIGHTS_Q4
    else if (place.plain && input.group == RUN * BLOCK && input.columns >= LONG_ROW)
        add_group_for_octets(sums, input, place, run, scalings);
#endif
    else
        add_for_octets(sums, input, place, run, scalings);
}

INLINE void leave_sums(local float4 *to, int stride, const float4 *sums)
{
    if (TOKENS == 2) {
        /* Even lanes gather the first token, and odd ones the second. */
        const int lane = 4 * LANE_G + LANE_T;
        const bool odd = LANE_T % 2;
        const float4 two = (odd ? sums[1] : sums[0]) + from_lane(odd ? sums[0] : sums[1], lane ^ 1);
        const float4 four = two + from_lane(two, lane ^ 2);
        if (LANE_T < 2)
            to[LANE_T * stride] = four;
        return;
    }
    FOR_EACH(i, SUMS)
        to[(i / 2 * 8 + 2 * LANE_T + i % 2) * stride] = sums[i];
}

kernel void qmatmul_mma(PRODUCT_PARAMETERS, local float4 *room)
{
    multiply(PRODUCT_ARGUMENTS, room);
}
