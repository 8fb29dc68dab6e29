/* Rotary position embedding. x is [tokens][heads][2 pairs].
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

/* The angles of eight pairs in half turns, from -1 to 1. */
INLINE float8 angles_of(ulong ratio, int first_pair, long position)
{
    ulong frequency = frequency_of(ratio, first_pair);
    float8 angles = 0.0f;
#pragma unroll
    for (int lane = 0; lane < 8; lane++) {
        angles.s0 = as_int((uint)(frequency * (ulong)position >> 32)) * 0x1p-31f;
        angles = angles.s12345670;
        frequency = mul_hi(frequency, ratio);
    }
    return angles;
}

/* out may be x: a task reads both halves of its pairs before it writes them. */
kernel void rope(long tasks, long share, int heads, int crews, int pairs, int interleaved, int aligned,
                 ulong ratio, int position, global const int *position_buffer, global const X_TYPE *x, global OUT_TYPE *out)
{
    const int head_tasks = PARTS(pairs, 8), first_position = position_buffer ? *position_buffer : position;
    FOR_EACH_TASK(task, tasks, share) {
        const long crew = task / head_tasks, token = crew / crews;
        const int pair = 8 * (task - crew * head_tasks), count = pairs - pair;
        const float8 angles = angles_of(ratio, pair, first_position + token);
        const float8 cosine = cospi(angles), sine = sinpi(angles);

        /* Either way the pairs lie in two vectors. */
        const int low = interleaved ? 2 * pair : pair, low_count = interleaved ? 2 * count : count;
        const int high = low + (interleaved ? 8 : pairs), high_count = interleaved ? 2 * count - 8 : count;
        for (long head = crew - token * crews; head < heads; head += crews) {
            const long at = (token * heads + head) * 2 * pairs;
            const float8 p = load_lanes(x, at + low, low_count, aligned, 0.0f);
            const float8 q = load_lanes(x, at + high, high_count, aligned, 0.0f);
            const float8 a = interleaved ? (float8)(p.even, q.even) : p;
            const float8 b = interleaved ? (float8)(p.odd, q.odd) : q;
            const float8 c = a * cosine - b * sine, d = a * sine + b * cosine;
            store_lanes(out, at + low, low_count, aligned, interleaved ? (float8)(c.lo, d.lo).s04152637 : c);
            store_lanes(out, at + high, high_count, aligned, interleaved ? (float8)(c.hi, d.hi).s04152637 : d);
        }
    }
}
