/* x's rows become out's from `position` on. Those that land inside out are one contiguous run.
 *
 * It converts between the float types on the way, and carries int32 as the float with the same bits.
 */

#include "vectors.h"

kernel IN_VECTORS
void write_rows(long tasks, long share, long width, int aligned, long rows,
                global const X_TYPE *restrict x, int position, global const int *position_buffer,
                long capacity, global OUT_TYPE *restrict out)
{
    gpurt_await_earlier_launch();
    const long first = position_buffer ? *position_buffer : position;
    const long begin = first < 0 ? -first : 0, end = smaller(capacity - first, rows);
    if (begin >= end)
        return;
    FOR_EACH_TASK(task, tasks, share) {
        const long at = begin * width + 8 * task, count = end * width - at;
        store_vector(out, first * width + at, count, aligned, load_vector(x, at, count, aligned, 0.0f));
    }
}
