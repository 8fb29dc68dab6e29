"""Where a buffer keeps each place of a kernel's work, as "layouts.h" is told of it."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gpurt import ArgumentError, Buffer

Shape = tuple[int, ...]

_USUAL_RANK = 5
"""Besides the outermost axis. A layout with more needs a build of its own."""

_HUGE = 2**31


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes))
    padded = ((1,) * (rank - len(shape)) + shape for shape in shapes)
    axes = [set(sizes) - {1} for sizes in zip(*padded, strict=True)]
    if any(len(sizes) > 1 for sizes in axes):
        listed = " and ".join(map(str, shapes))
        raise ArgumentError(
            f"shapes {listed} do not broadcast; from the last axis back, sizes must be equal or 1"
        )
    return tuple(max(sizes, default=1) for sizes in axes)


def strides_in(buffer: Buffer, shape: Shape) -> Shape:
    """In elements, along each axis of a shape that the buffer broadcasts to."""
    own = (
        0 if n == 1 else s // buffer.dtype.itemsize for n, s in zip(buffer.shape, buffer.strides, strict=True)
    )
    return (0,) * (len(shape) - buffer.ndim) + tuple(own)


def outermost_first(axes: Iterable[int], strides: Shape) -> list[int]:
    """In the order in which a buffer with these strides is read best."""
    return sorted(axes, key=lambda axis: -abs(strides[axis]) or -math.inf)


@dataclass(frozen=True)
class Layout:
    """`axes` are sizes with their strides, innermost first, and merged where they can be."""

    memory: Buffer
    start: int
    axes: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, buffer: Buffer, shape: Shape, order: Sequence[int]) -> Self:
        """For places that run through the axes `order` of `shape`, outermost first."""
        strides, axes = strides_in(buffer, shape), [(1, 1)]
        for axis in reversed(order if buffer.size else ()):
            size, stride = axes[-1]
            if size == 1:
                axes[-1] = shape[axis], strides[axis]
            elif strides[axis] == size * stride:
                axes[-1] = size * shape[axis], stride
            elif shape[axis] > 1:
                axes.append((shape[axis], strides[axis]))
        return cls(*buffer.span(), tuple(axes) if all(size for size, _ in axes) else ((0, 1),))

    def has_runs(self, run: int) -> bool:
        """Whether the places fall into runs: one repeated element, or neighbours in step with `run`."""
        (size, step), *outer = self.axes
        if outer and size % run:
            return False
        return step == 0 or (step == 1 and not any(stride % run for _, stride in outer))

    def has_aligned_runs(self, run: int) -> bool:
        is_aligned = self.memory.alignment >= run * self.memory.dtype.itemsize and self.start % run == 0
        return self.has_runs(run) and (is_aligned or self.axes[0][1] == 0)


@dataclass(frozen=True)
class Indexing:
    """The form of Layout that one build takes."""

    rank: int
    is_huge: bool

    @classmethod
    def covering(cls, places: int, layouts: Sequence[Layout]) -> Self:
        rank = max(_USUAL_RANK, *(len(layout.axes) - 1 for layout in layouts))
        return cls(rank, max(places, *(layout.memory.size for layout in layouts)) >= _HUGE)

    @property
    def defines(self) -> dict[str, int | str]:
        return {"AXES": self.rank, "IS_HUGE": self.is_huge}

    def arguments(self, layout: Layout) -> tuple[Buffer, np.ndarray[Any, Any]]:
        """The memory and the Layout. Its first axis always has the innermost stride."""
        *inner, (_, outer_stride) = layout.axes
        words = [layout.start, outer_stride, len(inner)]
        for size, stride in inner:
            shift = (size - 1).bit_length() - 1
            words += size, stride, -(-(1 << 32 + shift) // size), shift  # Exact for places under 2^31.
        words += [] if inner else [1, outer_stride]
        words += [0] * (3 + 4 * self.rank - len(words))
        word = np.dtype(np.uint64 if self.is_huge else np.uint32)
        return layout.memory, np.array(words, np.int64).astype(word).view(_record(word, self.rank))


@functools.cache
def _record(word: np.dtype[Any], rank: int) -> np.dtype[Any]:
    return np.dtype([("words", word, 3 + 4 * rank)])
