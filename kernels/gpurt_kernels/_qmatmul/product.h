/* What every variant of qmatmul is told: out [m, n] = alpha x [m, k] weights [n, k]^T + beta out.
 *
 * With int8 activations, x is what activations.cl made: integers, each row padded with zeros to whole blocks,
 * and steps[token][block] is what one of them stands for. With float activations, `steps` is null.
 * A block's sum of products of such integers is under 2^24, so float32 holds it exactly, as int32 would.
 */

#include "../_weights/either.h"
#include "../_weights/weights.h"

/* The bits of `flags`. Aligned means that each row of x starts on a 16-byte boundary. */
#define X_IS_HALF 1
#define X_IS_ALIGNED 2
#define OUT_IS_HALF 4

#define PRODUCT_PARAMETERS \
    WEIGHTS_PARAMETERS, int m, global const void *restrict x, global const float *restrict steps, float alpha, \
    float beta, global void *restrict out, int flags
#define PRODUCT_ARGUMENTS WEIGHTS_ARGUMENTS, m, x, steps, alpha, beta, out, flags

typedef struct {
    global const void *values;
    global const float *steps;
    bool is_half;
    int tokens, columns;
    int blocks;
} Input;

/* With alpha = 0 there are no blocks: x is not read, and may hold NaN. */
INLINE Input input_of(PRODUCT_PARAMETERS)
{
    const int blocks = alpha == 0.0f ? 0 : PARTS(k, BLOCK);
    const Input input = {x, steps, (flags & X_IS_HALF) != 0, m, steps ? blocks * BLOCK : k, blocks};
    return input;
}

/* Tokens past the last repeat it, so loading them needs no test. */
INLINE long start_of(Input input, int token)
{
    return (long)smaller(token, input.tokens - 1) * input.columns;
}

INLINE float8 load_x(Input input, int token, int column)
{
    return load8_either(input.values, input.is_half, start_of(input, token) + column, input.columns - column);
}

INLINE float step_of(Input input, int token, int block)
{
    return input.steps ? input.steps[(long)smaller(token, input.tokens - 1) * input.blocks + block] : 1.0f;
}

/* With beta = 0 the old value is not read: it may be NaN. */
INLINE void store_result(PRODUCT_PARAMETERS, int token, int row, float sum)
{
    const long at = (long)token * n + row;
    const bool is_half = flags & OUT_IS_HALF;
    const float old = beta == 0.0f ? 0.0f : beta * load1_either(out, is_half, at);
    store1_either(out, is_half, at, alpha * sum + old);
}
