"""The math library keeps OpenCL's bounds.

With GPURT_TEST_FULL=1 every function is tried in every type, on many more arguments. `-rP` shows the errors.
"""

import os

import numpy as np
import pytest

import gpurt
from gpurt.clc import parse, tree
from gpurt.clc.conversions import element_of
from gpurt.clc.front import dialect
from gpurt.clc.front.composites import relatives
from gpurt.clc.spirv import mathematics
from gpurt.clc.spirv.interface import Features
from gpurt.clc.types import DOUBLE, HALF, Scalar
from tests.clc.sources import nodes, source
from tests.clc.spirv import accuracy

FULL = bool(os.environ.get("GPURT_TEST_FULL"))
COUNT = 500_000 if FULL else 4096
CORRECTLY_ROUNDED = "-cl-fp32-correctly-rounded-divide-sqrt"
SAMPLES = {
    "float": ("divide", "sqrt", "rsqrt", "fma", "exp", "log", "pow", "sin", "cos", "tanh", "erf", "cbrt"),
    "double": ("divide", "sqrt", "fma", "exp"),
    "half": ("divide", "fma", "nextafter", "exp"),
}

# The least that Vulkan promises: no fusion, and every quotient and root as far off as it may be.
ROUGHEST_DEVICE = """
#pragma OPENCL FP_CONTRACT OFF
float off(double exact, float ulps) {
    float nearest = exact;
    if (!isnormal(nearest) || fabs(nearest) < 2 * FLT_MIN) return nearest;
    double limit = ulps * ldexp(1.0, ilogb(exact) - 23);
    float y = as_uint(nearest) * 2654435761u >> 31 ? exact + limit : exact - limit;
    return fabs(y - exact) > limit ? nextafter(y, nearest) : y;
}
float rough_divide(float x, float y) {
    if (isfinite(y) && y != 0 && (fabs(y) > 0x1p126f || fabs(y) < FLT_MIN)) return NAN;
    return off((double)x / y, 2.5f);
}
float rough_rsqrt(float x) { return off(1 / sqrt((double)x), 2); }
"""
ROUGH_NAMES = {
    "native_divide": "rough_divide",
    "native_recip(x)": "rough_divide(1, x)",
    "native_rsqrt": "rough_rsqrt",
    "fma(a, b, c)": "((a) * (b) + (c))",
}


def check(runtime, scalar, names, options="", **more):
    if scalar == "double" and np.finfo(np.longdouble).nmant <= 52:
        pytest.skip("this machine has no type wider than double to measure with")
    worst = accuracy.worst(runtime, scalar, COUNT, names=names, options=options, **more)
    print(*(f"{name} {error} at {given}" for name, (error, *given) in worst.items()), sep="\n")
    assert {name: at for name, at in worst.items() if at[0] > accuracy.bound(name, scalar, options)} == {}


@pytest.mark.parametrize("scalar", SAMPLES)
def test_functions_keep_within_their_ulps(scalar, vulkan):
    if {"half": "fp16", "double": "fp64"}.get(scalar) not in {None, *vulkan.device.features}:
        pytest.skip(f"{vulkan.device.name} has no {scalar}")
    check(vulkan, scalar, tuple(accuracy.REAL) if FULL else SAMPLES[scalar])


def test_an_option_rounds_quotients_and_roots_correctly(vulkan):
    check(vulkan, "float", ("divide", "sqrt"), CORRECTLY_ROUNDED)


@pytest.mark.parametrize("name", ["rint", "trunc", "floor", "ceil"])
def test_large_doubles_round_to_integers(name, vulkan):
    sizes = np.add.outer(2.0 ** np.array([0, 24, 31, 40, 51, 52, 60]), [-1, -0.75, -0.5, 0.5, 1.5]).ravel()
    given = np.concatenate([sizes, -sizes, [np.inf]])
    text = f"kernel void k(global double *x) {{ x += get_global_id(0); *x = {name}(*x); }}"
    vulkan.build(text).kernel("k").launch(gpurt.Grid(global_size=given.size), x := vulkan.upload(given))
    assert x.read().tobytes() == getattr(np, name)(given).tobytes()


def test_each_component_of_a_vector_gets_its_own_result(vulkan):
    text = """kernel void k(global float8 *x, global int8 *n, global float3 *y) {
        *x = ldexp(*x, *n); y[0] = fmod(y[0], y[1]); y[1].zx /= y[0].xy; }"""
    x, y = (
        vulkan.upload(np.arange(8, dtype=np.float32)),
        vulkan.upload(np.float32([7, 10, 13, 0, 3, 4, 5, 0])),
    )
    vulkan.build(text).kernel("k").launch(
        gpurt.Grid(global_size=1), x, vulkan.upload(np.int32([1, -1] * 4)), y
    )
    assert x.read().tolist() == [0, 0.5, 4, 1.5, 8, 2.5, 12, 3.5]
    assert y.read().reshape(2, 4)[:, :3].tolist() == [[1, 2, 3], [1.5, 4, 5]]


def test_a_program_scope_initializer_may_divide(vulkan):
    text = "constant float2 c = (float2)(1, 2) / (3.0f + 1); kernel void k(global float2 *out) { *out = c; }"
    out = vulkan.empty(2, np.float32)
    vulkan.build(text).kernel("k").launch(gpurt.Grid(global_size=1), out)
    assert out.read().tolist() == [0.25, 0.5]


def defines(macros):
    return [f"#undef {name.partition('(')[0]}\n#define {name} {text}" for name, text in macros.items()]


@pytest.mark.parametrize("scalar", ["float", "double"] if FULL else ["float"])
def test_the_library_needs_no_more_than_vulkan_promises(scalar, oracle):
    """Its text runs on an OpenCL driver, which also keeps the subnormals that lavapipe flushes."""
    names = [name for name in accuracy.REAL if (name, scalar) != ("rsqrt", "float")]
    ours = {name: f"library_{name}" for name in names if name not in ("fma", "exp10")}
    lines = [
        ROUGHEST_DEVICE,
        *defines(relatives(Scalar(scalar)) | {"T": scalar} | ROUGH_NAMES | ours),
        f'#include "{dialect.LIBRARY / "generic.h"}"',
        *(f'#include "{path}"' for path in sorted(mathematics.LIBRARY.glob("*.cl"))),
        *defines({"fma": "exact_fma", "exp10(x)": "pow(10, x)"}),
    ]
    check(oracle, scalar, names, heading="\n".join(lines))


def lowered(body, *options, **features):
    unit = parse(source(f"kernel void k(global float *p) {{ {body}; }}", features=(), options=options))
    return mathematics.lowered(unit, Features(**features), options)


def called(body, *options, **features):
    kernel = lowered(body, *options, **features).functions["k"]
    calls = [node.function for node in tree.descendants(kernel.body) if isinstance(node, tree.Call)]
    return [name.removeprefix("__math_float_") for name in calls]


def test_the_functions_of_float_need_no_other_floating_type():
    calls = (f"{name}({', '.join(['p[0]'] * accuracy.ARITY.get(name, 1))})" for name in accuracy.REAL)
    unit = lowered("\n#define divide(x, y) x / y\n" + "; ".join(f"p[0] = {call}" for call in calls))
    assert len(unit.functions) > len(accuracy.REAL)
    assert not {element_of(node.type) for node in nodes(unit, tree.Expression)} & {DOUBLE, HALF}


def test_only_what_a_program_calls_is_linked():
    assert list(lowered("p[0] = fabs(p[1]) * 2").functions) == ["k"]
    assert not any("log" in name or "sinh" in name for name in lowered("p[0] = exp(p[1])").functions)


def test_the_device_keeps_what_it_does_well_enough():
    assert called("p[0] = native_exp(p[1]) + rsqrt(p[2]) / 3") == []
    assert called("p[0] /= p[1]") == ["divide"]
    assert called("p[0] = p[1] / 3", CORRECTLY_ROUNDED) == ["exact_divide"]
    assert called("p[0] = fma(p[1], p[2], p[3])") == ["exact_fma"]
    assert called("p[0] = fma(p[1], p[2], p[3])", fused={32}) == []
    assert called("p[0] = fma(p[1], p[2], p[3])", always_fuses=True) == []
    assert called("p[0] = fma(p[1], p[2], p[3])", "-cl-fast-relaxed-math") == []
