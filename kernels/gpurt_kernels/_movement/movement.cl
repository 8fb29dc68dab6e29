/* The kernels that move values without arithmetic. They convert between the float types on the way, and
 * carry int32 as the float with the same bits.
 */

#include "vectors.h"

/* One piece of a concatenation: x's rows of `width` go into out's rows of `pitch`, from column `start`. */
kernel IN_VECTORS
void place_rows(long tasks, long share, long width, int aligned, global const X_TYPE *restrict x,
                long pitch, long start, global OUT_TYPE *restrict out)
{
    gpurt_await_earlier_launch();
    const long row_tasks = CEIL_DIV(width, 8);
    FOR_EACH_TASK(task, tasks, share) {
        const long row = task / row_tasks, column = 8 * (task - row * row_tasks), count = width - column;
        const float8 values = load_vector(x, row * width + column, count, aligned, 0.0f);
        store_vector(out, row * pitch + start + column, count, aligned, values);
    }
}

/* x's rows become out's from `position` on. Those that land inside out are one contiguous run. */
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
