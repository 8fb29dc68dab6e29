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
 * An entry of a matrix is `depth` elements. Tiles are counted along the shorter side first, so that tiles that
 * share a cache line run at about the same time. */
#define FIND_TILE(tile, tile_height, tile_width, depth)                                            \
    const bool is_flat = down < across;                                                            \
    const uint fewer = is_flat ? down : across, more = is_flat ? across : down;                    \
    const uint band = (uint)(tile) / fewer, in_band = (uint)(tile) % fewer, matrix = band / more;  \
    const long top = (long)(is_flat ? in_band : band % more) * (tile_height);                      \
    const long left = (long)(is_flat ? band % more : in_band) * (tile_width);                      \
    const long i = matrix / inner, j = matrix % inner;                                             \
    const int rows = smaller(height - top, (long)(tile_height)), columns = smaller(width - left, (long)(tile_width)); \
    global const X_TYPE *from = x + i * x_strides.x + j * x_strides.y + top * x_strides.z + left * (depth); \
    global X_TYPE *to = out + i * out_strides.x + j * out_strides.y + left * out_strides.z + top * (depth)
