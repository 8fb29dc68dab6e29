/* out = alpha a x + beta out, for GPUs.
 *
 * A work-group reduces ROWS rows at once, so that each piece of x is loaded once for all of them. Each
 * work-item keeps ROWS x DEPTH loads in flight. No sub-group width is assumed.
 *
 *     x         | 0 | 1 | 2 | .. | 0 | 1 | ..        each number: 16 bytes of a that this work-item loads,
 *     row       | 0 | 1 | 2 | .. | 0 | 1 | ..        or one element where rows are not aligned
 *     row + 1   | 0 | 1 | 2 | .. | 0 | 1 | ..
 *
 * A row past the end repeats the last one, and its result is not stored.
 *
 * `ahead` runs of each row are prefetched while the launch before ends.
 *
 * GROUP, ROWS, DEPTH   can be tuned, with ROWS at most GROUP.
 * ONCE                 whether the rows are kept out of the first-level cache, which then holds x.
 */

#include "library.h"

#if BITS_OF(A_CODE) == 16
#define RUN 8
#define Run float8
#define load_run load8
#define unpack_run(run) (A_CODE == FLOAT16 ? gpurt_unpack_half8(run) : unpack_bfloat8(run))
#else
#define RUN 4
#define Run float4
#define load_run load4
#define unpack_run as_float4
#endif

#if BITS_OF(OUT_CODE) == 16
#define Stored ushort
#define value_of(stored) (OUT_CODE == FLOAT16 ? gpurt_unpack_half2(stored) : unpack_bfloat2(stored)).x
#else
#define Stored float
#define value_of(stored) (stored)
#endif

#if ONCE
#define fetch_run gpurt_load_once
#else
#define fetch_run(from) (*(from))
#endif

OVERLOAD float add_products(float sum, float4 a, float4 x)
{
    return sum + a.x * x.x + a.y * x.y + a.z * x.z + a.w * x.w;
}

OVERLOAD float add_products(float sum, float8 a, float8 x)
{
    return add_products(add_products(sum, a.lo, x.lo), a.hi, x.hi);
}

/* Adds DEPTH runs of each row, from `i`. A run past the end loads the first one again and is not added: with
 * no branch between them, all the loads are in flight together. */
INLINE void add_runs(float sums[ROWS], global const A_TYPE *rows[ROWS], global const X_TYPE *x, long i, long k)
{
    uint4 runs[DEPTH][ROWS];
    Run pieces[DEPTH];
    FOR_EACH(turn, DEPTH) {
        const long at = i + (turn * GROUP * RUN < k - i ? turn * GROUP * RUN : 0);
        FOR_EACH(r, ROWS)
            runs[turn][r] = fetch_run((global const uint4 *)(rows[r] + at));
        pieces[turn] = load_run(x + at);
    }
    FOR_EACH(r, ROWS) {
        FOR_EACH(turn, DEPTH) {
            const float sum = add_products(sums[r], unpack_run(runs[turn][r]), pieces[turn]);
            sums[r] = turn * GROUP * RUN < k - i ? sum : sums[r];
        }
    }
}

/* Gives work-item r the group's total of sums[r]. With sub-groups, all rows share two barriers. */
INLINE float total_of_own_row(const float sums[ROWS], local float *scratch)
{
    const int item = get_local_id(0);
    float total = 0.0f;
    FOR_EACH(r, ROWS) {
#ifdef GPURT_HAS_SHUFFLE
        const float part = gpurt_sub_group_sum(sums[r]);
        if (gpurt_lane_id() == 0)
            scratch[gpurt_sub_group_id() * ROWS + r] = part;
#else
        const float sum = gpurt_work_group_sum(sums[r], scratch);
        total = r == item ? sum : total;
#endif
    }
#ifdef GPURT_HAS_SHUFFLE
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < ROWS)
#pragma unroll 1
        for (uint i = 0; i < gpurt_sub_group_count(); i++)
            total += scratch[i * ROWS + item];
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return total;
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void matvec_rows(long n, long k, float alpha, float beta, int aligned, int ahead, global const A_TYPE *restrict a,
                 global const X_TYPE *restrict x, global OUT_TYPE *restrict out)
{
    local float scratch[GROUP * ROWS];
    const int item = get_local_id(0);
    const long own_row = get_group_id(0) * ROWS + item;
    if (ahead && item < ROWS && own_row < n)
        gpurt_prefetch((global const uint4 *)(a + own_row * k), ahead);
    gpurt_await_earlier_launch();
    for (long first = get_group_id(0) * ROWS; first < n; first += get_num_groups(0) * ROWS) {
        global const A_TYPE *rows[ROWS];
        float sums[ROWS];
        FOR_EACH(r, ROWS) {
            rows[r] = a + smaller(first + r, n - 1) * k;
            sums[r] = 0.0f;
        }

        /* Read now and converted last, so that its latency passes with that of the rows. */
        const bool has_result = item < ROWS && first + item < n;
        const Stored old = has_result && beta != 0.0f ? ((global const Stored *)out)[first + item] : 0;

        if (aligned) {
#pragma unroll 1
            for (long i = item * RUN; i < k; i += DEPTH * GROUP * RUN)
                add_runs(sums, rows, x, i, k);
        } else {
#pragma unroll 4
            for (long i = item; i < k; i += GROUP) {
                const float piece = load1(x + i);
                FOR_EACH(r, ROWS)
                    sums[r] += load1(rows[r] + i) * piece;
            }
        }

        const float total = total_of_own_row(sums, scratch);
        if (has_result)
            store1(out + first + item, beta == 0.0f ? alpha * total : alpha * total + beta * value_of(old));
    }
}
