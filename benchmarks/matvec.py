"""matvec beside the vendor's library (cuBLAS through torch, or numpy's BLAS), and one row beside several.

    python benchmarks/matvec.py [SPEC]

Every rival's result is checked first. Calls rotate through enough matrices to overflow the caches. On a GPU
a call from Python can take longer than its kernel, so ours is also timed in a replayed graph.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from race import Rival, heading, race, verdict

import gpurt
from gpurt_kernels import matvec

ROTATED_BYTES = 192 << 20
CHECKED_ROWS = 48
GRAPH_CALLS = 32


class Problem:
    def __init__(self, rows: int, columns: int, dtype: type[np.floating]) -> None:
        generator = np.random.default_rng(0)
        # A prime number of distinct rows, repeated: quick to make, and a misplaced row still shows.
        self.a = np.resize(gpurt.Random((251, columns), dtype).generate(generator), (rows, columns))
        self.x = gpurt.Random(columns, dtype).generate(generator)

    def rival(
        self,
        who: str,
        upload: Callable[[np.ndarray], Any],
        multiply: Callable[[Any, Any, Any], object],
        read: Callable[[Any], np.ndarray],
        finish: Callable[[], object],
    ) -> Rival:
        matrices = [upload(self.a) for _ in range(-(-ROTATED_BYTES // self.a.nbytes))]
        x, out = upload(self.x), upload(np.full(len(self.a), 6e4, self.a.dtype))
        for a in matrices:
            multiply(a, x, out)
        rows = np.linspace(0, len(self.a) - 1, CHECKED_ROWS).astype(int)
        if wrong := matvec.judge(read(out)[rows], {"a": self.a[rows], "x": self.x}):
            sys.exit(f"{who} is wrong on {self}: {wrong}")
        return Rival(lambda n: multiply(matrices[n % len(matrices)], x, out), finish)

    def __str__(self) -> str:
        return f"{self.a.dtype} {self.a.shape[0]}x{self.a.shape[1]}"


def ours(runtime: gpurt.Runtime, problem: Problem, variant: str | None = None) -> Rival:
    def multiply(a: gpurt.Buffer, x: gpurt.Buffer, out: gpurt.Buffer) -> None:
        matvec(a, x, out=out, variant=variant)

    return problem.rival("gpurt", runtime.upload, multiply, gpurt.Buffer.read, runtime.finish)


def in_graph(runtime: gpurt.Runtime, rival: Rival) -> Rival:
    """Each call makes GRAPH_CALLS products."""
    with runtime.record() as graph:
        for n in range(GRAPH_CALLS):
            rival.call(n)
    return replace(rival, call=lambda n: graph.replay())


def cublas(problem: Problem) -> Rival:
    import torch

    return problem.rival(
        "cuBLAS",
        lambda array: torch.from_numpy(array).cuda(),
        lambda a, x, out: torch.mv(a, x, out=out),
        lambda tensor: tensor.cpu().numpy(),
        torch.cuda.synchronize,
    )


def report(problem: Problem, seconds: dict[str, float], peer: str, target: float) -> None:
    print(problem)
    for name, each in seconds.items():
        ratio = seconds[peer] / each
        shown = verdict(ratio, target) if name.startswith("gpurt") else f"{ratio:.2f}"
        print(
            f"  {name:24} {each * 1e6:9,.1f} us {problem.a.nbytes / each / 1e9:8,.1f} GB/s   ratio {shown}",
            flush=True,
        )


def on_gpu(runtime: gpurt.Runtime, problem: Problem) -> None:
    called = ours(runtime, problem)
    graphs = {
        "gpurt, in a graph": in_graph(runtime, called),
        "one row, in a graph": in_graph(runtime, ours(runtime, problem, "single_row")),
    }
    seconds = race({"cuBLAS": cublas(problem), "gpurt, called": called, **graphs})
    report(problem, seconds | {name: seconds[name] / GRAPH_CALLS for name in graphs}, "cuBLAS", 0.95)


def on_cpu(runtime: gpurt.Runtime, problem: Problem) -> None:
    blas = problem.rival("numpy", np.copy, lambda a, x, out: np.matmul(a, x, out=out), np.copy, lambda: None)
    report(problem, race({"numpy": blas, "gpurt": ours(runtime, problem)}), "numpy", 0.8)


def main(spec: str | None = None) -> None:
    with gpurt.open(spec) as runtime:
        print(heading(runtime.device))
        if runtime.device.kind != "gpu":
            on_cpu(runtime, Problem(14336, 4096, np.float32))
            return
        for dtype in (np.float16, np.float32):
            for rows in (14336, 32000):
                on_gpu(runtime, Problem(rows, 4096, dtype))


if __name__ == "__main__":
    main(*sys.argv[1:2])
