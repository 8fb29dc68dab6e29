/* A reduction for CPUs; see totals.h. A group is one work-item, which takes `share` tasks.
 *
 * A task streams through its lines: its piece of each row. By columns it has a total for each of up to BLOCK
 * vectors. By rows its vectors go to `ways` totals in turn, so that no sum waits for the one before.
 */

#include "stretches.h"
#include "totals.h"

kernel IN_VECTORS
void reduce_serial(CUT, Index share, Index all_places, uint ways, OPERANDS ENDS)
{
    const uint wrap = by_rows ? ways - 1 : BLOCK - 1;
    const Index last = smaller((Index)(get_group_id(0) + 1) * share, tasks);
    long start = 0;
    Index limit = 0;
    BUFFERS(DECLARE_STRETCH)
    for (Index task = get_group_id(0) * share; task < last; task++) {
        const Index down = across > 1 ? task / across : task, matrix = parts > 1 ? down / parts : down;
        const Index column = (task - down * across) * (8 * BLOCK), begin = matrix * size + (down - matrix * parts) * span;
        const long end = smaller(begin + span, (matrix + 1) * size);
        const long length = by_rows ? span : smaller(width - column, (Index)(8 * BLOCK));
        const int vectors = by_rows ? ways : CEIL_DIV(length, 8);

        Result8 totals[BLOCK];
        for (int i = 0; i < vectors; i++)
            totals[i] = identity;
        for (long line = begin + column; line < end; line += width) {
            const long line_end = smaller(line + length, end);
            uint turn = 0;
            for (long first = line; first < line_end;) {
                if (!partials && (first < start || first + 8 > limit)) {
                    start = first, limit = all_places;
                    BUFFERS(FIND_STRETCH)
                }
                const long stop = smaller(line_end, (long)limit), before = first;
#pragma unroll 2
                for (; first + 8 <= stop; first += 8, turn++) {
                    BUFFERS(LOAD_IN_STRETCH)
                    NUMBER_TERMS(first, 1);
                    totals[turn & wrap] = combined(totals[turn & wrap], MAPPED);
                }
                if (first > before)
                    continue;

                const Places places = {(Index)first, 1, (Index)line_end};
                NUMBER_TERMS(first, 1);
                Result8 terms;
                if (first + 8 <= limit) {
                    BUFFERS(LOAD_IN_STRETCH)
                    terms = MAPPED;
                } else if (partials) {
                    terms = AS_RESULTS(load(PARTIALS, &partials_layout, places));
                } else {
                    BUFFERS(LOAD_PLACES)
                    terms = MAPPED;
                }
                totals[turn & wrap] = combined(totals[turn & wrap], EXISTS(places, 7) ? terms : padded(terms, places, identity));
                first += 8, turn++;
            }
        }

        if (by_rows) {
            Result8 total = totals[0];
            for (int i = 1; i < vectors; i++)
                total = combined(total, totals[i]);
            total = folded(total);
            WRITE(STORE_FIRST, task, total);
        } else {
            for (int i = 0; i < vectors; i++) {
                const Places places = {down * width + column + 8 * i, 1, (down + 1) * width};
                WRITE(store, places, totals[i]);
            }
        }
    }
}
