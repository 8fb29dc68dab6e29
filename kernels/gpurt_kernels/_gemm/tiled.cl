/* gemm for GPUs.
 *
 * A work-group computes one TILE_M x TILE_N tile of the result, walking along k in slices of TILE_K. While
 * one slice is multiplied from local memory, the next is on its way to registers, and is then put in a second
 * buffer, so that a slice costs one barrier. Both operands lie there in float32 as [k][line], where a line
 * is a row of op(a) or a column of op(b). The factors of each k are read while the one before is multiplied.
 *
 * A work-item sums ITEM_M x ITEM_N results in registers, as 4 x 4 blocks. Each run of 32 work-items covers
 * one patch of the tile, four down and eight across, so that its reads of local memory are few and
 * contiguous. That is a layout for speed only: no sub-group width is assumed.
 *
 *     patch, for 4 x 8:   0  2 .. 14 |  0  2 .. 14       each number: a 4 x 4 block of that work-item
 *                         1  3 .. 15 |  1  3 .. 15
 *                        16 18 .. 30 | 16 18 .. 30
 *                        17 19 .. 31 | 17 19 .. 31
 *
 * A small tile has too few patches to keep a compute unit busy. Several teams then each sum the whole tile
 * over their own part of every slice, and add up at the end.
 *
 * Edges cost the inner loop nothing. A line past the end repeats the last one, and its results are not
 * stored. The part of k that fills no whole slice goes first, padded with zeros.
 *
 * TILE_M, TILE_N, TILE_K, ITEM_M, ITEM_N, TEAMS   can be tuned, in powers of two.
 * A_ALONG_K, B_ALONG_K                            whether k is the operand's contiguous axis.
 */

#define TEAM ((TILE_M / ITEM_M) * (TILE_N / ITEM_N))
#define GROUP (TEAMS * TEAM)

#include "tiles.h"

#define PATCH_M (4 * ITEM_M)
#define PATCH_N (8 * ITEM_N)
#define TEAM_K (TILE_K / TEAMS)

/* The quads that a work-item fetches from each slice. */
#define QUADS(lines) ((lines) * TILE_K / 4 / GROUP)

/* In quads. The spare one moves each k to other banks, for the stores that transpose. */
#define A_PITCH (TILE_M / 4 + 1)
#define B_PITCH (TILE_N / 4 + 1)
#define SLICES (2 * TILE_K * (A_PITCH + B_PITCH))
#define TEAM_TILES (TEAMS > 1 ? TEAMS * TILE_M * TILE_N / 4 : 0)

/* A work-item's sums: quad `c` of its row `r`, which is row ROW_OF(r) from its first. */
#define EACH_QUAD(r, c) \
    _Pragma("unroll") for (int r = 0; r < ITEM_M; r++) _Pragma("unroll") for (int c = 0; c < ITEM_N / 4; c++)
#define ROW_OF(r) ((r) / 4 * 16 + (r) % 4)

/* The quads along k that neighbours fetch. With more, the stores that transpose them crowd the banks. */
#define ABREAST (TILE_K < 16 ? 2 : 4)

#if TILE_M % PATCH_M || TILE_N % PATCH_N || TILE_M * TILE_K % (4 * GROUP) || TILE_N * TILE_K % (4 * GROUP)
#error the tile must divide into whole patches, and its slices evenly among the work-items
#endif

/* Where this work-item's quad number `q` starts in a slice of `lines` lines: (line, k). */
INLINE int2 quad_start(bool along_k, int lines, int q)
{
    const uint index = (uint)get_local_id(0) + q * GROUP;
    if (along_k)
        return (int2)(index / ABREAST % lines, (index / (ABREAST * lines) * ABREAST + index % ABREAST) * 4);
    return (int2)(index % (lines / 4) * 4, index / (lines / 4));
}

/* A quad of which `count` components exist, and at least one. The others are zeros. */
#define LOAD1(from, i, count) (i < (count) ? load1(from + i) : 0.0f)
#define QUAD(aligned, from, count) \
    (aligned ? load4(from) : (float4)(load1(from), LOAD1(from, 1, count), LOAD1(from, 2, count), LOAD1(from, 3, count)))

/* One work-item's way through an operand of type T: the quads that it holds, and where the next ones are.
 *
 *     begin     fetches the first slice, the only one that may be short: `depth` values of k from `start`
 *     advance   fetches a whole one, if there is `more`
 */
#define STREAM(Stream, T, along_k, lines)                                                                     \
    typedef struct {                                                                                          \
        float4 quads[QUADS(lines)];                                                                           \
        global const T *next[QUADS(lines)];                                                                   \
        int counts[QUADS(lines)];                                                                             \
        long step;                                                                                            \
    } Stream;                                                                                                 \
                                                                                                              \
    OVERLOAD void begin(Stream *stream, bool aligned, global const T *matrix, long pitch, int extent,         \
                        int first_line, int start, int depth)                                                 \
    {                                                                                                         \
        stream->step = along_k ? 1 : pitch;                                                                   \
        _Pragma("unroll") for (int q = 0; q < QUADS(lines); q++) {                                            \
            const int2 at = quad_start(along_k, lines, q);                                                    \
            const int line = min(first_line + at.x, extent - (aligned && !along_k ? 4 : 1));                  \
            global const T *from = matrix + line * (along_k ? pitch : 1) + (start + at.y) * stream->step;     \
            stream->counts[q] = along_k ? 4 : extent - line;                                                  \
            stream->quads[q] = at.y < depth ? QUAD(aligned, from, along_k ? depth - at.y : extent - line)     \
                                            : (float4)(0.0f);                                                 \
            stream->next[q] = from + depth * stream->step;                                                    \
        }                                                                                                     \
    }                                                                                                         \
                                                                                                              \
    OVERLOAD void advance(Stream *stream, bool aligned, bool more)                                            \
    {                                                                                                         \
        _Pragma("unroll") for (int q = 0; q < QUADS(lines); q++) {                                            \
            if (more)                                                                                         \
                stream->quads[q] = QUAD(aligned, stream->next[q], stream->counts[q]);                         \
            stream->next[q] += TILE_K * stream->step;                                                         \
        }                                                                                                     \
    }

STREAM(AStream, A_TYPE, A_ALONG_K, TILE_M)
STREAM(BStream, B_TYPE, B_ALONG_K, TILE_N)

INLINE void put(bool along_k, int lines, local float4 *slice, const float4 *quads)
{
    const int pitch = lines / 4 + 1;
#pragma unroll
    for (int q = 0; q < QUADS(lines); q++) {
        const int2 start = quad_start(along_k, lines, q);
        if (along_k) {
            local float *to = (local float *)(slice + start.y * pitch) + start.x;
            to[0] = quads[q].x;
            to[4 * pitch] = quads[q].y;
            to[8 * pitch] = quads[q].z;
            to[12 * pitch] = quads[q].w;
        } else {
            slice[start.y * pitch + start.x / 4] = quads[q];
        }
    }
}

/* Hands the quads to the group, and fetches the next ones if there are `more`. A load that starts here is a
 * whole slice ahead of its use. At the top of the loop, NVIDIA's compiler may move it down to that use. */
INLINE void pass_on(bool aligned, bool more, AStream *a, BStream *b, local float4 *a_slice, local float4 *b_slice)
{
    put(A_ALONG_K, TILE_M, a_slice, a->quads);
    put(B_ALONG_K, TILE_N, b_slice, b->quads);
    advance(a, aligned, more);
    advance(b, aligned, more);
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* A work-item's operands for one k. */
typedef struct {
    float4 a[ITEM_M / 4], b[ITEM_N / 4];
} Factors;

/* `a` and `b` point at this work-item's first block. */
INLINE void read_factors(Factors *factors, local const float4 *a, local const float4 *b)
{
#pragma unroll
    for (int r = 0; r < ITEM_M / 4; r++)
        factors->a[r] = a[4 * r];
#pragma unroll
    for (int c = 0; c < ITEM_N / 4; c++)
        factors->b[c] = b[8 * c];
}

/* Rows run forwards and backwards in turn. Each product then shares a factor with the one before, which
 * spares a read of the register file. */
INLINE void multiply(const Factors *factors, float4 sums[ITEM_M][ITEM_N / 4])
{
#pragma unroll
    for (int r = 0; r < ITEM_M; r += 2) {
        const float2 pair = r % 4 ? factors->a[r / 4].hi : factors->a[r / 4].lo;
#pragma unroll
        for (int c = 0; c < ITEM_N / 4; c++)
            sums[r][c] += pair.x * factors->b[c];
#pragma unroll
        for (int c = ITEM_N / 4 - 1; c >= 0; c--)
            sums[r + 1][c].wzyx += pair.y * factors->b[c].wzyx;
    }
}

/* `top` and `left` place this work-item's first block in the result. */
INLINE void store_item(Result result, int top, int left, float4 sums[ITEM_M][ITEM_N / 4])
{
    if (is_plain(result, top + ROW_OF(ITEM_M - 1), left + PATCH_N - 32)) {
        global OUT_TYPE *to = result.out + (long)top * result.n + left;
        float4 biases[ITEM_N / 4];
        FOR_EACH(c, ITEM_N / 4)
            biases[c] = biases_at(result, left + 32 * c);
        EACH_QUAD(r, c)
            store4(to + (long)ROW_OF(r) * result.n + 32 * c, plain(result, sums[r][c], biases[c]));
    } else {
        EACH_QUAD(r, c)
            store_quad(result, top + ROW_OF(r), left + 32 * c, sums[r][c]);
    }
}

/* Adds the teams' tiles, which take the place of the slices. */
INLINE void store_teams(Result result, Task task, uint team, uint row, uint column, float4 sums[ITEM_M][ITEM_N / 4],
                        local float4 *tiles)
{
    const uint width = TILE_N / 4, quads = TILE_M * width;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_QUAD(r, c)
        tiles[team * quads + (row + ROW_OF(r)) * width + column / 4 + 8 * c] = sums[r][c];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint quad = get_local_id(0); quad < quads; quad += GROUP) {
        float4 total = 0.0f;
#pragma unroll
        for (int each = 0; each < TEAMS; each++)
            total += tiles[each * quads + quad];
        store_quad(result, task.row + quad / width, task.column + quad % width * 4, total);
    }
}

INLINE void gemm(bool aligned, Task task, global const A_TYPE *restrict a, long a_pitch,
                 global const B_TYPE *restrict b, long b_pitch, Result result, local float4 *slices)
{
    local float4 *a_slices = slices, *b_slices = slices + 2 * TILE_K * A_PITCH;
    const int depth = task.depth % TILE_K ? task.depth % TILE_K : min(task.depth, TILE_K);
    AStream a_stream;
    BStream b_stream;
    begin(&a_stream, aligned, a, a_pitch, result.m, task.row, task.start, depth);
    begin(&b_stream, aligned, b, b_pitch, result.n, task.column, task.start, depth);
    pass_on(aligned, task.depth > depth, &a_stream, &b_stream, a_slices, b_slices);

    const uint team = TEAMS > 1 ? (uint)get_local_id(0) / TEAM : 0, member = (uint)get_local_id(0) - team * TEAM;
    const uint patch = member / 32, seat = member % 32;
    const uint row = patch / (TILE_N / PATCH_N) * PATCH_M + (seat / 16 * 2 + seat % 2) * 4;
    const uint column = patch % (TILE_N / PATCH_N) * PATCH_N + seat / 2 % 8 * 4;
    local const float4 *a_own = a_slices + team * TEAM_K * A_PITCH + row / 4;
    local const float4 *b_own = b_slices + team * TEAM_K * B_PITCH + column / 4;

    float4 sums[ITEM_M][ITEM_N / 4];
    EACH_QUAD(r, c)
        sums[r][c] = 0.0f;

    /* `left` counts the values of k after this slice. The last turn hands on quads that nothing multiplies. */
    Factors factors[2];
    int side = 0;
    read_factors(&factors[0], a_own, b_own);
#pragma unroll 1
    for (int left = task.depth - depth; left >= 0; left -= TILE_K) {
#pragma unroll
        for (int i = 0; i < TEAM_K; i++) {
            const int next = (i + 1) % TEAM_K;
            if (next == 0) {
                side ^= TILE_K;
                pass_on(aligned, left > TILE_K, &a_stream, &b_stream, a_slices + side * A_PITCH,
                        b_slices + side * B_PITCH);
            }
            read_factors(&factors[next % 2], a_own + (side + next) * A_PITCH, b_own + (side + next) * B_PITCH);
            multiply(&factors[i % 2], sums);
        }
    }

    if (TEAMS > 1)
        store_teams(result, task, team, row, column, sums, slices);
    else
        store_item(result, task.row + row, task.column + column, sums);
}

/* The two kernels differ in one constant: whether every row of a and b is whole, aligned quads.
 *
 * They do not start early: their groups would crowd onto the compute units that come free first. */
#define GEMM_KERNEL(name, aligned)                                                                            \
    kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))                                                 \
    void name(int m, int n, int k, int span, float alpha, Batch batch, global const A_TYPE *restrict a,       \
              long a_pitch, global const B_TYPE *restrict b, long b_pitch, float beta,                        \
              global const BIAS_TYPE *bias, global OUT_TYPE *restrict out, int out_aligned,                   \
              global float4 *restrict partials)                                                               \
    {                                                                                                         \
        local float4 slices[SLICES > TEAM_TILES ? SLICES : TEAM_TILES];                                       \
        const long2 starts = starts_of(batch, get_group_id(2));                                               \
        gemm(aligned, own_task(m, n, k, span), a + starts.x, a_pitch, b + starts.y, b_pitch,                  \
             result_of(get_group_id(2), m, n, alpha, beta, bias, out, out_aligned, partials), slices);        \
    }

GEMM_KERNEL(gemm_tiled, false)
GEMM_KERNEL(gemm_tiled_aligned, true)
