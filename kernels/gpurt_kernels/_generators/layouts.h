/* Where a buffer keeps the elements that a kernel works on, through any strides and broadcasting.
 *
 * A kernel numbers those elements: their `places`. Each buffer has a Layout of its own, which turns a place into
 * an offset. The host has merged its axes, so a contiguous buffer needs no division, whatever the others are like.
 *
 * AXES     the most axes in a Layout, besides its outermost.
 * IS_HUGE  whether places or offsets reach 2^31. Only then is anything divided.
 */

#include "elements.h"

#if IS_HUGE
#define Index ulong
#else
#define Index uint
#endif
typedef VECTOR_OF(Index) Index8;

/* Innermost first. A negative stride wraps. Dividing by `size` is multiplying by `magic` and shifting. */
typedef struct { Index size, stride, magic, shift; } Axis;
typedef struct { Index start, outer_stride, rank; Axis axes[AXES]; } Layout;

OVERLOAD Index smaller(Index x, Index y) { return x < y ? x : y; }

#define COMPONENTS ((Index8)(0, 1, 2, 3, 4, 5, 6, 7))

OVERLOAD Index quotient(Index n, Axis axis)
{
    return IS_HUGE ? n / axis.size : (uint)((ulong)n * axis.magic >> 32) >> axis.shift;
}

#define QUOTIENT(n) quotient(n, axis)
OVERLOAD Index8 quotient(Index8 n, Axis axis) { return (Index8)(EIGHT(QUOTIENT, n)); }

#ifdef GPURT_CLANG_VECTORS
#define FOR_EACH_AXIS(i, rank) _Pragma("unroll 1") for (int i = 0; i < rank; i++)
#else
/* An index that is no constant would have a GPU copy the Layout out of the kernel's arguments. */
#define FOR_EACH_AXIS(i, rank) _Pragma("unroll") for (int i = 0; i < AXES && i < rank; i++)
#endif

#define OFFSET_OF(T)                                                                               \
    OVERLOAD T offset_of(const Layout *layout, T place)                                            \
    {                                                                                              \
        T at = layout->start;                                                                      \
        FOR_EACH_AXIS(i, (int)layout->rank) {                                                      \
            const Axis axis = layout->axes[i];                                                     \
            const T rest = quotient(place, axis);                                                  \
            at += (place - rest * axis.size) * axis.stride;                                        \
            place = rest;                                                                          \
        }                                                                                          \
        return at + place * layout->outer_stride;                                                  \
    }

OFFSET_OF(Index)
OFFSET_OF(Index8)

/* The distance between neighbouring places. */
INLINE Index step_of(const Layout *layout) { return layout->axes[0].stride; }

/* The places first + i * spacing. Those from `end` on stand for `first` again, so all can be loaded. */
typedef struct { Index first, spacing, end; } Places;

#define EXISTS(places, i) (places.first + (i) * places.spacing < places.end)

INLINE Index8 offsets_of(const Layout *layout, Places places)
{
    const Index8 all = places.first + COMPONENTS * places.spacing;
    return offset_of(layout, all < places.end ? all : (Index8)places.first);
}

#define ELEMENT_AT(at) p[at]
#define SCATTER_COMPONENT(i) if (EXISTS(places, i)) p[offsets.s##i] = bits.s##i;

#define EACH_WIDTH(DEFINE) DEFINE(uchar) DEFINE(ushort) DEFINE(uint) DEFINE(ulong)

#define ACCESS_BY_ELEMENT(T)                                                                       \
    OVERLOAD T##8 gather(global const T *p, Index8 offsets) { return (T##8)(EIGHT(ELEMENT_AT, offsets)); } \
    OVERLOAD void scatter(global T *p, const Layout *layout, Places places, T##8 bits)             \
    {                                                                                              \
        const Index8 offsets = offset_of(layout, places.first + COMPONENTS * places.spacing);      \
        EACH_COMPONENT(SCATTER_COMPONENT)                                                          \
    }

EACH_WIDTH(ACCESS_BY_ELEMENT)
