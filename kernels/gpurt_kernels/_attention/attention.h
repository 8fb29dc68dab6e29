/* What every attention kernel shares: its parameters, and who sees which keys.
 *
 * q and out are [batch][tokens][heads][dim]; k and v are [batch][capacity][kv_heads][dim]. The queries that read
 * one KV head of one sequence are its `rows`, numbered token by token, so a block of rows loads each key and
 * value once for all of them, whether they are the heads of one token or the tokens of one head.
 *
 * Softmax is taken on the way: a query keeps its largest score so far, the sum of exp(score - largest) and
 * the values weighted likewise, and scales the last two down when the first rises. No score reaches global
 * memory. Rows of k and v from `length` on are never loaded, since 0 times NaN is NaN.
 *
 * MASK         NO_MASK, BOOL_MASK or ADDED_MASK.
 * MASK_STEP    1, or 0 if the mask is the same for every key.
 */

#ifndef ATTENTION_H
#define ATTENTION_H

#include "vectors.h"

#define NO_MASK 0
#define BOOL_MASK 1
#define ADDED_MASK 2

#ifndef CACHE_ACCESS
#define CACHE_ACCESS const
#endif

/* A layout has an operand's steps from one sequence, one token and one head to the next, and then its first element. */
#define ATTENTION_PARAMETERS                                                                                 \
    int tokens, int heads, int kv_heads, int dim, int capacity, int causal, int window, int length,          \
        global const int *lengths, int length_step, float scale, int aligned,                                \
        global const Q_TYPE *restrict q, long4 q_layout, global CACHE_ACCESS K_TYPE *restrict k, long4 k_layout, \
        global CACHE_ACCESS V_TYPE *restrict v, long4 v_layout, global const MASK_TYPE *mask, long4 mask_layout, \
        global OUT_TYPE *restrict out

/* The largest score before any key. It is finite, so that a masked score less it is -infinity, not NaN. */
#define NO_SCORE (-FLT_MAX)

/* One KV head of one sequence. */
typedef struct {
    int sequence, number, length, tokens, heads, sharing, causal, window;
} Head;

#define ROWS_A_HEAD (tokens * (int)((uint)heads / kv_heads))
#define UNCLAMPED_LENGTH(sequence) ((long)length + (lengths ? lengths[(sequence) * length_step] : 0))

/* Of all the batch's KV heads. */
#define HEAD(index)                                                                                          \
    {(uint)(index) / kv_heads, (uint)(index) % kv_heads, clamped(UNCLAMPED_LENGTH((uint)(index) / kv_heads), capacity), \
     tokens, heads, (uint)heads / kv_heads, causal, window}

INLINE int clamped(long value, int most)
{
    return value < 0 ? 0 : value > most ? most : value;
}

/* A GPU divides unsigned numbers in half the instructions. */
INLINE int token_of(Head head, int row)
{
    return (uint)row / head.sharing;
}

/* The first key that a row may see, and the one after its last. */
INLINE int2 keys_seen(Head head, int row)
{
    const int end = head.causal ? clamped(head.length - head.tokens + token_of(head, row) + 1, head.length) : head.length;
    return (int2)(end > head.window ? end - head.window : 0, end);
}

/* The keys that any of the rows from `first` to `last` may see. */
INLINE int2 keys_of_rows(Head head, int first, int last)
{
    return (int2)(keys_seen(head, first).x, keys_seen(head, last).y);
}

INLINE long start_of(long4 layout, int sequence, int token, int head)
{
    return layout.w + sequence * layout.x + token * layout.y + head * layout.z;
}

/* Where a row begins in q or in the mask. */
INLINE long row_start(long4 layout, Head head, int row)
{
    const int token = token_of(head, row);
    return start_of(layout, head.sequence, token, (head.number - token) * head.sharing + row);
}

/* Where a key begins in k or in v. */
INLINE long key_start(long4 layout, Head head, int key)
{
    return start_of(layout, head.sequence, key, head.number);
}

/* The row's place among all the queries of the result. */
INLINE long query_of(Head head, int row)
{
    return row_start((long4)((long)head.tokens * head.heads, head.heads, 1, 0), head, row);
}

/* A scaled score once its element of the mask is applied. `unit` is what 1 has become in that scale. */
INLINE float masked(float score, global const MASK_TYPE *mask, long row, int key, float unit)
{
#if MASK == BOOL_MASK
    return (mask + row)[key * MASK_STEP] ? score : -INFINITY;
#elif MASK == ADDED_MASK
    /* Models hide keys with the type's lowest value, which must stay finite in that scale. */
    const float added = load1(mask + row + key * MASK_STEP), scaled = added * unit;
    return added == -INFINITY ? added : score + (MASK_CODE != FLOAT16 && scaled < -FLT_MAX ? -FLT_MAX : scaled);
#else
    return score;
#endif
}

/* A query that sees no key gives zeros. */
INLINE float reciprocal(float total)
{
    return total == 0.0f ? 0.0f : 1.0f / total;
}

#endif
