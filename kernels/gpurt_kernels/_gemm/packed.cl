/* gemm for CPUs: no barriers, one work-item a group, and local memory as room in the core's own cache.
 *
 * A task is `rows` x `columns` of the result. It copies `depth` values of k of its part of b into float32 panels,
 * [panel][k][16 lines], which removes types, transposition and edges from the inner loop. Then it takes each
 * panel of a past them:
 *
 *                       16     16
 *                     +------+------+--
 *                     |  b's panels |     depth       Each PANEL_M x 16 piece is summed in vector registers,
 *           depth     +------+------+--               and waits in local memory for the next values of k.
 *       +-----------+ +------+------+--
 *       | a's panel | | sums |      |     PANEL_M     a is only broadcast, so it may have any strides. It is
 *       +-----------+ +------+------+--               the operand itself, or pack.cl's copy.
 *
 * PANEL_M   rows of a piece. With 6, its 12 vectors and 3 for operands fit AVX2's 16 registers.
 *
 * PoCL 3.0 calls vload8 and fma as functions, at a third of the speed: hence dereferences and a * b + c.
 */

#include "serial.h"

/* The pieces that are summed side by side. Four take 24 of AVX-512's 32 registers. */
#ifdef __AVX512F__
#define ABREAST 4
#else
#define ABREAST 1
#endif

/* Eight lines by four values of k, as four halves of a panel's rows. */
INLINE void transpose(global const B_TYPE *const lines[8], int i, local float8 *to)
{
    float8 v[4];
    FOR_EACH(j, 4)
        v[j] = (float8)(load4_unaligned(lines[j] + i), load4_unaligned(lines[j + 4] + i));
    const float16 upper = (float16)(v[0], v[1]), lower = (float16)(v[2], v[3]);
    const float16 early = (float16)(upper.s08194c5d, lower.s08194c5d), late = (float16)(upper.s2a3b6e7f, lower.s2a3b6e7f);
    to[0] = early.s018945cd;
    to[2] = early.s23ab67ef;
    to[4] = late.s018945cd;
    to[6] = late.s23ab67ef;
}

/* A line past the end repeats the last one. */
INLINE void pack_along_k(global const B_TYPE *b, long pitch, int width, int depth, local float8 *panels)
{
    for (int first = 0; first < CEIL_DIV(width, 16) * 16; first += 8) {
        local float8 *to = panels + first / 16 * 2 * depth + first / 8 % 2;
        global const B_TYPE *lines[8];
        FOR_EACH(j, 8)
            lines[j] = b + smaller(first + j, width - 1) * pitch;
        int i = 0;
        for (; i + 4 <= depth; i += 4)
            transpose(lines, i, to + 2 * i);
        for (; i < depth; i++)
            FOR_EACH(j, 8)
                ((local float *)(to + 2 * i))[j] = load1(lines[j] + i);
    }
}

/* Lines past the end are zeros. */
INLINE void pack_across_k(global const B_TYPE *b, long pitch, int width, int depth, local float8 *panels)
{
    const int whole = width / 16, rest = width % 16;
    for (int i = 0; i < depth; i++) {
        global const B_TYPE *from = b + i * pitch;
        local float8 *to = panels + 2 * i;
        for (int panel = 0; panel < whole; panel++, from += 16, to += 2 * depth) {
            to[0] = load8_unaligned(from);
            to[1] = load8_unaligned(from + 8);
        }
        if (rest) {
            to[0] = rest >= 8 ? load8_unaligned(from) : load8_first(from, rest, 0.0f);
            to[1] = rest > 8 ? load8_first(from + 8, rest - 8, 0.0f) : (float8)0.0f;
        }
    }
}

/* A function that takes such vectors also tells Clang that it may use registers of their width. */
INLINE float16 multiply_add(float a, float16 b, float16 c) { return a * b + c; }

/* Sums `count` pieces, whose rows lie `pitch` apart in `pieces`, from zero or from what is there. The loop along k
 * is not unrolled: its addresses would not fit the registers. */
#define MULTIPLY(name, count) \
    INLINE void name(bool from_zero, long depth, global const float *const a[PANEL_M], long a_step, \
                     local const float16 *b, local float16 *pieces, int pitch) \
    { \
        float16 sums[PANEL_M][count]; \
        FOR_EACH(r, PANEL_M) FOR_EACH(c, count) \
            sums[r][c] = from_zero ? (float16)0.0f : pieces[r * pitch + c]; \
        _Pragma("unroll 1") for (long i = 0; i < depth; i++) \
            FOR_EACH(r, PANEL_M) FOR_EACH(c, count) \
                sums[r][c] = multiply_add(a[r][i * a_step], b[c * depth + i], sums[r][c]); \
        FOR_EACH(r, PANEL_M) FOR_EACH(c, count) \
            pieces[r * pitch + c] = sums[r][c]; \
    }

MULTIPLY(multiply_one, 1)
MULTIPLY(multiply_abreast, ABREAST)

/* `room` holds b's panels, and then the sums: of all rows if k is longer than `depth`, and else of one panel. */
kernel __attribute__((reqd_work_group_size(1, 1, 1))) IN_VECTORS
void gemm_packed(long tasks, int rows, int columns, int depth, int m, int n, int k, float alpha, Batch batch,
                 global const float *a, long a_panel, long a_line, long a_step,
                 global const B_TYPE *b, long b_line, long b_step,
                 float beta, global const BIAS_TYPE *bias, global OUT_TYPE *out, local float16 *room)
{
    const int down = CEIL_DIV(m, rows), across = CEIL_DIV(n, columns), pitch = columns / 16;
    const long share = CEIL_DIV(tasks, (long)get_global_size(0)), first = get_global_id(0) * share;
    for (long task = first; task < smaller(first + share, tasks); task++) {
        const long matrix = task / across / down;
        const int top = task / across % down * rows, left = task % across * columns, width = smaller(columns, n - left);
        const long2 starts = starts_of(batch, matrix);

        for (int start = 0; start == 0 || start < k; start += depth) {
            const int count = smaller(depth, k - start);
            global const B_TYPE *from = b + starts.y + left * b_line + start * b_step;
            if (b_step == 1)
                pack_along_k(from, b_line, width, count, (local float8 *)room);
            else
                pack_across_k(from, b_step, width, count, (local float8 *)room);

            for (int row = top; row < top + smaller(rows, m - top); row += PANEL_M) {
                const int height = smaller(PANEL_M, m - row);
                local float16 *sums = room + (depth + (k > depth ? row - top : 0)) * pitch;
                global const float *lines[PANEL_M];
                FOR_EACH(r, PANEL_M)
                    lines[r] = a + starts.x + row / PANEL_M * a_panel + smaller(r, height - 1) * a_line + start * a_step;

                int piece = 0;
                for (; ABREAST > 1 && 16 * (piece + ABREAST - 1) < width; piece += ABREAST)
                    multiply_abreast(start == 0, count, lines, a_step, room + piece * count, sums + piece, pitch);
                for (; 16 * piece < width; piece++)
                    multiply_one(start == 0, count, lines, a_step, room + piece * count, sums + piece, pitch);

                if (k - start <= depth)
                    for (int r = 0; r < height; r++)
                        finish_row((local float *)(sums + r * pitch), left, width, alpha, beta, bias,
                                   out + (matrix * m + row + r) * n);
            }
        }
    }
}
