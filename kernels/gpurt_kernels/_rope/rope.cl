/* Rotary position embedding. x is [tokens][heads][dim].
 *
 * A task takes eight pairs of one token. It works out their angles once, and turns every `slices`-th head by
 * them. out may be x: a task reads both its vectors before it writes.
 *
 * Eight floats take a GPU two accesses, and neighbours should be neighbours in each. So for aligned floats
 * the host makes the gap half of the split.
 */

#include "rope.h"

#define IS_SPREAD (BITS_OF(X_CODE) == 32 && gap > 4)

INLINE void turn_spread(global const X_TYPE *x, global OUT_TYPE *out, int split, int gap, Turn turn,
                        bool interleaved)
{
    Pairs pairs = {(float8)(load4(x), load4(x + gap)), (float8)(load4(x + split), load4(x + split + gap))};
    pairs = turned(pairs, turn, interleaved);
    store4(out, pairs.low.lo);
    store4(out + gap, pairs.low.hi);
    store4(out + split, pairs.high.lo);
    store4(out + split + gap, pairs.high.hi);
}

kernel IN_VECTORS
void rope(long tasks, long share, int heads, int slices, int dim, int aligned, ROPE_PARAMETERS,
          int position, global const int *position_buffer, global const X_TYPE *x, global OUT_TYPE *out)
{
    gpurt_await_earlier_launch();
    const int head_tasks = CEIL_DIV(split, 8), first_position = position_buffer ? *position_buffer : position;
    FOR_EACH_TASK(task, tasks, share) {
        const long slice = task / head_tasks, token = slice / slices;
        const int low = (IS_SPREAD ? 4 : 8) * (task - slice * head_tasks);
        const Turn turn = turn_of(first_position + token, low, dim, ROPE_ARGUMENTS);
        for (long head = slice - token * slices; head < heads; head += slices) {
            const long at = (token * heads + head) * dim;
            if (IS_SPREAD) {
                turn_spread(x + at + low, out + at + low, split, gap, turn, interleaved);
            } else {
                const Pairs pairs = load_pairs(x + at, low, split, dim, aligned);
                store_pairs(out + at, low, split, dim, aligned, turned(pairs, turn, interleaved));
            }
        }
    }
}
