/* gemm for 16-bit operands on tensor cores that read local memory themselves.
 *
 * A work-group stays on its compute unit and computes tile after tile, walking along k in slices. It keeps
 * a ring of stages filling, across the ends of tiles. Its warpgroups share the slice of b and
 * have their own panels of a. One slice's products are in flight while the stage before is refilled.
 *
 *                                 b: TILE_N lines
 *                              +---------------+
 *                    +-------+ +---------------+
 *       warpgroup 0  | panel | |               |       a panel is 64 x 64 values
 *                    | panel | |     sums      |
 *       warpgroup 1  | panel | |               |
 *                    | panel | |               |
 *                    +-------+ +---------------+
 *
 * The grid of groups is (any, splits). splits.h says where the sums of a split go.
 *
 * TILE_M, TILE_N, TILE_K, STAGES, CREWS   can be tuned. CREWS counts the warpgroups.
 * OUT_PANELS             how many times 64 columns of the result local memory holds on their way out. May be 0.
 * A_ALONG_K, B_ALONG_K   whether k is the operand's contiguous axis.
 * OPERANDS               float16 or bfloat16.
 * FAST                   whether the tensor cores keep the sums. If not, each product is added with rounding.
 * SWAPPED                whether the host has exchanged a and b, so that the sums are the result's transpose. The tile's
 *                        columns come in finer steps than its rows, which suits a short result.
 */

#define GROUP (128 * CREWS)

#include <gpurt/pipeline.h>

#include "splits.h"

#define PANELS (TILE_M / 64 / CREWS)
#define LAYERS (TILE_K / 64)

/* In chunks of 16 bytes. A layer has 64 values of k, of a and then of b. */
#define PANEL 512
#define A_CHUNKS (8 * TILE_M)
#define B_CHUNKS (B_ALONG_K ? 8 * TILE_N : PANEL * ACROSS)
#define LAYER (A_CHUNKS + B_CHUNKS)

/* The result leaves in panels of 64 columns, of which the last may overlap the one before. */
#define ACROSS CEIL_DIV(TILE_N, 64)
#define COLUMN_OF(q) min(64 * (q), TILE_N - 64)
#define PACK(pair) (OUT_CODE == BFLOAT16 ? pack_bfloat2(pair) : gpurt_pack_half2(pair))

/* The first column and row of a tile, and its matrix. Tiles come in bands, whose groups share operands in the cache. */
INLINE int3 place_of(uint tile, int m, int n)
{
    const uint down = CEIL_DIV((uint)m, TILE_M), across = CEIL_DIV((uint)n, TILE_N), band = 1536 / TILE_M;
    const uint matrix = tile / (down * across), own = tile % (down * across);
    const uint top = own / (band * across) * band, within = own % (band * across), height = min(band, down - top);
    return (int3)(within / height * TILE_N, (top + within % height) * TILE_M, matrix);
}

/* What a tile takes of an operand. The copy engine is slow to make zeros, so lines past the edge are left as they
 * are, and spoil only sums that nothing uses. A tile at the edge has a map of its own, with fewer rows. */
typedef struct {
    global const void *matrices;
    const gpurt_tile_map *map;
    int line, lines, matrix;
} Source;

INLINE Source source_of(int size, global const void *matrices, const gpurt_tile_map *map, const gpurt_tile_map *edge,
                        int line, int extent, int matrix)
{
    const Source source = {matrices, extent - line < size ? edge : map, line, min(size, extent - line + 3 & ~3), matrix};
    return source;
}

INLINE uint layer_bytes(bool along_k, Source source) { return 128 * (along_k ? source.lines : source.lines + 63 & ~63); }

INLINE void load_layer(bool along_k, local uint4 *to, Source from, int k, local gpurt_arrival *arrival)
{
    if (along_k)
        gpurt_load_tile(to, from.matrices, from.map, (int4)(k, from.line, from.matrix, 0), arrival);
    else
#pragma unroll 1
        for (int i = 0; i < from.lines; i += 64)
            gpurt_load_tile(to + 8 * i, from.matrices, from.map, (int4)(from.line + i, k, from.matrix, 0), arrival);
}

/* Starts the copies of the slice at k. Each takes a while to start, so each has a sub-group of its own. */
INLINE void fetch(uint sub_group, local uint4 *stage, Source a, Source b, int k, local gpurt_arrival *arrival)
{
    if (sub_group >= 2 * LAYERS || get_local_id(0) % 32)
        return;
    if (sub_group == 0)
        gpurt_expect_tiles(arrival, LAYERS * (layer_bytes(A_ALONG_K, a) + layer_bytes(B_ALONG_K, b)));
    stage += sub_group / 2 * LAYER;
    k += sub_group / 2 * 64;
    if (sub_group % 2)
        load_layer(B_ALONG_K, stage + A_CHUNKS, b, k, arrival);
    else
        load_layer(A_ALONG_K, stage, a, k, arrival);
}

/* A work-item's sums come in pairs. This one lies so many columns and rows from its first. */
#define EACH_PAIR(p, c, h) FOR_EACH(p, PANELS) FOR_EACH(c, TILE_N / 8) FOR_EACH(h, 2)
#define PAIR(p, c, h) (h ? sums[p][c].hi : sums[p][c].lo)
#define EXISTS(p, c, h) (8 * c < room.x && 64 * p + 8 * h < room.y)
#define AT(row, column, pitch) (SWAPPED ? (long)(column) * (pitch) + (row) : (long)(row) * (pitch) + (column))
#define OFFSET(p, c, h, pitch) AT(64 * p + 8 * h, 8 * c, pitch)

/* All of a work-item's loads come before its first store, so that they overlap. */
INLINE void add_old(float4 sums[PANELS][TILE_N / 8], float beta, global const OUT_TYPE *out, int pitch, int2 room,
                    bool aligned)
{
    EACH_PAIR(p, c, h) {
        global const OUT_TYPE *from = out + OFFSET(p, c, h, pitch);
        float2 old = 0.0f;
        if (EXISTS(p, c, h))
            old = aligned ? load2(from) : (float2)(load1(from), load1(from + AT(0, 8 * c + 1 < room.x, pitch)));
        if (h)
            sums[p][c].hi += beta * old;
        else
            sums[p][c].lo += beta * old;
    }
}

/* `first` is the result's column that the work-item's first sum belongs to. */
INLINE void add_bias_and_activate(float4 sums[PANELS][TILE_N / 8], global const BIAS_TYPE *bias, int first, int width)
{
    FOR_EACH(p, PANELS) FOR_EACH(c, TILE_N / 8) {
        const int2 at = min(first + (SWAPPED ? 64 * p + (int2)(0, 8) : 8 * c + (int2)(0, 1)), width - 1);
        const float2 pair = (float2)(bias_at(bias, at.x), bias_at(bias, at.y));
        sums[p][c] = activated(sums[p][c] + (SWAPPED ? pair.xxyy : pair.xyxy));
    }
}

#define STORE_PAIRS(to, pitch, aligned) \
    if (!SWAPPED && (aligned)) { \
        EACH_PAIR(p, c, h) \
            if (EXISTS(p, c, h)) \
                store2(to + OFFSET(p, c, h, pitch), PAIR(p, c, h)); \
    } else { \
        EACH_PAIR(p, c, h) FOR_EACH(j, 2) \
            if (EXISTS(p, c, h) && 8 * c + j < room.x) \
                store1(to + OFFSET(p, c, h, pitch) + AT(0, j, pitch), j ? PAIR(p, c, h).y : PAIR(p, c, h).x); \
    }

/* The steps of `batch` count the matrices of the maps. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void gemm_panels(int m, int n, int k, int span, uint tiles, float alpha, Batch batch,
                 global const A_TYPE *a, const gpurt_tile_map a_map, const gpurt_tile_map a_edge,
                 global const B_TYPE *b, const gpurt_tile_map b_map, const gpurt_tile_map b_edge,
                 float beta, global const BIAS_TYPE *bias, global OUT_TYPE *out, int out_aligned, global float *partials,
                 global OUT_TYPE *tiled_out, const gpurt_tile_map out_map)
{
    local uint4 stages[STAGES * LAYERS * LAYER + OUT_PANELS * A_CHUNKS] __attribute__((aligned(1024)));
    local gpurt_arrival full[STAGES];

    const uint item = get_local_id(0), groups = get_num_groups(0), lane = item % 32;
    const uint sub_group = gpurt_shuffle(item / 32, 0); /* The compiler then knows it to be uniform. */
    const uint first_panel = sub_group / 4 * PANELS;
    const int start = get_group_id(1) * span, slices = CEIL_DIV(min(span, k - start), TILE_K);
    if (item < STAGES)
        gpurt_init_arrival(full + item);
    barrier(CLK_LOCAL_MEM_FENCE);

    /* The slice to be fetched next. */
    uint next_tile = slices ? get_group_id(0) : tiles;
    int next_slice = 0;
    int3 next = place_of(next_tile, m, n);
    int2 matrices = convert_int2(starts_of(batch, next.z));

#define FETCH(stage) \
    if (next_tile < tiles) { \
        fetch(sub_group, stages + stage * LAYERS * LAYER, \
              source_of(TILE_M, a, &a_map, &a_edge, next.y, m, matrices.x), \
              source_of(TILE_N, b, &b_map, &b_edge, next.x, n, matrices.y), \
              start + next_slice * TILE_K, full + stage); \
        if (++next_slice == slices) { \
            next_slice = 0; \
            next = place_of(next_tile += groups, m, n); \
            matrices = convert_int2(starts_of(batch, next.z)); \
        } \
    }

#pragma unroll 1
    for (uint stage = 0; stage < STAGES - 1; stage++)
        FETCH(stage)

    uint stage = 0, spent = STAGES - 1, round = 0;
#pragma unroll 1
    for (uint tile = get_group_id(0); tile < tiles; tile += groups) {
        float4 sums[PANELS][TILE_N / 8];
        FOR_EACH(p, PANELS) FOR_EACH(c, TILE_N / 8)
            sums[p][c] = 0.0f;

#pragma unroll 1
        for (int slice = 0; slice < slices; slice++) {
            gpurt_await_tiles(full + stage, round);
            FOR_EACH(l, LAYERS) FOR_EACH(p, PANELS) {
                local const uint4 *layer = stages + (stage * LAYERS + l) * LAYER;
                local const uint4 *own = layer + (first_panel + p) * PANEL;
#if FAST
                gpurt_start_product(OPERANDS, TILE_N, sums[p], true, own, A_ALONG_K, layer + A_CHUNKS, B_ALONG_K);
#else
                float4 product[TILE_N / 8];
                gpurt_start_product(OPERANDS, TILE_N, product, false, own, A_ALONG_K, layer + A_CHUNKS, B_ALONG_K);
                gpurt_wait_products(0);
                gpurt_take_sums(TILE_N, product);
                FOR_EACH(c, TILE_N / 8)
                    sums[p][c] += product[c];
#endif
            }
            gpurt_wait_products(LAYERS * PANELS);
            barrier(CLK_LOCAL_MEM_FENCE);
            FETCH(spent)
            spent = stage;
            stage = stage == STAGES - 1 ? 0 : stage + 1;
            round += stage == 0;
        }

        const int3 at = place_of(tile, m, n);
        const int row = first_panel * 64 + sub_group % 4 * 16 + lane / 4, column = lane % 4 * 2;
        int2 room = (int2)(n - at.x - column, m - at.y - row);
        gpurt_wait_products(0);
        FOR_EACH(p, PANELS) {
            gpurt_take_sums(TILE_N, sums[p]);
            FOR_EACH(c, TILE_N / 8)
                sums[p][c] *= alpha;
        }

        const int height = SWAPPED ? n : m, width = SWAPPED ? m : n;
        if (partials) {
            const long part = (long)at.z * get_num_groups(1) + get_group_id(1), pitch = 4 * CEIL_DIV(width, 4);
            global float *to = partials + part * height * pitch + AT(at.y + row, at.x + column, pitch);
            room += (SWAPPED ? (int2)(0, 1) : (int2)(1, 0)) * (int)(pitch - width);
            STORE_PAIRS(to, pitch, true)
            continue;
        }
        global OUT_TYPE *to = out + (long)at.z * m * n + AT(at.y + row, at.x + column, width);
        if (beta != 0.0f && !SWAPPED && out_aligned)
            add_old(sums, beta, to, width, room, true);
        else if (beta != 0.0f)
            add_old(sums, beta, to, width, room, false);
        add_bias_and_activate(sums, bias, SWAPPED ? at.y + row : at.x + column, width);

#if OUT_PANELS
        if (tiled_out) {
            local uint4 *leaving = stages + STAGES * LAYERS * LAYER;
            FOR_EACH(pass, CEIL_DIV(ACROSS, OUT_PANELS)) {
                const int first = pass * OUT_PANELS, count = min(OUT_PANELS, ACROSS - first);
                if (item == 0)
                    gpurt_finish_stores();
                barrier(CLK_LOCAL_MEM_FENCE);
                FOR_EACH(q, count) FOR_EACH(p, PANELS) FOR_EACH(c, 8) FOR_EACH(h, 2) {
                    local uint4 *chunk = leaving + q * A_CHUNKS + 8 * (row + 64 * p + 8 * h) + (c ^ lane / 4);
                    ((local uint *)chunk)[lane % 4] = PACK(PAIR(p, COLUMN_OF(first + q) / 8 + c, h));
                }
                barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
                if (item == 0)
                    FOR_EACH(q, count)
                        gpurt_store_tile(tiled_out, &out_map, (int4)(at.x + COLUMN_OF(first + q), at.yz, 0),
                                         leaving + q * A_CHUNKS);
            }
            continue;
        }
#endif
        STORE_PAIRS(to, width, out_aligned)
    }
    if (OUT_PANELS && item == 0)
        gpurt_finish_stores();
}
