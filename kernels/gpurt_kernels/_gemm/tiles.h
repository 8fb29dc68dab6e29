/* Which tile a work-group computes, in a grid of groups that is (tiles, splits, batch). */

#include "splits.h"

/* Rows of tiles that are walked together, so that the groups in flight share operands in the cache. */
#define BAND 8

/* The tile at (row, column), over `depth` values of k from `start`. */
typedef struct {
    int row, column, start, depth;
} Task;

/* `span` is the values of k in each split. */
INLINE Task own_task(int m, int n, int k, int span)
{
    const uint tile = get_group_id(0), band_tiles = BAND * CEIL_DIV((uint)n, TILE_N);
    const uint top = tile / band_tiles * BAND, place = tile % band_tiles;
    const uint height = min((uint)BAND, CEIL_DIV((uint)m, TILE_M) - top);
    const int start = get_group_id(1) * span;
    const Task task = {(top + place % height) * TILE_M, place / height * TILE_N, start, min(span, k - start)};
    return task;
}
