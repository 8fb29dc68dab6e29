/* How the GPU variants share out their work, and the loop that they all run.
 *
 * A work-group takes a tile of TOKENS tokens and as many rows as it is wide. Each warp of 32 work-items takes
 * a band of 32 rows, and one slice of the columns: the slices take runs of four blocks in turn.
 * A work-item's y is its slice. Within a block:
 *
 *                 word 0  1  2  3
 *     rows 0 to 3      0  1  2  3       Lane 4g + t loads word t of rows 4g to 4g + 3 as one vector.
 *     rows 4 to 7      4  5  6  7
 *     ...
 *     rows 28 to 31   28 29 30 31
 *
 * The slices' sums meet in local memory, in a fixed order. The host picks how many bands and slices there are.
 *
 * X_CODE, INT8   if defined, the type of x, and whether its halves are the integers of int8 activations.
 * AHEAD          whether weights are loaded a turn ahead. Without, fewer registers make room for more warps.
 * STAGED         with AHEAD: whether x, in halves, goes through local memory, where a slice's bands share it.
 * SHUFFLES       set by a file whose lanes trade values. Lane t then loads only the scales of a run's block t,
 *                and a warp leaves one sum for each result, not one for each t.
 */

#define ROWS 4
#include "product.h"

#define RUN 4
#define PIECES (RUN * BLOCK / 8)
#define STAGE (STAGED * TOKENS * PIECES)
#define SUMS (SHUFFLES ? (TOKENS + 7) / 8 * 2 : TOKENS)
#define SHARES (SHUFFLES ? 1 : 4)

#define WIDTH ((int)get_local_size(0))
#define SLICE ((int)get_local_id(1))
#define SLICES ((int)get_local_size(1))
#define LANE_G ((int)(get_local_id(0) % 32 / 4))
#define LANE_T ((int)(get_local_id(0) % 4))

/* What a lane loads of the weights. */
typedef struct {
    Codes codes[RUN];
    Scales scales[SHUFFLES ? 1 : RUN];
} Run;

/* Where a run starts. A plain one has all its blocks, and aligned vectors can load its x. */
typedef struct {
    int token, block;
    bool plain;
    local uint4 *stage;
} Place;

/* The including file's arithmetic. The SUMS start as zeros, and it alone knows what each is the sum of. */
INLINE void add_run(float4 *sums, Input input, Place place, Run run);

/* Stores the lane's four rows, for each token i that it has, to `to[i * stride]`. */
INLINE void leave_sums(local float4 *to, int stride, const float4 *sums);

/* The last block stands in for any after it, where x is zeros. */
INLINE int block_at(Input input, Place place, int i)
{
    return place.plain ? place.block + i : smaller(place.block + i, input.blocks - 1);
}

INLINE Run load_run(Rows rows, Input input, Place place)
{
    Run run;
    FOR_EACH(i, RUN)
        run.codes[i] = load_codes(rows, place.plain ? (long)place.block + i : block_at(input, place, i), LANE_T);
#pragma unroll
    for (int i = 0; i < (SHUFFLES ? 1 : RUN); i++)
        run.scales[i] = load_scales(rows, block_at(input, place, SHUFFLES ? LANE_T : i));
    return run;
}

/* A piece is eight halves. Odd tokens swap their blocks in pairs, so that two tokens' lie in different banks. */
INLINE local uint4 *staged_piece(Place place, uint token, uint piece)
{
    return place.stage + token * PIECES + (piece ^ token % 2 * 4);
}

/* A slice's warps copy a plain run's x together. */
INLINE void stage_run(Input input, Place place)
{
#if STAGED
#pragma unroll 1
    for (uint i = get_local_id(0); i < STAGE; i += WIDTH) {
        global const half *row = (global const half *)input.values + start_of(input, place.token + i / PIECES);
        global const uint4 *run = (global const uint4 *)(row + place.block * BLOCK);
        gpurt_copy_async(staged_piece(place, i / PIECES, i % PIECES), run + i % PIECES);
    }
    gpurt_copy_commit();
#endif
}

/* Loads each run one turn ahead: within a turn, NVIDIA's compiler moves a load down to its use, and memory idles.
 * A slice has two stages for x. All slices take the same number of turns, for the barrier's sake. */
INLINE void add_runs_ahead(float4 *sums, Input input, Rows rows, Place place, int end)
{
    local uint4 *stages = place.stage + SLICE * 2 * STAGE;
    place.stage = stages;
    Run next;
    if (place.block < end) {
        next = load_run(rows, input, place);
        stage_run(input, place);
    }
#pragma unroll 1
    for (uint turn = 1, done = 0; done < end; turn++, done += SLICES * RUN) {
        const Run run = next;
        const Place here = place;
        place.block += SLICES * RUN;
        place.stage = stages + turn % 2 * STAGE;
        if (place.block < end)
            next = load_run(rows, input, place);
#if STAGED
        gpurt_copy_wait(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (place.block < end)
            stage_run(input, place);
#endif
        if (here.block < end)
            add_run(sums, input, here, run);
    }
    if (STAGED)
        barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void add_runs(float4 *sums, Input input, Rows rows, Place place, int end)
{
#pragma unroll 1
    for (; place.block < end; place.block += SLICES * RUN)
        add_run(sums, input, place, load_run(rows, input, place));
}

INLINE void add_slice(float4 *sums, Input input, Rows rows, int token, local uint4 *room)
{
    const int whole = input.is_aligned ? smaller(input.columns / BLOCK, input.blocks) / RUN * RUN : 0;
    const Place plain = {token, SLICE * RUN, true, room};
    if (AHEAD)
        add_runs_ahead(sums, input, rows, plain, whole);
    else
        add_runs(sums, input, rows, plain, whole);
    /* The last slices have had the fewest runs. */
    const Place rest = {token, whole + (SLICES - 1 - SLICE) * RUN, false, room};
    add_runs(sums, input, rows, rest, input.blocks);
}

INLINE void multiply_tile(PRODUCT_PARAMETERS, local float4 *room, int token, int first_row)
{
    const int item = get_local_id(0), row = first_row + item;
    float4 sums[SUMS];
    FOR_EACH(i, SUMS)
        sums[i] = 0.0f;
    add_slice(sums, input_of(PRODUCT_ARGUMENTS), rows_of(PRODUCT_ARGUMENTS, row & ~3), token, (local uint4 *)room);

    /* The room now holds float[SLICES * SHARES][TOKENS][WIDTH]. */
    leave_sums(room + ((SLICE * SHARES + LANE_T % SHARES) * TOKENS * WIDTH + item) / 4, WIDTH / 4, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int t = SLICE; t < smaller(TOKENS, call.m - token) && row < call.n; t += SLICES) {
        float sum = 0.0f;
        for (int share = 0; share < SLICES * SHARES; share++)
            sum += ((local const float *)room)[(share * TOKENS + t) * WIDTH + item];
        store_result(PRODUCT_ARGUMENTS, token + t, row, sum);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* `room` has SHARES * TOKENS floats for each work-item, and at least two stages for each slice. */
INLINE void multiply(PRODUCT_PARAMETERS, local float4 *room)
{
    const int first = get_global_id(0);
    if (first % STRIP == 0 && first < call.n && SLICE == 0 && get_group_id(1) == 0)
        prefetch_strip(rows_of(PRODUCT_ARGUMENTS, first), 0, call.ahead);
    gpurt_await_earlier_launch();
    for (uint token = get_group_id(1) * TOKENS; token < call.m; token += get_num_groups(1) * TOKENS)
        for (uint row = get_group_id(0) * WIDTH; row < call.n; row += get_global_size(0))
            multiply_tile(PRODUCT_ARGUMENTS, room, token, row);
}
