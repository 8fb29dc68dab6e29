/* out = MAP(operands), for GPUs, at each of `size` places. out may be an operand: a work-item reads all of its
 * places before it writes one.
 *
 * GROUP    the work-items in a group.
 */

#define RUNS 1
#include "runs.h"

/* A work-item takes one run. Places that are left over go to a last group, one to a work-item. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void map_runs(Index first_group, Index whole_groups, Index size, OPERANDS global void *out, const Layout out_layout)
{
    gpurt_await_earlier_launch();
    const Index group = first_group + get_group_id(0), item = get_local_id(0), in_runs = size / RUN * RUN;
    const bool whole = group < whole_groups;
    const Index place = whole ? (group * GROUP + item) * RUN : in_runs + item, i = 0;
    if (place >= (whole ? in_runs : size))
        return;
    const Index8 starts = place;
    LOAD_RUNS
    global OUT_BITS *to = (global OUT_BITS *)out + offset_of(&out_layout, place);
    BUFFERS(DECODE_RUN)
    const VECTOR_OF(OUT_BITS) bits = encoded(MAPPED);
    if (whole)
        store_run(to, bits);
    else
        *to = bits.s0;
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
