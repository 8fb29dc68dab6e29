/* A transposition for CPUs; see matrices.h. A task is a tile, which it turns in blocks of 8 x 8 in registers.
 *
 * If the last axis stays in place, each entry of a matrix is `depth` neighbouring elements, which move together.
 */

#include "matrices.h"

#define JOINED(a, b) a##b
#define VECTOR_OF(T) JOINED(T, 8)
typedef VECTOR_OF(X_TYPE) Row;

#ifdef GPURT_CLANG_VECTORS
typedef Row __attribute__((aligned(sizeof(X_TYPE)))) LooseRow;
#define load_row(p) (*(global const LooseRow *)(p))
#define store_row(p, row) *(global LooseRow *)(p) = (row)
#else
#define load_row(p) vload8(0, p)
#define store_row(p, row) vstore8(row, 0, p)
#endif

/* Three rounds of these interleavings transpose a block. */
INLINE void interleave(const Row *rows, Row *mixed)
{
    FOR_EACH(n, 4) {
        mixed[2 * n] = ((Row)(rows[n].lo, rows[n + 4].lo)).s04152637;
        mixed[2 * n + 1] = ((Row)(rows[n].hi, rows[n + 4].hi)).s04152637;
    }
}

INLINE void move_entry(global X_TYPE *to, global const X_TYPE *from, long depth)
{
    if (depth < 8) {
        FOR_EACH(n, 7)
            if (n < depth)
                to[n] = from[n];
        return;
    }
    long at = 0;
    for (; at + 32 <= depth; at += 32)
        FOR_EACH(n, 4)
            store_row(to + at + 8 * n, load_row(from + at + 8 * n));
    for (; at < depth; at += 8)
        store_row(to + smaller(at, depth - 8), load_row(from + smaller(at, depth - 8)));
}

kernel IN_VECTORS
void transpose_serial(long tiles, long share, int tile_height, int tile_width, long depth, MATRICES)
{
    const long x_pitch = x_strides.z, out_pitch = out_strides.z;
    FOR_EACH_TASK(tile, tiles, share) {
        FIND_TILE(tile, tile_height, tile_width, depth);
        if (depth > 1) {
            for (int row = 0; row < rows; row++)
                for (int column = 0; column < columns; column++)
                    move_entry(to + column * out_pitch + row * depth, from + row * x_pitch + column * depth, depth);
        } else if (rows >= 8 && columns >= 8) {
            /* A last block overlaps the one before it. */
            for (int next_column = 0; next_column < columns; next_column += 8) {
                for (int next_row = 0; next_row < rows; next_row += 8) {
                    const int row = smaller(next_row, rows - 8), column = smaller(next_column, columns - 8);
                    Row block[8], mixed[8];
                    FOR_EACH(n, 8)
                        block[n] = load_row(from + (row + n) * x_pitch + column);
                    interleave(block, mixed);
                    interleave(mixed, block);
                    interleave(block, mixed);
                    FOR_EACH(n, 8)
                        store_row(to + (column + n) * out_pitch + row, mixed[n]);
                }
            }
        } else if (rows < columns) {
            for (int row = 0; row < rows; row++)
#pragma unroll 4
                for (int column = 0; column < columns; column++)
                    to[column * out_pitch + row] = from[row * x_pitch + column];
        } else {
            for (int column = 0; column < columns; column++)
#pragma unroll 4
                for (int row = 0; row < rows; row++)
                    to[column * out_pitch + row] = from[row * x_pitch + column];
        }
    }
}
