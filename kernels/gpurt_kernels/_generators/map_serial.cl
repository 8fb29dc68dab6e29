/* out = MAP(operands), for CPUs. A group is one work-item, which takes `share` of the `size` places.
 *
 * out may be an operand: each vector is read before it is written.
 */

#include "stretches.h"

kernel IN_VECTORS
void map_serial(long size, long share, OPERANDS global void *out, const Layout out_layout)
{
    const long end = smaller((long)(get_group_id(0) + 1) * share, size);
    BUFFERS(DECLARE_STRETCH)
    for (long first = get_group_id(0) * share; first < end;) {
        const long start = first;
        Index limit = end;
        BUFFERS(FIND_STRETCH)
        global OUT_BITS *to = (global OUT_BITS *)out + find_stretch(&out_layout, start, &limit);
        for (; first + 8 <= limit; first += 8) {
            BUFFERS(LOAD_IN_STRETCH)
            store_whole(to + (first - start), encoded(MAPPED));
        }
        if (first == start || first < limit) {
            const Places places = {(Index)first, 1, (Index)end};
            BUFFERS(LOAD_PLACES)
            store((global OUT_BITS *)out, &out_layout, places, encoded(MAPPED));
            first += 8;
        }
    }
}
