"""Typed, shaped device memory. Its methods check their arguments, and the modules beside it do the work."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpurt import host
from gpurt.backend import Handle
from gpurt.backend.primitives import KernelAccess
from gpurt.errors import ArgumentError, ends_traceback
from gpurt.memory import dlpack_export, transfers, views
from gpurt.memory.claims import Allocation, Block
from gpurt.memory.preview import preview
from gpurt.memory.strides import Key, Strided, packed
from gpurt.scheduling.queue import After, Event, Queue

if TYPE_CHECKING:
    from gpurt.runtime import Runtime


class Buffer:
    """An array on a device. Make one with `rt.upload`, `empty`, `zeros` or `from_dlpack`.

    A new one is in C order. numpy's basic indexing, `T` and `permute` give views, which may be strided.
    """

    __slots__ = (
        "__weakref__",
        "_access",
        "_allocation",
        "_dtype",
        "_lent",
        "_offset",
        "_region",
        "_runtime",
        "_shape",
        "_size",
        "_strides",
    )

    def __init__(
        self,
        runtime: Runtime,
        allocation: Allocation,
        offset: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self._runtime = runtime
        self._allocation = allocation
        self._offset = offset
        self._shape = shape
        self._dtype = dtype
        self._size = math.prod(shape)
        self._strides: tuple[int, ...] | None = None
        self._access: KernelAccess | None = None
        self._lent: NDArray[Any] | None = None
        block, nbytes = allocation.block, self._size * dtype.itemsize
        chunk = (self._block() if block is None or runtime._progress.closed else block).chunk
        self._region: Handle = chunk.region
        if nbytes != chunk.nbytes:
            self._region = runtime._region(chunk.memory, offset - chunk.skew, nbytes) if nbytes else None

    @property
    def runtime(self) -> Runtime:
        return self._runtime

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return self._size

    @property
    def nbytes(self) -> int:
        return self._size * self._dtype.itemsize

    @property
    def strides(self) -> tuple[int, ...]:
        """For each axis, the bytes from one element to the next, as in numpy."""
        return self._strides or packed(self._shape, self._dtype.itemsize)

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements lie in C order with no gaps, as a kernel's argument must."""
        return self._region is not None or not self._size

    @property
    def T(self) -> Buffer:  # noqa: N802
        """A view with the axes in reverse order."""
        return self.permute(range(self.ndim)[::-1])

    @property
    def alignment(self) -> int:
        """The largest power of two, up to 128, that divides the address of the first element."""
        return math.gcd(self._offset, 128)

    def overlaps(self, other: Buffer) -> bool:
        """Whether the two share any byte."""
        if not isinstance(other, Buffer):
            raise ArgumentError(f"overlaps takes a Buffer, not a {type(other).__name__}")
        start, other_start = self._offset, other._offset
        if self._allocation is not other._allocation:
            place, other_place = self._place(), other._place()
            if place is None or other_place is None or place[0] != other_place[0]:
                return False
            start, other_start = place[1], other_place[1]
        if self._region is None or other._region is None:
            return self._strided._replace(offset=start).overlaps(other._strided._replace(offset=other_start))
        return max(start, other_start) < min(start + self.nbytes, other_start + other.nbytes)

    @ends_traceback
    def read(self, *, queue: Queue | None = None, after: After = ()) -> NDArray[Any]:
        """A copy of the contents, once the queue's earlier work and `after` have ended."""
        self._refuse_while_recording("read")
        array = np.empty(self._shape, self._dtype)
        self._transfer("read", array, queue, after)
        return array

    def item(self) -> Any:
        """The value of a buffer of one element, as a Python number. `int` and `float` give it too."""
        if self._size != 1:
            raise _NotOneNumber(f"{self._name} has {self._size} elements, not one; use read()")
        return self.read().item()

    @ends_traceback
    def write(self, array: ArrayLike, *, queue: Queue | None = None, after: After = ()) -> Event:
        """Replaces the contents, after the queue's earlier work and `after`. Returns when that is done."""
        self._refuse_while_recording("write")
        given = host.contiguous(array)
        if isinstance(array, list | tuple | int | float):  # Python's numbers have no type to mistake.
            try:
                given = host.array_as(given, self._dtype)
            except ValueError as error:
                raise ArgumentError(f"can't write these numbers to {self._name}: {error}") from None
        self._check_same("the array", given.shape, given.dtype)
        self._transfer("write", given, queue, after)
        return self._runtime._scheduler.mark(queue, ())

    @ends_traceback
    def fill(self, value: object, *, queue: Queue | None = None, after: After = ()) -> Event:
        """Sets every element to `value`, which must fit the buffer's type."""
        if isinstance(value, np.void) and value.dtype == self._dtype:
            return transfers.fill(self, value.tobytes(), queue, after)
        try:
            return transfers.fill(self, host.number_as(value, self._dtype).tobytes(), queue, after)
        except ValueError as error:
            raise ArgumentError(f"can't fill a buffer of {self._dtype} with this value: {error}") from None

    @ends_traceback
    def copy_from(self, source: Buffer, *, queue: Queue | None = None, after: After = ()) -> Event:
        """Copies a buffer of the same shape and type. The two may overlap."""
        if not isinstance(source, Buffer):
            raise ArgumentError(
                f"copy_from takes a Buffer, not a {type(source).__name__}; use write() for arrays"
            )
        if source._runtime is not self._runtime:
            raise ArgumentError("the source belongs to another runtime; use target.write(source.read())")
        self._check_same("the source", source._shape, source._dtype)
        return transfers.copy(self, source, queue, after)

    def contiguous(self, *, queue: Queue | None = None, after: After = ()) -> Buffer:
        """The buffer itself if it is contiguous. Otherwise a copy that is, made by the queue."""
        if not self.is_contiguous:
            return transfers.copied(self, queue, after)
        if after:
            self._runtime._scheduler.mark(queue, after)
        return self

    def span(self) -> tuple[Buffer, int]:
        """For a kernel that reads strides: a contiguous vector around the elements, and the first's index.

        With strides counted in elements, element (i, j) is `vector[first + i * s0 + j * s1]`. On a device
        without `offset_views`, the vector may be all of the parent's memory.
        """
        return views.span(self, self._dtype, inherits_access=True)

    def permute(self, axes: SupportsIndex | Sequence[SupportsIndex], *more: SupportsIndex) -> Buffer:
        """A view whose axis i is this one's `axes[i]`, as from `np.transpose`."""
        is_many = isinstance(axes, Sequence | np.ndarray) and not more
        return views.placed(self, self._strided.permuted(axes if is_many else (axes, *more)), self._dtype)

    def reshape(self, shape: host.ShapeLike, *more: SupportsIndex) -> Buffer:
        """A view with another shape of the same size. One size may be -1. It never copies."""
        sizes = host.shape_of([shape, *more] if more else shape, least=-1)  # type: ignore[list-item]
        return views.reshaped(self, sizes)

    def view(self, dtype: DTypeLike) -> Buffer:
        """A view of the same bytes as another type. As in numpy, the last axis takes the change of size."""
        return views.retyped(self, host.dtype_of(dtype))

    def with_access(self, access: KernelAccess) -> Buffer:
        """A view that kernels promise to use as `"read_only"`, `"write_only"` or `"read_write"`.

        Its own views inherit that. The checker reports a kernel that does otherwise; other runtimes ignore
        the promise. It does not bind transfers, fills or copies.
        """
        if access not in get_args(KernelAccess):
            raise ArgumentError(
                f"access is {access!r}; it must be one of {', '.join(get_args(KernelAccess))}"
            )
        return views.placed(self, self._strided, self._dtype)._flagged(access)

    def free(self) -> None:
        """Gives back the memory of this buffer and all its views, once queued work is done with it."""
        self._runtime._pool.free(self._allocation)

    def __getitem__(self, key: Key) -> Buffer:
        """A view, by numpy's basic indexing: ints, slices with any step, `None` and `...`."""
        return views.indexed(self, key)

    def __iter__(self) -> Iterator[Buffer]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a buffer of shape () has no length")
        return self._shape[0]

    def __bool__(self) -> bool:
        return True

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """A snapshot; with `copy=False`, the same memory."""
        if copy is False:
            return np.asarray(dlpack_export.to_numpy(self), dtype, copy=False)
        return np.asarray(self.read(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack_export.device_of(self)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """A DLPack capsule. `stream`, or else the host, waits for the work so far on every queue."""
        return dlpack_export.to_dlpack(self, stream, max_version, dl_device, copy)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return dlpack_export.cuda_interface(self)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Buffer can't be copied or pickled; use copy_from(), or read() its contents")

    def __repr__(self) -> str:
        return f"{self._name[:-1]}: {values}>" if (values := preview(self)) else self._name

    @property
    def _name(self) -> str:
        """For messages, which must not wait for the device."""
        strides = f" with strides {self._strides}" if self._strides and not self.is_contiguous else ""
        return f"<Buffer {self._dtype} {self._shape}{strides} on {self._runtime.device.spec}>"

    @property
    def _strided(self) -> Strided:
        return Strided(self._offset, self._shape, self.strides, self._dtype.itemsize)

    def _view(
        self,
        offset: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        strides: tuple[int, ...] | None = None,
        inherits_access: bool = True,
    ) -> Buffer:
        """There are `strides` only if it is not contiguous."""
        if strides:
            view: Buffer = StridedBuffer(self, offset, shape, dtype, strides)
        else:
            view = Buffer(self._runtime, self._allocation, offset, shape, dtype)
        return view._flagged(self._access) if self._access and inherits_access else view

    def _flagged(self, access: KernelAccess) -> Buffer:
        self._access = access
        if self._region is not None:
            self._region = self._runtime._with_access(self._region, access)
        return self

    def _parents_bounds(self) -> tuple[int, int]:
        chunk = self._block().chunk
        return chunk.skew, chunk.skew + chunk.nbytes

    def _block(self) -> Block:
        self._runtime._progress.check_usable()
        block = self._allocation.block
        if block is None:
            raise ArgumentError(f"{self._name} is used after free()")
        return block

    def _place(self) -> tuple[object, int] | None:
        """The address space and address of the first byte, if another library knows the memory."""
        block = self._allocation.block
        if block is None or block.chunk.place is None:
            return None
        space, address = block.chunk.place
        return space, address + self._offset - block.chunk.skew

    _transfer = transfers.transfer  # A method, so that a plan's stand-in can refuse it.

    def _check_same(self, what: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if dtype != self._dtype:
            raise ArgumentError(f"{what} holds {dtype}, but the buffer {self._dtype}; convert it first")
        if shape != self._shape:
            raise ArgumentError(
                f"{what} has shape {shape}, but the buffer {self._shape}; reshape or slice one"
            )

    def _refuse_while_recording(self, action: str) -> None:
        if self._runtime._scheduler.recordings.current():
            raise ArgumentError(f"{action}() can't be recorded in a graph; call it outside the `with` block")


class StridedBuffer(Buffer):
    """A view that is not contiguous, and so has no region.

    It is a class of its own for the sake of launches and planned calls. Their quick paths take exactly a
    `Buffer`, and so need no test of the strides.
    """

    __slots__ = ()

    def __init__(
        self,
        parent: Buffer,
        offset: int,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        strides: tuple[int, ...],
    ) -> None:
        parent._block()
        self._runtime, self._allocation, self._offset = parent._runtime, parent._allocation, offset
        self._shape, self._dtype, self._size, self._strides = shape, dtype, math.prod(shape), strides
        self._region = self._access = self._lent = None


class _NotOneNumber(ArgumentError, TypeError):
    """Also a `TypeError`, as from numpy."""
