"""matvec beside the vendor's library (cuBLAS through torch, or numpy's BLAS).

    python benchmarks/matvec.py [SPEC]

Every rival's result is checked first. Calls rotate through enough matrices to overflow the caches. On a GPU
a call from Python can take longer than its kernel, so both sides replay a graph.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from race import Rival, Row, gpurt_graph, heading, race, report, torch_graph

import gpurt
from gpurt_kernels import matvec

ROTATED_BYTES = 192 << 20
CHECKED_ROWS = 48
LEAST_GRAPH_CALLS = 32

LARGE_SHAPES = ((14336, 4096), (32000, 4096))
SMALL_MODEL_SHAPES = ((576, 576), (960, 576), (3072, 576), (576, 1536), (49152, 576))


class Problem:
    def __init__(self, rows: int, columns: int, dtype: type[np.floating]) -> None:
        generator = np.random.default_rng(0)
        # A prime number of distinct rows, repeated: quick to make, and a misplaced row still shows.
        self.a = np.resize(gpurt.Random((251, columns), dtype).generate(generator), (rows, columns))
        self.x = gpurt.Random(columns, dtype).generate(generator)
        self.copies = -(-ROTATED_BYTES // self.a.nbytes)

    def rival(
        self,
        who: str,
        upload: Callable[[np.ndarray], Any],
        multiply: Callable[[Any, Any, Any], object],
        read: Callable[[Any], np.ndarray],
        finish: Callable[[], object],
    ) -> Rival:
        matrices = [upload(self.a) for _ in range(self.copies)]
        x, out = upload(self.x), upload(np.full(len(self.a), 6e4, self.a.dtype))
        for a in matrices:
            multiply(a, x, out)
        rows = np.linspace(0, len(self.a) - 1, CHECKED_ROWS).astype(int)
        if wrong := matvec.judge(read(out)[rows], {"a": self.a[rows], "x": self.x}):
            sys.exit(f"{who} is wrong on {self}: {wrong}")
        return Rival(lambda n: multiply(matrices[n % len(matrices)], x, out), finish)

    def __str__(self) -> str:
        return f"{self.a.dtype} matvec {self.a.shape[0]}x{self.a.shape[1]}"


def ours(runtime: gpurt.Runtime, problem: Problem) -> Rival:
    def multiply(a: gpurt.Buffer, x: gpurt.Buffer, out: gpurt.Buffer) -> None:
        matvec(a, x, out=out)

    return problem.rival("gpurt", runtime.upload, multiply, gpurt.Buffer.read, runtime.finish)


def cublas(problem: Problem) -> Rival:
    import torch

    return problem.rival(
        "cuBLAS",
        lambda array: torch.from_numpy(array).cuda(),
        lambda a, x, out: torch.mv(a, x, out=out),
        lambda tensor: tensor.cpu().numpy(),
        torch.cuda.synchronize,
    )


def on_gpu(runtimes: Sequence[gpurt.Runtime], problem: Problem, target: float | None) -> Iterator[Row]:
    calls = problem.copies * -(-LEAST_GRAPH_CALLS // problem.copies)
    rivals = {each.device.spec: gpurt_graph(each, ours(each, problem).call, calls) for each in runtimes}
    seconds = race({"cuBLAS": torch_graph(cublas(problem).call, calls), **rivals}, brisk=True)
    for spec in rivals:
        detail = f"{seconds[spec] / calls * 1e6:.1f} µs"
        yield Row(str(problem), "cuBLAS", spec, seconds["cuBLAS"] / seconds[spec], target, detail)


def on_cpu(runtime: gpurt.Runtime, problem: Problem) -> Iterator[Row]:
    blas = problem.rival("numpy", np.copy, lambda a, x, out: np.matmul(a, x, out=out), np.copy, lambda: None)
    seconds = race({"OpenBLAS": blas, "gpurt": ours(runtime, problem)})
    ratio, detail = seconds["OpenBLAS"] / seconds["gpurt"], f"{seconds['gpurt'] * 1e6:,.0f} µs"
    yield Row(str(problem), "OpenBLAS", runtime.device.spec, ratio, 0.8, detail)


def rows(runtimes: Sequence[gpurt.Runtime]) -> Iterator[Row]:
    if runtimes[0].device.kind == "gpu":
        for shape in LARGE_SHAPES:
            yield from on_gpu(runtimes, Problem(*shape, np.float16), 1.0)


def further_rows(runtime: gpurt.Runtime) -> Iterator[Row]:
    if runtime.device.kind != "gpu":
        yield from on_cpu(runtime, Problem(*LARGE_SHAPES[0], np.float32))
        return
    for shapes, dtype in ((LARGE_SHAPES, np.float32), (SMALL_MODEL_SHAPES, np.float16)):
        for shape in shapes:
            yield from on_gpu([runtime], Problem(*shape, dtype), None)


def main(spec: str | None = None) -> None:
    with gpurt.open(spec) as runtime:
        print(heading(runtime.device))
        report(rows([runtime]))
        report(further_rows(runtime))


if __name__ == "__main__":
    main(*sys.argv[1:2])
