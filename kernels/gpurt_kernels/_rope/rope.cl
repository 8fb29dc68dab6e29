/* Rotary position embedding. x is [tokens][heads][dim].
 *
 * A task takes eight pairs of one token. It works out their angles once, and turns every `crews`-th head by
 * them.
 *
 * A float32 product of position and frequency is 0.01 off at position 131,072, and many devices have no
 * double. So frequencies are in turns, as 64-bit fractions: their product with a position wraps round exactly
 * as an angle does, and only what is left of the last turn is rounded to float32.
 */

#include "lanes.h"

#define ONE_RADIAN 0x28be60db9391054aUL /* 2^64 / (2 pi) */

/* Pair j turns by ratio^j radians a position. */
INLINE ulong frequency_of(ulong ratio, int pair)
{
    ulong frequency = ONE_RADIAN;
    for (; pair > 0; pair >>= 1, ratio = mul_hi(ratio, ratio))
        if (pair & 1)
            frequency = mul_hi(frequency, ratio);
    return frequency;
}

/* The angles of four pairs in a row, in half turns from -1 to 1. */
INLINE float4 angles_of(ulong frequency, ulong ratio, long position)
{
    float4 angles = 0.0f;
#pragma unroll
    for (int lane = 0; lane < 4; lane++) {
        angles = (float4)(angles.yzw, as_int((uint)(frequency * (ulong)position >> 32)) * 0x1p-31f);
        frequency = mul_hi(frequency, ratio);
    }
    return angles;
}

/* A task's pairs lie in two vectors, one before element `split` of the head and one from there on. Its fifth
 * pair's frequency is `leap` times its first's. out may be x: a task reads both before it writes. */
kernel void rope(long tasks, long share, int heads, int crews, int dim, int split, int interleaved,
                 int aligned, ulong ratio, ulong leap, int position, global const int *position_buffer,
                 global const X_TYPE *x, global OUT_TYPE *out)
{
    const int head_tasks = PARTS(split, 8), first_position = position_buffer ? *position_buffer : position;
    FOR_EACH_TASK(task, tasks, share) {
        const long crew = task / head_tasks, token = crew / crews;
        const int low = 8 * (task - crew * head_tasks), high = split + low;
        const ulong frequency = frequency_of(ratio, interleaved ? low / 2 : low);
        const float8 angles = (float8)(angles_of(frequency, ratio, first_position + token),
                                       angles_of(mul_hi(frequency, leap), ratio, first_position + token));
        const float8 cosine = cospi(angles), sine = sinpi(angles);

        const int low_count = split - low, high_count = dim - high;
        for (long head = crew - token * crews; head < heads; head += crews) {
            const long at = (token * heads + head) * dim;
            float8 p, q;
            if (IS_WHOLE(high_count, aligned)) {
                /* With no branch between them, the two loads are under way together. */
                p = LOAD_WHOLE(x + at + low);
                q = LOAD_WHOLE(x + at + high);
            } else {
                p = load8_first(x + at + low, low_count, 0.0f);
                q = load8_first(x + at + high, high_count, 0.0f);
            }
            const float8 a = interleaved ? (float8)(p.even, q.even) : p;
            const float8 b = interleaved ? (float8)(p.odd, q.odd) : q;
            const float8 c = a * cosine - b * sine, d = a * sine + b * cosine;
            p = interleaved ? (float8)(c.lo, d.lo).s04152637 : c;
            q = interleaved ? (float8)(c.hi, d.hi).s04152637 : d;
            store_lanes(out, at + low, low_count, aligned, p);
            store_lanes(out, at + high, high_count, aligned, q);
        }
    }
}
