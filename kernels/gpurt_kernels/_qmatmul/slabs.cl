/* Rows `first` to `first + rows` of the weights, as a plain matrix of SLAB_TYPE. `first` begins a strip.
 *
 * A work-item decodes eight columns of one strip, so that neighbours load and store neighbouring memory.
 */

#define ROWS 8
#include "../_weights/weights.h"
#include "vectors.h"

#define STORE_ROW(r) \
    if (row + r < rows) \
        store_vector(slab, (long)(row + r) * k + column, k - column, k % 8 == 0, \
                     (float8)(w[0].s##r, w[1].s##r, w[2].s##r, w[3].s##r, w[4].s##r, w[5].s##r, w[6].s##r, w[7].s##r));

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void qmatmul_slabs(WEIGHTS_PARAMETERS, int first, int rows, global SLAB_TYPE *restrict slab)
{
    gpurt_await_earlier_launch();
    const uint words = CEIL_DIV(k, 8);
    for (uint task = get_global_id(0); task < CEIL_DIV(rows, STRIP) * words; task += get_global_size(0)) {
        const int row = task / words * STRIP, column = task % words * 8;
        const int block = column / BLOCK, word = column % BLOCK / 8;
        const Rows strip = rows_at(WEIGHTS_ARGUMENTS, first + row);
        const Codes eight = load_codes(strip, block, word);
        const Scaling scaling = load_scaling(strip, block, word / SCALING_WORDS);
        Values w[8];
        FOR_EACH(i, 8)
            w[i] = weight_value(eight, scaling, i);
        STORE_ROW(0) STORE_ROW(1) STORE_ROW(2) STORE_ROW(3) STORE_ROW(4) STORE_ROW(5) STORE_ROW(6) STORE_ROW(7)
    }
}
