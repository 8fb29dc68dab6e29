"""Ends loops that would not end."""

import numpy as np

from gpurt.clc import tree
from gpurt.errors import KernelFault
from gpurt_reference import reports
from gpurt_reference.analysis import deciders
from gpurt_reference.frame import Frame
from gpurt_reference.scope import Scope
from gpurt_reference.values import Address, plain

_LOOK_EVERY = 1024


class Watchdog:
    """Counts a loop's steps. Now and then it compares two in a row: if they are alike, so are all to come."""

    def __init__(self, scope: Scope, loop: tree.Loop | tree.Label) -> None:
        self._loop = loop
        self._site = scope.module.site(loop.position)
        self._max_steps = scope.module.max_steps
        self._in_frame = scope.in_frame

    def reset(self, frame: Frame) -> None:
        frame.call.steps[self] = 0

    def step(self, frame: Frame) -> None:
        counts = frame.call.steps
        steps = counts[self] = counts.get(self, 0) + 1
        if steps > self._max_steps:
            cure = "check the loop's condition; if it does end, open the runtime with a larger max_steps"
            raise self._hang(frame, f"is still in this loop after {self._max_steps} steps", cure)
        if steps >= _LOOK_EVERY and steps % _LOOK_EVERY < 2 and isinstance(self._loop, tree.Loop):
            state = self._state(frame, self._loop)
            if steps % _LOOK_EVERY and state == counts.get(self._loop):
                cure = "update what the condition tests; and never wait for another work-item in a loop"
                raise self._hang(frame, "never leaves this loop: nothing that could end it changes", cure)
            counts[self._loop] = state

    def _state(self, frame: Frame, loop: tree.Loop) -> list[object]:
        variables, memory = deciders(loop, self._in_frame)
        values = [plain(frame[variable]) for variable in variables]
        contents = [np.asarray(v.number() if type(v) is Address else v).tobytes() for v in values]
        return [frame.active.ids.tobytes(), memory and frame.active.batch.stores, *contents]

    def _hang(self, frame: Frame, deed: str, cure: str) -> KernelFault:
        return reports.by_one("hang", frame.active, 0, self._site, deed, cure)
