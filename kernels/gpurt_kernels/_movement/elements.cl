/* A transposition for GPUs, of any rows; see matrices.h. A tile passes through local memory element by element.
 *
 * A tile has EACH elements for each of GROUP work-items, in rows of 2^width_bits. So it can be as flat or as narrow
 * as the matrix.
 */

#include "matrices.h"

#define TILE (EACH * GROUP)

/* At least as wide as a bank. */
#if IS_WIDE
typedef ulong Word;
#else
typedef uint Word;
#endif

/* A gap after each row, or each 32 elements, spreads a column over the banks. */
INLINE int slot(int row, int column, int width_bits)
{
    const int place = row << width_bits | column;
    return place + (place >> (width_bits < 5 ? 5 : width_bits));
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void transpose_elements(uint first_tile, int height_bits, int width_bits, MATRICES)
{
    local Word tile[TILE + TILE / 32];
    gpurt_await_earlier_launch();
    FIND_TILE(first_tile + get_group_id(0), 1 << height_bits, 1 << width_bits, 1);

    Word own[EACH];
    FOR_EACH(n, EACH) {
        const int place = n * GROUP + get_local_id(0), row = place >> width_bits, column = place - (row << width_bits);
        own[n] = row < rows && column < columns ? from[row * x_strides.z + column] : 0;
    }
    FOR_EACH(n, EACH)
        tile[slot(0, n * GROUP + get_local_id(0), width_bits)] = own[n];
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_EACH(n, EACH) {
        const int place = n * GROUP + get_local_id(0), column = place >> height_bits, row = place - (column << height_bits);
        if (row < rows && column < columns)
            to[column * out_strides.z + row] = tile[slot(row, column, width_bits)];
    }
}
