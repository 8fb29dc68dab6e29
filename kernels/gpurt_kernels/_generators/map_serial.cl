/* out = MAP(operands), for CPUs. A group is one work-item, which takes `share` of the `size` places.
 *
 * out may be an operand: each vector is read before it is written.
 */

#include "stretches.h"

kernel IN_VECTORS
void map_serial(long size, long share, OPERANDS global void *out, const Layout out_layout)
{
    const long end = smaller((long)(get_group_id(0) + 1) * share, size);
    const bool stretched = has_stretches(&out_layout) BUFFERS(AND_HAS_STRETCHES);
    BUFFERS(DECLARE_STRETCH)
    for (long start = get_group_id(0) * share; start < end;) {
        Index limit = 0, at = 0;
        if (stretched) {
            limit = end;
            BUFFERS(FIND_STRETCH)
            at = find_stretch(&out_layout, start, &limit);
        }
        if (start + 8 > limit) {
            const Places places = {(Index)start, 1, (Index)end};
            BUFFERS(LOAD_PLACES)
            store((global OUT_BITS *)out, &out_layout, places, encoded(MAPPED));
            start += 8;
            continue;
        }

        /* The last vector overlaps the one before it, so it is computed first and stored last. */
        global OUT_BITS *to = (global OUT_BITS *)out + at;
        const long last = limit - 8;
        VECTOR_OF(OUT_BITS) ending;
        {
            const long here = last;
            BUFFERS(LOAD_IN_STRETCH)
            ending = encoded(MAPPED);
        }
        for (long here = start; here < last; here += 8) {
            BUFFERS(LOAD_IN_STRETCH)
            store_whole(to + (here - start), encoded(MAPPED));
        }
        store_whole(to + (last - start), ending);
        start = limit;
    }
}
