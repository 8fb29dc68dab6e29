/* out = MAP(operands), for CPUs. A group is one work-item, which takes `share` of the `size` places.
 *
 * out may be an operand: each vector is read before it is written.
 */

#include "stretches.h"

/* With AVX-512, a formula from floats to floats takes sixteen at once. OUT_FLOAT is then out's type. */
#if WIDE && defined(OUT_FLOAT)
ACTIVATIONS(float16)
INLINE float16 wide_map(MAP_PARAMETERS(float16)) { return MAP; }

#define FLOAT_FOR_as_float8 float
#define FLOAT_FOR_from_float16 half
#define FLOAT_FOR_from_bfloat16 ushort

/* Each of these stands in BUFFERS(...). The second gives the sixteen places from `here` on. */
#define START_WIDE(name, Bits, Value, decoder)                                                     \
    typedef FLOAT_FOR_##decoder name##_type;                                                       \
    global const name##_type *name##_first = MEMORY(name, name##_type) + name##_at;                \
    const bool name##_moves = MOVES(&name##_layout);                                               \
    const float name##_still = load1(name##_first);
#define LOAD_WIDE(name, Bits, Value, decoder)                                                      \
    float16 name = name##_still;                                                                   \
    if (name##_moves) {                                                                            \
        prefetch_ahead(name##_first + (here - start));                                                \
        name = load16(name##_first + (here - start));                                              \
    }
#endif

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
        long here = start;
#ifdef LOAD_WIDE
        BUFFERS(START_WIDE)
        for (; here + 16 <= limit; here += 16) {
            BUFFERS(LOAD_WIDE)
            store16((global OUT_FLOAT *)to + (here - start), wide_map(ARGUMENTS()));
        }
#endif
        for (; here < last; here += 8) {
            BUFFERS(LOAD_IN_STRETCH)
            store_whole(to + (here - start), encoded(MAPPED));
        }
        store_whole(to + (last - start), ending);
        start = limit;
    }
}
