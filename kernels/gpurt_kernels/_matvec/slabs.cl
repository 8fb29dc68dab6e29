/* The end of a transposed product: out = alpha (the sum of the slabs' partial sums) + beta out.
 *
 * A launch of its own, since nothing orders two work-groups. The order of the sum is fixed.
 */

#include "update.h"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void matvec_add_slabs(long n, int slabs, float alpha, float beta, global const float *restrict partials,
                      global OUT_TYPE *restrict out)
{
    for (long column = get_global_id(0); column < n; column += get_global_size(0)) {
        float sum = 0.0f;
#pragma unroll 8
        for (int slab = 0; slab < slabs; slab++)
            sum += partials[slab * n + column];
        update1(out + column, alpha * sum, beta);
    }
}
