/* What both kernels of a reduction share. The places are matrices of `size`, in rows of `width`.
 *
 *     by rows: a matrix is one row,            by columns: a task is some columns
 *     and a task is a part of it               of one part, and `across` lie side by side
 *     +---------+---------+-----+              +-----+-----+-----+
 *     | task 0  | task 1  |  2  |              |  0  |  1  |  2  |  part 0
 *     +---------+---------+-----+              +-----+-----+-----+
 *                                              |  3  |  4  |  5  |  part 1
 *
 * A matrix has `parts` of `span` places. Unless this launch `is_last`, out gets the Results of each part, and a
 * later launch combines those `partials` in place of the operands. The order depends on shapes and strides alone,
 * so every run gives the same bits.
 *
 * COMBINE, COMBINE_PARAMETERS(Floats)    the formula. With COMBINE_IN_VECTORS it takes eight pairs at once.
 * RESULT_BITS  the Bits of a Result.
 * IS_MEAN      whether to divide by `count` at the end.
 */

#define CUT Index tasks, Index size, Index width, Index span, Index parts, Index across, int by_rows
#define ENDS Result identity, Result count, global const void *partials, const Layout partials_layout, int is_last, \
             global void *out, const Layout out_layout

#if COMBINE_IN_VECTORS
INLINE float8 combined(COMBINE_PARAMETERS(float8)) { return COMBINE; }
#else
INLINE Result combine(COMBINE_PARAMETERS(float)) { return COMBINE; }
#define COMBINE_COMPONENT(i) left.s##i = combine(left.s##i, right.s##i);
INLINE Result8 combined(Result8 left, Result8 right)
{
    EACH_COMPONENT(COMBINE_COMPONENT)
    return left;
}
#endif

INLINE Result folded(Result8 totals)
{
    totals = combined(totals, totals.s45670123);
    totals = combined(totals, totals.s23016745);
    return combined(totals, totals.s10325476).s0;
}

#define PAD_COMPONENT(i) terms.s##i = EXISTS(places, i) ? terms.s##i : identity;
INLINE Result8 padded(Result8 terms, Places places, Result identity)
{
    EACH_COMPONENT(PAD_COMPONENT)
    return terms;
}

/* Declares `index`, which a formula may take: where in its row each term is. */
#define NUMBER_TERMS(first, spacing) const Index8 index = (Index)(first) - matrix * size + COMPONENTS * (spacing)

#define PARTIALS ((global const RESULT_BITS *)partials)
#define AS_RESULTS(bits) AS(VECTOR_OF(Result), bits)

#define WRITE(store, places, totals)                                                               \
    if (is_last)                                                                                   \
        store((global OUT_BITS *)out, &out_layout, places, encoded(IS_MEAN ? totals / count : totals)); \
    else                                                                                           \
        store((global RESULT_BITS *)out, &out_layout, places, AS(VECTOR_OF(RESULT_BITS), totals))

#define STORE_FIRST(p, layout, place, bits) (p)[offset_of(layout, place)] = (bits).s0
