/* Running sums down the columns of [matrices][n][width]. A task is one part of one column: `span` terms.
 *
 * A first launch only `sums_parts`. The host has those sums scanned in place, as the `terms` of further launches.
 * A last launch starts each part from the sum of those before it. The order depends on the shape alone.
 */

#include "../_generators/elements.h"

#define TERM(at) (terms ? terms[at] : (Result)value_at((global const X_BITS *)x, at))

kernel IN_VECTORS
void cumsum(long tasks, long share, long n, long span, long width, global const void *x, global Result *terms,
            global Result *sums, int sums_parts, global void *out)
{
    const long parts = CEIL_DIV(n, span);
    FOR_EACH_TASK(task, tasks, share) {
        const long row = task / width, matrix = row / parts, begin = (row - matrix * parts) * span;
        const Result before = begin && !sums_parts ? sums[task - width] : 0;
        Result total = 0;
        long at = (matrix * n + begin) * width + (task - row * width);
        const int count = smaller(span, n - begin);
        if (sums_parts) {
#pragma unroll 8
            for (int i = 0; i < count; i++)
                total += TERM(at + i * width);
            sums[task] = total;
            continue;
        }
        for (int i = 0; i < count; i++, at += width) {
            total += TERM(at);
            if (terms)
                terms[at] = before + total;
            else
                ((global OUT_BITS *)out)[at] = encoded((Result8)(before + total)).s0;
        }
    }
}
