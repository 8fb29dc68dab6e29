"""float16 gemm beside cuBLAS (through torch) on a GPU, and beside our float32 gemm on a CPU.

    python benchmarks/hgemm.py [SPEC]

Every rival's result is checked first. Calls rotate through enough operands to overflow the caches.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from race import Rival, heading, race, verdict
from sgemm import ROTATED_BYTES, Problem, ours

import gpurt
from gpurt_kernels import gemm


def halves(
    who: str,
    problem: Problem,
    upload: Callable[[np.ndarray], Any],
    multiply: Callable[[Any, Any, Any], object],
    read: Callable[[Any], np.ndarray],
    finish: Callable[[], object],
) -> Rival:
    a, b = (operand.astype(np.float16) for operand in problem.operands()[:2])
    poison = np.full((problem.m, problem.n), 6e4, np.float16)
    copies = -(-ROTATED_BYTES // (a.nbytes + b.nbytes + poison.nbytes))
    sets = [[upload(array) for array in (a, b, poison)] for _ in range(copies)]
    for operands in sets:
        multiply(*operands)
    problem.check(who, a, b, read(sets[-1][2]))
    return Rival(lambda n: multiply(*sets[n % copies]), finish)


def our_halves(runtime: gpurt.Runtime, problem: Problem) -> Rival:
    flags = problem.flags

    def multiply(a: gpurt.Buffer, b: gpurt.Buffer, c: gpurt.Buffer) -> None:
        gemm(a, b, out=c, **flags)

    return halves("gpurt", problem, runtime.upload, multiply, gpurt.Buffer.read, runtime.finish)


def cublas_halves(problem: Problem) -> Rival:
    import torch

    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    trans_a, trans_b = problem.flags.values()
    return halves(
        "cuBLAS",
        problem,
        lambda array: torch.from_numpy(array).cuda(),
        lambda a, b, c: torch.mm(a.T if trans_a else a, b.T if trans_b else b, out=c),
        lambda tensor: tensor.cpu().numpy(),
        torch.cuda.synchronize,
    )


def compare(runtime: gpurt.Runtime, problem: Problem, target: float | None = None) -> None:
    on_gpu = runtime.device.kind == "gpu"
    peer, rival = ("cuBLAS", cublas_halves(problem)) if on_gpu else ("float32", ours(runtime, problem))
    seconds = race({"gpurt": our_halves(runtime, problem), peer: rival})
    rates = "".join(f"   {name} {problem.rate(each):9,.1f} GFLOP/s" for name, each in seconds.items())
    ratio = seconds[peer] / seconds["gpurt"]
    print(f"{problem!s:18}{rates}   ratio {verdict(ratio, target) if target else f'{ratio:.2f}'}", flush=True)


def main(spec: str | None = None) -> None:
    with gpurt.open(spec) as runtime:
        print(heading(runtime.device))
        if runtime.device.kind == "gpu":
            compare(runtime, Problem(4096, 4096, 4096), 0.3)
            compare(runtime, Problem(4097, 4097, 4097))
        else:
            compare(runtime, Problem(1024, 1024, 1024), 0.8)
        compare(runtime, Problem(1024, 3072, 3072, "NT"))


if __name__ == "__main__":
    main(*sys.argv[1:2])
