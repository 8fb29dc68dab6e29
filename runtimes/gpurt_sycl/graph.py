"""Recorded work with its arguments set once. dpctl has no graphs, so each command is submitted anew."""

from collections.abc import Callable, Sequence
from ctypes import c_void_p

from gpurt.backend import Command
from gpurt_sycl.commands import Submit, copy, fill
from gpurt_sycl.interface import Event, Status, library
from gpurt_sycl.kernel import BoundLaunch, Launcher

_PREPARERS: dict[str, Callable[..., Submit]] = {
    "launch": Launcher.prepared,
    "copy": lambda target, source: copy(target, source, target.nbytes),
    "fill": fill,
}


class Graph:
    def __init__(self, commands: Sequence[Command]) -> None:
        steps = [_PREPARERS[kind](*operands) for kind, operands in commands]
        self._first = steps[0]
        self._middle = [step.without_event if isinstance(step, BoundLaunch) else step for step in steps[1:-1]]
        self._last = steps[-1] if len(steps) > 1 else None
        self.bound_launches = [step for step in steps if isinstance(step, BoundLaunch)]
        self._sets_arguments = True
        self._first_replay: Event | None = None

    def replay(self, queue: c_void_p) -> tuple[Event, Event]:
        if self._sets_arguments and self._has_run():
            for launch in self.bound_launches:
                launch.omit_arguments()
            self._sets_arguments = False
        first = self._first(queue)
        for submit in self._middle:
            submit(queue)
        last = self._last(queue) if self._last else first
        self._first_replay = self._first_replay or last
        return first, last

    def _has_run(self) -> bool:
        """Submitting is not enough: SYCL may hold a command back, and another queue's could overtake it."""
        status = library().DPCTLEvent_GetCommandExecutionStatus
        return self._first_replay is not None and status(self._first_replay) == Status.COMPLETE
