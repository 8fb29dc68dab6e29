/* For the kernels that can do all of self_attention for one token, when `step` is set.
 *
 * q is then the token's queries, keys and values, none of them turned yet, and dim is a multiple of 16. Every
 * task turns the new key for itself and does not read that row of the caches, which one task writes. So
 * nothing passes between work-groups.
 */

#define CACHE_ACCESS
#include "attention.h"
#include "rope.h"

#define STEP_PARAMETERS int step, ROPE_PARAMETERS

/* The token's place. Its key and value count only if the caches have such a row. */
#define POSITION (UNCLAMPED_LENGTH - 1)
#define HAS_NEW_ROW (step && 0 <= POSITION && POSITION < capacity)

INLINE Pairs pairs_of_head(global const Q_TYPE *qkv, long head, int low, int dim)
{
    global const Q_TYPE *first = qkv + head * dim + low;
    const Pairs pairs = {load8(first), load8(first + dim / 2)};
    return pairs;
}

INLINE void write_new_row(Shape shape, int kv_head, int low, Pairs key, Pairs value, global K_TYPE *k,
                          global V_TYPE *v)
{
    const long at = key_start(shape, kv_head, shape.length - 1) + low;
    store8(k + at, key.low);
    store8(k + at + shape.dim / 2, key.high);
    store8(v + at, value.low);
    store8(v + at + shape.dim / 2, value.high);
}
