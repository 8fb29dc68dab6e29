/* A transposition for GPUs, of any rows; see matrices.h. A tile passes through local memory element by element.
 *
 * A tile has EACH elements for each of GROUP work-items. Its sides are powers of two, so it can be flat or narrow as
 * the matrix is, but neither is longer than GROUP. So a work-item reads down one column and writes along one row, in
 * equal steps: working out each element's place anew would take longer than moving it.
 */

#include "matrices.h"

/* At least as wide as a bank. */
#if IS_WIDE
typedef ulong Word;
#else
typedef uint Word;
#endif

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void transpose_elements(uint first_tile, int height_bits, int width_bits, MATRICES)
{
    /* A gap after each row spreads a column over the banks. */
    local Word tile[EACH * GROUP + GROUP];
    const int pitch = (1 << width_bits) + 1, item = get_local_id(0);
    FIND_TILE(first_tile + get_group_id(0), 1 << height_bits, 1 << width_bits, 1);
    gpurt_await_earlier_launch();

    int row = item >> width_bits, column = item - (row << width_bits), step = GROUP >> width_bits;
    int ahead = column < columns ? rows - row : 0;
    long place = row * x_strides.z + column;
    Word own[EACH];
    FOR_EACH(n, EACH) {
        own[n] = n * step < ahead ? from[place] : 0;
        place += step * x_strides.z;
    }
    FOR_EACH(n, EACH)
        tile[row * pitch + column + n * (step * pitch)] = own[n];
    barrier(CLK_LOCAL_MEM_FENCE);

    column = item >> height_bits, row = item - (column << height_bits), step = GROUP >> height_bits;
    ahead = row < rows ? columns - column : 0;
    place = column * out_strides.z + row;
    FOR_EACH(n, EACH)
        own[n] = tile[row * pitch + column + n * step];
    FOR_EACH(n, EACH) {
        if (n * step < ahead)
            to[place] = own[n];
        place += step * out_strides.z;
    }
}
