/* Rows `first` to `first + rows` of the weights, as a plain matrix of SLAB_TYPE. A work-item decodes one word. */

#define ROWS 1
#include "../_weights/weights.h"
#include "vectors.h"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void qmatmul_slabs(WEIGHTS_PARAMETERS, int first, int rows, global SLAB_TYPE *restrict slab)
{
    const int words = CEIL_DIV(k, 8);
    for (long task = get_global_id(0); task < (long)rows * words; task += get_global_size(0)) {
        const int row = task / words, column = task % words * 8;
        const float8 values = eight_weights(rows_at(WEIGHTS_ARGUMENTS, first + row), column);
        store_vector(slab, (long)row * k + column, k - column, k % 8 == 0, values);
    }
}
