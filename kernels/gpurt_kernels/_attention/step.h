/* For the kernels that can do all of self_attention for one token, when `step` is set.
 *
 * q is then the token's queries, keys and values, none of them turned yet, and dim is a multiple of 16. One
 * task writes the new row of the caches. Any other that needs that key turns it for itself, so nothing passes
 * between work-groups.
 */

#define CACHE_ACCESS
#include "attention.h"
#include "rope.h"

#define STEP_PARAMETERS int step, int turns, ROPE_PARAMETERS

/* The token's place. Its key and value count only if the caches have such a row. */
#define POSITION(head) (UNCLAMPED_LENGTH(head.sequence) - 1)
#define HAS_NEW_ROW(head) (step && 0 <= POSITION(head) && POSITION(head) < capacity)

/* Where the token's key (0) or value (1) begins in q. */
#define NEW_START(head, which) start_of(q_layout, head.sequence, 0, heads + (which) * kv_heads + head.number)
#define TURNED(pairs, turn) (turns ? turned(pairs, turn, interleaved) : pairs)

INLINE Pairs pairs_of_head(global const Q_TYPE *head, int low, int dim)
{
    const Pairs pairs = {load8(head + low), load8(head + low + dim / 2)};
    return pairs;
}

#define WRITE_NEW_ROW(cache, head, at, pairs) \
    do { \
        store8(cache + key_start(cache##_layout, head, head.length - 1) + at, pairs.low); \
        store8(cache + key_start(cache##_layout, head, head.length - 1) + at + dim / 2, pairs.high); \
    } while (0)
