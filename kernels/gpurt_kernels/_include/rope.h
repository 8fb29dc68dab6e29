/* The turns of rotary position embedding, eight pairs at a time.
 *
 * Those pairs lie in two vectors of a head: one from element `low`, and one from `split + low`. A vector's
 * second four elements are `gap` after its first.
 *
 * A float32 product of position and frequency is 0.01 off at position 131,072, and many devices have no
 * double. So frequencies are in turns, as 64-bit fractions: their product with a position wraps round exactly
 * as an angle does, and only what is left of the last quarter turn is rounded to float32.
 */

#include "vectors.h"

/* Pair j turns by ratio^j radians a position. From one of the eight pairs to the one two components on, that
 * falls by `ratio2`, and to the one four components on by `ratio4`. */
#define ROPE_PARAMETERS \
    int split, int gap, int interleaved, ulong ratio, ulong ratio2, ulong ratio4, global const float *divisors
#define ROPE_ARGUMENTS split, gap, interleaved, ratio, ratio2, ratio4, divisors

#define ONE_RADIAN 0x28be60db9391054aUL /* 2^64 / (2 pi) */

typedef struct {
    float8 low, high;
} Pairs;

typedef struct {
    float8 cosine, sine;
} Turn;

INLINE ulong frequency_of(ulong ratio, int pair)
{
    ulong frequency = ONE_RADIAN;
    for (; pair > 0; pair >>= 1, ratio = mul_hi(ratio, ratio))
        if (pair & 1)
            frequency = mul_hi(frequency, ratio);
    return frequency;
}

/* A long division by the float's 24 bits. A divisor under 1 counts as 1, and so does NaN. */
INLINE ulong divided(ulong frequency, float divisor)
{
    const uint bits = as_uint(divisor > 1.0f ? divisor : 1.0f), exponent = (bits >> 23) - 127;
    const ulong digits = (bits & 0x7fffff) | 0x800000, whole = frequency / digits;
    const ulong quotient = (whole << 23) + ((frequency - whole * digits) << 23) / digits;
    return exponent < 64 ? quotient >> exponent : 0;
}

/* The angle's first 32 bits, in turns. */
INLINE uint angle_of(ulong frequency, long position)
{
    return frequency * (ulong)position >> 32;
}

/* Within an eighth of a turn of an axis, Taylor's series are good to an epsilon. */
INLINE Turn turn_by(uint8 angles)
{
    const uint8 quarters = (angles + (1u << 29)) >> 30;
    const float8 x = convert_float8(as_int8(angles - (quarters << 30))) * (M_PI_F * 0x1p-31f), y = x * x;
    const float8 sine = x + x * y * (-1.0f / 6 + y * (1.0f / 120 + y * (-1.0f / 5040 + y * (1.0f / 362880))));
    const float8 cosine = 1.0f + y * (-0.5f + y * (1.0f / 24 + y * (-1.0f / 720 + y * (1.0f / 40320))));
    const int8 odd = (quarters & 1u) != 0u;
    const uint8 cosine_sign = (quarters + 1u) >> 1 << 31, sine_sign = quarters >> 1 << 31;
    const Turn turn = {as_float8(as_uint8(odd ? sine : cosine) ^ cosine_sign),
                       as_float8(as_uint8(odd ? cosine : sine) ^ sine_sign)};
    return turn;
}

INLINE Turn turn_of(long position, int low, int dim, ROPE_PARAMETERS)
{
    const int first = interleaved ? low / 2 : low;
    const ulong frequency = frequency_of(ratio, first);
    uint8 angles = 0;
    if (divisors) {
        const int step2 = interleaved ? gap / 2 : 2, step4 = interleaved ? split / 2 : gap;
#pragma unroll 1
        for (int i = 0; i < 8; i++) {
            const int pair = smaller(first + i % 2 + i / 2 % 2 * step2 + i / 4 * step4, dim / 2 - 1);
            const uint angle = angle_of(divided(frequency_of(ratio, pair), divisors[pair]), position);
            angles = (uint8)(angles.s1234, angles.s567, angle);
        }
        return turn_by(angles);
    }
    const ulong fifth = mul_hi(frequency, ratio4);
    const ulong evens[4] = {frequency, mul_hi(frequency, ratio2), fifth, mul_hi(fifth, ratio2)};
    FOR_EACH(i, 4)
        angles = (uint8)(angles.s23, angles.hi, angle_of(evens[i], position),
                         angle_of(mul_hi(evens[i], ratio), position));
    return turn_by(angles);
}

INLINE Pairs turned(Pairs x, Turn turn, bool interleaved)
{
    const float8 a = interleaved ? (float8)(x.low.even, x.high.even) : x.low;
    const float8 b = interleaved ? (float8)(x.low.odd, x.high.odd) : x.high;
    const float8 c = a * turn.cosine - b * turn.sine, d = a * turn.sine + b * turn.cosine;
    x.low = interleaved ? (float8)(c.lo, d.lo).s04152637 : c;
    x.high = interleaved ? (float8)(c.hi, d.hi).s04152637 : d;
    return x;
}

/* For a gap of 4. With no branch between them, the two loads are under way together. */
#define PAIR_ACCESS(T)                                                                                    \
    OVERLOAD Pairs load_pairs(global const T *head, int low, int split, int dim, bool aligned)            \
    {                                                                                                     \
        Pairs x;                                                                                          \
        if (IS_WHOLE(dim - split - low, aligned)) {                                                       \
            x.low = LOAD_WHOLE(head + low);                                                               \
            x.high = LOAD_WHOLE(head + split + low);                                                      \
        } else {                                                                                          \
            x.low = load8_first(head + low, split - low, 0.0f);                                           \
            x.high = load8_first(head + split + low, dim - split - low, 0.0f);                            \
        }                                                                                                 \
        return x;                                                                                         \
    }                                                                                                     \
    OVERLOAD void store_pairs(global T *head, int low, int split, int dim, bool aligned, Pairs x)         \
    {                                                                                                     \
        store_vector(head, low, split - low, aligned, x.low);                                             \
        store_vector(head, split + low, dim - split - low, aligned, x.high);                              \
    }

PAIR_ACCESS(float)
PAIR_ACCESS(half)
PAIR_ACCESS(ushort)
