"""What holds for all the layers alike."""

import os
import sys

import numpy as np
import pytest

import gpurt
import gpurt_kernels as ops
from gpurt import Case, Random
from tests.kernels.layers import fault, rejects_tf32, uploaded
from tests.kernels.products import compiles_nothing

# Each operation's call on `rows` of `n` elements.
CALLS = {
    "add": lambda rows, n: Case(x=Random((rows, n)), y=Random(n)),
    "multiply": lambda rows, n: Case(x=Random((rows, n)), y=Random((rows, 1))),
    "scale": lambda rows, n: Case(x=Random((rows, n)), alpha=n / 3),
    "cast": lambda rows, n: Case(x=Random((rows, n)), dtype="float16"),
    "swiglu": lambda rows, n: Case(gate=Random((rows, n)), up=Random((rows, n))),
    "gelu": lambda rows, n: Case(x=Random((rows, n))),
    "transpose": lambda rows, n: Case(x=Random((rows, n))),
    "concat": lambda rows, n: Case(buffers=[Random((rows, n)), Random((rows, 3))], axis=1),
    "write_rows": lambda rows, n: Case(cache=Random((rows + 2, n)), rows=Random((rows, n)), position=1),
    "dot": lambda rows, n: Case(x=Random(rows * n), y=Random(rows * n)),
    "sum": lambda rows, n: Case(x=Random((rows, n)), axis=1),
    "argmax": lambda rows, n: Case(x=Random((rows, n))),
    "rmsnorm": lambda rows, n: Case(x=Random((rows, n)), weight=Random(n)),
    "layernorm": lambda rows, n: Case(x=Random((rows, n)), weight=Random(n), bias=Random(n)),
    "softmax": lambda rows, n: Case(x=Random((rows, n))),
    "rope": lambda rows, n: Case(x=Random((rows, 2, 2 * n)), position=n),
    "attention": lambda rows, n: Case(
        q=Random((rows, 2, n)), k=Random((5, 1, n)), v=Random((5, 1, n)), causal=False
    ),
    "self_attention": lambda rows, n: Case(
        qkv=Random((min(rows, 9), 4, 2 * min(n, 128))),  # A larger dim is another variant's.
        **dict.fromkeys(("keys", "values"), Random((9, 1, 2 * min(n, 128)))),
    ),
}


def call_all(runtime, rows, n):
    for name, call in CALLS.items():
        assert not fault(runtime, getattr(ops, name), call(rows, n)), name


@pytest.mark.skipif(not any("PoCL" in device.platform for device in gpurt.devices()), reason="needs PoCL")
def test_a_new_shape_compiles_nothing_in_gpurt_or_inside_pocl(python, tmp_path):
    first = "from tests.kernels.test_layers import call_all; call_all(rt, 1, 1)"
    later = "[call_all(rt, rows, n) for rows, n in ((1, 8), (3, 64), (17, 131), (70_000, 3))]"
    path = os.pathsep.join(sys.path)
    python(compiles_nothing(first, later), POCL_CACHE_DIR=tmp_path, GPURT_CACHE_DIR=tmp_path, PYTHONPATH=path)


@pytest.mark.parametrize("name", CALLS)
def test_a_host_array_is_refused_with_the_cure(name):
    with pytest.raises(gpurt.ArgumentError, match=rf"^{name}: .* pass rt\.upload"):
        getattr(ops, name)(**CALLS[name](2, 4).values())


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"write_rows"}))
def test_a_wrong_out_is_refused_and_left_alone(rt, name):
    op, arguments = getattr(ops, name), uploaded(rt, CALLS[name](2, 4).values())
    result = op(**arguments)
    with gpurt.open("reference") as other:
        for out, complaint in (
            (rt.zeros((*result.shape, 2), result.dtype), "out has shape"),
            (rt.zeros(result.shape, np.float64), "out holds float64"),
            (other.zeros(result.shape, result.dtype), "another runtime"),
        ):
            with pytest.raises(gpurt.ArgumentError, match=complaint):
                op(**arguments, out=out)
            assert not out.read().any()


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"write_rows", "concat"}))
def test_an_out_that_overlaps_part_of_an_input_is_refused(rt, name):
    op, arguments = getattr(ops, name), uploaded(rt, CALLS[name](2, 4).values())
    result = op(**arguments)
    role, first = next(iter(arguments.items()))
    memory = rt.zeros(first.size + 1)
    arguments[role] = memory[:-1].reshape(first.shape)
    out = memory[1:].view(result.dtype)[: result.size].reshape(result.shape)
    with pytest.raises(gpurt.ArgumentError, match=f"out overlaps {role}"):
        op(**arguments, out=out)


@pytest.mark.parametrize("name", sorted(CALLS.keys() - {"concat", "argmax", "cast"}))
def test_the_bounds_reject_inputs_rounded_to_tf32(name):
    assert rejects_tf32(getattr(ops, name))


def test_a_recorded_step_follows_its_position_and_length(driver):
    """Three tokens decoded by replaying one graph equal the same three as one prompt."""
    values = Case(q=Random((3, 4, 16)), k=Random((3, 2, 16)), v=Random((3, 2, 16))).values()
    q, k, v = (driver.empty((1, *array.shape[1:])) for array in values.values())
    keys, stored = (driver.upload(np.full((5, 2, 16), np.nan, np.float32)) for _ in "kv")
    position, one = driver.zeros(1, np.int32), driver.upload(np.ones(1, np.int32))
    with driver.record() as step:
        ops.rope(k, position, out=k)
        ops.write_rows(keys, k, position)
        ops.write_rows(stored, v, position)
        ops.add(position, one, out=position)
        out = ops.attention(q, keys, stored, length=position)

    results = []
    for token in range(3):
        for buffer, array in zip((q, k, v), values.values(), strict=True):
            buffer.write(array[token : token + 1])
        step.replay()
        results.append(out.read())
    turned = keys.read()[:3]
    assert not ops.rope.judge(turned, {"x": values["k"]})
    assert not ops.attention.judge(np.concatenate(results), {**values, "k": turned})


def test_divisors_do_not_widen_the_result(rt):
    x, cache = (rt.zeros(shape, np.float16) for shape in ((1, 3, 16), (2, 2, 1, 16)))
    divisors = rt.upload(np.ones(8, np.float32))
    assert ops.rope(x, divisors=divisors).dtype == np.float16
    assert ops.self_attention(x, cache[0], cache[1], divisors=divisors).dtype == np.float16


def test_float16_with_bfloat16_gives_float32(rt):
    assert ops.rmsnorm(rt.zeros(8, "bfloat16"), rt.zeros(8, np.float16)).dtype == np.float32


def test_a_move_keeps_the_bits_of_a_16_bit_nan(rt):
    bits = np.uint16([[[0x7F81, 0xFFC5]] * 2] * 2)
    x = rt.upload(bits).view("bfloat16")
    for moved in (ops.concat([x], 0), ops.transpose(x, (1, 0, 2))):
        assert np.array_equal(moved.view(np.uint16).read(), bits)
