/* out = alpha op(a) op(b) + beta out, in the plainest way. It runs on any device; read it first.
 *
 * Work-item (x, y, z) computes out[z][y][x]. Each operand comes with the strides from one matrix, one
 * line (a row of op(a), a column of op(b)) and one k to the next, which covers every transposition.
 */

kernel void gemm_portable(int m, int n, int k, float alpha,
                          global const float *a, long a_matrix, long a_line, long a_step,
                          global const float *b, long b_matrix, long b_line, long b_step,
                          float beta, global float *out)
{
    const long column = get_global_id(0), row = get_global_id(1), matrix = get_global_id(2);
    if (column >= n)
        return;

    const long a_start = matrix * a_matrix + row * a_line;
    const long b_start = matrix * b_matrix + column * b_line;
    float sum = 0.0f;
    for (int i = 0; i < k; i++)
        sum += a[a_start + i * a_step] * b[b_start + i * b_step];

    /* With beta = 0 the old value is not read: it may be NaN. */
    const long at = (matrix * m + row) * n + column;
    out[at] = beta == 0.0f ? alpha * sum : alpha * sum + beta * out[at];
}
