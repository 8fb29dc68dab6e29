"""How a reduction's terms are arranged, and shared out among work-items. totals.h explains the fields."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from gpurt import Buffer
from gpurt_kernels._generators.layouts import Shape, outermost_first, strides_in
from gpurt_kernels._launching import ceil_div, power_of_two

_MOST_DEPTH = 128
"""The terms that one total takes in turn, which bounds its error."""

_LEAST_ROW, _LEAST_COLUMNS = 16, 32
"""Fewer would leave vectors mostly idle. All results are then taken as columns."""

_NARROW = 256
"""Columns under which a tall matrix is folded."""

_ITEMS_PER_UNIT = 1024
_LEAST_DEPTH, _USUAL_DEPTH, _UNSPLIT_DEPTH = 4, 16, 16
"""A work-item's vectors: what it loads at once, what repays its tree, and what beats another launch."""

_SIDE_BY_SIDE, _SPACED_SIDE_BY_SIDE, _LEAST_TEAM = 8, 32, 4
"""Neighbouring work-items that read one row, so that they use whole lines of the cache."""


@dataclass(frozen=True)
class Problem:
    """The places as [matrices][terms][columns], through the axes `order`. Those `by_rows` have one column."""

    kept: list[int]
    order: list[int]
    matrices: int
    terms: int
    columns: int
    by_rows: bool

    @classmethod
    def of(cls, lead: Buffer, shape: Shape, axes: Collection[int], *, by_rows: bool = False) -> Self:
        """So that `lead` is read in the order in which it lies, unless that leaves vectors mostly idle."""

        def size_of(some: list[int]) -> int:
            return math.prod(shape[axis] for axis in some)

        order = outermost_first((axis for axis, n in enumerate(shape) if n != 1), strides_in(lead, shape))
        kept, gone = ([axis for axis in order if (axis in axes) is wanted] for wanted in (False, True))
        inner = [] if by_rows else order[order.index(gone[-1]) + 1 :] if gone else kept
        terms = size_of(gone)
        by_rows = by_rows or (not inner and (terms >= (_LEAST_ROW if kept else 1) or terms == 8))
        if not by_rows and size_of(inner) < _LEAST_COLUMNS and size_of(inner) % 8 and terms <= _MOST_DEPTH:
            inner = kept
        outer = kept[: len(kept) - len(inner)]
        return cls(kept, outer + gone + inner, size_of(outer), terms, size_of(inner), by_rows)

    @property
    def size(self) -> int:
        return self.terms * self.columns

    @property
    def fold(self) -> int:
        """A tall and narrow matrix is read as one so many times as wide, with whole vectors in a row."""
        is_folded = self.columns < _NARROW and self.terms > _MOST_DEPTH
        return 8 // math.gcd(self.columns, 8) if is_folded else 1


@dataclass(frozen=True)
class Cut:
    """A result gets `partials`."""

    width: int
    span: int
    parts: int
    across: int
    team: int
    partials: int


def serial_cut(problem: Problem, block: int) -> Cut:
    if problem.by_rows:
        return _of_rows(problem, 1, ceil_div(problem.terms, 32 * _MOST_DEPTH))
    fold = problem.fold
    fold *= max(_NARROW // max(problem.columns * fold, 1), 1) if problem.terms > _MOST_DEPTH else 1
    return _of_columns(problem, fold, 8 * block, 1, ceil_div(problem.terms, fold * _MOST_DEPTH))


def group_cut(problem: Problem, group: int, units: int, *, is_spaced: bool) -> Cut:
    fold = problem.fold
    if problem.by_rows:
        vectors = ceil_div(problem.terms, 8)
        least, most = min(power_of_two(vectors // 2), _LEAST_TEAM, group), group
    else:
        vectors, across = ceil_div(problem.terms, fold), ceil_div(problem.columns * fold, 8)
        side_by_side = min(power_of_two(across), _SPACED_SIDE_BY_SIDE if is_spaced else _SIDE_BY_SIDE)
        least, most = 1, max(group // side_by_side, 1)

    # This many vectors for each work-item would fill the device once.
    filling = problem.matrices * problem.size // (8 * _ITEMS_PER_UNIT * units)
    hurry = 2 if is_spaced else 1  # Spaced vectors are loaded one at a time.
    depth = min(max(filling, _LEAST_DEPTH // hurry), _USUAL_DEPTH)
    team = min(max(power_of_two(ceil_div(vectors, depth)), least), most)
    is_split = ceil_div(vectors, team) > min(max(2 * filling, _UNSPLIT_DEPTH // hurry), _MOST_DEPTH)
    parts = ceil_div(vectors, team * depth) if is_split else 1
    return _of_rows(problem, team, parts) if problem.by_rows else _of_columns(problem, fold, 8, team, parts)


def _of_rows(problem: Problem, team: int, parts: int) -> Cut:
    span = 8 * team * max(ceil_div(problem.terms, 8 * team * max(parts, 1)), 1)
    parts = max(ceil_div(problem.terms, span), 1)
    return Cut(problem.terms, span, parts, 1, team, parts)


def _of_columns(problem: Problem, fold: int, columns_a_task: int, team: int, parts: int) -> Cut:
    width, rows = problem.columns * fold, ceil_div(problem.terms, fold)
    height = max(ceil_div(rows, max(parts, 1)), 1)
    parts = max(ceil_div(rows, height), 1)
    return Cut(width, height * width, parts, ceil_div(width, columns_a_task), team, parts * fold)
