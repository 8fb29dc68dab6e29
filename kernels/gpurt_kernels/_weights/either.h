/* Floats of any of the three types, chosen at run time by its code: one program then serves every mix of types.
 *
 * `count` is how many elements exist from `at` on. It may be more than eight, or none.
 */

#ifndef EITHER_H
#define EITHER_H

#include "library.h"

#define AS_TYPE(type, access, qualifiers, p, ...) \
    (type == FLOAT16   ? access((qualifiers half *)p + __VA_ARGS__) \
     : type == FLOAT32 ? access((qualifiers float *)p + __VA_ARGS__) \
                       : access((qualifiers ushort *)p + __VA_ARGS__))

INLINE float load1_either(global const void *p, int type, long at) { return AS_TYPE(type, load1, global const, p, at); }

INLINE void store1_either(global void *p, int type, long at, float x)
{
    AS_TYPE(type, store1, global, p, at, x);
}

INLINE float8 load8_whole(global const void *p, int type, long at)
{
    return AS_TYPE(type, load8_unaligned, global const, p, at);
}

INLINE float8 load8_aligned(global const void *p, int type, long at)
{
    return AS_TYPE(type, load8, global const, p, at);
}

/* Elements that do not exist are 0. */
INLINE float8 load8_either(global const void *p, int type, long at, int count)
{
    if (count >= 8)
        return load8_whole(p, type, at);
    /* Edges are rare, and a loop compiles much faster than eight tests at each use. */
    float8 x = 0.0f;
#pragma unroll 1
    for (int i = count - 1; i >= 0; i--)
        x = (float8)(load1_either(p, type, at + i), x.s012, x.s3456);
    return x;
}

INLINE void store8_either(global void *p, int type, long at, float8 x, int count)
{
    if (count >= 8) {
        AS_TYPE(type, store8_unaligned, global, p, at, x);
    } else {
#pragma unroll 1
        for (int i = 0; i < count; i++, x = x.s12345670)
            store1_either(p, type, at + i, x.s0);
    }
}

/* Lets a loop index a vector. */
typedef union {
    float8 vector;
    float at[8];
} Eight;

#endif
