/* What the exact variants are told: out [m, n] = activated(alpha x [m, k] weights [n, k]^T + beta out + bias).
 *
 * With X_IS_INT8, x is what activations.cl made: integers as halves, each row padded with zeros to whole blocks,
 * and after them steps[token][block], which is what one of them stands for.
 * A block's sum of products of such integers is under 2^24, so float32 holds it exactly, as int32 would.
 */

#include "../_weights/either.h"
#include "../_weights/weights.h"
#include "epilogue.h"
#include "vectors.h"

/* The fields of `flags`. Aligned means that each row of x starts on a 16-byte boundary. */
#define X_CODE_IN(flags) ((flags) & 3)
#define X_IS_ALIGNED 4
#define X_IS_INT8 8
#define OUT_CODE_IN(flags) ((flags) >> 4)

/* The numbers come as one argument, since setting each costs a GPU's driver about a microsecond. */
typedef struct {
    int n, k, shift, m, flags;
    int group; /* the columns that share a scale of int4, and a step of int8 activations */
    int share; /* the rows of a task, in integers.cl */
    int ahead; /* the blocks of each row that are prefetched, in slices.h */
    float alpha, beta;
} Call;

#define PRODUCT_PARAMETERS \
    global const uint *restrict codes, global const uchar *restrict scales, Call call, \
    global const void *restrict x, global const BIAS_TYPE *restrict bias, global void *restrict out
#define PRODUCT_ARGUMENTS codes, scales, call, x, bias, out

typedef struct {
    global const void *values;
    global const float *steps;
    char type;
    bool is_int8, is_aligned;
    int tokens, columns;
    int blocks, group;
} Input;

INLINE Rows rows_of(PRODUCT_PARAMETERS, int first)
{
    return rows_at(codes, scales, call.n, call.k, call.shift, first);
}

/* With alpha = 0 there are no blocks: x is not read, and may hold NaN. */
INLINE Input input_of(PRODUCT_PARAMETERS)
{
#ifdef INT8
    /* A variant that is built for one kind of x has no tests between its loads. */
    const int type = X_CODE;
    const bool is_int8 = INT8;
#else
    const int type = X_CODE_IN(call.flags);
    const bool is_int8 = call.flags & X_IS_INT8;
#endif
    const int blocks = call.alpha == 0.0f ? 0 : CEIL_DIV(call.k, BLOCK), columns = is_int8 ? blocks * BLOCK : call.k;
    global const float *steps = (global const float *)x + (is_int8 ? (long)call.m * columns / 2 : 0);
    const Input input = {x, steps, type, is_int8, call.flags & X_IS_ALIGNED, call.m, columns, blocks, call.group};
    return input;
}

/* Tokens past the last repeat it, so loading them needs no test. */
INLINE long start_of(Input input, int token)
{
    return (long)smaller(token, input.tokens - 1) * input.columns;
}

INLINE float8 load_x(Input input, int token, int column)
{
    return load8_either(input.values, input.type, start_of(input, token) + column, input.columns - column);
}

INLINE float step_of(Input input, int token, int block)
{
    return input.is_int8 ? input.steps[(long)smaller(token, input.tokens - 1) * input.blocks + block] : 1.0f;
}

/* With beta = 0 the old value is not read: it may be NaN. */
INLINE void store_result(PRODUCT_PARAMETERS, int token, int row, float sum)
{
    const long at = (long)token * call.n + row;
    const int type = OUT_CODE_IN(call.flags);
    const float old = call.beta == 0.0f ? 0.0f : call.beta * load1_either(out, type, at);
    store1_either(out, type, at, activated(call.alpha * sum + old + bias_at(bias, row)));
}

#if ROWS == STRIP
INLINE void store_strip(PRODUCT_PARAMETERS, int token, int row, float8 sums)
{
    const long at = (long)token * call.n + row;
    const int type = OUT_CODE_IN(call.flags);
    const float8 old = call.beta == 0.0f ? (float8)(0.0f) : call.beta * load8_either(out, type, at, call.n - row);
    const float8 added = HAS_BIAS ? load_vector(bias, row, call.n - row, false, 0.0f) : (float8)(-0.0f);
    store8_either(out, type, at, activated(call.alpha * sums + old + added), call.n - row);
}
#endif
