/* gemm in the plainest way. It runs on any device; read it first, with gemm.h.
 *
 * Work-item (x, y, z) computes out[z][y][x]. Each operand comes with the strides from one line and from one k
 * to the next, which covers every transposition.
 */

#include "gemm.h"

kernel void gemm_portable(int m, int n, int k, float alpha, Batch batch,
                          global const A_TYPE *a, long a_line, long a_step,
                          global const B_TYPE *b, long b_line, long b_step,
                          float beta, global const BIAS_TYPE *bias, global OUT_TYPE *out)
{
    const long column = get_global_id(0), row = get_global_id(1), matrix = get_global_id(2);
    if (column >= n)
        return;

    const long2 starts = starts_of(batch, matrix) + (long2)(row * a_line, column * b_line);
    float sum = 0.0f;
    for (int i = 0; i < k; i++)
        sum += load1(a + starts.x + i * a_step) * load1(b + starts.y + i * b_step);
    finish1(out + (matrix * m + row) * n + column, alpha * sum, beta, bias, column);
}
