/* Attention of a few queries over a short cache, in float32 arithmetic and one launch. What counts here is the
 * number of trips to memory, one after another. dim is a multiple of 8, and rows are aligned.
 *
 * A work-group takes one query, and forms teams of `team` neighbours, each member with 8 columns. Teams take
 * the keys in turns, AHEAD at a time, and load each value along with its key. At the end the teams are merged.
 *
 * GROUP       the work-items of a group.
 * AHEAD       the keys that a team has under way.
 * MOST_DIM    the largest dim.
 */

#include "step.h"

#define MOST_VECTORS (MOST_DIM / 8)

/* The last key stands in for those from `end` on. */
INLINE void fetch(float8 *keys, float8 *values, global const K_TYPE *k, global const V_TYPE *v, long2 pitches,
                  int first, int teams, int end)
{
    FOR_EACH(i, AHEAD) {
        const int key = smaller(first + i * teams, end - 1);
        keys[i] = load8(k + key * pitches.x);
        values[i] = load8(v + key * pitches.y);
    }
}

INLINE void sum_over_team(float *products, int count, int team)
{
    for (int mask = 1; mask < team; mask *= 2)
        FOR_EACH(i, count)
            products[i] += gpurt_shuffle_xor(products[i], mask);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void attention_short(long tasks, int team, STEP_PARAMETERS, ATTENTION_PARAMETERS)
{
    local float8 own[3][MOST_VECTORS], team_sums[GROUP];
    local float scratch[GROUP];
    gpurt_await_earlier_launch();
    const int item = get_local_id(0), teams = GROUP / team, own_team = item / team;
    /* Members past dim repeat the first columns, and meet them with a query of zeros. */
    const bool spare = 8 * (item % team) >= dim;
    const int vector = spare ? 0 : item % team;

    for (int task = get_group_id(0); task < tasks; task += get_num_groups(0)) {
        const Head head = HEAD(task / ROWS_A_HEAD);
        const bool has_new_row = HAS_NEW_ROW(head);
        const int row = task % ROWS_A_HEAD, start = keys_seen(head, row).x, end = keys_seen(head, row).y - has_new_row;
        const long query = row_start(q_layout, head, row), mask_row = row_start(mask_layout, head, row);
        const long2 pitches = (long2)(k_layout.y, v_layout.y);
        global const K_TYPE *own_k = k + key_start(k_layout, head, 0) + 8 * vector;
        global const V_TYPE *own_v = v + key_start(v_layout, head, 0) + 8 * vector;
        float8 keys[AHEAD], values[AHEAD];
        if (start < end)
            fetch(keys, values, own_k, own_v, pitches, start + own_team, teams, end);

        if (!step && item < dim / 8)
            own[0][item] = load8(q + query + 8 * item);
        if (step && item < dim / 16) {
            Pairs three[3] = {pairs_of_head(q + query, 8 * item, dim),
                              pairs_of_head(q + NEW_START(head, 0), 8 * item, dim),
                              pairs_of_head(q + NEW_START(head, 1), 8 * item, dim)};
            const Turn turn = turn_of(POSITION(head), 8 * item, dim, ROPE_ARGUMENTS);
            three[0] = TURNED(three[0], turn);
            three[1] = TURNED(three[1], turn);
            FOR_EACH(i, 3) {
                own[i][item] = three[i].low;
                own[i][item + dim / 16] = three[i].high;
            }
            if (has_new_row && row == 0) {
                WRITE_NEW_ROW(k, head, 8 * item, three[1]);
                WRITE_NEW_ROW(v, head, 8 * item, three[2]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        const float8 columns = spare ? (float8)0.0f : own[0][vector];
        float top = NO_SCORE, total = 0.0f;
        float8 sums = 0.0f;
        if (has_new_row) {
            float product = spare ? 0.0f : sum8(columns * own[1][vector]);
            sum_over_team(&product, 1, team);
            if (own_team == 0) {
                top = fmax(product * scale, top);
                total = exp(product * scale - top);
                sums = total * own[2][vector];
            }
        }

        for (int first = start; first < end; first += AHEAD * teams) {
            if (first > start)
                fetch(keys, values, own_k, own_v, pitches, first + own_team, teams, end);
            float scores[AHEAD], new_top = top;
            FOR_EACH(i, AHEAD)
                scores[i] = spare ? 0.0f : sum8(columns * keys[i]);
            sum_over_team(scores, AHEAD, team);
            FOR_EACH(i, AHEAD) {
                const int key = first + own_team + i * teams;
                scores[i] = key < end ? masked(scores[i] * scale, mask, mask_row, key, 1.0f) : -INFINITY;
                new_top = fmax(new_top, scores[i]);
            }
            const float fade = exp(top - new_top);
            top = new_top;
            total *= fade;
            sums *= fade;
            FOR_EACH(i, AHEAD) {
                const float weight = exp(scores[i] - top);
                total += weight;
                sums += weight * values[i];
            }
        }

        const float fade = exp(top - gpurt_work_group_max(top, scratch));
        team_sums[item] = sums * fade;
        scratch[item] = total * fade;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int column = item; column < dim; column += GROUP) {
            float sum = 0.0f, weights = 0.0f;
#pragma unroll 8
            for (int other = 0; other < GROUP; other += team) {
                sum += ((local const float *)(team_sums + other))[column];
                weights += scratch[other];
            }
            store1(out + query_of(head, row) * dim + column, sum * reciprocal(weights));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
