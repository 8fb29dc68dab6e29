"""What the tests of gemm and matvec share: wrong ways to multiply, and a count of PoCL's own compiles."""

import numpy as np


def _tf32(array):
    bits = array.astype(np.float32).view(np.uint32)
    return ((bits + 0x1000) & 0xFFFFE000).view(np.float32)


def _in_float32(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


def _summed_in_half(a, b):
    """The kindest such mutant: exact products, and only one sum in sixteen rounded to half."""
    sums = _in_float32(a[..., :0], b[..., :0, :])
    for start in range(0, a.shape[-1], 16):
        sums = (sums + _in_float32(a[..., start : start + 16], b[..., start : start + 16, :])).astype(
            np.float16
        )
    return sums.astype(np.float32)


def _without_last(axis):
    def multiply(a, b):
        sums = _in_float32(a, b)
        np.moveaxis(sums, axis, 0)[-1:] = 0
        return sums

    return multiply


MUTANTS = {
    "sum in half": _summed_in_half,
    "TF32 inputs": lambda a, b: _in_float32(_tf32(a), _tf32(b)),
    "no last row": _without_last(-2),
    "no last column": _without_last(-1),
    "no last term": lambda a, b: _in_float32(a[..., :-1], b[..., :-1, :]),
}

# TF32 holds every half exactly, so that mutant is no fault in float16.
MUTATIONS = [
    (name, dtype)
    for dtype in ("float32", "float16")
    for name in MUTANTS
    if (name, dtype) != ("TF32 inputs", "float16")
]


def rejected(op, dtype, matrices, multiply=_in_float32):
    """The cases, all of `dtype`, that fail if `multiply` makes the sums of `matrices(values)`."""
    failures = []
    for case in op.cases:
        values = case.values()
        types = {value.dtype for value in values.values() if isinstance(value, np.ndarray)}
        if types != {np.dtype(dtype)} or values.get("alpha") == 0 or "activation" in values:
            continue
        with np.errstate(over="ignore"):
            result = values.get("alpha", 1) * multiply(*matrices(values))
            result = result[..., 0] if "x" in values else result
            if values.get("beta"):
                result = result + values["beta"] * values["out"].astype(np.float32)
            result = result.astype(dtype)
        if op.judge(result, values):
            failures.append(case)
    return failures


def compiles_nothing(first, later):
    """A program that fails if the code `later`, run after `first`, builds in gpurt or inside PoCL."""
    return f"""
import os, pathlib
import numpy as np
import gpurt
from gpurt_kernels import gemm, matvec

def compiled():
    rt.finish()
    return rt.stats.builds, sorted(pathlib.Path(os.environ["POCL_CACHE_DIR"]).rglob("*.so"))

with gpurt.open("opencl:pocl") as rt:
    def ones(*shape, skip=0):
        return rt.upload(np.ones(skip + np.prod(shape), np.float16))[skip:].reshape(shape)

    {first}
    before = compiled()
    assert before[0] and before[1]
    {later}
    assert compiled() == before
"""
