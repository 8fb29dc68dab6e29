"""A graph whose every launch has a kernel object of its own, so that a replay sets no argument."""

from collections.abc import Callable, Sequence
from functools import partial

import pyopencl as cl

from gpurt.backend import Command
from gpurt_opencl.errors import translated
from gpurt_opencl.memory import Memory

Steps = list[Callable[[cl.CommandQueue], cl.Event]]


def prepare(commands: Sequence[Command], memory: Memory) -> Steps:
    steps: Steps = []
    with translated("making a graph"):
        for kind, operands in commands:
            if kind == "launch":
                steps.append(operands[0].bound(*operands[1:]))
            elif kind == "copy":
                steps.append(partial(memory.copy, target=operands[0], source=operands[1]))
            else:
                steps.append(partial(memory.fill, target=operands[0], pattern=operands[1]))
    return steps


def replay(queue: cl.CommandQueue, steps: Steps) -> tuple[cl.Event, cl.Event]:
    with translated("replaying a graph"):
        first = last = steps[0](queue)
        for step in steps[1:]:
            last = step(queue)
    return first, last
