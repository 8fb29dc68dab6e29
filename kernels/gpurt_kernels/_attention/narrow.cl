/* Attention for GPUs, in float32 arithmetic, for many rows of narrow heads. It needs no sub-groups.
 *
 * A work-item keeps one whole row in its registers: the query, and the weighted values. So it exchanges nothing
 * with the others. The group copies a tile of keys and values to local memory, where all read the same address
 * at once.
 *
 * GROUP    work-items, and so rows.
 * DIM      dim, rounded up.
 */

#include "parts.h"

#define VECTORS (DIM / 8)
#define TILE (2048 / DIM)

/* Keys for each look at the largest score. More would only slow a CPU's compiler. */
#ifdef GPURT_CLANG_VECTORS
#define STEP 1
#else
#define STEP 8
#endif

kernel IN_VECTORS __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void attention_narrow(long tasks, BLOCK_PARAMETERS, ATTENTION_PARAMETERS)
{
    local float8 tile_k[TILE * VECTORS], tile_v[TILE * VECTORS];
    const int item = get_local_id(0);

    for (long task = get_group_id(0); task < tasks; task += get_num_groups(0)) {
        const Block block = BLOCK(task, GROUP);
        const Head head = HEAD(block.head);
        const int2 keys = keys_of_part(keys_of_rows(head, block.first, block.last), block.part, parts, STEP);

        /* Work-items past the last row only help to copy. */
        const bool exists = block.first + item <= block.last;
        const int row = exists ? block.first + item : block.last;
        const int2 seen = exists ? min(keys_seen(head, row), keys.y) : (int2)0;
        const long mask_row = row_start(mask_layout, head, row);
        float8 query[VECTORS], sums[VECTORS];
        FOR_EACH(i, VECTORS) {
            query[i] = load_vector(q, row_start(q_layout, head, row) + 8 * i, dim - 8 * i, aligned, 0.0f);
            sums[i] = 0.0f;
        }

        float top = NO_SCORE, total = 0.0f;
        for (int tile = keys.x; tile < keys.y; tile += TILE) {
            for (int i = item; i < TILE * VECTORS; i += GROUP) {
                const int key = tile + i / VECTORS, column = i % VECTORS * 8, count = key < keys.y ? dim - column : 0;
                tile_k[i] = load_vector(k, key_start(k_layout, head, key) + column, count, aligned, 0.0f);
                tile_v[i] = load_vector(v, key_start(v_layout, head, key) + column, count, aligned, 0.0f);
            }
            barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 1
            for (int at = 0; at < smaller(seen.y - tile, TILE); at += STEP) {
                float scores[STEP], new_top = top;
                FOR_EACH(j, STEP)
                    scores[j] = 0.0f;
                FOR_EACH(i, VECTORS)
                    FOR_EACH(j, STEP)
                        scores[j] = dot_onto(scores[j], query[i], tile_k[(at + j) * VECTORS + i]);
                FOR_EACH(j, STEP) {
                    const int key = tile + at + j;
                    scores[j] = seen.x <= key && key < seen.y ? masked(scores[j] * scale, mask, mask_row, key, 1.0f) : -INFINITY;
                    new_top = fmax(new_top, scores[j]);
                }

                const float fade = exp(top - new_top);
                top = new_top;
                total *= fade;
                FOR_EACH(i, VECTORS)
                    sums[i] *= fade;
                FOR_EACH(j, STEP) {
                    const float weight = exp(scores[j] - top);
                    total += weight;
                    FOR_EACH(i, VECTORS)
                        sums[i] += weight * tile_v[(at + j) * VECTORS + i];
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }

        if (exists)
            FOR_EACH(i, VECTORS)
                deliver(query_of(head, row), 8 * i, sums[i], top, total, dim, aligned, out, block.part, parts, partials, states);
    }
}
