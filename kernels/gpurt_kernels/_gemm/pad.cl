/* Copies of 16-bit matrices, to rows of whole chunks of eight, padded with zeros. */

#include "library.h"

/* Of values that lie `step` apart, of which `count` exist. */
INLINE uint4 chunk_at(global const ushort *first, long step, int count)
{
    uint pairs[4] = {0};
    FOR_EACH(j, 8)
        if (j < count)
            pairs[j / 2] |= (uint)first[j * step] << j % 2 * 16;
    return (uint4)(pairs[0], pairs[1], pairs[2], pairs[3]);
}

/* `to` has `total` chunks, in rows that hold `length` values. Each matrix of `from` holds `abreast` of those rows as
 * its columns: with 1, the copy is no transpose. Neighbours read neighbouring memory either way. */
kernel void gemm_pad_rows(long total, int length, int abreast, global const ushort *from, global uint4 *to)
{
    gpurt_await_earlier_launch();
    const int chunks = CEIL_DIV(length, 8);
    for (long i = get_global_id(0); i < total; i += get_global_size(0)) {
        const long matrix = i / abreast / chunks;
        const int row = i % abreast, chunk = i / abreast % chunks;
        to[(matrix * abreast + row) * chunks + chunk] =
            chunk_at(from + (matrix * length + 8 * chunk) * abreast + row, abreast, length - 8 * chunk);
    }
}
