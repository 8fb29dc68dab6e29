/* out = alpha op(a) op(b) + beta out, for CPUs: no local memory, no barriers, one work-item a group.
 *
 * pack_a and pack_b first copy the operands into panels, [matrix][panel][k][line], padded with zeros.
 * That removes transposition, strides and edges from the inner loop, which then reads two plain streams:
 *
 *                       16 columns
 *                     +-----------+
 *                     | b's panel |  k        One task takes one panel of b, which stays in the core's own
 *             k       +-----------+           cache, past a block of a's panels. Each PANEL_M x 16 piece
 *       +-----------+ +-----------+           of the result is summed in vector registers and stored once.
 *       | a's panel | |    sum    |  PANEL_M
 *       +-----------+ +-----------+
 *
 * Work-items share out tasks by striding, so that the grid stays small whatever the shape.
 *
 * PANEL_M       rows of a piece. With 6, its 12 vectors and 3 for operands fit AVX2's 16 registers.
 * PACK_PANELS   the panels and
 * PACK_DEPTH    the values of k that one packing task copies.
 *
 * PoCL 3.0 calls vload8 and fma as functions, at a third of the speed: hence dereferences and a * b + c.
 */

#define PANEL_N 16

typedef float8 __attribute__((aligned(4))) unaligned_float8;

#define INLINE static inline __attribute__((always_inline))

INLINE int parts(int total, int each)
{
    return (total + each - 1) / each;
}

INLINE int smaller(int x, int y)
{
    return x < y ? x : y;
}

/* Copies `depth` values of each of `lines` lines into one panel that is `width` lines wide. */
INLINE void pack_panel(int width, int lines, int depth, global const float *restrict from, long line_stride,
                       long step, global float *restrict to)
{
    if (lines == width && line_stride == 1) {
        for (int i = 0; i < depth; i++)
#pragma unroll
            for (int line = 0; line < width; line++)
                to[i * width + line] = from[i * step + line];
    } else if (lines == width) {
        for (int i = 0; i < depth; i++)
#pragma unroll
            for (int line = 0; line < width; line++)
                to[i * width + line] = from[line * line_stride + i];
    } else {
        for (int i = 0; i < depth; i++)
            for (int line = 0; line < width; line++)
                to[i * width + line] = line < lines ? from[line * line_stride + i * step] : 0.0f;
    }
}

INLINE void pack(int width, long tasks, int extent, int k, global const float *from, long matrix_stride,
                 long line_stride, long step, global float *to)
{
    const int panels = parts(extent, width), spans = parts(panels, PACK_PANELS), slices = parts(k, PACK_DEPTH);
    for (long task = get_global_id(0); task < tasks; task += get_global_size(0)) {
        /* Neighbouring tasks read neighbouring memory. */
        const int span = line_stride == 1 ? task % spans : task / slices % spans;
        const int start = (line_stride == 1 ? task / spans % slices : task % slices) * PACK_DEPTH;
        const long matrix = task / spans / slices;
        for (int panel = span * PACK_PANELS; panel < smaller((span + 1) * PACK_PANELS, panels); panel++)
            pack_panel(width, smaller(width, extent - panel * width), smaller(PACK_DEPTH, k - start),
                       from + matrix * matrix_stride + panel * width * line_stride + start * step, line_stride,
                       step, to + ((matrix * panels + panel) * k + start) * width);
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void pack_a(long tasks, int m, int k, global const float *a, long matrix_stride, long line_stride, long step,
            global float *panels)
{
    pack(PANEL_M, tasks, m, k, a, matrix_stride, line_stride, step, panels);
}

kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void pack_b(long tasks, int n, int k, global const float *b, long matrix_stride, long line_stride, long step,
            global float *panels)
{
    pack(PANEL_N, tasks, n, k, b, matrix_stride, line_stride, step, panels);
}

/* Stores the first `count` lanes. With beta = 0 the old values are not read: they may be NaN. */
INLINE void store(float8 value, int count, float beta, global float *out, long at)
{
    if (count >= 8) {
        global unaligned_float8 *to = (global unaligned_float8 *)(out + at);
        *to = beta == 0.0f ? value : value + beta * *to;
        return;
    }
    const union {
        float8 vector;
        float lanes[8];
    } edge = {value};
    for (int i = 0; i < count; i++)
        out[at + i] = beta == 0.0f ? edge.lanes[i] : edge.lanes[i] + beta * out[at + i];
}

/* `block` is the number of a's panels in one task. */
kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void gemm_packed(long tasks, int block, int m, int n, int k, float alpha,
                 global const float *restrict a_panels, long a_matrix,
                 global const float *restrict b_panels, long b_matrix, float beta, global float *restrict out)
{
    const int a_count = parts(m, PANEL_M), b_count = parts(n, PANEL_N), blocks = parts(a_count, block);
    for (long task = get_global_id(0); task < tasks; task += get_global_size(0)) {
        const int column = task % b_count * PANEL_N, first = task / b_count % blocks * block;
        const long matrix = task / b_count / blocks;
        global const float8 *b = (global const float8 *)(b_panels + matrix * b_matrix + (long)column * k);

        for (int panel = first; panel < smaller(first + block, a_count); panel++) {
            const int row = panel * PANEL_M;
            global const float *a = a_panels + matrix * a_matrix + (long)row * k;

            float8 left[PANEL_M], right[PANEL_M];
#pragma unroll
            for (int r = 0; r < PANEL_M; r++)
                left[r] = right[r] = 0.0f;

#pragma unroll 4
            for (long i = 0; i < k; i++) {
                const float8 b_left = b[2 * i], b_right = b[2 * i + 1];
#pragma unroll
                for (int r = 0; r < PANEL_M; r++) {
                    const float8 a_value = a[i * PANEL_M + r];
                    left[r] = a_value * b_left + left[r];
                    right[r] = a_value * b_right + right[r];
                }
            }

#pragma unroll
            for (int r = 0; r < PANEL_M; r++) {
                if (row + r < m) {
                    const long at = (matrix * m + row + r) * n + column;
                    store(alpha * left[r], n - column, beta, out, at);
                    store(alpha * right[r], n - column - 8, beta, out, at + 8);
                }
            }
        }
    }
}
