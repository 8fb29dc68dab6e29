/* What the kernels for many tokens share: which work a group takes, and where its sums go.
 *
 * They compute the transpose of the result. A tile is BANDS bands of 32 rows, one for each warp, by up to TOKENS
 * tokens. A group stays on its compute unit. It first takes whole tiles, in turn with the others. The tiles that
 * are left, too few for all, are laid end to end, and each group takes an equal share of their runs (stream-K):
 *
 *     tiles    | 0                 | 1                 |
 *     groups   | 0           | 1           | 2         |      a piece's sums go to partials[tile + group],
 *     pieces   | 0           | 1   | 2     | 3         |      and qmatmul_add_pieces adds them in order
 *
 * RUN, STAGES    the blocks of a run, and the runs in local memory: a ring that goes on filling across tasks.
 * EACH           the tokens of a work-item that adds pieces. It keeps eight loads under way.
 * WHOLE_QUADS    whether the rows of `out` are whole, aligned quads: a lane's four neighbouring results.
 */

#include "bands.h"
#include "epilogue.h"

#define GROUP (32 * BANDS)
#define OCTETS (TOKENS / 8)
/* In chunks of 16 bytes. A layer is 64 columns of x, which lie as in a panel. */
#define LAYERS (RUN / 2)
#define LAYER (8 * TOKENS)

typedef struct {
    int n, k, shift, m;
    int height; /* the tokens of a tile */
    uint tiles, whole, share;
    uint ahead; /* the runs that a group prefetches */
    float alpha, beta;
} Call;

#define RESULT_PARAMETERS Call call, global float4 *partials, global const BIAS_TYPE *bias, global OUT_TYPE *out
#define RESULT_ARGUMENTS call, partials, bias, out

/* Runs `run` to `end` of a tile; there is none once `end` is 0. `piece` is -1 for a whole tile. */
typedef struct {
    int row, token, run, end, piece;
} Task;

INLINE uint runs_of(Call call) { return CEIL_DIV((uint)call.k, RUN * BLOCK); }

/* Tiles come eight abreast in tokens, so that the groups in flight share both operands in the cache. */
INLINE Task whole_tile(Call call, uint tile)
{
    const uint across = 8 * CEIL_DIV((uint)call.n, GROUP), first = tile / across * 8, within = tile % across;
    const uint abreast = min(8u, CEIL_DIV((uint)call.m, call.height) - first);
    const Task task = {within / abreast * GROUP, (first + within % abreast) * call.height, 0, runs_of(call), -1};
    return task;
}

INLINE Task task_at(Call call, uint turn)
{
    const uint group = get_group_id(0), groups = get_num_groups(0), dealt = turn * groups + group;
    if (dealt < call.whole)
        return whole_tile(call, dealt);
    const uint runs = runs_of(call), first = group * call.share, tile = first / runs + (dealt - call.whole) / groups;
    const int start = first - tile * runs, end = smaller(start + (int)call.share, (int)runs);
    Task task = {0};
    if (call.whole + tile < call.tiles && end > 0) {
        task = whole_tile(call, call.whole + tile);
        task.run = max(start, 0);
        task.end = end;
        task.piece = tile + group;
    }
    return task;
}

/* The last tile's tokens start early enough that they all exist. */
INLINE int first_token(Call call, Task task) { return smaller(task.token, call.m - call.height); }

/* The run to be fetched next, and the strip of it that this lane copies, which has `blocks` in all. */
typedef struct {
    Task task;
    uint turn;
    Rows strip;
    int blocks;
} Cursor;

INLINE Cursor cursor_at(global const uint *codes, global const uchar *scales, Call call, uint turn)
{
    const Task task = task_at(call, turn);
    const int row = task.row + get_local_id(0) / 8 * 8;
    const Rows strip = rows_at(codes, scales, call.n, call.k, call.shift, row);
    const Cursor cursor = {task, turn, strip, stored_blocks(call.k, call.shift)};
    return cursor;
}

/* It also waits for the launch before, while the first weights are on their way. */
INLINE Cursor first_run(global const uint *codes, global const uchar *scales, Call call)
{
    const Cursor cursor = cursor_at(codes, scales, call, 0);
    const int end = smaller(cursor.task.end, cursor.task.run + (int)call.ahead);
    if (LANE % 8 == 0)
        prefetch_strip(cursor.strip, cursor.task.run * RUN, smaller(end * RUN, cursor.blocks));
    gpurt_await_earlier_launch();
    return cursor;
}

INLINE void advance(Cursor *cursor, global const uint *codes, global const uchar *scales, Call call)
{
    if (++cursor->task.run == cursor->task.end)
        *cursor = cursor_at(codes, scales, call, cursor->turn + 1);
}

INLINE float4 load_quad(global const OUT_TYPE *from, int count)
{
    return WHOLE_QUADS ? load4(from) : load8_first(from, smaller(count, 4), 0.0f).lo;
}

INLINE void store_quad(global OUT_TYPE *to, float4 quad, int count)
{
    if (WHOLE_QUADS)
        store4(to, quad);
    else
        store8_first(to, (float8)(quad, quad), smaller(count, 4));
}

INLINE float4 bias_quad(global const BIAS_TYPE *bias, int row, int n)
{
    return (float4)(bias_at(bias, row), bias_at(bias, smaller(row + 1, n - 1)), bias_at(bias, smaller(row + 2, n - 1)),
                    bias_at(bias, smaller(row + 3, n - 1)));
}

/* Quad i of a lane is for the token so many after its first. */
#define TOKEN_OF(i) ((i) / 2 * 8 + (i) % 2)
#define EXISTS(i) (TOKEN_OF(i) >= least && TOKEN_OF(i) < most)
#define AT_ONCE (OCTETS % 4 ? 4 : 8)

INLINE float4 quad_of(float4 sums[2][OCTETS], int i)
{
    return i % 2 ? (float4)(sums[0][i / 2].odd, sums[1][i / 2].odd) : (float4)(sums[0][i / 2].even, sums[1][i / 2].even);
}

INLINE void finish_task(RESULT_PARAMETERS, Task task, float4 sums[2][OCTETS])
{
    const int column = get_local_id(0) & ~3, row = task.row + column, own = LANE % 4 * 2;
    const int token = first_token(call, task) + own, least = task.token - token, most = call.height - own;
    if (row >= call.n)
        return;
    if (task.piece >= 0) {
        global float4 *to = partials + (((long)task.piece * call.height - least) * GROUP + column) / 4;
        FOR_EACH(i, 2 * OCTETS)
            if (EXISTS(i))
                to[TOKEN_OF(i) * (GROUP / 4)] = call.alpha * quad_of(sums, i);
        return;
    }
    global OUT_TYPE *to = out + (long)token * call.n + row;
    const float4 added = bias_quad(bias, row, call.n);
    /* Several loads come before the first of their stores, so that they overlap. */
    FOR_EACH(turn, 2 * OCTETS / AT_ONCE) {
        float4 old[AT_ONCE];
        FOR_EACH(j, AT_ONCE)
            old[j] = 0.0f;
        if (call.beta != 0.0f)
            FOR_EACH(j, AT_ONCE)
                if (EXISTS(turn * AT_ONCE + j))
                    old[j] = load_quad(to + (long)TOKEN_OF(turn * AT_ONCE + j) * call.n, call.n - row);
        FOR_EACH(j, AT_ONCE) {
            const int i = turn * AT_ONCE + j;
            const float4 quad = activated(call.alpha * quad_of(sums, i) + call.beta * old[j] + added);
            if (EXISTS(i))
                store_quad(to + (long)TOKEN_OF(i) * call.n, quad, call.n - row);
        }
    }
}

/* The grid of groups is (the tokens of a tile by 4 EACH, the tiles that were shared). */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void qmatmul_add_pieces(RESULT_PARAMETERS)
{
    const uint tile = get_group_id(1), runs = runs_of(call), quads = call.height * (GROUP / 4);
    const uint first = tile * runs / call.share, last = ((tile + 1) * runs - 1) / call.share;
    const uint own = get_global_id(0) / (GROUP / 4) * EACH, quad = get_local_id(0) % (GROUP / 4);
    const Task task = whole_tile(call, call.whole + tile);
    const int row = task.row + 4 * quad, count = smaller(call.height, call.m - task.token) - own;
    gpurt_await_earlier_launch();
    if (count <= 0 || row >= call.n)
        return;
    global OUT_TYPE *to = out + (long)(task.token + own) * call.n + row;
    global const float4 *from = partials + (ulong)(tile + first) * quads + own * (GROUP / 4) + quad;
    const float4 none = 0.0f;
    float4 sums[EACH];
    FOR_EACH(j, EACH)
        sums[j] = call.beta != 0.0f && j < count ? call.beta * load_quad(to + (long)j * call.n, call.n - row) : none;
#pragma unroll 1
    for (int left = last - first + 1; left > 0; left -= 8 / EACH, from += 8 / EACH * quads) {
        float4 pieces[8];
        FOR_EACH(i, 8)
            pieces[i] = i / EACH < left && i % EACH < count ? from[i / EACH * quads + i % EACH * (GROUP / 4)] : none;
        FOR_EACH(i, 8)
            sums[i % EACH] += pieces[i];
    }
    const float4 added = bias_quad(bias, row, call.n);
    FOR_EACH(j, EACH)
        if (j < count)
            store_quad(to + (long)j * call.n, activated(sums[j] + added), call.n - row);
}
