"""An operation: a function on buffers, with all that is needed to run, check and time it unseen."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, ParamSpec

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpurt.buffer import Buffer
from gpurt.case import Case
from gpurt.comparison import Mismatch, mismatch
from gpurt.discovery import registered
from gpurt.errors import ArgumentError
from gpurt.variant import Variant

P = ParamSpec("P")

PLUMBING = ("queue", "after", "variant")
"""Keywords of `run` that say how it runs, not what it computes."""

_DEFAULT_EPSILONS = 32
_FEW_ELEMENTS = 16


class Op(Generic[P]):
    """Calling it calls `run`, which takes buffers and numbers, queues its work and returns a buffer.

    `definition` computes the same in numpy. It takes the same arguments by name, with arrays (floats as
    float64) for buffers, and so do `bound`, `flops` and `traffic`:

    - `bound` gives the error allowed in each element before the result is rounded to its type. By
      default integers are exact, and floats get 32 float32 epsilons of (|expected| + the largest |expected|).
    - `flops` and `traffic` count the arithmetic, and the bytes that must move.

    `cases` are small enough for the reference runtime; `large_cases` are shapes of real use. If there are
    `variants`, best first, `run` takes `variant=` with one's name. `dtypes` lists the types that each
    buffer parameter takes, so that the runner can convert a file to the first. `readers` turn a file's path
    and key into an argument that is no plain array; the runner then calls its `to(runtime)`.
    """

    def __init__(
        self,
        name: str,
        run: Callable[P, Buffer],
        definition: Callable[..., ArrayLike],
        cases: Iterable[Case],
        *,
        large_cases: Iterable[Case] = (),
        bound: Callable[..., ArrayLike] | None = None,
        flops: Callable[..., int] | None = None,
        traffic: Callable[..., int] | None = None,
        variants: Iterable[Variant] = (),
        dtypes: Mapping[str, Iterable[DTypeLike]] | None = None,
        readers: Mapping[str, Callable[[Path, str | None], object]] | None = None,
    ) -> None:
        if not (isinstance(name, str) and name and callable(run) and callable(definition)):
            raise ArgumentError("an Op takes a name, a function on buffers and its definition in numpy")
        functools.update_wrapper(self, run, updated=())
        self.name = self.__name__ = self.__qualname__ = name
        self.run = run
        self.definition = definition
        self.cases = tuple(cases)
        self.large_cases = tuple(large_cases)
        self.bound = bound
        self.flops = flops
        self.traffic = traffic
        self.variants = tuple(variants)
        self.dtypes = {key: tuple(np.dtype(each) for each in types) for key, types in (dtypes or {}).items()}
        self.readers = dict(readers or {})
        if not all(isinstance(case, Case) for case in self.cases + self.large_cases):
            raise ArgumentError(f"the cases of '{name}' must each be a gpurt.Case(parameter=value, ...)")
        if self.variants and "variant" not in inspect.signature(run).parameters:
            raise ArgumentError(f"'{name}' has variants, so its function must take the keyword `variant`")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Buffer:
        return self.run(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<Op {self.name}>"

    def judge(self, result: NDArray[Any], values: Mapping[str, Any]) -> Mismatch | None:
        """The worst element of `result` outside its bound. `values` are the arguments before the call."""
        wide = {name: _widened(value) for name, value in values.items() if name not in PLUMBING}
        with np.errstate(all="ignore"):
            expected = np.asarray(self.definition(**wide))
            if expected.dtype.kind not in "biufc":
                raise ArgumentError(
                    f"the definition of '{self.name}' must return numbers, not {expected.dtype}"
                )
            if self.bound is not None:
                bound = np.asarray(self.bound(**wide), np.float64)
            else:
                bound = _default_bound(result.dtype, expected, wide.values())
            if result.dtype.kind in "fc":
                # One rounding of the output. Devices may flush subnormal float32 values to zero.
                limits = np.finfo(result.dtype)
                floor = limits.smallest_subnormal if limits.bits == 16 else limits.smallest_normal
                bound = bound + np.abs(expected) * (float(limits.eps) / 2) + float(floor)
        return mismatch(result, expected, bound)


def operation_names() -> list[str]:
    """What the entry points `gpurt.ops` offer."""
    return list(registered("gpurt.ops"))


def operation(name: str) -> Op[...]:
    point = registered("gpurt.ops").get(name.lower())
    if point is None:
        raise ArgumentError(f"no operation is called '{name}'; there are {', '.join(operation_names())}")
    try:
        loaded = point.load()
    except Exception as error:
        raise ArgumentError(f"the operation '{name}' failed to load ({error!r}); reinstall it") from error
    if not isinstance(loaded, Op):
        raise ArgumentError(f"the entry point of '{name}' names {point.value}, which is not a gpurt.Op")
    return loaded


def _widened(value: object) -> object:
    if isinstance(value, list):
        return [_widened(each) for each in value]
    return value.astype(np.float64) if isinstance(value, np.ndarray) and value.dtype.kind == "f" else value


def _default_bound(
    dtype: np.dtype[Any], expected: NDArray[Any], inputs: Iterable[object]
) -> NDArray[np.float64]:
    if dtype.kind not in "fc":
        return np.zeros(())
    # Cancellation leaves errors of the terms' size. A large result shows that size; a small one may not.
    arrays = [expected]
    if expected.size < _FEW_ELEMENTS:
        arrays += [value for value in inputs if isinstance(value, np.ndarray) and value.dtype.kind in "fc"]
    scale = max(float(np.abs(array[np.isfinite(array)]).max(initial=0)) for array in arrays)
    epsilon = float(min(np.finfo(dtype).eps, np.finfo(np.float32).eps))
    return np.asarray(_DEFAULT_EPSILONS * epsilon * (np.abs(expected) + scale))
