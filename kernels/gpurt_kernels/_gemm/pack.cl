/* Copies a into float32 panels for packed.cl: [matrix][panel][k][line]. Lines past the end are not written.
 *
 * PANEL_M       the lines of a panel.
 * PACK_PANELS   the panels and
 * PACK_DEPTH    the values of k that one task copies.
 */

#include "batch.h"
#include "vectors.h"

/* Copies `depth` values of each of `lines` lines into one panel. */
INLINE void pack_panel(int lines, int depth, global const A_TYPE *restrict from, long line_stride, long step,
                       global float *restrict to)
{
    if (lines == PANEL_M) {
        for (int i = 0; i < depth; i++)
            FOR_EACH(line, PANEL_M)
                to[i * PANEL_M + line] = load1(from + line * line_stride + i * step);
    } else {
        for (int line = 0; line < lines; line++)
            for (int i = 0; i < depth; i++)
                to[i * PANEL_M + line] = load1(from + line * line_stride + i * step);
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1))) IN_VECTORS
void gemm_pack(long tasks, int m, int k, Batch batch, global const A_TYPE *a, long line_stride, long step,
               global float *to)
{
    const int panels = CEIL_DIV(m, PANEL_M), spans = CEIL_DIV(panels, PACK_PANELS), slices = CEIL_DIV(k, PACK_DEPTH);
    for (long task = get_global_id(0); task < tasks; task += get_global_size(0)) {
        /* Neighbouring tasks read neighbouring memory. */
        const int span = line_stride == 1 ? task % spans : task / slices % spans;
        const int start = (line_stride == 1 ? task / spans % slices : task % slices) * PACK_DEPTH;
        const long matrix = task / spans / slices;
        global const A_TYPE *from = a + starts_of(batch, matrix).x + start * step;
        for (int panel = span * PACK_PANELS; panel < smaller((span + 1) * PACK_PANELS, panels); panel++)
            pack_panel(smaller(PANEL_M, m - panel * PANEL_M), smaller(PACK_DEPTH, k - start),
                       from + panel * PANEL_M * line_stride, line_stride, step,
                       to + ((matrix * panels + panel) * k + start) * PANEL_M);
    }
}
