/* out = alpha op(a) x + beta out, in the plainest way. It runs on any device; read it first.
 *
 * A work-item computes whole results. The strides from one line (a row of op(a)) and one k to the next
 * cover both forms.
 */

#include "update.h"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void matvec_portable(long n, long k, float alpha, float beta, long line_stride, long step,
                     global const A_TYPE *a, global const X_TYPE *x, global OUT_TYPE *out)
{
    for (long line = get_global_id(0); line < n; line += get_global_size(0)) {
        float sum = 0.0f;
        for (long i = 0; i < k; i++)
            sum += load1(a + line * line_stride + i * step) * load1(x + i);
        update1(out + line, alpha * sum, beta);
    }
}
