"""Remembers how calls were launched, for operations whose kernels end sooner than Python can plan them."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from gpurt import Buffer

Plan = TypeVar("Plan")

_MOST_PLANS = 64


class Plans(Generic[Plan]):
    """Up to 64 plans for each matrix. They go when it goes, so none keeps a runtime alive."""

    def __init__(self) -> None:
        self._by_matrix: WeakKeyDictionary[object, dict[Hashable, Plan]] = WeakKeyDictionary()

    def get(
        self, matrix: object, x: Buffer, out: Buffer | None, settings: Hashable, make: Callable[[], Plan]
    ) -> Plan:
        """The plan for this kind of call. `make` checks the call, but for overlaps, which no key can hold."""
        try:
            return self._by_matrix[matrix][_key(x, out, settings)]
        except (KeyError, AttributeError, TypeError):
            pass  # A new kind of call, or arguments that the checks will refuse.
        plan = make()
        known = self._by_matrix.setdefault(matrix, {})
        if len(known) >= _MOST_PLANS:
            known.clear()
        known[_key(x, out, settings)] = plan
        return plan


def _key(x: Buffer, out: Buffer | None, settings: Hashable) -> Hashable:
    result = None if out is None else (out.runtime, out.shape, out.dtype)
    return x.runtime, x.shape, x.dtype, x.alignment, result, settings
