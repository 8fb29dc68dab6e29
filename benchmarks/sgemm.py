"""float32 gemm beside the vendor's library (cuBLAS through torch, or numpy's BLAS) and CLBlast.

    python benchmarks/sgemm.py [SPEC]

Every rival's result is checked first. Calls rotate through enough operands to overflow the caches. A
product that a GPU ends sooner than Python can call it is replayed from a graph, on both sides.
"""

import ctypes
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from ctypes import c_float, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from race import Rival, Row, gpurt_graph, heading, peer_queue, race, report, target_for, torch_graph, verdict

import gpurt
from gpurt_kernels import gemm

ROTATED_BYTES = 192 << 20
CHECKED_ROWS = 16
LEAST_CALLED_FLOPS = 1e10
# A product this large can take a card to its power limit, whose lower clock the next rival must not inherit.
LEAST_PAUSED_FLOPS = 1e11


@dataclass(frozen=True)
class Problem:
    m: int
    k: int
    n: int
    form: str = "NN"
    dtype: str = "float32"

    @property
    def flags(self) -> dict[str, bool]:
        return {"trans_a": self.form[0] == "T", "trans_b": self.form[1] == "T"}

    @property
    def flops(self) -> int:
        return 2 * self.m * self.k * self.n

    @functools.cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """a and b as stored, and a result that is wrong until it is written."""
        generator = np.random.default_rng(0)
        a_shape = (self.k, self.m) if self.form[0] == "T" else (self.m, self.k)
        b_shape = (self.n, self.k) if self.form[1] == "T" else (self.k, self.n)
        a, b = (2 * generator.random(shape, np.float32) - 1 for shape in (a_shape, b_shape))
        return a.astype(self.dtype), b.astype(self.dtype), np.full((self.m, self.n), 6e4, self.dtype)

    @property
    def copies(self) -> int:
        """How many sets of the arrays overflow the caches."""
        return -(-ROTATED_BYTES // sum(array.nbytes for array in self.arrays))

    def check(self, who: str, result: np.ndarray) -> None:
        """Rows spread over the result, the first and last among them, against float64."""
        a, b, _ = self.arrays
        rows = np.linspace(0, self.m - 1, CHECKED_ROWS).astype(int)
        part = a[:, rows] if self.form[0] == "T" else a[rows]
        if wrong := gemm.judge(result[rows], {"a": part, "b": b, **self.flags}):
            sys.exit(f"{who} is wrong on {self}: {wrong}")

    def rate(self, seconds: float) -> float:
        return 1e-9 * self.flops / seconds

    def __str__(self) -> str:
        return f"{self.m}x{self.k}x{self.n}" + ("" if self.form == "NN" else f" {self.form}")


def rival(
    who: str,
    problem: Problem,
    upload: Callable[[np.ndarray], Any],
    multiply: Callable[[Any, Any, Any], object],
    read: Callable[[Any], np.ndarray],
    finish: Callable[[], object],
) -> Rival:
    sets = [[upload(array) for array in problem.arrays] for _ in range(problem.copies)]
    for operands in sets:  # The first use of each buffer maps its pages.
        multiply(*operands)
    problem.check(who, read(sets[-1][2]))
    return Rival(lambda n: multiply(*sets[n % len(sets)]), finish)


def ours(runtime: gpurt.Runtime, problem: Problem) -> Rival:
    flags = problem.flags
    return rival(
        "gpurt",
        problem,
        runtime.upload,
        lambda a, b, c: gemm(a, b, out=c, **flags),
        gpurt.Buffer.read,
        runtime.finish,
    )


def numpy_blas(problem: Problem) -> Rival:
    return rival("numpy", problem, np.copy, lambda a, b, c: np.matmul(a, b, out=c), np.copy, lambda: None)


def cublas(problem: Problem) -> Rival:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    trans_a, trans_b = problem.flags.values()
    return rival(
        "cuBLAS",
        problem,
        lambda array: torch.from_numpy(array).cuda(),
        lambda a, b, c: torch.mm(a.T if trans_a else a, b.T if trans_b else b, out=c),
        lambda tensor: tensor.cpu().numpy(),
        torch.cuda.synchronize,
    )


def clblast(queue: cl.CommandQueue, problem: Problem) -> Rival:
    sgemm = ctypes.CDLL("libclblast.so.1").CLBlastSgemm
    matrix = [c_void_p, c_size_t, c_size_t]
    sgemm.argtypes = [
        *[c_int] * 3,
        *[c_size_t] * 3,
        c_float,
        *matrix,
        *matrix,
        c_float,
        *matrix,
        *[c_void_p] * 2,
    ]
    row_major, plain, handle = 101, 111, c_void_p(queue.int_ptr)
    m, k, n = problem.m, problem.k, problem.n

    def upload(array: np.ndarray) -> cl.Buffer:
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    def multiply(a: cl.Buffer, b: cl.Buffer, c: cl.Buffer) -> None:
        operands = (1.0, a.int_ptr, 0, k, b.int_ptr, 0, n, 0.0, c.int_ptr, 0, n)
        if status := sgemm(row_major, plain, plain, m, n, k, *operands, ctypes.byref(handle), None):
            sys.exit(f"CLBlast failed with status {status}")

    def read(buffer: cl.Buffer) -> np.ndarray:
        result = np.empty((m, n), np.float32)
        cl.enqueue_copy(queue, result, buffer)
        return result

    return rival("CLBlast", problem, upload, multiply, read, queue.finish)


def against_cublas(
    runtimes: Sequence[gpurt.Runtime], name: str, problem: Problem, cuda: float | None, opencl: float | None
) -> Iterator[Row]:
    """`cuda` and `opencl` are the targets, if there are any."""
    peer, calls = cublas(problem), 1
    rivals = {runtime: ours(runtime, problem) for runtime in runtimes}
    if problem.flops < LEAST_CALLED_FLOPS:
        calls = problem.copies
        peer = torch_graph(peer.call, calls)
        rivals = {runtime: gpurt_graph(runtime, each.call, calls) for runtime, each in rivals.items()}
    named = {"cuBLAS": peer} | {each.device.spec: rivals[each] for each in runtimes}
    seconds = race(named, brisk=problem.flops < LEAST_PAUSED_FLOPS)
    for runtime in runtimes:
        spec = runtime.device.spec
        target = target_for(runtime, cuda=cuda, opencl=opencl) if cuda and opencl else None
        detail = f"{problem.rate(seconds[spec] / calls) / 1000:.1f} TFLOP/s"
        yield Row(f"{name} {problem}", "cuBLAS", spec, seconds["cuBLAS"] / seconds[spec], target, detail)


def against(
    runtime: gpurt.Runtime, name: str, problem: Problem, peer: tuple[str, Rival], target: float | None
) -> Row:
    who, other = peer
    seconds = race({"gpurt": ours(runtime, problem), who: other})
    detail = f"{problem.rate(seconds['gpurt']):,.0f} GFLOP/s"
    return Row(f"{name} {problem}", who, runtime.device.spec, seconds[who] / seconds["gpurt"], target, detail)


def rows(runtimes: Sequence[gpurt.Runtime]) -> Iterator[Row]:
    if runtimes[0].device.kind == "gpu":
        for shape in ((4096, 4096, 4096), (1024, 3072, 3072)):
            yield from against_cublas(runtimes, "SGEMM", Problem(*shape), 0.95, 0.90)
        for shape in ((1024, 1024, 1024), (50, 768, 2048)):
            yield from against_cublas(runtimes, "SGEMM", Problem(*shape), 0.80, 0.70)
        return
    for problem in (Problem(1024, 1024, 1024), Problem(1024, 3072, 3072)):
        peer = "OpenBLAS", numpy_blas(problem)
        yield from (against(runtime, "SGEMM", problem, peer, 0.9) for runtime in runtimes)


def against_clblast(runtime: gpurt.Runtime) -> Iterator[Row]:
    on_gpu = runtime.device.kind == "gpu"
    problem = Problem(4096, 4096, 4096) if on_gpu else Problem(1024, 1024, 1024)
    peer = "CLBlast", clblast(peer_queue(runtime.device), problem)
    yield against(runtime, "SGEMM", problem, peer, 1.35 if on_gpu else 5)


def against_plain(runtime: gpurt.Runtime, size: int, ragged: int) -> None:
    plain = Problem(size, size, size)
    others = [
        *(Problem(size, size, size, form) for form in ("NT", "TN", "TT")),
        Problem(ragged, ragged, ragged),
    ]
    seconds = race({str(problem): ours(runtime, problem) for problem in (plain, *others)})
    base = plain.rate(seconds[str(plain)])
    print(f"{plain}: gpurt {base:,.1f} GFLOP/s")
    for problem in others:
        rate = problem.rate(seconds[str(problem)])
        print(f"  {problem!s:18} {rate:10,.1f} GFLOP/s   ratio {verdict(rate / base, 0.8)}", flush=True)


def main(spec: str | None = None) -> None:
    with gpurt.open(spec) as runtime:
        print(heading(runtime.device))
        report(rows([runtime]))
        if runtime.device.spec.startswith("opencl"):
            report(against_clblast(runtime))
        against_plain(runtime, 1024, 1023)
        against_plain(runtime, 4096, 4097)


if __name__ == "__main__":
    main(*sys.argv[1:2])
