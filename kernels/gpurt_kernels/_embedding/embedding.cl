/* out[i] = table[ids[i]], or zeros where the id is no row. A work-item makes eight columns of one row.
 *
 * With a format's macro from weights.h the table is quantized; with WEIGHTS_PLAIN it holds floats.
 */

#include "vectors.h"

#ifdef WEIGHTS_PLAIN

#define TABLE_PARAMETERS global const TABLE_TYPE *restrict table, int n, int k
#define TABLE_ARGUMENTS table, n, k

INLINE float8 load_table(TABLE_PARAMETERS, int row, int column, bool aligned)
{
    return load_vector(table, (long)row * k + column, k - column, aligned, 0.0f);
}

#else

#define ROWS 1
#include "../_weights/weights.h"

#define TABLE_PARAMETERS WEIGHTS_PARAMETERS
#define TABLE_ARGUMENTS WEIGHTS_ARGUMENTS

INLINE float8 load_table(TABLE_PARAMETERS, int row, int column, bool aligned)
{
    return eight_weights(rows_at(WEIGHTS_ARGUMENTS, row), column);
}

#endif

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void embedding(TABLE_PARAMETERS, long count, global const int *restrict ids, int aligned, global OUT_TYPE *restrict out)
{
    gpurt_await_earlier_launch();
    const int pieces = CEIL_DIV(k, 8);
    for (long task = get_global_id(0); task < count * pieces; task += get_global_size(0)) {
        const long i = task / pieces;
        const int id = ids[i], column = task % pieces * 8;
        const float8 values = id >= 0 && id < n ? load_table(TABLE_ARGUMENTS, id, column, aligned) : (float8)(0.0f);
        store_vector(out, i * k + column, k - column, aligned, values);
    }
}
