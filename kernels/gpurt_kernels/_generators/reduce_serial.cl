/* A reduction for CPUs; see totals.h. A group is one work-item, which takes `share` tasks.
 *
 * A task streams through its lines: its piece of each row. By columns it has a total for each of up to BLOCK
 * vectors. By rows it has one, and combines four vectors among themselves first, which need not wait for that.
 */

#include "stretches.h"
#include "totals.h"

#define PREFETCH_AHEAD(name, Bits, Value, decoder) prefetch_ahead(name##_start + (here - start));

kernel IN_VECTORS
void reduce_serial(CUT, Index share, Index all_places, OPERANDS ENDS)
{
    const bool stretched = !partials BUFFERS(AND_HAS_STRETCHES);
    const Index last = smaller((Index)(get_group_id(0) + 1) * share, tasks);
    long start = 0;
    Index limit = 0;
    BUFFERS(DECLARE_STRETCH)
    for (Index task = get_group_id(0) * share; task < last; task++) {
        const Index down = across > 1 ? task / across : task, matrix = parts > 1 ? down / parts : down;
        const Index column = (task - down * across) * (8 * BLOCK), begin = matrix * size + (down - matrix * parts) * span;
        const long end = smaller(begin + span, (matrix + 1) * size);
        const long length = by_rows ? span : smaller(width - column, (Index)(8 * BLOCK));
        const int vectors = by_rows ? 0 : CEIL_DIV(length, 8);

        Result8 total = identity, totals[BLOCK];
        for (int i = 0; i < vectors; i++)
            totals[i] = identity;
        for (long line = begin + column; line < end; line += width) {
            const long line_end = smaller(line + length, end);
            for (long first = line, turn = 0; first < line_end; first += 8, turn++) {
                if (stretched && (first < start || first + 8 > limit)) {
                    start = first, limit = all_places;
                    BUFFERS(FIND_STRETCH)
                }
                const long stop = smaller(line_end, (long)limit);
                for (; first + 32 <= stop; first += 32, turn += 4) {
                    Result8 four[4];
                    FOR_EACH(i, 4) {
                        const long here = first + 8 * i;
                        BUFFERS(LOAD_IN_STRETCH)
                        NUMBER_TERMS(here, 1);
                        four[i] = MAPPED;
                        if (i % 2 == 0) {
                            BUFFERS(PREFETCH_AHEAD)
                        }
                    }
                    if (by_rows)
                        total = combined(total, combined(combined(four[0], four[1]), combined(four[2], four[3])));
                    else
                        FOR_EACH(i, 4) totals[turn + i] = combined(totals[turn + i], four[i]);
                }
                for (; by_rows && first + 8 <= stop; first += 8) {
                    const long here = first;
                    BUFFERS(LOAD_IN_STRETCH)
                    NUMBER_TERMS(here, 1);
                    total = combined(total, MAPPED);
                }
                if (first == line_end)
                    break;

                const Places places = {(Index)first, 1, (Index)line_end};
                NUMBER_TERMS(first, 1);
                Result8 terms;
                if (first + 8 <= limit) {
                    const long here = first;
                    BUFFERS(LOAD_IN_STRETCH)
                    terms = MAPPED;
                } else if (partials) {
                    terms = AS_RESULTS(load(PARTIALS, &partials_layout, places));
                } else {
                    BUFFERS(LOAD_PLACES)
                    terms = MAPPED;
                }
                terms = EXISTS(places, 7) ? terms : padded(terms, places, identity);
                if (by_rows)
                    total = combined(total, terms);
                else
                    totals[turn] = combined(totals[turn], terms);
            }
        }

        if (by_rows) {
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
