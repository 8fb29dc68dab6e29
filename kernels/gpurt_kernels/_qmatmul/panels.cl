/* qmatmul for many tokens on Hopper's tensor cores. tiles.h shares out the work, and bands.h brings the weights.
 *
 * The weights are the operand that a warpgroup holds in registers, and x is the one in local memory, where the copy
 * engine brings it. While one operand of 64 x 64 weights is multiplied, the next is decoded.
 *
 *                                 x: TOKENS lines
 *                                +---------------+
 *                    +---------+ +---------------+
 *       warpgroup 0  | 4 bands | |     sums      |
 *       warpgroup 1  | 4 bands | |               |
 *                    +---------+ +---------------+
 *
 * x keeps its natural order, so lane 4g + t takes columns 2t and 2t + 1 from every word of the weights.
 */

#include <gpurt/pipeline.h>

#include "tiles.h"

/* With few tokens, decoding sets the pace. Both operands of a layer then come from the same loads. */
#define TOGETHER (TOKENS <= 32)

/* Operand p for each 16 columns of a block of the run. */
INLINE void decode_block(uint4 operands[2], local const uint4 *band, RoundedScaling rounded, int p, int block)
{
    const uint2 offset = offsets_of(rounded, p, block);
    uint2 scale, weights[4];
    FOR_EACH(word, 4) {
        if (word % SCALING_WORDS == 0)
            scale = of_two_rows(rounded.scales[word / SCALING_WORDS], p, block);
        const uint4 own = words_of(band, p, block, word) >> LANE % 4 * 4;
        weights[word] = (uint2)(fma_pairs(integers_of(own.x, own.z), scale.x, offset.x),
                                fma_pairs(integers_of(own.y, own.w), scale.y, offset.y));
    }
    operands[0] = (uint4)(weights[0], weights[1]);
    operands[1] = (uint4)(weights[2], weights[3]);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void qmatmul_panels(global const uint *codes, global const uchar *scales, RESULT_PARAMETERS,
                    global const X_TYPE *x, const gpurt_tile_map x_map)
{
    local uint4 layers[STAGES][LAYERS][LAYER] __attribute__((aligned(1024)));
    local uint4 bands[STAGES][BANDS][BAND_CHUNKS];
    local gpurt_arrival full[STAGES];

    const uint warp = gpurt_shuffle((uint)get_local_id(0) / 32, 0); /* The compiler then knows it to be uniform. */
    if (get_local_id(0) < STAGES)
        gpurt_init_arrival(full + get_local_id(0));
    barrier(CLK_LOCAL_MEM_FENCE);
    Cursor next = first_run(codes, scales, call);

    /* Each copy of x takes a while to start, so each has a warp of its own. */
#define FETCH(stage) \
    if (next.task.end) { \
        if (warp < LAYERS && LANE == 0) { \
            if (warp == 0) \
                gpurt_expect_tiles(full + stage, LAYERS * 128 * call.height); \
            const int4 at = (int4)(next.task.run * RUN * BLOCK + 64 * warp, first_token(call, next.task), 0, 0); \
            gpurt_load_tile(layers[stage][warp], x, &x_map, at, full + stage); \
        } \
        fetch_band(bands[stage][warp], next.strip, next.task.run * RUN, next.blocks); \
        advance(&next, codes, scales, call); \
    } \
    gpurt_copy_commit();

#pragma unroll 1
    for (uint stage = 0; stage < STAGES - 1; stage++) {
        FETCH(stage)
    }

    uint stage = 0, spent = STAGES - 1, round = 0;
#pragma unroll 1
    for (uint turn = 0;; turn++) {
        const Task task = task_at(call, turn);
        if (!task.end)
            break;
        float4 sums[2][OCTETS];
        FOR_EACH(p, 2) FOR_EACH(i, OCTETS)
            sums[p][i] = 0.0f;

#pragma unroll 1
        for (int run = task.run; run < task.end; run++) {
            gpurt_copy_wait(STAGES - 2);
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            local const uint4 *band = bands[stage][warp];
            const RoundedScaling scaling = rounded_scaling(band);
            uint4 weights[LAYERS][2][4];
            FOR_EACH(layer, LAYERS) FOR_EACH(p, 2) {
                FOR_EACH(i, 2) FOR_EACH(q, 2)
                    if (TOGETHER ? p == 0 : q == p)
                        decode_block(weights[layer][q] + 2 * i, band, scaling, q, 2 * layer + i);
                if (layer == 0 && p == 0)
                    gpurt_await_tiles(full + stage, round);
                /* By now the products of the spent stage have ended. With the branches of FETCH any earlier,
                 * NVIDIA's compiler waits for each product before it starts the next. */
                if (layer == 0 && p == 1)
                    barrier(CLK_LOCAL_MEM_FENCE);
                gpurt_start_held_product(PAIR_TYPE, TOKENS, sums[p], true, weights[layer][p], layers[stage][layer], true);
                if (layer == 0 && p == 1) {
                    FETCH(spent)
                }
                if (!TOGETHER || p == 0)
                    gpurt_wait_products(1);
            }
            spent = stage;
            stage = stage == STAGES - 1 ? 0 : stage + 1;
            round += stage == 0;
        }

        gpurt_wait_products(0);
        FOR_EACH(p, 2)
            gpurt_take_sums(TOKENS, sums[p]);
        finish_task(RESULT_ARGUMENTS, task, sums);
    }
}
