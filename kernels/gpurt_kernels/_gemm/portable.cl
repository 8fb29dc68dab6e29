/* out = alpha op(a) op(b) + beta out, in the plainest way. It runs on any device; read it first.
 *
 * Work-item (x, y, z) computes out[z][y][x]. Each operand comes with the strides from one matrix, one
 * line (a row of op(a), a column of op(b)) and one k to the next, which covers every transposition.
 */

#include "update.h"

kernel void gemm_portable(int m, int n, int k, float alpha,
                          global const A_TYPE *a, long a_matrix, long a_line, long a_step,
                          global const B_TYPE *b, long b_matrix, long b_line, long b_step,
                          float beta, global OUT_TYPE *out)
{
    const long column = get_global_id(0), row = get_global_id(1), matrix = get_global_id(2);
    if (column >= n)
        return;

    const long a_start = matrix * a_matrix + row * a_line;
    const long b_start = matrix * b_matrix + column * b_line;
    float sum = 0.0f;
    for (int i = 0; i < k; i++)
        sum += load1(a + a_start + i * a_step) * load1(b + b_start + i * b_step);
    update1(out + (matrix * m + row) * n + column, alpha * sum, beta);
}
