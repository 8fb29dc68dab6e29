"""The memory-bound layers beside the device's own copy.

    python benchmarks/layers.py [SPEC ...]

Each layer reads 256 MB from each of its large operands. Its bytes a second, read and written, are divided by
those of the fastest runtime's `Buffer.copy_from` in the same race. Every result is checked first.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
from race import Rival, Row, heading, race, report, target_for

import gpurt
import gpurt_kernels as ops

OPERAND_BYTES = 256 << 20
WIDTH, SHORT_WIDTH = 4096, 128
DISTINCT_ROWS = 251
"""A prime number of them, repeated: quick to make, and a misplaced row still shows."""
CHECKED_ROWS = 9


@dataclass(frozen=True)
class Layer:
    """`operands` counts the large ones that `call` moves. `values` give the last rows of its result."""

    op: gpurt.Op
    call: Callable[[], gpurt.Buffer]
    operands: int
    values: dict[str, object]


def repeated(runtime: gpurt.Runtime, block: np.ndarray, height: int) -> gpurt.Buffer:
    source, buffer = runtime.upload(block), runtime.empty((height, WIDTH), block.dtype)
    for start in range(0, height, len(block)):
        buffer[start : start + len(block)].copy_from(source[: height - start])
    return buffer


def layers(
    a: gpurt.Buffer, b: gpurt.Buffer, out: gpurt.Buffer, x: np.ndarray, y: np.ndarray
) -> dict[str, Layer]:
    """a and b repeat the rows of x and y."""
    height, weight, bias = len(a), x[0], y[0]
    places = np.arange(height) % DISTINCT_ROWS
    columns = x[:, -CHECKED_ROWS:][places]
    x, y = x[places[-CHECKED_ROWS:]], y[places[-CHECKED_ROWS:]]
    w, c = a.runtime.upload(weight), a.runtime.upload(bias)
    a_heads, out_heads = (each.reshape(height, WIDTH // SHORT_WIDTH, SHORT_WIDTH) for each in (a, out))
    x_heads, w_head = x.reshape(CHECKED_ROWS, -1, SHORT_WIDTH), w[:SHORT_WIDTH]
    turned = out.reshape(WIDTH, height)
    return {
        "rmsnorm": Layer(ops.rmsnorm, lambda: ops.rmsnorm(a, w, out=out), 2, {"x": x, "weight": weight}),
        f"rmsnorm in rows of {SHORT_WIDTH}": Layer(
            ops.rmsnorm,
            lambda: ops.rmsnorm(a_heads, w_head, out=out_heads),
            2,
            {"x": x_heads, "weight": weight[:SHORT_WIDTH]},
        ),
        "layernorm": Layer(
            ops.layernorm,
            lambda: ops.layernorm(a, w, c, out=out),
            2,
            {"x": x, "weight": weight, "bias": bias},
        ),
        "softmax": Layer(ops.softmax, lambda: ops.softmax(a, out=out), 2, {"x": x}),
        "swiglu": Layer(ops.swiglu, lambda: ops.swiglu(a, b, out=out), 3, {"gate": x, "up": y}),
        "gelu": Layer(ops.gelu, lambda: ops.gelu(a, out=out), 2, {"x": x}),
        "rope": Layer(
            ops.rope,
            lambda: ops.rope(a_heads, out=out_heads),
            2,
            {"x": x_heads, "position": height - CHECKED_ROWS},
        ),
        "add": Layer(ops.add, lambda: ops.add(a, b, out=out), 3, {"x": x, "y": y}),
        "transpose": Layer(ops.transpose, lambda: ops.transpose(a, out=turned), 2, {"x": columns}),
    }


def rows_of_type(runtimes: Sequence[gpurt.Runtime], dtype: np.dtype) -> Iterator[Row]:
    block = gpurt.Random((DISTINCT_ROWS, WIDTH), dtype, -4, 4)
    blocks = list(gpurt.Case(x=block, y=block).values().values())
    rivals, operands = {}, {}
    for runtime in runtimes:
        a, b = (repeated(runtime, each, OPERAND_BYTES // dtype.itemsize // WIDTH) for each in blocks)
        out, spec = runtime.empty(a.shape, dtype), runtime.device.spec
        rivals[f"{spec} copy"] = Rival(lambda _, a=a, out=out: out.copy_from(a), runtime.finish)
        for name, layer in layers(a, b, out, *blocks).items():
            out.fill(np.nan)
            if wrong := layer.op.judge(layer.call()[-CHECKED_ROWS:].read(), layer.values):
                sys.exit(f"{name} is wrong on {spec}: {wrong}")
            rivals[f"{spec} {name}"] = Rival(lambda _, call=layer.call: call(), runtime.finish)
            operands[name] = layer.operands

    seconds = race(rivals, brisk=runtimes[0].device.kind == "gpu")
    copy_rate = 2e-9 * OPERAND_BYTES / min(seconds[f"{runtime.device.spec} copy"] for runtime in runtimes)
    for name, count in operands.items():
        for runtime in runtimes:
            spec, target = runtime.device.spec, target_for(runtime, cuda=0.85, opencl=0.85)
            rate = count * 1e-9 * OPERAND_BYTES / seconds[f"{spec} {name}"]
            yield Row(
                f"{name}, {dtype}", "copy bandwidth", spec, rate / copy_rate, target, f"{rate:,.0f} GB/s"
            )


def rows(runtimes: Sequence[gpurt.Runtime]) -> Iterator[Row]:
    for dtype in (np.float32, np.float16):
        yield from rows_of_type(runtimes, np.dtype(dtype))


def main(specs: Sequence[str | None]) -> None:
    with ExitStack() as stack:
        runtimes = [stack.enter_context(gpurt.open(spec)) for spec in specs]
        print(heading(runtimes[0].device))
        report(rows(runtimes))


if __name__ == "__main__":
    main(sys.argv[1:] or [None])
