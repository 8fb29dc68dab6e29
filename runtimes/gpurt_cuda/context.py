"""A device's primary context, which torch, CuPy and every runtime in the process share."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver

from gpurt import RuntimeUnavailable
from gpurt_cuda.errors import POISONS, failure, name_of


class Context:
    def __init__(self, handle: Any, ordinal: int) -> None:
        self.handle = handle
        self.capture_lock = threading.RLock()
        """Keeps a stream's capture apart from the calls on the whole context, which would spoil it.

        The collector may close another runtime in the thread that holds it.
        """
        self._is_default = ordinal == 0
        self._poison: str | None = None

    @property
    def poisoned(self) -> bool:
        """Whether a kernel's fault has been seen, after which nothing runs."""
        return self._poison is not None

    def call(self, doing: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Calls the driver in this context, and gives its result, or results, without the status.

        The calls on a launch's path go to the driver directly, and come here only if they fail.
        """
        status, *results = self._in_context(function, arguments)
        if status and name_of(status) in POISONS:
            self._poison = self._poison or name_of(status)
        if status or self._poison:
            raise failure(self._poison or name_of(status), doing)
        return results[0] if len(results) == 1 else results

    def dispose(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Frees something. That can only fail in a poisoned context, which must not stop a `close()`."""
        self._in_context(function, arguments)

    def _in_context(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        """The thread stays on its device, which to torch and CuPy is the first while it has no context."""
        current = int(driver.cuCtxGetCurrent()[1] or 0)
        if not current and self._is_default:
            driver.cuCtxSetCurrent(self.handle)
        elif current != int(self.handle):
            driver.cuCtxPushCurrent(self.handle)
            try:
                return function(*arguments)
            finally:
                driver.cuCtxPopCurrent()
        return function(*arguments)


@functools.cache
def primary_context(ordinal: int) -> Context:
    """Kept until the process ends, as torch keeps it: making one takes a large part of a second."""
    status, handle = driver.cuDevicePrimaryCtxRetain(driver.cuDeviceGet(ordinal)[1])
    if status:
        raise RuntimeUnavailable(str(failure(name_of(status), f"opening cuda:{ordinal}")))
    return Context(handle, ordinal)
