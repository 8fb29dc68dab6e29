/* gemm for CPUs where a has few rows. Reading b is then most of the work, so it is read once, where it lies, in
 * a few long streams that the prefetcher follows. One work-item is a group, and a task is `columns` of the result.
 *
 * ROWS   the rows of a that are taken at a time: 1 or 4. One past the end repeats the last.
 */

#include "serial.h"

/* The rows of b that are read side by side. Dot products need a register for each, and for each row of a. */
#define STREAMS 8
#define DOTS (ROWS == 1 ? STREAMS : 3)

/* b's rows are the result's columns, so each result is a dot product. Both operands lie along k. Each stream
 * goes on with the next row of b. */
INLINE void along_k(int m, int width, int k, global const A_TYPE *a, long a_line,
                    global const B_TYPE *b, long b_line, local float *sums, int pitch)
{
    const int run = CEIL_DIV(width, DOTS);
    const long whole = k / 8 * 8;
    for (int left = 0; left < run; left++) {
        global const B_TYPE *columns[DOTS];
        FOR_EACH(c, DOTS)
            columns[c] = b + smaller(left + c * run, width - 1) * b_line;
        for (int top = 0; top < m; top += ROWS) {
            global const A_TYPE *rows[ROWS];
            float8 dots[ROWS][DOTS];
            FOR_EACH(r, ROWS) {
                rows[r] = a + smaller(top + r, m - 1) * a_line;
                FOR_EACH(c, DOTS)
                    dots[r][c] = 0.0f;
            }
#pragma unroll 1
            for (long i = 0; i < whole; i += 8)
                FOR_EACH(r, ROWS) FOR_EACH(c, DOTS)
                    dots[r][c] = load8_unaligned(rows[r] + i) * load8_unaligned(columns[c] + i) + dots[r][c];
            FOR_EACH(r, ROWS) FOR_EACH(c, DOTS) {
                float sum = sum8(dots[r][c]);
#pragma unroll 1
                for (long i = whole; i < k; i++)
                    sum += load1(rows[r] + i) * load1(columns[c] + i);
                sums[(top + r) * pitch + smaller(left + c * run, width - 1)] = sum;
            }
        }
    }
}

/* Adds `count` rows of b, each times its factors, to ROWS rows of sums. */
INLINE void add_rows(int count, int width, float factors[STREAMS][ROWS], global const B_TYPE *b, long b_step,
                     local float *sums, int pitch)
{
    int j = 0;
#pragma unroll 1
    for (; j + 16 <= width; j += 16) {
        float16 pieces[ROWS];
        FOR_EACH(r, ROWS)
            pieces[r] = *(local float16 *)(sums + r * pitch + j);
        FOR_EACH(i, count) {
            const float16 row = (float16)(load8_unaligned(b + i * b_step + j), load8_unaligned(b + i * b_step + j + 8));
            FOR_EACH(r, ROWS)
                pieces[r] = factors[i][r] * row + pieces[r];
        }
        FOR_EACH(r, ROWS)
            *(local float16 *)(sums + r * pitch + j) = pieces[r];
    }
#pragma unroll 1
    for (; j < width; j++)
        FOR_EACH(i, count) FOR_EACH(r, ROWS)
            sums[r * pitch + j] += factors[i][r] * load1(b + i * b_step + j);
}

INLINE void add_slice(int count, int m, int width, global const A_TYPE *a, long a_line, long a_step,
                      global const B_TYPE *b, long b_step, local float *sums, int pitch)
{
    for (int top = 0; top < m; top += ROWS) {
        float factors[STREAMS][ROWS];
        FOR_EACH(i, count) FOR_EACH(r, ROWS)
            factors[i][r] = load1(a + smaller(top + r, m - 1) * a_line + i * a_step);
        add_rows(count, width, factors, b, b_step, sums + top * pitch, pitch);
    }
}

INLINE void across_k(int m, int width, int k, global const A_TYPE *a, long a_line, long a_step, global const B_TYPE *b,
                     long b_step, local float *sums, int pitch)
{
    for (int i = 0; i < CEIL_DIV(m, ROWS) * ROWS * pitch / 16; i++)
        ((local float16 *)sums)[i] = 0.0f;
    int i = 0;
    for (; i + STREAMS <= k; i += STREAMS)
        add_slice(STREAMS, m, width, a + i * a_step, a_line, a_step, b + i * b_step, b_step, sums, pitch);
    for (; i < k; i++)
        add_slice(1, m, width, a + i * a_step, a_line, a_step, b + i * b_step, b_step, sums, pitch);
}

/* `room` holds m rounded up to ROWS, by `columns`, which is a multiple of 16. */
kernel __attribute__((reqd_work_group_size(1, 1, 1))) IN_VECTORS
void gemm_streams(long tasks, int columns, int b_along_k, int m, int n, int k, float alpha, Batch batch,
                  global const A_TYPE *a, long a_line, long a_step, global const B_TYPE *b, long b_line, long b_step,
                  float beta, global const BIAS_TYPE *bias, global OUT_TYPE *out, local float16 *room)
{
    const int across = CEIL_DIV(n, columns);
    local float *sums = (local float *)room;
    for (long task = get_global_id(0); task < tasks; task += get_global_size(0)) {
        const long matrix = task / across;
        const int left = task % across * columns, width = smaller(columns, n - left);
        const long2 starts = starts_of(batch, matrix) + (long2)(0, left * b_line);
        if (b_along_k)
            along_k(m, width, k, a + starts.x, a_line, b + starts.y, b_line, sums, columns);
        else
            across_k(m, width, k, a + starts.x, a_line, a_step, b + starts.y, b_step, sums, columns);
        for (int r = 0; r < m; r++)
            finish_row(sums + r * columns, left, width, alpha, beta, bias, out + (matrix * m + r) * n);
    }
}
