/* Attention for CPUs: no local memory, no barriers, one work-item a group.
 *
 * A task is a block of rows. It converts eight keys and values at a time into tiles of floats, which stay in
 * the first-level cache while each row passes them. A row's eight scores are one vector, so one exp serves.
 *
 * With `step`, the new token's key and value enter their tile from private memory: see step.h.
 *
 * ROWS        the most rows of a block.
 * MOST_DIM    the largest dim.
 */

#include "step.h"

#define MOST_VECTORS (MOST_DIM / 8)

/* The sums of neighbouring components, in the order that x86 adds them in one instruction. */
INLINE float8 pair_sums(float8 a, float8 b)
{
    return (float8)(a.s02, b.s02, a.s46, b.s46) + (float8)(a.s13, b.s13, a.s57, b.s57);
}

/* A query times each of a tile's keys. */
INLINE float8 scores_of(const float8 *query, const float8 *keys, int vectors)
{
    float8 sums[8];
    FOR_EACH(j, 8)
        sums[j] = 0.0f;
    for (int i = 0; i < vectors; i++)
        FOR_EACH(j, 8)
            sums[j] = query[i] * keys[8 * i + j] + sums[j];
    const float8 low = pair_sums(pair_sums(sums[0], sums[1]), pair_sums(sums[2], sums[3]));
    const float8 high = pair_sums(pair_sums(sums[4], sums[5]), pair_sums(sums[6], sums[7]));
    return (float8)(low.lo, high.lo) + (float8)(low.hi, high.hi);
}

/* A tile's scores, of which the row sees those of the keys `seen`. */
INLINE float8 hidden(float8 scores, int tile, int2 seen, global const MASK_TYPE *mask, long row)
{
    const int8 keys = tile + (int8)(0, 1, 2, 3, 4, 5, 6, 7);
    scores = keys >= seen.x && keys < seen.y ? scores : (float8)-INFINITY;
#define APPLY_MASK(i) if (MASK != NO_MASK && tile + i < seen.y) scores.s##i = masked(scores.s##i, mask, row, tile + i, 1.0f);
    EACH_COMPONENT(APPLY_MASK)
    return scores;
}

/* A hidden key's weight is 0, but its value may be NaN. */
INLINE void add_values(float8 *sums, float8 w, float8 scores, const float8 *values, int vectors)
{
    if (max8(scores == -INFINITY ? (float8)1.0f : (float8)0.0f) > 0.0f) {
        for (int j = 0; j < 8; j++, w = w.s12345670, scores = scores.s12345670)
            for (int i = 0; i < vectors && scores.s0 != -INFINITY; i++)
                sums[i] += w.s0 * values[8 * i + j];
        return;
    }
    for (int i = 0; i < vectors; i++) {
        const float8 *each = values + 8 * i;
        sums[i] = sums[i] + w.s0 * each[0] + w.s1 * each[1] + w.s2 * each[2] + w.s3 * each[3] +
                  w.s4 * each[4] + w.s5 * each[5] + w.s6 * each[6] + w.s7 * each[7];
    }
}

INLINE void keep(float8 *row, int i, int vectors, Pairs pairs)
{
    row[i] = pairs.low;
    row[i + vectors / 2] = pairs.high;
}

kernel IN_VECTORS __attribute__((reqd_work_group_size(1, 1, 1)))
void attention_serial(long tasks, int block, STEP_PARAMETERS, ATTENTION_PARAMETERS)
{
    const int vectors = CEIL_DIV(dim, 8), blocks = CEIL_DIV(ROWS_A_HEAD, block);
    float8 queries[ROWS * MOST_VECTORS], sums[ROWS * MOST_VECTORS], totals[ROWS];
    float8 keys[8 * MOST_VECTORS], values[8 * MOST_VECTORS], new_key[MOST_VECTORS], new_value[MOST_VECTORS];
    float tops[ROWS];
    int2 seen[ROWS];
    long mask_rows[ROWS];

    for (long task = get_global_id(0); task < tasks; task += get_global_size(0)) {
        /* A driver gives each thread a run of groups, so each run should have early and late rows. */
        const Head head = HEAD((int)(task / blocks));
        const int first = task % blocks * block, rows = smaller(ROWS_A_HEAD - first, block);
        const int new_row = HAS_NEW_ROW(head) ? head.length - 1 : -1;
        for (int r = 0; r < rows; r++) {
            const long query = row_start(q_layout, head, first + r);
            for (int i = 0; i < vectors; i++) {
                queries[r * vectors + i] = load_vector(q, query + 8 * i, dim - 8 * i, aligned, 0.0f);
                sums[r * vectors + i] = 0.0f;
            }
            tops[r] = NO_SCORE;
            totals[r] = 0.0f;
            seen[r] = keys_seen(head, first + r);
            mask_rows[r] = row_start(mask_layout, head, first + r);
        }

        for (int i = 0; step && i < vectors / 2; i++) {
            const Turn turn = turn_of(POSITION(head), 8 * i, dim, ROPE_ARGUMENTS);
            for (int r = 0; r < rows; r++) {
                const Pairs query = pairs_of_head(q + row_start(q_layout, head, first + r), 8 * i, dim);
                keep(queries + r * vectors, i, vectors, TURNED(query, turn));
            }
            const Pairs key = TURNED(pairs_of_head(q + NEW_START(head, 0), 8 * i, dim), turn);
            const Pairs value = pairs_of_head(q + NEW_START(head, 1), 8 * i, dim);
            keep(new_key, i, vectors, key);
            keep(new_value, i, vectors, value);
            if (new_row >= 0 && first == 0) {
                WRITE_NEW_ROW(k, head, 8 * i, key);
                WRITE_NEW_ROW(v, head, 8 * i, value);
            }
        }

        const int end = seen[rows - 1].y;
        for (int tile = seen[0].x; tile < end; tile += 8) {
            for (int j = 0; j < 8; j++) {
                /* The last key stands in for those past the end, which get no weight. */
                const int key = smaller(tile + j, end - 1);
                const long start = key_start(k_layout, head, key), value = key_start(v_layout, head, key);
                const int whole = key == new_row ? 0 : dim / 8;
                for (int i = 0; i < whole; i++) {
                    keys[8 * i + j] = load8_unaligned(k + start + 8 * i);
                    values[8 * i + j] = load8_unaligned(v + value + 8 * i);
                }
                for (int i = whole; i < vectors; i++) {
                    keys[8 * i + j] =
                        key == new_row ? new_key[i] : load8_first(k + start + 8 * i, dim % 8, 0.0f);
                    values[8 * i + j] =
                        key == new_row ? new_value[i] : load8_first(v + value + 8 * i, dim % 8, 0.0f);
                }
            }
            for (int r = 0; r < rows; r++) {
                const float8 products = scores_of(queries + r * vectors, keys, vectors);
                const float8 scores = hidden(products * scale, tile, seen[r], mask, mask_rows[r]);
                const float top = max8(scores);
                if (top > tops[r]) {
                    const float fade = exp(tops[r] - top);
                    for (int i = 0; i < vectors; i++)
                        sums[r * vectors + i] *= fade;
                    totals[r] *= fade;
                    tops[r] = top;
                }
                const float8 weights = exp(scores - tops[r]);
                totals[r] += weights;
                add_values(sums + r * vectors, weights, scores, values, vectors);
            }
        }

        for (int r = 0; r < rows; r++) {
            const long query = query_of(head, first + r) * dim;
            const float factor = reciprocal(sum8(totals[r]));
            for (int i = 0; i < vectors; i++)
                store_vector(out, query + 8 * i, dim - 8 * i, aligned, sums[r * vectors + i] * factor);
        }
    }
}
