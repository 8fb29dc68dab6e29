"""float32 gemm beside the vendor's library (cuBLAS through torch, or numpy's BLAS) and CLBlast.

    python benchmarks/sgemm.py [SPEC]

Every rival's result is checked first. Calls rotate through enough operands to overflow the caches.
"""

import ctypes
import sys
from collections.abc import Callable
from ctypes import c_float, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from race import Rival, heading, peer_queue, race, verdict

import gpurt
from gpurt_kernels import gemm

ROTATED_BYTES = 192 << 20
CHECKED_ROWS = 48


@dataclass(frozen=True)
class Problem:
    m: int
    k: int
    n: int
    form: str = "NN"

    @property
    def flags(self) -> dict[str, bool]:
        return {"trans_a": self.form[0] == "T", "trans_b": self.form[1] == "T"}

    def operands(self) -> tuple[np.ndarray, np.ndarray, int]:
        """a and b as stored, and how many copies of them overflow the caches."""
        generator = np.random.default_rng(0)
        a = gpurt.Random((self.k, self.m) if self.form[0] == "T" else (self.m, self.k)).generate(generator)
        b = gpurt.Random((self.n, self.k) if self.form[1] == "T" else (self.k, self.n)).generate(generator)
        return a, b, -(-ROTATED_BYTES // (a.nbytes + b.nbytes + 4 * self.m * self.n))

    def check(self, who: str, a: np.ndarray, b: np.ndarray, result: np.ndarray) -> None:
        """Rows spread over the result, the first and last among them, against float64."""
        rows = np.linspace(0, self.m - 1, CHECKED_ROWS).astype(int)
        part = a[:, rows] if self.form[0] == "T" else a[rows]
        if wrong := gemm.judge(result[rows], {"a": part, "b": b, **self.flags}):
            sys.exit(f"{who} is wrong on {self}: {wrong}")

    def rate(self, seconds: float) -> float:
        return 2e-9 * self.m * self.k * self.n / seconds

    def __str__(self) -> str:
        return f"{self.m}x{self.k}x{self.n} {self.form}"


def rival(
    who: str,
    problem: Problem,
    upload: Callable[[np.ndarray], Any],
    multiply: Callable[[Any, Any, Any], object],
    read: Callable[[Any], np.ndarray],
    finish: Callable[[], object],
) -> Rival:
    a, b, copies = problem.operands()
    poison = np.full((problem.m, problem.n), 1e30, np.float32)
    sets = [(upload(a), upload(b), upload(poison)) for _ in range(copies)]
    for operands in sets:  # The first use of each buffer maps its pages.
        multiply(*operands)
    problem.check(who, a, b, read(sets[-1][2]))
    return Rival(lambda n: multiply(*sets[n % copies]), finish)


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
    return rival(
        "cuBLAS",
        problem,
        lambda array: torch.from_numpy(array).cuda(),
        lambda a, b, c: torch.mm(a, b, out=c),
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


def against_peers(runtime: gpurt.Runtime, problem: Problem, targets: tuple[float, float] | None) -> None:
    vendor, make = ("cuBLAS", cublas) if runtime.device.kind == "gpu" else ("numpy", numpy_blas)
    rivals = {"gpurt": ours(runtime, problem), vendor: make(problem)}
    seconds = race({**rivals, "CLBlast": clblast(peer_queue(runtime.device), problem)})
    print(f"{problem}: gpurt {problem.rate(seconds['gpurt']):,.1f} GFLOP/s")
    for index, peer in enumerate((vendor, "CLBlast")):
        ratio = seconds[peer] / seconds["gpurt"]
        shown = verdict(ratio, targets[index]) if targets else f"{ratio:.2f}"
        print(f"  {peer:8} {problem.rate(seconds[peer]):10,.1f} GFLOP/s   ratio {shown}", flush=True)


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
        on_gpu = runtime.device.kind == "gpu"
        if on_gpu:
            against_peers(runtime, Problem(4096, 4096, 4096), (0.8, 1.35))
        for problem in (Problem(1024, 1024, 1024), Problem(1024, 3072, 3072)):
            against_peers(runtime, problem, None if on_gpu else (0.75, 5))
        against_plain(runtime, 1024, 1023)
        against_plain(runtime, 4096, 4097)


if __name__ == "__main__":
    main(*sys.argv[1:2])
