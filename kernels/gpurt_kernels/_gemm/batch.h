/* Where the matrices of a batch start.
 *
 * AXES   the batch axes, which batch.py has merged where it can.
 */

#include "library.h"

/* Each axis, innermost first, with the operands' steps along it. */
typedef struct {
    long size[AXES], a[AXES], b[AXES];
} Batch;

/* Where a and b start, for that matrix of the result. */
INLINE long2 starts_of(Batch batch, uint matrix)
{
    long2 starts = 0;
    FOR_EACH(axis, AXES - 1) {
        const uint size = batch.size[axis];
        starts += (long)(matrix % size) * (long2)(batch.a[axis], batch.b[axis]);
        matrix /= size;
    }
    return starts + (long)matrix * (long2)(batch.a[AXES - 1], batch.b[AXES - 1]);
}
