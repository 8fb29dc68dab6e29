/* The norms and softmax, for GPUs. One work-group takes one row, in vectors of eight elements:
 *
 *     | items 0..31: KEPT chunks | items 32..63: KEPT chunks | ... | all items, in turns ...
 *     <------ `held` chunks of 256 elements, kept in registers ----> <- the rest, read again for each pass
 *
 * So a row that the group can hold is read once, and a longer one needs no more registers. A work-item's
 * vectors lie at constant distances, so one address serves them all. Each work-item writes only what it alone
 * reads, so out may be x.
 *
 * With TEAMS, for short rows, a group takes several. Each goes to a team of `held` neighbours in one sub-group,
 * which hold all of it and meet no barrier.
 *
 * KEPT     the most vectors that a work-item holds.
 * GROUP    the most work-items that a group may have.
 */

#include "spots.h"
#include "scaling.h"

#if TEAMS

/* A team past the last row has no columns, but takes part in the shuffles. */
#define FIND_ROW                                                                                   \
    const int team = held, member = get_local_id(0) & (team - 1);                                  \
    const long row = ((first_group + get_group_id(0)) * GROUP + get_local_id(0)) >> popcount(team - 1); \
    const long start = row * width;                                                                \
    const int n = row < rows ? width : 0

#define HELD(i) (SPACED ? spot_at(8 * i * team, member, team) : spot_at(0, member + i * team, n / 8))
#define HOLDS(i) exists(HELD(i), n)
#define FOR_THE_REST(spot) for (const Spot spot = HELD(0); false;)

INLINE float over_team(float x, int team, bool adding)
{
    for (int mask = 1; mask < team; mask *= 2) {
        const float other = gpurt_shuffle_xor(x, mask);
        x = adding ? x + other : fmax(x, other);
    }
    return x;
}
#define ROW_SUM(x) over_team(x, team, true)
#define ROW_MAX(x) over_team(x, team, false)
#define SCRATCH local float *const scratch = 0

/* The teams of a sub-group shuffle together, so they must all take the same path. */
INLINE bool in_any_team(uint condition, int team)
{
    for (int mask = team; mask < gpurt_sub_group_size(); mask *= 2)
        condition |= gpurt_shuffle_xor(condition, mask);
    return condition;
}
#define ANY_ROW(condition) in_any_team(condition, team)

#else

#define CHUNK (32 * 8)
#define FIRST_CHUNK ((int)get_local_id(0) / 32 * KEPT)

#define SCRATCH local float scratch[GROUP]
#define FIND_ROW const long start = (first_group + get_group_id(0)) * width; const int n = width

INLINE Spot turn_from(int run, int n)
{
    const int items = get_local_size(0);
    return spot_at(run, get_local_id(0), SPACED ? items : smaller(items, (n - run) >> 3));
}

#define HELD(i) spot_at(CHUNK * (FIRST_CHUNK + i), get_local_id(0) % 32, 32)
#define HOLDS(i) (FIRST_CHUNK + i < held)
#define FOR_THE_REST(spot) \
    _Pragma("unroll 1")    \
    for (Spot spot = turn_from(CHUNK * held, n); exists(spot, n); spot = turn_from(spot.run + 8 * (int)get_local_size(0), n))
#define ROW_SUM(x) gpurt_work_group_sum(x, scratch)
#define ROW_MAX(x) gpurt_work_group_max(x, scratch)
#define ANY_ROW(condition) (condition)

#endif

#define FOR_EACH_HELD(i) FOR_EACH(i, KEPT) if (HOLDS(i))

#define HOLD(kept)                                      \
    Packed packed[KEPT];                                \
    FOR_EACH_HELD(i)                                    \
        packed[i] = load_packed(x + start, HELD(i), n); \
    FOR_EACH_HELD(i)                                    \
        kept[i] = unpacked(packed[i])

#define READ(spot) unpacked(load_packed(x + start, spot, n))
#define WRITE(spot, values) store_spot(out + start, spot, n, values)

#define ROW_PARAMETERS long first_group, long rows, int width, int held, global const X_TYPE *x
#define NORM_PARAMETERS ROW_PARAMETERS, global const WEIGHT_TYPE *weight
#define NORM_ARGUMENTS first_group, rows, width, held, x, weight

/* Adding -0 changes no value, not even a zero's sign. */
#define AFFINE(spot, normal) ((normal) * load_spot(weight, spot, n) + (centring ? load_spot(bias, spot, n) : -0.0f))

/* Runs `step` on the work-item's vectors one at a time, as the `values` at `spot`. */
#define STREAM(step)                                                   \
    _Pragma("unroll 1") for (int i = 0; i < KEPT; i++) if (HOLDS(i)) { \
        const Spot spot = HELD(i);                                     \
        const float8 values = READ(spot);                              \
        step;                                                          \
    }                                                                  \
    FOR_THE_REST(spot) {                                               \
        const float8 values = READ(spot);                              \
        step;                                                          \
    }

/* Nothing is kept, since the registers that this needs would be taken from every row. */
INLINE void rescaled_norm(NORM_PARAMETERS, global const BIAS_TYPE *bias, float eps, global OUT_TYPE *out,
                          local float *scratch, bool centring)
{
    FIND_ROW;
    float top = sqrt(eps), sum = 0.0f, squares = 0.0f;
    STREAM(top = fmax(top, max8(fabs(values))))
    const float scale = scale_for(ROW_MAX(top));
    STREAM(sum += sum8(values * scale))
    const float mean = centring ? ROW_SUM(sum) / width : 0.0f;
    STREAM(const float8 centred = filled(values * scale - mean, spot, n, 0.0f); squares += sum8(centred * centred))
    const float factor = rsqrt(ROW_SUM(squares) / width + scaled_eps(eps, scale));
    STREAM(WRITE(spot, AFFINE(spot, (values * scale - mean) * factor)))
}

/* layernorm if `centring`, and else rmsnorm. */
INLINE void norm(NORM_PARAMETERS, global const BIAS_TYPE *bias, float eps, global OUT_TYPE *out,
                 local float *scratch, bool centring)
{
    FIND_ROW;
    float8 kept[KEPT];
    float sum = 0.0f, squares = 0.0f, mean = 0.0f;
    HOLD(kept);
    if (centring) {
        FOR_THE_REST(spot)
            sum += sum8(READ(spot));
        FOR_EACH_HELD(i)
            sum += sum8(kept[i]);
        mean = ROW_SUM(sum) / width;
    }

    /* The variance takes a pass of its own: the mean square less the squared mean would cancel. */
    FOR_THE_REST(spot) {
        const float8 centred = centring ? filled(READ(spot) - mean, spot, n, 0.0f) : READ(spot);
        squares += sum8(centred * centred);
    }
    FOR_EACH_HELD(i) {
        kept[i] = centring ? filled(kept[i] - mean, HELD(i), n, 0.0f) : kept[i];
        squares += sum8(kept[i] * kept[i]);
    }
    const float spread = ROW_SUM(squares) / width + eps, factor = rsqrt(spread);

    if (X_CODE != FLOAT16 && ANY_ROW(n && !is_in_range(spread))) {
        rescaled_norm(NORM_ARGUMENTS, bias, eps, out, scratch, centring);
        return;
    }
    FOR_EACH_HELD(i)
        kept[i] = AFFINE(HELD(i), kept[i] * factor);
    FOR_EACH_HELD(i)
        WRITE(HELD(i), kept[i]);
    FOR_THE_REST(spot)
        WRITE(spot, AFFINE(spot, (READ(spot) - mean) * factor));
}

/* A lone row would wait for its weights after its sum, with nothing else to do. */
#define PREFETCH_WEIGHT \
    if (!SPACED && !TEAMS && get_global_id(0) == 0) \
        gpurt_prefetch((global const uint4 *)weight, width / 8 * sizeof(WEIGHT_TYPE) / 2)

kernel IN_VECTORS void rmsnorm(NORM_PARAMETERS, float eps, global OUT_TYPE *out)
{
    SCRATCH;
    PREFETCH_WEIGHT;
    gpurt_await_earlier_launch();
    norm(NORM_ARGUMENTS, 0, eps, out, scratch, false);
}

kernel IN_VECTORS void layernorm(NORM_PARAMETERS, global const BIAS_TYPE *bias, float eps, global OUT_TYPE *out)
{
    SCRATCH;
    PREFETCH_WEIGHT;
    gpurt_await_earlier_launch();
    norm(NORM_ARGUMENTS, bias, eps, out, scratch, true);
}

/* The maximum may pass over a NaN; the sum then spreads it to the whole row. */
kernel IN_VECTORS void softmax(ROW_PARAMETERS, global OUT_TYPE *out)
{
    SCRATCH;
    gpurt_await_earlier_launch();
#if TEAMS || SPACED
    FIND_ROW;
    const int edge = 0, has_edge = false;
#else
    /* The row may have any length. Its aligned vectors stand for it, and each other element goes to a work-item. */
    const long row_start = (first_group + get_group_id(0)) * width;
    const int head = -row_start & 7, n = (width - head) & ~7, item = get_local_id(0);
    const int edge = item < head ? item - head : n + item - head, has_edge = item < width - n;
    const long start = row_start + head;
#endif
    float8 kept[KEPT];
    const float at_edge = has_edge ? load1(x + start + edge) : -INFINITY;
    HOLD(kept);
    float top = at_edge;
    FOR_THE_REST(spot)
        top = fmax(top, max8(filled(READ(spot), spot, n, -INFINITY)));
    FOR_EACH_HELD(i) {
        kept[i] = filled(kept[i], HELD(i), n, -INFINITY);
        top = fmax(top, max8(kept[i]));
    }
    top = ROW_MAX(top);

    float sum = has_edge ? exp(at_edge - top) : 0.0f;
    FOR_EACH_HELD(i) {
        kept[i] = only_promised(exp(kept[i] - top));
        sum += sum8(kept[i]);
    }
    FOR_THE_REST(spot)
        sum += sum8(exp(filled(READ(spot), spot, n, -INFINITY) - top));
    const float factor = 1.0f / ROW_SUM(sum);

    if (has_edge)
        store1(out + start + edge, exp(at_edge - top) * factor);
    FOR_EACH_HELD(i)
        WRITE(HELD(i), kept[i] * factor);
    FOR_THE_REST(spot)
        WRITE(spot, exp(READ(spot) - top) * factor);
}
