"""Launches the kernels of `work.cl`."""

from typing import Any

import numpy as np

from gpurt import Buffer, Event, Grid, Runtime
from gpurt_conformance.contract.promise import kernel_of

RAMP = np.arange(100, dtype=np.int32)

_DELAY_ROUNDS = 5_000_000
"""Some milliseconds: far longer than the host takes to enqueue the next command."""


def add(source: Buffer, amount: int, target: Buffer, **order: Any) -> Event:
    kernel = kernel_of(target.runtime, "work", "add")
    return kernel.launch(Grid.covering(target.size, 16), target.size, source, amount, target, **order)


def add_slowly(source: Buffer, amount: int, target: Buffer, **order: Any) -> Event:
    rounds = 1 if target.runtime.device.simulated else _DELAY_ROUNDS
    kernel = kernel_of(target.runtime, "work", "add_slowly")
    return kernel.launch(Grid(global_size=1), rounds, target.size, source, amount, target, **order)


def ramp_and_zeros(rt: Runtime) -> tuple[Buffer, Buffer]:
    return rt.upload(RAMP), rt.zeros(RAMP.shape, np.int32)
