/* A GPU's access to one vector of a row of n. A run of the row is dealt out among `count` work-items, so that
 * neighbours touch neighbouring memory.
 *
 * SPACED       0 for rows of whole, aligned vectors. With 1, any row is dealt out element by element,
 *              and a vector's last components may not exist.
 * COMPONENTS   with SPACED, a promise that no more exist, which saves the work on the others.
 */

#include "vectors.h"

/* Vector `index` of the run from column `run` on. */
typedef struct { int run, index, count; } Spot;

INLINE Spot spot_at(int run, int index, int count)
{
    const Spot spot = {run, index, count};
    return spot;
}

/* A vector as it is loaded. All loads start before any is converted, or each would wait for the one before. */
#if BITS_OF(X_CODE) == 32
#define Packed float8
#define Element float
#define unpacked(x) (x)
#elif SPACED
#define Packed uint8
#define Element ushort
#define HALF_COMPONENT(i) x.s##i = gpurt_unpack_half2(bits.s##i).x;
INLINE float8 unpacked(uint8 bits)
{
    float8 x = as_float8(bits << 16);
    if (X_CODE == FLOAT16) {
        EACH_COMPONENT(HALF_COMPONENT)
    }
    return x;
}
#else
#define Packed uint4
#define unpacked(x) (X_CODE == FLOAT16 ? gpurt_unpack_half8(x) : unpack_bfloat8(x))
#endif

#if SPACED

#ifndef COMPONENTS
#define COMPONENTS 8
#endif

#define HAS(i) (i < COMPONENTS && i * spot.count < n - spot.run - spot.index)
#define AT(i) (p + spot.run + spot.index + i * spot.count)
#define FILL_COMPONENT(i) x.s##i = HAS(i) ? x.s##i : fill;
#define CLEAR_COMPONENT(i) x.s##i = i < COMPONENTS ? x.s##i : 0.0f;
#define FETCH_COMPONENT(i) if (HAS(i)) x.s##i = *(global const Element *)AT(i);
#define READ_COMPONENT(i) if (HAS(i)) x.s##i = load1(AT(i));
#define WRITE_COMPONENT(i) if (HAS(i)) store1(AT(i), x.s##i);

INLINE bool exists(Spot spot, int n) { return HAS(0); }
INLINE float8 filled(float8 x, Spot spot, int n, float fill) { EACH_COMPONENT(FILL_COMPONENT) return x; }
INLINE void store_spot(global OUT_TYPE *p, Spot spot, int n, float8 x) { EACH_COMPONENT(WRITE_COMPONENT) }

/* Zeros from COMPONENTS on, so that the compiler drops the work that went into those. */
INLINE float8 only_promised(float8 x) { EACH_COMPONENT(CLEAR_COMPONENT) return x; }

INLINE Packed load_packed(global const X_TYPE *p, Spot spot, int n)
{
    Packed x = 0;
    EACH_COMPONENT(FETCH_COMPONENT)
    return x;
}

#define LOAD_SPOT(T)                                                  \
    OVERLOAD float8 load_spot(global const T *p, Spot spot, int n)    \
    {                                                                 \
        float8 x = 0.0f;                                              \
        EACH_COMPONENT(READ_COMPONENT)                                \
        return x;                                                     \
    }

#else

INLINE bool exists(Spot spot, int n) { return spot.index < spot.count; }
INLINE float8 filled(float8 x, Spot spot, int n, float fill) { return x; }
INLINE float8 only_promised(float8 x) { return x; }

#if BITS_OF(X_CODE) == 16

#define AT (p + spot.run + 8 * spot.index)
#define LOAD_SPOT(T) OVERLOAD float8 load_spot(global const T *p, Spot spot, int n) { return load8(AT); }
INLINE void store_spot(global OUT_TYPE *p, Spot spot, int n, float8 x) { store8(AT, x); }
INLINE Packed load_packed(global const X_TYPE *p, Spot spot, int n) { return *(global const uint4 *)AT; }

#else

/* Eight floats take two accesses, and neighbours should be neighbours in each: four are from each half of the run. */
#define AT(second) (p + spot.run + 4 * (spot.index + second * spot.count))
#define LOAD_SPOT(T) \
    OVERLOAD float8 load_spot(global const T *p, Spot spot, int n) { return (float8)(load4(AT(0)), load4(AT(1))); }
INLINE void store_spot(global OUT_TYPE *p, Spot spot, int n, float8 x) { store4(AT(0), x.lo); store4(AT(1), x.hi); }
#define load_packed load_spot

#endif

#endif

/* Components that do not exist load as 0. */
LOAD_SPOT(float)
LOAD_SPOT(half)
LOAD_SPOT(ushort)
