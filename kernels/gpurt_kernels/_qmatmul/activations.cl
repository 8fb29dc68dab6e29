/* Quantizes x [m, k] to integers from -127 to 127, for each row and group of `group` columns.
 *
 * A work-item writes one block of 32 and its step, and finds its group's largest magnitude by itself.
 * Each integer takes 16 bits, as a half or a short: whichever the kernel that follows multiplies.
 * The steps come after all the integers.
 */

#include "../_weights/either.h"

#define BLOCK 32

/* Devices may divide 2.5 units in the last place wrong. One correction makes them round x / a alike. */
#define QUOTIENT(x, a) ((x) / (a) + fma(-((x) / (a)), (a), (x)) / (a))

/* Adding this rounds to a whole number, ties to even, and leaves it in the low bits in two's complement. */
#define ROUNDER 0x1.8p23f

/* As integers, magnitudes keep their order and a NaN is the largest. */
INLINE float largest_magnitude(global const void *x, bool is_half, long start, int count)
{
    int8 peaks = as_int(0.001f);
    for (int i = 0; i < count; i += 8) {
        const int8 bits = as_int8(load8_either(x, is_half, start + i, count - i)) & 0x7fffffff;
        peaks = bits > peaks ? bits : peaks;
    }
    const int4 four = peaks.lo > peaks.hi ? peaks.lo : peaks.hi;
    const int2 two = four.lo > four.hi ? four.lo : four.hi;
    return as_float(two.x > two.y ? two.x : two.y);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void quantize_activations(int m, int k, int group, int x_is_half, int as_halves, global const void *restrict x,
                          global void *restrict quantized)
{
    const int blocks = PARTS(k, BLOCK);
    global uint4 *integers = quantized;
    global float *steps = (global float *)(integers + (long)m * blocks * 4);
    for (long task = get_global_id(0); task < (long)m * blocks; task += get_global_size(0)) {
        const long row = task / blocks * k;
        const int column = task % blocks * BLOCK, first = column / group * group;
        const float peak = largest_magnitude(x, x_is_half, row + first, smaller(group, k - first));
        const bool finite = peak < INFINITY;
        const float8 step = QUOTIENT(peak, 127.0f);
        steps[task] = finite ? step.s0 : NAN;
        for (int i = 0; i < BLOCK; i += 8) {
            const float8 values = load8_either(x, x_is_half, row + column + i, k - column - i);
            const float8 rounded = (finite ? QUOTIENT(values, step) : (float8)(0.0f)) + ROUNDER;
            const uint4 shorts = (as_uint4(rounded.even) & 0xffffu) | as_uint4(rounded.odd) << 16;
            integers[task * 4 + i / 8] = as_halves ? gpurt_pack_half8(rounded - ROUNDER) : shorts;
        }
    }
}
