/* How a CPU reads operands: in vectors, along stretches.
 *
 * A stretch is the places from `start` to `limit` over which every operand either moves by one element or stands
 * still, so that a loop over them needs no Layout. Where there is none, each vector is found by itself.
 */

#include "operands.h"

/* Where the innermost axis ends that holds the place, or `end` if that is sooner. */
INLINE Index end_of_line(const Layout *layout, Index place, Index end)
{
    const Axis axis = layout->axes[0];
    const Index last = layout->rank ? (quotient(place, axis) + 1) * axis.size : end;
    return last < end ? last : end;
}

INLINE bool are_in_line(const Layout *layout, Places places)
{
    return places.first + 8 <= end_of_line(layout, places.first, places.end);
}

/* An only buffer hardly ever stands still, so its loops do not ask. */
#define COUNT_ONE(name, Bits, Value, decoder) +1
enum { BUFFER_COUNT = 0 BUFFERS(COUNT_ONE) };
#define MOVES(layout) (BUFFER_COUNT == 1 || step_of(layout))

INLINE bool has_stretches(const Layout *layout)
{
    return step_of(layout) == (MOVES(layout) ? 1 : 0) && (!layout->rank || layout->axes[0].size >= 8);
}

/* Lowers `limit` to the end of the buffer's stretch from `place` on, and gives that place's offset. */
INLINE Index find_stretch(const Layout *layout, Index place, Index *limit)
{
    *limit = end_of_line(layout, place, *limit);
    return offset_of(layout, place);
}

#ifdef GPURT_CLANG_VECTORS
#define LOOSE_VECTOR(T) typedef T##8 __attribute__((aligned(sizeof(T)))) loose_##T##8;
EACH_WIDTH(LOOSE_VECTOR)
#define LOAD_LOOSELY(T, p) (*(global const loose_##T##8 *)(p))
#define STORE_LOOSELY(T, p, bits) *(global loose_##T##8 *)(p) = bits
#else
#define LOAD_LOOSELY(T, p) vload8(0, p)
#define STORE_LOOSELY(T, p, bits) vstore8(bits, 0, p)
#endif

/* The places are neighbours. */
#define ACCESS_BY_VECTOR(T)                                                                        \
    OVERLOAD void store_whole(global T *p, T##8 bits) { STORE_LOOSELY(T, p, bits); }               \
    OVERLOAD T##8 load(global const T *p, const Layout *layout, Places places)                     \
    {                                                                                              \
        if (!are_in_line(layout, places))                                                          \
            return gather(p, offsets_of(layout, places));                                          \
        const Index at = offset_of(layout, places.first), step = step_of(layout);                  \
        return step == 1 ? LOAD_LOOSELY(T, p + at) : gather(p, at + COMPONENTS * step);            \
    }                                                                                              \
    OVERLOAD void store(global T *p, const Layout *layout, Places places, T##8 bits)               \
    {                                                                                              \
        if (step_of(layout) == 1 && are_in_line(layout, places))                                   \
            store_whole(p + offset_of(layout, places.first), bits);                                \
        else                                                                                       \
            scatter(p, layout, places, bits);                                                      \
    }

EACH_WIDTH(ACCESS_BY_VECTOR)

/* Each of these stands in BUFFERS(...). */
#define DECLARE_STRETCH(name, Bits, Value, decoder) Index name##_at = 0;
#define FIND_STRETCH(name, Bits, Value, decoder) name##_at = find_stretch(&name##_layout, start, &limit);
#define AND_HAS_STRETCHES(name, Bits, Value, decoder) && has_stretches(&name##_layout)

/* The eight places from `here` on, which lie in the stretch. */
#define LOAD_IN_STRETCH(name, Bits, Value, decoder)                                                \
    global const Bits *name##_start = MEMORY(name, Bits) + name##_at;                              \
    const Value##8 name =                                                                          \
        decoder(MOVES(&name##_layout) ? LOAD_LOOSELY(Bits, name##_start + (here - start)) : (Bits##8)(*name##_start));

#define LOAD_PLACES(name, Bits, Value, decoder) \
    const Value##8 name = decoder(load(MEMORY(name, Bits), &name##_layout, places));
