/* Where the kernels for GPUs put their sums.
 *
 * A result with too few tiles to fill the device is split along k, one split for each work-group in y. Each
 * then stores its sums in `partials`, [matrix][split][m][n rounded up to quads], and gemm_add_splits adds them
 * in a fixed order. A quad is four neighbours in a row.
 */

#include "gemm.h"

/* One matrix of the result. `aligned` says whether the rows of `out` are whole, aligned quads. `partials`
 * is this group's part of them, or null if there is one split. */
typedef struct {
    int m, n;
    float alpha, beta;
    global const BIAS_TYPE *bias;
    global OUT_TYPE *out;
    bool aligned;
    global float4 *partials;
} Result;

INLINE Result result_of(long matrix, int m, int n, float alpha, float beta, global const BIAS_TYPE *bias,
                        global OUT_TYPE *out, bool aligned, global float4 *partials)
{
    const long part = matrix * get_num_groups(1) + get_group_id(1);
    const Result result = {
        m, n, alpha, beta, bias, out + matrix * m * n, aligned, partials ? partials + part * m * CEIL_DIV(n, 4) : partials,
    };
    return result;
}

/* Whether quads up to (i, j) need no more than `plain` and a store. Most do, and that code is worth keeping short. */
INLINE bool is_plain(Result result, int i, int j)
{
    return i < result.m && j < result.n && result.aligned && result.beta == 0.0f && !result.partials;
}

#define biases_at(result, j) (HAS_BIAS ? load4_unaligned(result.bias + (j)) : (float4)(-0.0f))
#define plain(result, sums, biases) activated(result.alpha * (sums) + (biases))

/* Ends the quad at (i, j), as far as it exists. */
INLINE void store_quad(Result result, int i, int j, float4 sums)
{
    if (i >= result.m || j >= result.n)
        return;
    global OUT_TYPE *to = result.out + (long)i * result.n + j;
    sums *= result.alpha;
    if (result.partials) {
        result.partials[(long)i * CEIL_DIV(result.n, 4) + j / 4] = sums;
    } else if (result.aligned) {
        finish4(to, sums, result.beta, result.bias, j);
    } else {
#pragma unroll 1
        for (int component = 0; component < min(4, result.n - j); component++, sums = sums.yzwx)
            finish1(to + component, sums.x, result.beta, result.bias, j + component);
    }
}

/* The grid of work-items covers (quads of one matrix, batch). */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void gemm_add_splits(int m, int n, int splits, global const float4 *restrict partials, float beta,
                     global const BIAS_TYPE *bias, global OUT_TYPE *restrict out, int out_aligned)
{
    const uint quad = get_global_id(0), width = CEIL_DIV(n, 4), quads = m * width;
    const long matrix = get_global_id(1);
    if (quad >= quads)
        return;
    partials += matrix * splits * quads + quad;
    float4 sums = 0.0f;
#pragma unroll 4
    for (int split = 0; split < splits; split++)
        sums += partials[(long)split * quads];
    store_quad(result_of(matrix, m, n, 1.0f, beta, bias, out, out_aligned, 0), quad / width, quad % width * 4, sums);
}
