/* What the kernels that transpose a batch of matrices share. They move X_TYPE, an unsigned integer, as it is.
 *
 * A matrix is `height` x `width` in x, and is cut into `down` x `across` tiles. The batch has two axes, the inner
 * of size `inner`. The strides of x and of out are (outer axis, inner axis, row).
 */

#include "vectors.h"

#define MATRICES                                                                                   \
    uint down, uint across, long height, long width, uint inner, long4 x_strides, global const X_TYPE *restrict x, \
        long4 out_strides, global X_TYPE *restrict out

/* Declares where a tile starts in x and in out, and how many `rows` and `columns` of x it has.
 * An entry of a matrix is `depth` elements. */
#define FIND_TILE(tile, tile_height, tile_width, depth)                                            \
    const uint band = (uint)(tile) / across, matrix = band / down;                                 \
    const long top = (long)(band % down) * (tile_height), left = (long)((uint)(tile) % across) * (tile_width); \
    const long i = matrix / inner, j = matrix % inner;                                             \
    const int rows = smaller(height - top, (long)(tile_height)), columns = smaller(width - left, (long)(tile_width)); \
    global const X_TYPE *from = x + i * x_strides.x + j * x_strides.y + top * x_strides.z + left * (depth); \
    global X_TYPE *to = out + i * out_strides.x + j * out_strides.y + left * out_strides.z + top * (depth)
