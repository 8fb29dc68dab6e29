/* qmatmul for GPUs in float32 arithmetic: for float32 x, and for devices without the matrix step.
 *
 * See slices.h for who loads what. No lane talks to another before the end, so sub-groups of any width do.
 *
 * RUN_n, SLICES_n   for n tokens: see slices.h.
 */

#include "slices.h"

#define MOST_TOKENS 8

INLINE float8 load_plain_x(Input input, int token, int column)
{
    const long at = start_of(input, token) + column;
    return input.is_half ? load8((global const half *)input.values + at)
                         : load8((global const float *)input.values + at);
}

INLINE void add_block(float4 *sums, int tokens, Input input, int first_token, Rows rows, int block, Codes eight,
                      bool plain)
{
    const int word = get_local_id(0) % 4, column = block * BLOCK + word * 8;
    const Scaling scaling = load_scaling(rows, block, word / SCALING_WORDS);
    float4 weights[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        weights[i] = code_value(eight, i);
#pragma unroll
    for (int t = 0; t < tokens; t++) {
        const int token = first_token + t;
        const Eight values = {plain ? load_plain_x(input, token, column) : load_x(input, token, column)};
        float4 products = 0.0f;
#pragma unroll
        for (int i = 0; i < 8; i++)
            products += weights[i] * values.at[i];
        sums[t] += step_of(input, token, block) * scaled(scaling, products, sum8(values.vector));
    }
}

INLINE void multiply(PRODUCT_PARAMETERS, local float4 *partials, int tokens, int run)
{
    const int item = get_local_id(0), slice = item / 32, slices = get_local_size(0) / 32, word = item % 4;
    const Input input = input_of(PRODUCT_ARGUMENTS);
    const int plain = plain_blocks(input, call.flags, run);
    for (long tile = get_group_id(0); tile < tile_count(call.n, call.m, tokens); tile += get_num_groups(0)) {
        const Corner corner = corner_of(tile, call.n, tokens);
        const Rows rows = rows_of(PRODUCT_ARGUMENTS, corner.row + item % 32 / 4 * 4);
        float4 sums[MOST_TOKENS];
#pragma unroll
        for (int t = 0; t < tokens; t++)
            sums[t] = 0.0f;

        Codes now[LONGEST_RUN], next[LONGEST_RUN];
        load_run(next, run, rows, slice * run, plain);
        for (int block = slice * run; block < plain; block += slices * run) {
#pragma unroll
            for (int i = 0; i < run; i++)
                now[i] = next[i];
            load_run(next, run, rows, block + slices * run, plain);
#pragma unroll
            for (int i = 0; i < run; i++)
                add_block(sums, tokens, input, corner.token, rows, block + i, now[i], true);
        }
        for (int block = plain + slice; block < input.blocks; block += slices)
            add_block(sums, tokens, input, corner.token, rows, block, load_codes(rows, block, word), false);

#pragma unroll
        for (int t = 0; t < tokens; t++)
            partials[((slice * 4 + word) * tokens + t) * (TILE / 4) + item % 32 / 4] = sums[t];
        store_tile(PRODUCT_ARGUMENTS, (local const float *)partials, slices * 4, tokens, corner);
    }
}

kernel void qmatmul_lanes_1(PRODUCT_PARAMETERS)
{
    local float4 partials[SLICES_1 * 4 * 1 * TILE / 4];
    multiply(PRODUCT_ARGUMENTS, partials, 1, RUN_1);
}

kernel void qmatmul_lanes_8(PRODUCT_PARAMETERS)
{
    local float4 partials[SLICES_8 * 4 * 8 * TILE / 4];
    multiply(PRODUCT_ARGUMENTS, partials, 8, RUN_8);
}
