/* For kernels that work on vectors of eight elements, whatever the length and alignment of a row. */

#ifndef VECTORS_H
#define VECTORS_H

#include "library.h"

#ifdef GPURT_CLANG_VECTORS
/* Tells Intel's driver not to vectorize across work-items too, which makes a build four times as long. */
#define IN_VECTORS __attribute__((vec_type_hint(float8)))
#define LOAD_WHOLE load8_unaligned
#define STORE_WHOLE store8_unaligned
#define IS_WHOLE(count, aligned) (count >= 8)
#else
#define IN_VECTORS
#define LOAD_WHOLE load8
#define STORE_WHOLE store8
#define IS_WHOLE(count, aligned) (count >= 8 && aligned)
#endif

/* The elements from p[at] on, of which `count` exist: any number, negative too. Other components load as `fill`.
 * `aligned` promises that p + at is on a 16-byte boundary. */
#define VECTOR_ACCESS(T)                                                                           \
    OVERLOAD float8 load_vector(global const T *p, long at, long count, bool aligned, float fill)  \
    {                                                                                              \
        if (IS_WHOLE(count, aligned))                                                              \
            return LOAD_WHOLE(p + at);                                                             \
        return count > 0 ? load8_first(p + at, count, fill) : (float8)fill;                        \
    }                                                                                              \
    OVERLOAD void store_vector(global T *p, long at, long count, bool aligned, float8 values)      \
    {                                                                                              \
        if (IS_WHOLE(count, aligned))                                                              \
            STORE_WHOLE(p + at, values);                                                           \
        else if (count > 0)                                                                        \
            store8_first(p + at, values, count);                                                   \
    }

VECTOR_ACCESS(float)
VECTOR_ACCESS(half)
VECTOR_ACCESS(ushort)

OVERLOAD float8 first_components(float8 values, int count, float fill)
{
    return (int8)(0, 1, 2, 3, 4, 5, 6, 7) < count ? values : (float8)fill;
}

/* Either may be the result if one is NaN. PoCL 3.0 calls fmax as a function. */
#define LARGER(a, b) ((a) > (b) ? (a) : (b))

INLINE float max8(float8 x)
{
    const float4 four = LARGER(x.lo, x.hi);
    const float2 two = LARGER(four.lo, four.hi);
    return LARGER(two.x, two.y);
}

/* The work-group's `name` (sum, min or max) of x. A group of one, on a CPU, must meet no barrier. */
#if defined(GROUP) && GROUP == 1
#define OVER_GROUP(name, x, scratch) (x)
#else
#define OVER_GROUP(name, x, scratch) gpurt_work_group_##name(x, scratch)
#endif

/* Each work-group takes a run of `share` tasks, and its work-items take turns within it. So neighbours touch
 * neighbouring memory on a GPU, and a group of one streams through it on a CPU. */
#define FOR_EACH_TASK(task, tasks, share)                                                          \
    for (long task = get_group_id(0) * share + get_local_id(0),                                    \
              end_of_share = smaller((long)(get_group_id(0) + 1) * share, tasks);                  \
         task < end_of_share; task += get_local_size(0))

#endif
