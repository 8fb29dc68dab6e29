/* How a GPU's work-groups share the work. Each takes a block of one head's rows. When there are too few blocks to
 * fill the GPU, as in decoding, the keys are cut into `parts` too.
 *
 * Each part then leaves, for each query, its weighted values in `partials`, [queries][parts][dim], and its
 * largest score and total weight in `states`. A second launch merges them. With one part there is no need.
 *
 * POWER    the function that turns a score into a weight.
 */

#include "attention.h"

#ifndef POWER
#define POWER exp
#endif

/* The parts that the merge loads in one trip to memory. More would only slow a CPU's compiler. */
#ifdef GPURT_CPU
#define PARTS_AT_ONCE 2
#else
#define PARTS_AT_ONCE 16
#endif

#define PART_PARAMETERS int parts, global float *restrict partials, global float2 *restrict states

#define BLOCK_PARAMETERS int all_heads, int band, PART_PARAMETERS

typedef struct {
    int head, first, last, part;
} Block;

#define BLOCK(task, size) block_of(task, size, ROWS_A_HEAD, all_heads, band, parts)

/* Heads come in bands, whose keys the cache holds. In a band, the last rows see the most keys, so they start first. */
INLINE Block block_of(uint task, int size, int rows, uint all_heads, uint band, uint parts)
{
    const uint blocks = CEIL_DIV(rows, size), start = task / (band * blocks * parts) * band;
    const uint own = task - start * blocks * parts, heads = min(band, all_heads - start);
    const int first = (blocks - 1 - own / heads / parts) * size;
    const Block block = {start + own % heads, first, smaller(first + size, rows) - 1, own / heads % parts};
    return block;
}

/* One part's share of the `keys` that a block sees. They are cut here and not by the host, which may not know
 * the length. */
INLINE int2 keys_of_part(int2 keys, int part, int parts, int tile)
{
    const long span = CEIL_DIV(CEIL_DIV((uint)(keys.y - keys.x), tile), parts) * (long)tile;
    return (int2)((int)min(keys.x + part * span, (long)keys.y), (int)min(keys.x + (part + 1) * span, (long)keys.y));
}

INLINE float dot_onto(float sum, float8 a, float8 b)
{
    return sum + a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3 + a.s4 * b.s4 + a.s5 * b.s5 +
           a.s6 * b.s6 + a.s7 * b.s7;
}

/* Stores eight columns of what one part found for one query. */
INLINE void deliver(long query, int column, float8 sums, float top, float total, int dim, int aligned,
                    global OUT_TYPE *out, int part, PART_PARAMETERS)
{
    if (parts == 1) {
        store_vector(out, query * dim + column, dim - column, aligned, sums * reciprocal(total));
        return;
    }
    store_vector(partials, (query * parts + part) * dim + column, dim - column, aligned, sums);
    if (column == 0)
        states[query * parts + part] = (float2)(top, total);
}

/* A task is one element of the result. */
kernel void attention_merge(long tasks, long share, int dim, PART_PARAMETERS, global OUT_TYPE *restrict out)
{
    gpurt_await_earlier_launch();
    FOR_EACH_TASK(task, tasks, share) {
        const long first = task / dim * parts, column = task % dim;
        float top = NO_SCORE, total = 0.0f, sum = 0.0f;
        for (int part = 0; part < parts; part += PARTS_AT_ONCE) {
            float2 state[PARTS_AT_ONCE];
            float partial[PARTS_AT_ONCE], new_top = top;
            FOR_EACH(i, PARTS_AT_ONCE) {
                const bool exists = part + i < parts;
                state[i] = exists ? states[first + part + i] : (float2)(NO_SCORE, 0.0f);
                partial[i] = exists ? partials[(first + part + i) * dim + column] : 0.0f;
            }
            FOR_EACH(i, PARTS_AT_ONCE)
                new_top = fmax(new_top, state[i].x);
            total *= POWER(top - new_top);
            sum *= POWER(top - new_top);
            top = new_top;
            FOR_EACH(i, PARTS_AT_ONCE) {
                const float fade = POWER(state[i].x - top);
                total += fade * state[i].y;
                sum += fade * partial[i];
            }
        }
        store1(out + task, sum * reciprocal(total));
    }
}
