/* The primitives that fast kernels need and OpenCL C lacks, with one meaning on every device.
 *
 * Each maps to inline PTX, an extension, a compiler built-in or plain OpenCL C. Those with no plain form
 * exist only where the device's macro does: GPURT_HAS_SHUFFLE, GPURT_HAS_MMA, GPURT_HAS_PANEL_MMA.
 * Names that start with two underscores are private. This interface is provisional.
 */

#ifndef GPURT_INTRINSICS_H
#define GPURT_INTRINSICS_H

#define __GPURT_INLINE static inline __attribute__((always_inline))
#define __GPURT_OVERLOAD __GPURT_INLINE __attribute__((overloadable))

/* The chips that have the MMA also have asynchronous copies and arithmetic on pairs of halves. */
#if defined(GPURT_HAS_PTX) && defined(GPURT_HAS_MMA)
#define __GPURT_AMPERE 1
#endif

/* On a CPU, Clang's vector extensions work, and beat calls of the built-ins. */
#if defined(__clang__) && defined(GPURT_CPU)
#define GPURT_CLANG_VECTORS 1
#endif

#include "intrinsics/groups.h"
#include "intrinsics/packed.h"
#include "intrinsics/matrix.h"
#include "intrinsics/panels.h"
#include "intrinsics/copies.h"
#include "intrinsics/caches.h"
#include "intrinsics/launches.h"
#include "intrinsics/powers.h"

#endif
