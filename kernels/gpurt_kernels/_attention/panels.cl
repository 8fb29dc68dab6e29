/* Attention on Hopper's tensor cores, which read local memory themselves. Each warpgroup has 64 rows.
 *
 * The copy engine keeps a ring of stages filling. Stage i has tile i of the keys and tile i - 1 of the values, so
 * that a turn of the loop starts both products at once, and softmax is all that lies between turns:
 *
 *     warpgroup 0    | products i    | softmax i  | products i + 1 | softmax i + 1  |
 *     warpgroup 1    | softmax i - 1 | products i | softmax i      | products i + 1 |
 *
 * A warpgroup that is alone does its softmax during the values' product, and shares its compute unit with others.
 *
 * CREWS, TILE, STAGES    can be tuned: the warpgroups, the keys of a tile, and the length of the ring.
 */

#include <gpurt/pipeline.h>

#define SLABS 1
#include "slab.h"

#define ROWS (64 * CREWS)
#define ACROSS CEIL_DIV(DIM, 64)

/* In chunks of 16 bytes. The keys are ACROSS tiles of TILE rows; the values are ACROSS panels for each 64 keys. */
#define PANEL 512
#define KEY_CHUNKS (8 * TILE * ACROSS)
#define STAGE (2 * KEY_CHUNKS)

/* A lane moves one chunk of every panel, in four rows of its slab. */
#define EACH_OWN_CHUNK(i, a) FOR_EACH(i, 4) FOR_EACH(a, ACROSS)
#define OWN_ROW(i) (4 * (i) + lane / 8)
#define OWN_COLUMN(a) (64 * (a) + lane % 8 * 8)
#define OWN_CHUNK(i, a) (own_rows + (a) * PANEL + 8 * OWN_ROW(i) + (lane % 8 ^ OWN_ROW(i) % 8))

/* A tile that would pass the length begins earlier instead, and hides the keys that it repeats. */
INLINE int tile_start(Head head, int2 keys, int tile) { return min(keys.x + tile * TILE, head.length - TILE); }

/* Starts the copies of a stage. Each takes a while to start, so the first four sub-groups share them. */
INLINE void fetch(uint sub_group, Head head, int2 keys, int turn, int tiles, global const void *k,
                  const gpurt_tile_map *k_map, global const void *v, const gpurt_tile_map *v_map, local uint4 *stage,
                  local gpurt_arrival *arrival)
{
    if (turn > tiles || sub_group >= 4 || get_local_id(0) % 32)
        return;
    if (sub_group == 0)
        gpurt_expect_tiles(arrival, 16 * KEY_CHUNKS * ((turn < tiles) + (turn > 0)));
#pragma unroll 1
    for (int copy = sub_group; copy < ACROSS * (1 + TILE / 64); copy += 4) {
        const int column = copy % ACROSS * 64, later = (copy / ACROSS - 1) * 64;
        if (later < 0 && turn < tiles)
            gpurt_load_tile(stage + 8 * TILE * copy, k, k_map,
                            (int4)(column, tile_start(head, keys, turn), head.number, head.sequence), arrival);
        if (later >= 0 && turn > 0)
            gpurt_load_tile(stage + KEY_CHUNKS + PANEL * (copy - ACROSS), v, v_map,
                            (int4)(column, tile_start(head, keys, turn - 1) + later, head.number, head.sequence), arrival);
    }
}

kernel __attribute__((reqd_work_group_size(128 * CREWS, 1, 1)))
void attention_panels(global const K_TYPE *all_keys, const gpurt_tile_map k_map, global const V_TYPE *all_values,
                      const gpurt_tile_map v_map, BLOCK_PARAMETERS, ATTENTION_PARAMETERS)
{
    local uint4 queries[CREWS * ACROSS * PANEL] __attribute__((aligned(1024)));
    local uint4 stages[STAGES * STAGE] __attribute__((aligned(1024)));
    local gpurt_arrival full[STAGES];

    const uint item = get_local_id(0), lane = item % 32;
    const uint sub_group = gpurt_shuffle(item / 32, 0); /* The compiler then knows it to be uniform. */
    const Block block = BLOCK(get_group_id(0), ROWS);
    if (item < STAGES)
        gpurt_init_arrival(full + item);
    barrier(CLK_LOCAL_MEM_FENCE);
    gpurt_await_earlier_launch();

    const Head head = HEAD(block.head);
    const int2 keys = keys_of_part(keys_of_rows(head, block.first, block.last), block.part, parts, TILE);
    const int2 common = keys_of_rows(head, block.last, block.first);
    const int tiles = CEIL_DIV(keys.y - keys.x, TILE), first = block.first + 16 * sub_group;
    local uint4 *own_queries = queries + sub_group / 4 * ACROSS * PANEL, *own_rows = own_queries + sub_group % 4 * 128;

#define FETCH(turn, stage) \
    fetch(sub_group, head, keys, turn, tiles, all_keys, &k_map, all_values, &v_map, stages + stage * STAGE, full + stage)
#define WEIGH(tile) weigh(&slab, scale * M_LOG2E_F, tile_start(head, keys, tile), keys.x + (tile) * TILE, common, mask)

    if (tiles)
        FETCH(0, 0);
    EACH_OWN_CHUNK(i, a) {
        global const Q_TYPE *query = q + row_start(q_layout, head, min(first + (int)OWN_ROW(i), block.last));
        gpurt_copy_async_or_zero(OWN_CHUNK(i, a), (global const uint4 *)(query + OWN_COLUMN(a)), OWN_COLUMN(a) < dim);
    }
    gpurt_copy_commit();
#pragma unroll 1
    for (int turn = 1; tiles && turn < STAGES; turn++)
        FETCH(turn, turn);
    Slab slab;
    begin(&slab, head, rows_of_lane(first, block.last), mask_layout);
    gpurt_copy_wait(0);
    gpurt_publish_panels();

    /* The first turn has no values and the last no keys. Each is a phase of its own, since a product under a
     * condition makes the compiler wait for every one. */
    const bool late = CREWS == 2 && sub_group >= 4;
    uint stage = 0, round = 0;
    int turn = 0;
    if (tiles) FOR_EACH(phase, 3) {
        const bool has_keys = phase < 2, has_values = phase > 0;
        if (!has_values)
            gpurt_await_tiles(full, 0);
#pragma unroll 1
        for (const int end = phase == 1 ? tiles : turn + 1; turn < end; turn++) {
            if (late && has_values) {
                WEIGH(turn - 1);
                settle(&slab);
            }
            local const uint4 *tile = stages + stage * STAGE;
            FOR_EACH(a, has_keys * ACROSS)
                gpurt_start_product(OPERANDS, TILE, slab.scores, a > 0, own_queries + a * PANEL, true,
                                    tile + 8 * TILE * a, true);
            FOR_EACH(i, has_values * TILE / 64)
                gpurt_start_held_product(OPERANDS, DIM, slab.sums, true, slab.weights + 4 * i,
                                         tile + KEY_CHUNKS + i * ACROSS * PANEL, false);
            if (has_keys && has_values) {
                FETCH(turn + STAGES - 1, (stage ? stage - 1 : STAGES - 1));
                gpurt_wait_products(CREWS == 1 ? TILE / 64 : 0);
            } else
                gpurt_wait_products(0);
            stage = stage == STAGES - 1 ? 0 : stage + 1;
            round += stage == 0;

            if (has_keys) {
                gpurt_take_sums(TILE, slab.scores);
                if (!late)
                    WEIGH(turn);
                /* This is a loop, past which the compiler can't move the next wait ahead of the softmax. */
                gpurt_await_tiles(full + stage, round);
            }
            gpurt_wait_products(0);
            gpurt_take_sums(DIM, slab.sums);
            if (has_keys && !late)
                settle(&slab);
            if (has_keys)
                barrier(CLK_LOCAL_MEM_FENCE);
        }
    }

#if OUT_CODE == Q_CODE
    /* The result passes through the place of the queries, to leave in whole chunks. */
    if (parts == 1) {
        const float2 totals = totals_of(&slab), factors = (float2)(reciprocal(totals.x), reciprocal(totals.y));
        FOR_EACH(c, DIM / 8) {
            const uint2 pairs = PACK4(slab.sums[c] * factors.xxyy);
            local uint *to = (local uint *)(own_rows + c / 8 * PANEL + lane / 4 * 8 + (c % 8 ^ lane / 4)) + lane % 4;
            to[0] = pairs.x;
            to[8 * 8 * 4] = pairs.y;
        }
        sub_group_barrier(CLK_LOCAL_MEM_FENCE);
        EACH_OWN_CHUNK(i, a)
            if (first + (int)OWN_ROW(i) <= block.last && OWN_COLUMN(a) < dim)
                *(global uint4 *)(out + query_of(head, first + OWN_ROW(i)) * dim + OWN_COLUMN(a)) = *OWN_CHUNK(i, a);
        return;
    }
#endif
    deliver_slab(&slab, head, first, block.last, dim, out, block.part, parts, partials, states);
}
