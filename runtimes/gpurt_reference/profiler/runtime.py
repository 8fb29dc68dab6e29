"""The reference runtime with counters in place of its checks."""

from collections.abc import Sequence
from functools import partial

from gpurt.backend import Compiled
from gpurt.backend.device import DeviceInfo
from gpurt.backend.snapshot import Snapshot
from gpurt.backend.source import Source
from gpurt.clc.passes.rewrites import rewritten
from gpurt.clc.tree import Unit
from gpurt_reference.batch import NDRange
from gpurt_reference.checks.queues import Extent
from gpurt_reference.compile.program import Kernel, Program
from gpurt_reference.launch import Launch
from gpurt_reference.memory.views import Argument
from gpurt_reference.profiler import sampling
from gpurt_reference.profiler.probes import (
    CountingCompiler,
    CountingRegion,
    Recorder,
    with_own_expression,
)
from gpurt_reference.profiler.report import Profile, Run
from gpurt_reference.runtime import ReferenceRuntime


class Profiler(ReferenceRuntime):
    """Runs about `sample` work-groups of each launch, so its buffers may hold only part of a result.

    With None, the size of the grid decides. Bounds and hangs are still checked.
    """

    def __init__(
        self, device: DeviceInfo, *, sample: int | None = None, max_steps: int | None = None
    ) -> None:
        self._sample = sample
        self._recorder = Recorder()
        self._sources: dict[Program, Source] = {}
        self._runs: list[Run] = []
        super().__init__(device, check=False, max_steps=max_steps)

    def report(self) -> Profile:
        """Of the launches since the last report."""
        runs, self._runs = self._runs, []
        return Profile.of(self.device, runs)

    def _compile(self, snapshot: Snapshot) -> Compiled:
        compiled = super()._compile(snapshot)
        self._sources[compiled.handle] = snapshot.source
        return compiled

    def _program_of(self, unit: Unit) -> Program:
        return Program(
            rewritten(unit, statement=with_own_expression),
            findings=self._findings,
            max_steps=self._max_steps,
            make_compiler=partial(CountingCompiler, self._recorder),
            make_region=partial(CountingRegion, self._recorder),
        )

    def _run_work_items(
        self, kernel: Kernel, ndrange: NDRange, arguments: Sequence[Argument]
    ) -> list[Extent]:
        recorder, strata = self._recorder, sampling.strata(ndrange, self._sample)
        launch = Launch(kernel, ndrange, arguments)
        recorder.begin(ndrange)
        launch.run(range(0))  # The program's initializers, which are no part of the kernel.
        counts = recorder.begin(ndrange)
        for groups, weight in strata:
            launch.run(groups)
            recorder.settle(weight)
        probes = [probe for info in kernel.info.reached() for probe in recorder.probes[info]]
        sampled = sum(len(groups) for groups, _ in strata)
        self._runs.append(
            Run(kernel.info.function.name, self._sources[kernel.program], sampled, probes, counts)
        )
        return []
