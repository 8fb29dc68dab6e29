/* The operands of a generated kernel, and the formula that maps them to a Result. formula.py defines:
 *
 * BUFFERS(DO)      DO(name, Bits, Value, decoder) for each buffer.
 * NUMBERS(DO)      DO(name, Value) for each number.
 * ARGUMENTS(part)  the names of all, with `part` behind each buffer's.
 * MAP, MAP_PARAMETERS(Floats), MAP_TYPE    the formula. With MAP_IN_VECTORS each float is a vector of that type.
 *
 * MAPPED is eight Results, once each buffer's name stands for eight of its Values.
 */

#include "layouts.h"
#include "inlined.h"
#include "epilogue.h"

#if MAP_IN_VECTORS
INLINE float8 map(MAP_PARAMETERS(float8)) { return MAP; }
#define MAPPED map(ARGUMENTS())
#else
INLINE MAP_TYPE map(MAP_PARAMETERS(float)) { return MAP; }
#define MAPPED_AT(i) (Result)map(ARGUMENTS(.s##i))
#define MAPPED (Result8)(MAPPED_AT(0), MAPPED_AT(1), MAPPED_AT(2), MAPPED_AT(3), \
                         MAPPED_AT(4), MAPPED_AT(5), MAPPED_AT(6), MAPPED_AT(7))
#endif

#define BUFFER_PARAMETERS(name, Bits, Value, decoder) global const void *name##_memory, const Layout name##_layout,
#define NUMBER_PARAMETER(name, Value) Value name,
#define OPERANDS BUFFERS(BUFFER_PARAMETERS) NUMBERS(NUMBER_PARAMETER)

#define MEMORY(name, Bits) ((global const Bits *)name##_memory)
