/* How the GPU variants share out their work. A work-group takes a tile of 32 rows and some tokens, and each
 * slice of 32 work-items takes its own runs of blocks. Within a block:
 *
 *                 word 0  1  2  3
 *     rows 0 to 3      0  1  2  3       Lane 4g + t loads word t of rows 4g to 4g + 3 as one vector,
 *     rows 4 to 7      4  5  6  7       and the eight values of x that those words meet.
 *     ...
 *     rows 28 to 31   28 29 30 31
 *
 * The slices' sums meet in local memory, in a fixed order. The host picks how many slices a group has.
 *
 * RUN_n          the blocks whose codes a lane loads at once, up to LONGEST_RUN.
 * SLICES_n       the most slices that local memory has room for.
 * HALVES, INT8   whether x holds halves, and whether those are the integers of int8 activations.
 */

#define ROWS 4
#include "product.h"

#define TILE 32
#define LONGEST_RUN 8

typedef struct {
    int row, token;
} Corner;

INLINE long tile_count(int n, int m, int tokens)
{
    return (long)PARTS(n, TILE) * PARTS(m, tokens);
}

/* Neighbouring groups take the same tokens, and so find x in the nearest cache. */
INLINE Corner corner_of(long tile, int n, int tokens)
{
    const Corner corner = {tile % PARTS(n, TILE) * TILE, tile / PARTS(n, TILE) * tokens};
    return corner;
}

/* The blocks of x that aligned vectors can load, in whole runs. */
INLINE int plain_blocks(Input input, int flags, int run)
{
    return flags & X_IS_ALIGNED ? smaller(input.columns / BLOCK, input.blocks) / run * run : 0;
}

/* A lane's codes of the run from `block`, if that is before `end`. Kernels load a run one turn of their loop
 * ahead: within one turn, NVIDIA's compiler moves each load down to its use, and memory idles. */
INLINE void load_run(Codes *to, int run, Rows rows, int block, int end)
{
    if (block < end) {
#pragma unroll
        for (int i = 0; i < run; i++)
            to[i] = load_codes(rows, block + i, get_local_id(0) % 4);
    }
}

/* Adds up partials[count][tokens][TILE] and stores the tile. The whole group calls it. */
INLINE void store_tile(PRODUCT_PARAMETERS, local const float *partials, int count, int tokens, Corner corner)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < smaller(tokens, call.m - corner.token) * TILE; i += get_local_size(0)) {
        float sum = 0.0f;
        for (int each = 0; each < count; each++)
            sum += partials[each * tokens * TILE + i];
        if (corner.row + i % TILE < call.n)
            store_result(PRODUCT_ARGUMENTS, corner.token + i / TILE, corner.row + i % TILE, sum);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}
