/* Attention for GPUs, in float32 arithmetic, for any mix of types. It needs no sub-groups.
 *
 * A work-group takes 4 QUADS rows, 128 columns of their results and one part of the keys, in tiles of 128:
 *
 *   scores    Work-item i multiplies key i by every row, which it reads from local memory.
 *   weights   The group forms 8 teams of 16. Each takes one quad of rows and one of 8 / QUADS shifts of the
 *             tile's keys. It finds their largest score, and turns the scores into weights.
 *   values    Each member of a team adds up 8 columns of those keys' values, for the team's 4 rows.
 *
 * At the end the shifts of each quad are merged.
 *
 * QUADS       1 for decoding, where few rows share a KV head; more for prompts, to load keys less often.
 * MOST_DIM    the largest dim.
 */

#include "parts.h"

#define GROUP 128
#define TEAM 16
#define ROWS (4 * QUADS)
#define SHIFTS (GROUP / TEAM / QUADS)
#define SHIFT_KEYS (GROUP / SHIFTS)
#define MOST_VECTORS (MOST_DIM / 8)
#define BATCH 8

/* Loading ahead hides a GPU's latency. A CPU's driver would only take longer to compile it. Values in batches
 * leave registers for three groups a compute unit, and decoding needs four. */
#ifdef GPURT_CLANG_VECTORS
#define LOAD_AHEAD _Pragma("unroll 1")
#define IN_BATCHES false
#else
#define LOAD_AHEAD _Pragma("unroll 4")
#define IN_BATCHES (QUADS > 1)
#endif

INLINE void multiply_key(float *products, local const float8 *queries, global const K_TYPE *key, int dim,
                         bool aligned)
{
    const int whole = aligned ? dim / 8 : 0;
    LOAD_AHEAD
    for (int i = 0; i < whole; i++) {
        const float8 values = load8(key + 8 * i);
        FOR_EACH(r, ROWS)
            products[r] = dot_onto(products[r], queries[r * MOST_VECTORS + i], values);
    }
#pragma unroll 1
    for (int i = 8 * whole; i < dim; i++) {
        const float value = load1(key + i);
        FOR_EACH(r, ROWS)
            products[r] += ((local const float *)queries)[r * MOST_DIM + i] * value;
    }
}

INLINE void add_value(float8 *sums, float4 *total, float4 weight, float8 value)
{
    sums[0] += weight.x * value;
    sums[1] += weight.y * value;
    sums[2] += weight.z * value;
    sums[3] += weight.w * value;
    *total += weight;
}

/* The loads come first. In a loop that is only unrolled, CUDA's compiler saves registers by delaying them. */
INLINE void add_batch(float8 *sums, float4 *total, local const float4 *weights, global const V_TYPE *from, long pitch)
{
    float8 values[BATCH];
    FOR_EACH(i, BATCH)
        values[i] = load8(from + i * pitch);
    FOR_EACH(i, BATCH)
        add_value(sums, total, weights[i], values[i]);
}

INLINE float component_of(float4 values, int component)
{
    return component == 0 ? values.x : component == 1 ? values.y : component == 2 ? values.z : values.w;
}

kernel IN_VECTORS __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void attention_tiled(long tasks, BLOCK_PARAMETERS, ATTENTION_PARAMETERS)
{
    local float8 queries[ROWS * MOST_VECTORS], exchange[GROUP];
    local float4 scores[QUADS * GROUP], tops[GROUP], totals[GROUP / TEAM];
    local int2 seen[ROWS];
    local long mask_rows[ROWS];
    const int item = get_local_id(0), member = item % TEAM, team = item / TEAM;
    const int quad = team / SHIFTS, shift = team % SHIFTS;
    const int slices = CEIL_DIV(dim, 8 * TEAM);
    local float4 *const weights = scores + quad * GROUP + shift * SHIFT_KEYS;

    for (long task = get_group_id(0); task < tasks; task += get_num_groups(0)) {
        const Block block = BLOCK(task / slices, ROWS);
        const Head head = HEAD(block.head);
        const int first = block.first, last = block.last, column = (task % slices * TEAM + member) * 8;
        const int2 keys = keys_of_part(keys_of_rows(head, first, last), block.part, parts, GROUP);

        /* The last row stands in for those past the end, whose results are dropped. */
#pragma unroll 1
        for (int i = item; i < ROWS * MOST_VECTORS; i += GROUP) {
            const long query = row_start(q_layout, head, min(first + i / MOST_VECTORS, last));
            const int at = i % MOST_VECTORS * 8;
            queries[i] = load_vector(q, query + at, dim - at, aligned, 0.0f);
        }
        if (item < ROWS) {
            seen[item] = keys_seen(head, min(first + item, last));
            mask_rows[item] = row_start(mask_layout, head, min(first + item, last));
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        float4 top = NO_SCORE, total = 0.0f;
        float8 sums[4] = {(float8)0.0f, (float8)0.0f, (float8)0.0f, (float8)0.0f};
        for (int tile = keys.x; tile < keys.y; tile += GROUP) {
            const int key = tile + item;
            float products[ROWS];
            FOR_EACH(r, ROWS)
                products[r] = 0.0f;
            if (key < keys.y)
                multiply_key(products, queries, k + key_start(k_layout, head, key), dim, aligned);
            FOR_EACH(r, ROWS)
                products[r] = seen[r].x <= key && key < seen[r].y
                    ? masked(products[r] * scale, mask, mask_rows[r], key, 1.0f) : -INFINITY;
#pragma unroll
            for (int r = 0; r < ROWS; r += 4)
                scores[r / 4 * GROUP + item] =
                    (float4)(products[r], products[r + 1], products[r + 2], products[r + 3]);
            barrier(CLK_LOCAL_MEM_FENCE);

            float4 new_top = top;
            for (int j = member; j < SHIFT_KEYS; j += TEAM)
                new_top = fmax(new_top, weights[j]);
            tops[item] = new_top;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int other = 0; other < TEAM; other++)
                new_top = fmax(new_top, tops[team * TEAM + other]);
            for (int j = member; j < SHIFT_KEYS; j += TEAM)
                weights[j] = exp(weights[j] - new_top);
            const float4 fade = exp(top - new_top);
            top = new_top;
            total *= fade;
            FOR_EACH(r, 4)
                sums[r] *= component_of(fade, r);
            barrier(CLK_LOCAL_MEM_FENCE);

            const int start = tile + shift * SHIFT_KEYS;
            const int count = column < dim ? clamped(keys.y - start, SHIFT_KEYS) : 0;
            const long at = key_start(v_layout, head, start) + column, pitch = v_layout.y;
            const int whole = aligned && column + 8 <= dim ? count : 0;
            const int batched = IN_BATCHES ? whole / BATCH * BATCH : 0;
            for (int j = 0; j < batched; j += BATCH)
                add_batch(sums, &total, weights + j, v + at + j * pitch, pitch);
            LOAD_AHEAD
            for (int j = batched; j < whole; j++)
                add_value(sums, &total, weights[j], load8(v + at + j * pitch));
#pragma unroll 1
            for (int j = whole; j < count; j++)
                add_value(sums, &total, weights[j], load8_first(v + at + j * pitch, dim - column, 0.0f));
            barrier(CLK_LOCAL_MEM_FENCE);
        }

        if (member == 0) {
            tops[team] = top;
            totals[team] = total;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        float4 quad_top = NO_SCORE, quad_total = 0.0f;
        for (int other = quad * SHIFTS; other < (quad + 1) * SHIFTS; other++)
            quad_top = fmax(quad_top, tops[other]);
        for (int other = quad * SHIFTS; other < (quad + 1) * SHIFTS; other++)
            quad_total += totals[other] * exp(tops[other] - quad_top);
        const float4 fade = exp(top - quad_top);
        FOR_EACH(r, 4)
            sums[r] *= component_of(fade, r);

#pragma unroll 1
        for (int r = 0; r < 4; r++) {
            exchange[item] = r == 0 ? sums[0] : r == 1 ? sums[1] : r == 2 ? sums[2] : sums[3];
            barrier(CLK_LOCAL_MEM_FENCE);
            const int row = first + 4 * quad + r;
            if (shift == 0 && row <= last) {
                float8 merged = 0.0f;
                for (int other = 0; other < SHIFTS; other++)
                    merged += exchange[item + other * TEAM];
                deliver(query_of(head, row), column, merged, component_of(quad_top, r),
                        component_of(quad_total, r), dim, aligned, out, block.part, parts, partials, states);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
}
