"""The host's costs: a launch beside CuPy's, a graph beside its launches, and operations and allocations.

python benchmarks/launches.py [SPEC]      CuPy and torch are needed on CUDA alone
python benchmarks/launches.py SPEC BASELINE_SPEC      only a launch, on two runtimes
"""

import sys
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from overhead import ITEMS, SAXPY
from race import Rival, Row, heading, race, report

import gpurt
import gpurt_kernels as ops

CUDA_SAXPY = """
extern "C" __global__ void saxpy(int n, float a, const float *x, float *y)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += a * x[i];
}
"""
CALLS = 6000
GRAPH_KERNELS = 300
GRID = gpurt.Grid(global_size=ITEMS, local_size=ITEMS)
ONES = np.ones(ITEMS, np.float32)


class Saxpy:
    """Adds one to every element at each launch, so the result counts the launches."""

    def __init__(self, runtime: gpurt.Runtime) -> None:
        self._runtime, self._before = runtime, runtime.stats.launches
        kernel = runtime.build(SAXPY).kernel("saxpy")
        x, self._y = runtime.upload(ONES), runtime.zeros(ITEMS)
        y = self._y
        self.rival = Rival(lambda _: kernel.launch(GRID, ITEMS, 1.0, x, y), runtime.finish)

    def check(self) -> None:
        if (self._y.read() != self._runtime.stats.launches - self._before).any():
            sys.exit("a launch was lost")


def against_cupy(runtime: gpurt.Runtime) -> Row:
    """CuPy is given numpy scalars that are made beforehand, which is its fastest way."""
    import cupy

    ours, kernel = Saxpy(runtime), cupy.RawKernel(CUDA_SAXPY, "saxpy")
    groups, local, y = (1,), (ITEMS,), cupy.zeros(ITEMS, np.float32)
    arguments = (np.int32(ITEMS), np.float32(1), cupy.asarray(ONES), y)
    before = runtime.stats.launches
    theirs = Rival(lambda _: kernel(groups, local, arguments), cupy.cuda.Device().synchronize)
    seconds = race({"gpurt": ours.rival, "cupy": theirs}, CALLS, brisk=True)
    ours.check()
    if (y.get() != runtime.stats.launches - before).any():
        sys.exit("a launch of CuPy's was lost")
    detail = f"{seconds['gpurt'] * 1e6:.1f} us, and CuPy {seconds['cupy'] * 1e6:.1f}"
    ratio = seconds["cupy"] / seconds["gpurt"]
    return Row("a checked launch", "CuPy's RawKernel", runtime.device.spec, ratio, round(1 / 1.3, 3), detail)


def on_tensors(runtime: gpurt.Runtime) -> Row:
    """Each launch is ordered after torch's stream, and that stream after it."""
    import torch

    kernel, bare = runtime.build(SAXPY).kernel("saxpy"), Saxpy(runtime)
    x, y, calls = torch.ones(ITEMS, device="cuda"), torch.zeros(ITEMS, device="cuda"), []

    def launch(n: int) -> None:
        calls.append(n)
        kernel.launch(GRID, ITEMS, 1.0, x, y)

    seconds = race(
        {"tensors": Rival(launch, torch.cuda.synchronize), "buffers": bare.rival}, CALLS, brisk=True
    )
    if (y != len(calls)).any():
        sys.exit("a launch on tensors was lost")
    detail = f"{seconds['tensors'] * 1e6:.1f} us, and on buffers {seconds['buffers'] * 1e6:.1f}"
    ratio = seconds["buffers"] / seconds["tensors"]
    return Row("a launch on torch's tensors", "one on buffers", runtime.device.spec, ratio, None, detail)


def against_runtime(runtime: gpurt.Runtime, baseline: gpurt.Runtime) -> Row:
    sides = {"ours": Saxpy(runtime), "theirs": Saxpy(baseline)}
    seconds = race({name: saxpy.rival for name, saxpy in sides.items()}, CALLS, brisk=True)
    for saxpy in sides.values():
        saxpy.check()
    detail = f"{seconds['ours'] * 1e6:.1f} us, and the peer {seconds['theirs'] * 1e6:.1f}"
    ratio = seconds["theirs"] / seconds["ours"]
    return Row("a checked launch", baseline.device.spec, runtime.device.spec, ratio, 1.0, detail)


def graph(runtime: gpurt.Runtime, target: float | None) -> Row:
    saxpy = Saxpy(runtime)

    def launch_all(_: int) -> None:
        for n in range(GRAPH_KERNELS):
            saxpy.rival.call(n)

    with runtime.record() as recorded:
        launch_all(0)
    rivals = {
        "replay": Rival(lambda _: recorded.replay(), runtime.finish),
        "launches": Rival(launch_all, runtime.finish),
    }
    seconds = race(rivals, CALLS // GRAPH_KERNELS, brisk=True)
    saxpy.check()
    detail = f"{seconds['replay'] / GRAPH_KERNELS * 1e6:.2f} us a kernel"
    ratio = seconds["launches"] / seconds["replay"]
    return Row(
        f"a graph of {GRAPH_KERNELS} kernels", "launching them", runtime.device.spec, ratio, target, detail
    )


def allocation(runtime: gpurt.Runtime) -> Row:
    saxpy = Saxpy(runtime)
    pooled = Rival(lambda _: runtime.empty(1000, np.float32).free(), runtime.finish)
    seconds = race({"pool": pooled, "launch": saxpy.rival}, CALLS, brisk=True)
    saxpy.check()
    ratio, detail = seconds["launch"] / seconds["pool"], f"{seconds['pool'] * 1e6:.1f} us"
    return Row("a pooled allocation and free", "a launch", runtime.device.spec, ratio, 1.0, detail)


def operations(runtime: gpurt.Runtime) -> Iterator[Row]:
    """Eager calls that allocate their results, on buffers so small that the host's work is nearly all."""
    generator = np.random.default_rng(0)
    for op, peer, shapes in (
        (ops.add, "add", {"x": ITEMS, "y": ITEMS}),
        (ops.softmax, "softmax", {"x": (1, ITEMS)}),
        (ops.gemm, "mm", {"a": (8, 8), "b": (8, 8)}),
    ):
        values = {name: generator.random(shape, np.float32) for name, shape in shapes.items()}
        buffers = [runtime.upload(each) for each in values.values()]
        ours = Rival(lambda _, op=op, buffers=buffers: op(*buffers), runtime.finish)
        if runtime.device.spec.startswith("cuda"):
            name, theirs, target = "torch's eager call", torch_call(peer, values.values()), 1 / 2
        else:
            name, theirs, target = "a bare launch", Saxpy(runtime).rival, 1 / 2.5
        seconds = race({"gpurt": ours, "peer": theirs}, CALLS, brisk=True)
        before = runtime.stats.launches
        if wrong := op.judge(op(*buffers).read(), values):
            sys.exit(f"{op.name}: {wrong}")
        detail = f"{seconds['gpurt'] * 1e6:.1f} us in {runtime.stats.launches - before} launches"
        detail += f", and the peer {seconds['peer'] * 1e6:.1f}"
        yield Row(
            f"an eager {op.name}",
            name,
            runtime.device.spec,
            seconds["peer"] / seconds["gpurt"],
            target,
            detail,
        )


def torch_call(name: str, arrays: Iterable[np.ndarray]) -> Rival:
    import torch

    function = getattr(torch, name)
    arguments = [torch.from_numpy(each).cuda() for each in arrays] + [-1] * (name == "softmax")
    return Rival(lambda _: function(*arguments), torch.cuda.synchronize)


def rows(runtimes: Sequence[gpurt.Runtime]) -> Iterator[Row]:
    for runtime in runtimes:
        is_cuda = runtime.device.spec.startswith("cuda")
        if is_cuda:
            yield against_cupy(runtime)
            yield on_tensors(runtime)
        yield graph(runtime, 5.0 if is_cuda else None)
        yield allocation(runtime)
        yield from operations(runtime)


if __name__ == "__main__":
    with gpurt.open(*sys.argv[1:2]) as opened:
        print(heading(opened.device))
        if len(sys.argv) > 2:
            with gpurt.open(sys.argv[2]) as second:
                report([against_runtime(opened, second)])
        else:
            report(rows([opened]))
