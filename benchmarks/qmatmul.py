"""int4 qmatmul beside torch's int4 and cuBLAS's float16 on a GPU, or numpy's float32 on a CPU.

    python benchmarks/qmatmul.py [SPEC]

Every rival's result is checked first. Calls rotate through enough weights to overflow the caches.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from race import Rival, heading, race, verdict

import gpurt
from gpurt_kernels import QuantizedWeights, qmatmul

ROTATED_BYTES = 192 << 20
GROUP = 128
CHECKED_ROWS = 64

Upload = Callable[[], Any]


class Matrix:
    """Random int4 weights [n, k], and each rival's copies of them."""

    def __init__(self, n: int, k: int) -> None:
        generator = np.random.default_rng(0)
        self.n, self.k = n, k
        self.data = np.frombuffer(generator.bytes(n * k // 2), np.uint8).reshape(n // 32, k // 2, 32)
        # These scales are exact in bfloat16 too, which torch's kernel takes.
        self.scales = (generator.integers(128, 256, (k // GROUP, n)) / 2**14).astype(np.float16)
        self.weights = QuantizedWeights.from_osv32(self.data, self.scales, (n, k), GROUP)
        self.first_rows = QuantizedWeights.from_osv32(
            self.data[: CHECKED_ROWS // 32], self.scales[:, :CHECKED_ROWS], (CHECKED_ROWS, k), GROUP
        )
        self._copies: dict[str, list[Any]] = {}

    def x(self, m: int, dtype: type[np.generic]) -> np.ndarray:
        return (np.random.default_rng(1).integers(-128, 128, (m, self.k)) / 128).astype(dtype)

    def copies(self, who: str, nbytes: int, upload: Upload) -> list[Any]:
        if who not in self._copies:
            self._copies[who] = [upload() for _ in range(-(-ROTATED_BYTES // nbytes))]
        return self._copies[who]

    def check_peer(self, who: str, x: np.ndarray, result: np.ndarray) -> None:
        """Peers round each weight to 16 bits, so this asks only that they compute the same product."""
        expected = x.astype(np.float64) @ self.first_rows.dequantize().T
        if not np.linalg.norm(result[:, :CHECKED_ROWS] - expected) < 0.01 * np.linalg.norm(expected):
            sys.exit(f"{who} is wrong on {self.n}x{self.k}")

    def on_cuda(self) -> Any:
        """The integers, from -8 to 7."""
        import torch

        pairs = torch.from_numpy(self.data.copy()).cuda().permute(0, 2, 1).reshape(self.n, -1) ^ 0x88
        return torch.stack([pairs & 15, pairs >> 4], dim=-1).reshape(self.n, self.k).to(torch.int8) - 8


def ours(runtime: gpurt.Runtime, matrix: Matrix, x: np.ndarray, activations: str = "float") -> Rival:
    copies = matrix.copies("gpurt", matrix.weights.nbytes, lambda: matrix.weights.to(runtime))
    given, out = runtime.upload(x), runtime.upload(np.full((len(x), matrix.n), np.nan, x.dtype))
    for weights in copies:
        qmatmul(given, weights, activations=activations, out=out)
    values = {"x": x, "weights": matrix.first_rows, "activations": activations}
    if wrong := qmatmul.judge(out.read()[:, :CHECKED_ROWS], values):
        sys.exit(f"gpurt is wrong on {matrix.weights}: {wrong}")
    return Rival(
        lambda i: qmatmul(given, copies[i % len(copies)], activations=activations, out=out), runtime.finish
    )


def numpy_float32(matrix: Matrix, x: np.ndarray) -> Rival:
    copies = matrix.copies("numpy", 4 * matrix.n * matrix.k, matrix.weights.dequantize)
    matrix.check_peer("numpy", x, x @ copies[0].T)
    return Rival(lambda i: x @ copies[i % len(copies)].T)


def cublas_float16(matrix: Matrix, x: np.ndarray) -> Rival:
    import torch

    def upload() -> Any:
        scales = torch.from_numpy(matrix.scales).cuda().T.repeat_interleave(GROUP, dim=1)
        return (matrix.on_cuda() * scales).contiguous().T

    copies = matrix.copies("cuBLAS", 2 * matrix.n * matrix.k, upload)
    given = torch.from_numpy(x).cuda()
    out = torch.mm(given, copies[0])
    matrix.check_peer("cuBLAS", x, out.cpu().numpy())
    return Rival(lambda i: torch.mm(given, copies[i % len(copies)], out=out), torch.cuda.synchronize)


def torch_int4(matrix: Matrix, x: np.ndarray) -> Rival:
    import torch

    def upload() -> tuple[Any, Any]:
        codes = (matrix.on_cuda() + 8).to(torch.uint8)
        scales = torch.from_numpy(matrix.scales).cuda().bfloat16()
        packed = torch._convert_weight_to_int4pack(codes[:, 0::2] << 4 | codes[:, 1::2], 8)
        return packed, torch.stack([scales, torch.zeros_like(scales)], dim=-1)

    copies = matrix.copies("torch", matrix.weights.nbytes, upload)
    given = torch.from_numpy(x).cuda().bfloat16()

    def multiply(i: int) -> Any:
        packed, scales = copies[i % len(copies)]
        return torch._weight_int4pack_mm(given, packed, GROUP, scales)

    matrix.check_peer("torch", x, multiply(0).float().cpu().numpy())
    return Rival(multiply, torch.cuda.synchronize)


def report(
    matrix: Matrix, m: int, rivals: dict[str, Rival], targets: dict[str, float], calls: int | None
) -> None:
    seconds = race(rivals, calls)
    own = seconds.pop("gpurt")
    rate = matrix.weights.nbytes / own / 1e9
    print(f"{matrix.n}x{matrix.k}, M = {m}: gpurt {own * 1e6:,.1f} us, {rate:,.1f} GB/s")
    for name, time in seconds.items():
        ratio = verdict(time / own, targets[name]) if name in targets else f"{time / own:.2f}"
        print(f"  {name:24} {time * 1e6:10,.1f} us   ratio {ratio}", flush=True)


def on_gpu(runtime: gpurt.Runtime) -> None:
    targets = {1: {"torch int4": 1.3, "cuBLAS float16": 2.2}, 8: {"torch int4": 2.5}}
    for matrix in (Matrix(32000, 4096), Matrix(28672, 8192)):
        for m, target in targets.items():
            x = matrix.x(m, np.float16)
            rivals = {
                "gpurt": ours(runtime, matrix, x),
                "torch int4": torch_int4(matrix, x),
                "cuBLAS float16": cublas_float16(matrix, x),
            }
            report(matrix, m, rivals, target, calls=300)


def on_cpu(runtime: gpurt.Runtime) -> None:
    matrix = Matrix(14336, 4096)
    for m, target in ((1, {"numpy float32": 2.0}), (28, {})):
        x = matrix.x(m, np.float32)
        rivals = {
            "gpurt": ours(runtime, matrix, x),
            "gpurt, int8 activations": ours(runtime, matrix, x, "int8"),
            "numpy float32": numpy_float32(matrix, x),
        }
        report(matrix, m, rivals, target, calls=None)


def main(spec: str | None = None) -> None:
    with gpurt.open(spec) as runtime:
        print(heading(runtime.device))
        (on_gpu if runtime.device.kind == "gpu" else on_cpu)(runtime)


if __name__ == "__main__":
    main(*sys.argv[1:2])
