/* out = MAP(operands), for GPUs, at each of `size` places. out may be an operand: a work-item reads all of its
 * places before it writes one.
 *
 * GROUP    the work-items in a group.
 */

#include "runs.h"

/* A group takes RUNS * GROUP runs. Places that are left over go to the last group, one to a work-item. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void map_runs(Index first_group, Index whole_groups, Index size, OPERANDS global void *out, const Layout out_layout)
{
    gpurt_await_earlier_launch();
    const Index group = first_group + get_group_id(0), item = get_local_id(0), in_runs = size / RUN * RUN;
    const bool whole = group < whole_groups;
    const Places places = {whole ? (group * (RUNS * GROUP) + item) * RUN : in_runs + item, GROUP * RUN,
                           whole ? in_runs : size};
    if (!EXISTS(places, 0))
        return;
    const Index8 all = places.first + COMPONENTS * places.spacing, starts = all < places.end ? all : (Index8)places.first;
    LOAD_RUNS
    const Index8 at = offset_of(&out_layout, all);
    FOR_EACH(i, RUNS) {
        BUFFERS(DECODE_RUN)
        const VECTOR_OF(OUT_BITS) bits = encoded(MAPPED);
        if (whole && EXISTS(places, i))
            store_run((global OUT_BITS *)out + of_run(at, i), bits);
        else if (i == 0)
            ((global OUT_BITS *)out)[at.s0] = bits.s0;
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void map_spaced(Index first_group, Index size, OPERANDS global void *out, const Layout out_layout)
{
    gpurt_await_earlier_launch();
    const Places places = {(first_group + (Index)get_group_id(0)) * (8 * GROUP) + (Index)get_local_id(0), GROUP, size};
    if (!EXISTS(places, 0))
        return;
    BUFFERS(FIND_SPACED)
    BUFFERS(LOAD_SPACED)
    scatter((global OUT_BITS *)out, &out_layout, places, encoded(MAPPED));
}
