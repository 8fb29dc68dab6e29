"""How gemm's kernels are built."""

from collections.abc import Mapping
from pathlib import Path

from gpurt import Program, Variant
from gpurt_kernels._gemm.problem import Problem
from gpurt_kernels._launching import build

FOLDER = Path(__file__).parent


def program_of(problem: Problem, variant: Variant, **more: int | str) -> Program:
    """The variant's source, with its parameters and the macros of gemm.h."""
    a, b, out = problem.a.buffer, problem.b.buffer, problem.out
    constants = {name: value for name, value in variant.parameters.items() if name != "FILL"}
    defines: Mapping[str, int | str] = {
        **constants,
        **problem.epilogue.defines,
        "AXES": len(problem.axes),
        **more,
    }
    return build(out.runtime, FOLDER / f"{variant.name}.cl", defines, a=a.dtype, b=b.dtype, out=out.dtype)
