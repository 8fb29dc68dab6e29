/* A reduction for GPUs; see totals.h. By columns, a task is eight of them.
 *
 * A `team` of work-items shares a task: each takes every team-th vector, and then they combine theirs as a tree.
 * A vector's places are neighbours unless it `is_spaced`. They then begin at a multiple of eight, wherever the
 * part does, and are loaded `in_runs` if the addresses allow. What lies before and behind those is taken last.
 *
 * GROUP    the work-items in a group, a power of two, as a team's are.
 */

#include "runs.h"
#include "totals.h"

#define STORE_RUN(p, layout, place, bits) store_run(p + offset_of(layout, place), bits)
#define SHARE_COMPONENT(i) shared[i * GROUP + item] = totals.s##i;
#define FETCH_COMPONENT(i) others.s##i = shared[i * GROUP + partner];

/* The first member gets the team's totals. By rows only the first component counts. */
INLINE Result8 over_team(Result8 totals, uint team, uint member, uint distance, bool by_rows, local Result *shared)
{
    const uint item = get_local_id(0);
    for (uint rest = team / 2; rest; rest /= 2) {
        const uint partner = item + rest * distance;
        if (member >= rest && member < 2 * rest) {
            if (by_rows) {
                SHARE_COMPONENT(0)
            } else {
                EACH_COMPONENT(SHARE_COMPONENT)
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (member < rest) {
            if (by_rows) {
                totals.s0 = combined((Result8)totals.s0, (Result8)shared[partner]).s0;
            } else {
                Result8 others;
                EACH_COMPONENT(FETCH_COMPONENT)
                totals = combined(totals, others);
            }
        }
    }
    return totals;
}

kernel IN_VECTORS __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void reduce_groups(Index first_group, CUT, uint team_bits, int is_spaced, int in_runs, int stores_runs, OPERANDS ENDS)
{
    local Result shared[8 * GROUP];
    gpurt_await_earlier_launch();

    /* Neighbouring work-items take neighbouring places either way. */
    const uint team = 1 << team_bits, teams = GROUP >> team_bits, item = get_local_id(0);
    const uint member = by_rows ? item & (team - 1) : item * team / GROUP;
    const Index task = (first_group + get_group_id(0)) * teams + (by_rows ? item >> team_bits : item & (teams - 1));
    const Index down = across > 1 ? task / across : task, matrix = parts > 1 ? down / parts : down;
    const Index spacing = !is_spaced ? 1 : by_rows ? team : across, pitch = is_spaced ? 1 : 8;
    const Index column = (task - down * across) * pitch, begin = matrix * size + (down - matrix * parts) * span;
    const Index part_end = task < tasks ? smaller(begin + span, (matrix + 1) * size) : begin;
    const Index low = is_spaced ? begin : smaller((begin + 7) / 8 * 8, part_end);
    const Index high = is_spaced ? part_end : part_end - (part_end - low) % 8;

    const bool has_head = member == 0 && begin < low;
    const bool has_tail = member == team - 1 && high < part_end && (by_rows || (high - begin) % width == column);
    bool has_edge = has_head || has_tail;

    Result8 totals = identity;
    const long step = (long)team * (by_rows ? 8 : width);
    long first = (long)low + column + (long)member * (by_rows ? pitch : width), end = high;
    for (const bool whole = true; in_runs && first < end; first += RUNS * step) {
#define START(i) (Index)(first + i * step < end ? first + i * step : first)
        const Index8 starts = (Index8)(START(0), START(1), START(2), START(3), 0, 0, 0, 0);
        LOAD_RUNS
        FOR_EACH(i, RUNS) {
            BUFFERS(DECODE_RUN)
            NUMBER_TERMS(of_run(starts, i), 1);
            if (first + i * step < end)
                totals = combined(totals, MAPPED);
        }
    }
    _Pragma("unroll 1") for (; first < end || has_edge; first += step) {
        if (first >= end) {
            first = has_head ? begin : high;
            end = has_head ? low : part_end;
            has_edge = false;
        }
        const Places places = {(Index)first, spacing, smaller((Index)first + width - column, (Index)end)};
        Result8 terms;
        if (partials) {
            terms = AS_RESULTS(gather(PARTIALS, offsets_of(&partials_layout, places)));
        } else {
            BUFFERS(FIND_SPACED)
            BUFFERS(LOAD_SPACED)
            NUMBER_TERMS(first, spacing);
            terms = MAPPED;
        }
        totals = combined(totals, padded(terms, places, identity));
    }

    if (by_rows)
        totals.s0 = folded(totals);
    totals = over_team(totals, team, member, by_rows ? 1 : teams, by_rows, shared);
    if (member || task >= tasks)
        return;
    const Places places = {down * width + column, spacing, (down + 1) * width};
    if (by_rows) {
        WRITE(STORE_FIRST, task, totals);
    } else if (stores_runs) {
        WRITE(STORE_RUN, places.first, totals);
    } else {
        WRITE(scatter, places, totals);
    }
}
