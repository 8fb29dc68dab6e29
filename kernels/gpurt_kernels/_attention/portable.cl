/* Attention in the plainest way, for any device and any dim; read it first, after attention.h.
 *
 * A task makes eight columns of one query's result, and works out every score for itself.
 */

#include "attention.h"

kernel IN_VECTORS
void attention_portable(long tasks, long share, ATTENTION_PARAMETERS)
{
    const int query_tasks = CEIL_DIV(dim, 8);
    FOR_EACH_TASK(task, tasks, share) {
        const int column = task % query_tasks * 8, row = task / query_tasks % ROWS_A_HEAD;
        const Head head = HEAD((int)(task / query_tasks / ROWS_A_HEAD));
        const long query = row_start(q_layout, head, row), mask_row = row_start(mask_layout, head, row);
        const int2 keys = keys_seen(head, row);

        float top = NO_SCORE, total = 0.0f;
        float8 sums = 0.0f;
        for (int key = keys.x; key < keys.y; key++) {
            const long start = key_start(k_layout, head, key), value = key_start(v_layout, head, key) + column;
            float8 products = 0.0f;
            for (int i = 0; i < dim; i += 8)
                products += load_vector(q, query + i, dim - i, aligned, 0.0f) *
                            load_vector(k, start + i, dim - i, aligned, 0.0f);
            const float score = masked(sum8(products) * scale, mask, mask_row, key, 1.0f);
            if (score == -INFINITY)
                continue;
            const float new_top = LARGER(score, top), fade = exp(top - new_top), weight = exp(score - new_top);
            total = total * fade + weight;
            sums = sums * fade + weight * load_vector(v, value, dim - column, aligned, 0.0f);
            top = new_top;
        }
        store_vector(out, query_of(head, row) * dim + column, dim - column, aligned, sums * reciprocal(total));
    }
}
