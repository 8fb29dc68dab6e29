/* Copies `rows` rows of `length` 16-bit values to rows of whole chunks of eight, padded with zeros. */

#include "library.h"

kernel void gemm_pad_rows(long rows, int length, global const ushort *from, global uint4 *to)
{
    const int chunks = CEIL_DIV(length, 8);
    for (long i = get_global_id(0); i < rows * chunks; i += get_global_size(0)) {
        const int start = i % chunks * 8;
        global const ushort *first = from + i / chunks * length + start;
        uint pairs[4] = {0};
        FOR_EACH(j, 8)
            if (start + j < length)
                pairs[j / 2] |= (uint)first[j] << j % 2 * 16;
        to[i] = (uint4)(pairs[0], pairs[1], pairs[2], pairs[3]);
    }
}
