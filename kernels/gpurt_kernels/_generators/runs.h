/* How a GPU reads operands. Neighbouring work-items always touch neighbouring places.
 *
 * A run is RUN places, 4 or 8, that every operand has as one aligned vector or as one repeated element. Where the
 * host finds that the places don't fall into runs, a work-item's eight are spaced out, and loaded one by one.
 *
 * All loads start before any is decoded, or each would wait for the one before. So a run travels as whole words:
 * taking those apart would count as a use.
 */

#include "operands.h"

#if RUN == 8
#define RUN_OF(T) JOINED(T, 8)
#define AS_EIGHT(T, words) as_##T##8(words)
#define OWN_PART(bits) (bits)
#define uchar_words uint2
#define ushort_words uint4
#else
#define RUN_OF(T) JOINED(T, 4)
#define AS_EIGHT(T, words) as_##T##4(words).s01230123
#define OWN_PART(bits) (bits).lo
#define uchar_words uint
#define ushort_words uint2
#endif
#define uint_words RUN_OF(uint)
#define ulong_words RUN_OF(ulong)

#define ACCESS_BY_RUN(T)                                                                           \
    OVERLOAD T##_words load_run(global const T *p) { return *(global const T##_words *)p; }        \
    OVERLOAD T##_words repeated(T bits) { return AS(T##_words, (RUN_OF(T))bits); }                 \
    OVERLOAD void store_run(global T *p, T##8 bits) { *(global T##_words *)p = AS(T##_words, OWN_PART(bits)); }

EACH_WIDTH(ACCESS_BY_RUN)

/* A work-item has RUNS under way at once, up to four. This is the component that belongs to run i. */
INLINE Index of_run(Index8 all, int i) { return i == 0 ? all.s0 : i == 1 ? all.s1 : i == 2 ? all.s2 : all.s3; }

/* Declares what DECODE_RUN needs. The runs begin at the places `starts`, and are `whole` or one element.
 * Where all operands move, no branch lies between their loads. */
#define LOAD_RUNS                                                                                  \
    BUFFERS(FIND_RUNS)                                                                             \
    if (whole BUFFERS(AND_MOVES)) {                                                                \
        BUFFERS(LOAD_MOVING)                                                                       \
    } else {                                                                                       \
        BUFFERS(LOAD_EITHER)                                                                       \
    }

/* Each of these stands in BUFFERS(...). */
#define FIND_RUNS(name, Bits, Value, decoder)                                                      \
    const Index8 name##_at = offset_of(&name##_layout, starts);                                    \
    Bits##_words name##_runs[RUNS];
#define AND_MOVES(name, Bits, Value, decoder) && step_of(&name##_layout)
#define LOAD_MOVING(name, Bits, Value, decoder) \
    FOR_EACH(i, RUNS) name##_runs[i] = load_run(MEMORY(name, Bits) + of_run(name##_at, i));
#define LOAD_EITHER(name, Bits, Value, decoder)                                                    \
    if (whole && step_of(&name##_layout))                                                          \
        LOAD_MOVING(name, Bits, Value, decoder)                                                    \
    else                                                                                           \
        FOR_EACH(i, RUNS) name##_runs[i] = repeated(MEMORY(name, Bits)[of_run(name##_at, i)]);
#define DECODE_RUN(name, Bits, Value, decoder) \
    const Value##8 name = decoder(AS_EIGHT(Bits, name##_runs[i]));

#define FIND_SPACED(name, Bits, Value, decoder) const Index8 name##_at = offsets_of(&name##_layout, places);
#define LOAD_SPACED(name, Bits, Value, decoder) const Value##8 name = decoder(gather(MEMORY(name, Bits), name##_at));
