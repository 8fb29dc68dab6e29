/* Attention on the MMA, for many rows.
 *
 * A work-group takes one part of the keys, in tiles, and each of its sub-groups takes SLABS of 16 rows:
 *
 *     queries (registers) x keys (local)   -> scores -> weights (registers)
 *     weights (registers) x values (local) -> sums (registers)                 while the next tile arrives
 *
 * SUB_GROUPS    how many a work-group has.
 * SLABS         2 halves the loads from local memory, which bound the speed, but takes every register.
 * TILE          the keys of a tile.
 */

#include "slab.h"

#define GROUP (32 * SUB_GROUPS)
#define ROWS (16 * SLABS * SUB_GROUPS)
#define STEPS (DIM / 16)
#define TEAM (GROUP / TILE)

/* Where a tile keeps 8 values of a key. The padding spreads the 8 rows of a matrix over all the banks. */
#define SLOT(key, chunk) ((key) * (DIM / 8 + 1) + (chunk))
#define SIZE SLOT(TILE, 0)

/* Starts to copy a tile, a key for each team, with zeros from key `count` on and past dim. */
INLINE void fetch(local uint4 *tile, global const Q_TYPE *from, long pitch, int count, int dim)
{
    const int key = get_local_id(0) / TEAM, member = get_local_id(0) % TEAM;
    global const uint4 *own = (global const uint4 *)(from + key * pitch) + member;
    FOR_EACH(i, CEIL_DIV(DIM / 8, TEAM)) {
        const int chunk = member + i * TEAM;
        if (DIM / 8 % TEAM == 0 || chunk < DIM / 8)
            gpurt_copy_async_or_zero(tile + SLOT(key, chunk), own + i * TEAM, key < count && 8 * chunk < dim);
    }
}

/* Two columns of each of two queries, or zeros past dim. */
INLINE uint2 pairs_of(global const Q_TYPE *upper, global const Q_TYPE *lower, int column, int dim)
{
    if (column >= dim)
        return 0;
    return (uint2)(*(global const uint *)(upper + column), *(global const uint *)(lower + column));
}

INLINE void multiply_keys(Slab *slabs, uint4 queries[SLABS][STEPS], local const uint4 *keys)
{
    const int lane = gpurt_lane_id();
    FOR_EACH(step, STEPS) FOR_EACH(n, TILE / 16) {
        const uint4 b = gpurt_load_matrices(keys + SLOT(16 * n + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2));
        FOR_EACH(s, SLABS) {
            float4 *scores = slabs[s].scores + 2 * n;
            scores[0] = MMA(queries[s][step], b.lo, step ? scores[0] : (float4)0.0f);
            scores[1] = MMA(queries[s][step], b.hi, step ? scores[1] : (float4)0.0f);
        }
    }
}

INLINE void add_values(Slab *slabs, local const uint4 *values)
{
    const int lane = gpurt_lane_id();
    FOR_EACH(n, TILE / 16) FOR_EACH(step, STEPS) {
        const uint4 b = gpurt_load_matrices_transposed(values + SLOT(16 * n + lane % 16, 2 * step + lane / 16));
        FOR_EACH(s, SLABS) {
            float4 *sums = slabs[s].sums + 2 * step;
            sums[0] = MMA(slabs[s].weights[n], b.lo, sums[0]);
            sums[1] = MMA(slabs[s].weights[n], b.hi, sums[1]);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void attention_matrix(BLOCK_PARAMETERS, ATTENTION_PARAMETERS)
{
    local uint4 tiles[4 * SIZE];
    const Block block = BLOCK(get_group_id(0), ROWS);
    gpurt_await_earlier_launch();
    const Head head = HEAD(block.head);
    const int2 keys = keys_of_part(keys_of_rows(head, block.first, block.last), block.part, parts, TILE);
    const int2 common = keys_of_rows(head, block.last, block.first);
    const int first = block.first + 16 * SLABS * gpurt_sub_group_id();

#define FETCH(to, tile) \
    if (tile < keys.y) { \
        fetch(to, k + key_start(k_layout, head, tile), k_layout.y, keys.y - (tile), dim); \
        fetch(to + SIZE, v + key_start(v_layout, head, tile), v_layout.y, keys.y - (tile), dim); \
        gpurt_copy_commit(); \
    }

    FETCH(tiles, keys.x)
    Slab slabs[SLABS];
    uint4 queries[SLABS][STEPS];
    FOR_EACH(s, SLABS) {
        const int2 rows = rows_of_lane(first + 16 * s, block.last);
        global const Q_TYPE *upper = q + row_start(q_layout, head, rows.x), *lower = q + row_start(q_layout, head, rows.y);
        FOR_EACH(step, STEPS) {
            const int column = 16 * step + gpurt_lane_id() % 4 * 2;
            queries[s][step] = (uint4)(pairs_of(upper, lower, column, dim), pairs_of(upper, lower, column + 8, dim));
        }
        begin(slabs + s, head, rows, mask_layout);
    }

    int stage = 0;
    for (int tile = keys.x; tile < keys.y; tile += TILE, stage = 2 * SIZE - stage) {
        gpurt_copy_wait(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        multiply_keys(slabs, queries, tiles + stage);
        FETCH(tiles + 2 * SIZE - stage, tile + TILE)
        weigh(slabs, scale * M_LOG2E_F, tile, tile, common, mask);
        settle(slabs);
        add_values(slabs, tiles + stage + SIZE);
    }
    FOR_EACH(s, SLABS)
        deliver_slab(slabs + s, head, first + 16 * s, block.last, dim, out, block.part, parts, partials, states);
}
