"""A model's first prompt and token with empty caches: int4 qmatmul built once, and built for each shape.

    python benchmarks/cold_start.py [SPEC]

The rival is the library's own source with N, K and the group size fixed by -D. Each runs in a new process.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from race import heading

import gpurt
from gpurt_kernels import qmatmul
from gpurt_kernels._launching import _INCLUDE
from gpurt_kernels._qmatmul import launches
from gpurt_kernels._qmatmul.problem import Problem
from gpurt_kernels._weights.device import decoder, kernel_arguments
from gpurt_kernels._weights.samples import RandomWeights

SHAPES = [(256, 3072), (3072, 3072), (8192, 3072), (3072, 8192), (32000, 3072)]
TOKENS = (28, 1)
WAYS = ("built once", "-D for each shape")
FIXED = "call.n = FIXED_N, call.k = FIXED_K, call.shift = FIXED_SHIFT"
KERNEL_START = re.compile(r"void qmatmul_\w+\(.*\)\n\{")


def kernel_for_shape(
    problem: Problem, source: str, defines: Mapping[str, int], options: tuple[str, ...] = ()
) -> gpurt.Kernel:
    """Stands in for the library's look-up of a kernel."""
    path = Path(launches.__file__).with_name(f"{source}.cl")
    text, found = KERNEL_START.subn(rf"\g<0> {FIXED};", path.read_text())
    if not found:
        sys.exit(f"{path.name} has changed: its sizes can't be fixed")
    sizes = dict(
        zip(("FIXED_N", "FIXED_K", "FIXED_SHIFT"), kernel_arguments(problem.weights)[2:], strict=True)
    )
    return problem.weights.runtime.build(
        text,
        defines={decoder(problem.weights): 1, **defines, **sizes},
        include_dirs=[path.parent, _INCLUDE],
        options=options,
    ).kernel(f"qmatmul_{source}")


def start(spec: str, way: str) -> None:
    if way != WAYS[0]:
        launches._kernel = kernel_for_shape
    generator = np.random.default_rng(0)
    layers = [RandomWeights("int4", shape, 128).generate(generator) for shape in SHAPES]
    inputs = {(m, k): gpurt.Random((m, k), np.float16).generate(generator) for m in TOKENS for _, k in SHAPES}
    with gpurt.open(spec) as runtime:
        uploaded = [layer.to(runtime) for layer in layers]
        begun = time.perf_counter()
        results = {
            (m, i): qmatmul(runtime.upload(inputs[m, weights.shape[1]]), weights).read()
            for m in TOKENS
            for i, weights in enumerate(uploaded)
        }
        seconds = time.perf_counter() - begun
        for (m, i), result in results.items():
            if wrong := qmatmul.judge(result, {"x": inputs[m, SHAPES[i][1]], "weights": layers[i]}):
                sys.exit(f"{way} is wrong on {layers[i]}: {wrong}")
        print(f"  {way:18} {seconds:6.2f} s, {runtime.stats.builds} built", flush=True)


def main(spec: str | None = None) -> None:
    with gpurt.open(spec) as runtime:
        device = runtime.device
    print(
        f"{heading(device)}\n{len(SHAPES)} shapes, each with M of {' and '.join(map(str, TOKENS))}",
        flush=True,
    )
    for way in WAYS:
        with tempfile.TemporaryDirectory() as folder:
            caches = {
                name: f"{folder}/{name}" for name in ("GPURT_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
            }
            subprocess.run([sys.executable, __file__, device.spec, way], env=os.environ | caches, check=True)


if __name__ == "__main__":
    (start if len(sys.argv) == 3 else main)(*sys.argv[1:3])
