/* The first step of self_attention, unless the attention kernel takes it too: see step.h.
 *
 * qkv is [batch][tokens][heads + 2 kv_heads][dim]. Its queries are turned into q, its keys are turned into k from
 * their sequence's position on, and its values are copied into v. Rows outside the caches are dropped.
 *
 * A task takes eight pairs of every `slices`-th head of one token. They are `whole` if their vectors are aligned.
 */

#include "step.h"

kernel IN_VECTORS
void split_qkv(long tasks, long share, int slices, int whole, global Q_TYPE *restrict queries, STEP_PARAMETERS,
               ATTENTION_PARAMETERS)
{
    gpurt_await_earlier_launch();
    const int head_tasks = CEIL_DIV(split, 8);
    FOR_EACH_TASK(task, tasks, share) {
        const long slice = task / head_tasks;
        const int place = slice / slices, sequence = place / tokens, token = place % tokens;
        const long row = UNCLAMPED_LENGTH(sequence) - tokens + token;
        const long end = 0 <= row && row < capacity ? heads + 2L * kv_heads : heads;
        const int low = 8 * (task - slice * head_tasks);
        const Turn turn = turn_of(row, low, dim, ROPE_ARGUMENTS);
        for (long head = slice - (long)place * slices; head < end; head += slices) {
            const Pairs pairs = load_pairs(q + start_of(q_layout, sequence, token, head), low, split, dim, whole);
            const Pairs result = TURNED(pairs, turn);
            if (head < heads)
                store_pairs(queries + ((long)place * heads + head) * dim, low, split, dim, whole, result);
            else if (head < heads + kv_heads)
                store_pairs(k + start_of(k_layout, sequence, row, head - heads), low, split, dim, whole, result);
            else
                store_pairs(v + start_of(v_layout, sequence, row, head - heads - kv_heads), low, split, dim, whole, pairs);
        }
    }
}
