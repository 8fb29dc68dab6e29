"""Recorded work with its arguments laid out once. dpctl has no graphs, so each command is submitted anew."""

from collections.abc import Callable, Sequence
from ctypes import c_void_p

from gpurt.backend import Command
from gpurt_sycl.commands import Submit, copy, fill
from gpurt_sycl.interface import Event
from gpurt_sycl.kernel import Launcher

_AT_AN_END: dict[str, Callable[..., Submit]] = {
    "launch": Launcher.prepared,
    "copy": lambda target, source: copy(target, source, target.nbytes),
    "fill": fill,
}
_IN_THE_MIDDLE = {**_AT_AN_END, "launch": Launcher.prepared_without_event}


class Graph:
    def __init__(self, commands: Sequence[Command]) -> None:
        first, *rest = commands
        self._first = _AT_AN_END[first.kind](*first.operands)
        self._middle = [_IN_THE_MIDDLE[kind](*operands) for kind, operands in rest[:-1]]
        self._last = _AT_AN_END[rest[-1].kind](*rest[-1].operands) if rest else None

    def replay(self, queue: c_void_p) -> tuple[Event, Event]:
        first = self._first(queue)
        for submit in self._middle:
            submit(queue)
        return first, self._last(queue) if self._last else first
