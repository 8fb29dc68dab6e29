/* qmatmul for many tokens on the MMA. tiles.h shares out the work, and bands.h brings the weights.
 *
 * A warp decodes a block of its band, and all the tile's tokens pass that, an octet at a time. The MMA does not mind
 * in which order columns come, as long as both operands agree, so lane 4g + t takes word t of both as it stands.
 * The group copies x together.
 */

#include "tiles.h"

/* Odd tokens swap their two blocks, so that two tokens' lie in different banks. */
INLINE uint place_in_layer(uint token, uint chunk) { return 8 * token + (chunk ^ token % 2 * 4); }

/* Unless the stage is `whole`, columns past the last become zeros. The lines past the tile's tokens are left as they
 * are, and spoil only sums that nothing uses. */
INLINE void copy_x(local uint4 layers[LAYERS][LAYER], global const uint4 *x, Call call, Task task, bool whole)
{
    const uint chunk = get_local_id(0) % 8, line = get_local_id(0) / 8, pitch = CEIL_DIV((uint)call.k, 8);
    const uint column = task.run * RUN * 4 + chunk;
    x += (ulong)(first_token(call, task) + line) * pitch + column;
    FOR_EACH(i, CEIL_DIV(LAYER, GROUP)) {
        if (whole ? i * GROUP + 8 * line < LAYER : i * (GROUP / 8) + line < call.height)
            FOR_EACH(layer, LAYERS)
                gpurt_copy_async_or_zero(layers[layer] + i * GROUP + place_in_layer(line, chunk), x + 8 * layer,
                                         whole || column + 8 * layer < pitch);
        x += (ulong)pitch * (GROUP / 8);
    }
}

INLINE void fetch_x(local uint4 layers[LAYERS][LAYER], global const uint4 *x, Call call, Task task)
{
    if (call.height == TOKENS && (task.run + 1) * RUN * BLOCK <= call.k)
        copy_x(layers, x, call, task, true);
    else
        copy_x(layers, x, call, task, false);
}

INLINE uint4 eight_scaled(uint low, uint high, uint scale, uint offset)
{
    const uint4 integers = eight_integers(low, high);
    return (uint4)(fma_pairs(integers.x, scale, offset), fma_pairs(integers.y, scale, offset),
                   fma_pairs(integers.z, scale, offset), fma_pairs(integers.w, scale, offset));
}

/* Operand p for the two steps of a block of the run. */
INLINE void decode_block(uint4 operands[2], local const uint4 *band, RoundedScaling rounded, int p, int block)
{
    uint2 scale = of_two_rows(rounded.scales[0], p, block);
    if (SCALINGS == 2) {
        const uint2 later = of_two_rows(rounded.scales[SCALINGS - 1], p, block);
        scale = LANE % 4 < 2 ? scale : later;
    }
    const uint2 offset = offsets_of(rounded, p, block);
    const uint4 own = words_of(band, p, block, LANE % 4);
    const uint4 first = eight_scaled(own.x, own.z, scale.x, offset.x);
    const uint4 second = eight_scaled(own.y, own.w, scale.y, offset.y);
    operands[0] = (uint4)(first.x, second.x, first.y, second.y);
    operands[1] = (uint4)(first.z, second.z, first.w, second.w);
}

INLINE void add_run(float4 sums[2][OCTETS], local const uint4 *band, local uint4 layers[LAYERS][LAYER])
{
    const RoundedScaling scaling = rounded_scaling(band);
    FOR_EACH(block, RUN) {
        uint4 weights[2][2];
        FOR_EACH(p, 2)
            decode_block(weights[p], band, scaling, p, block);
        FOR_EACH(i, OCTETS) {
            const uint4 values = layers[block / 2][64 * i + place_in_layer(LANE / 4, block % 2 * 4 + LANE % 4)];
            FOR_EACH(step, 2) FOR_EACH(p, 2)
                sums[p][i] = multiply_pairs(weights[p][step], step ? values.hi : values.lo, sums[p][i]);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void qmatmul_tensor(global const uint *codes, global const uchar *scales, RESULT_PARAMETERS, global const X_TYPE *x)
{
    local uint4 layers[STAGES][LAYERS][LAYER] __attribute__((aligned(128)));
    local uint4 bands[STAGES][BANDS][BAND_CHUNKS];

    const uint warp = get_local_id(0) / 32;
    Cursor next = first_run(codes, scales, call);

#define FETCH(stage) \
    if (next.task.end) { \
        fetch_band(bands[stage][warp], next.strip, next.task.run * RUN, next.blocks); \
        fetch_x(layers[stage], (global const uint4 *)x, call, next.task); \
        advance(&next, codes, scales, call); \
    } \
    gpurt_copy_commit();

#pragma unroll 1
    for (uint stage = 0; stage < STAGES - 1; stage++) {
        FETCH(stage)
    }

    uint stage = 0, spent = STAGES - 1;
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
            barrier(CLK_LOCAL_MEM_FENCE);
            FETCH(spent)
            add_run(sums, bands[stage][warp], layers[stage]);
            spent = stage;
            stage = stage == STAGES - 1 ? 0 : stage + 1;
        }
        finish_task(RESULT_ARGUMENTS, task, sums);
    }
}
