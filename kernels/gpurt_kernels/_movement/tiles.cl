/* A transposition for GPUs, of aligned rows; see matrices.h.
 *
 * A block is SIDE x SIDE elements, so that its rows are 16 bytes, and a work-group takes a tile of
 * them. A work-item loads one block, turns it in registers and passes it on through local memory. So
 * neighbours can be neighbours along x's rows when they load, and along out's when they store.
 *
 * DOWN, ACROSS    the blocks of a tile, multiples of 8.
 */

#include "matrices.h"

#define SIDE (16 / (int)sizeof(X_TYPE))

INLINE uint word_of(uint4 row, int i)
{
    return i == 0 ? row.x : i == 1 ? row.y : i == 2 ? row.z : row.w;
}

/* Word i of the block's column n. */
INLINE uint turned_word(const uint4 *rows, int n, int i)
{
    if (SIDE == 4)
        return word_of(rows[i], n);
    const uint upper = word_of(rows[2 * i], n / 2), lower = word_of(rows[2 * i + 1], n / 2);
    return n % 2 ? upper >> 16 | (lower & 0xffff0000) : (upper & 0xffff) | lower << 16;
}

/* The xor spreads the blocks of a row over all the banks. */
INLINE int slot(int row, int column, int n)
{
    return (column * SIDE + n) * DOWN + (row ^ column % 8);
}

kernel __attribute__((reqd_work_group_size(DOWN * ACROSS, 1, 1)))
void transpose_tiles(uint first_tile, MATRICES)
{
    local uint4 blocks[DOWN * ACROSS * SIDE];
    gpurt_await_earlier_launch();
    FIND_TILE(first_tile + get_group_id(0), DOWN * SIDE, ACROSS * SIDE, 1);

    int row = get_local_id(0) / ACROSS, column = get_local_id(0) % ACROSS;
    if (SIDE * row < rows && SIDE * column < columns) {
        uint4 block[8];
        FOR_EACH(n, SIDE)
            block[n] = ((global const uint4 *)(from + (SIDE * row + n) * x_strides.z))[column];
        FOR_EACH(n, SIDE)
            blocks[slot(row, column, n)] = (uint4)(turned_word(block, n, 0), turned_word(block, n, 1),
                                                   turned_word(block, n, 2), turned_word(block, n, 3));
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    row = get_local_id(0) % DOWN;
    column = get_local_id(0) / DOWN;
    if (SIDE * row < rows && SIDE * column < columns) {
        FOR_EACH(n, SIDE)
            ((global uint4 *)(to + (SIDE * column + n) * out_strides.z))[row] = blocks[slot(row, column, n)];
    }
}
