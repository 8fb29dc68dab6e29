"""The memory-bound layers beside the device's own copy, and attention beside torch's on a GPU.

    python benchmarks/layers.py [SPEC]

Each layer reads 256 MB from each of its large operands. Its bytes a second, read and written, are divided by
those of `Buffer.copy_from` in the same race. Every result is checked first.
"""

import sys
from collections.abc import Callable

import numpy as np
from race import Rival, heading, race, verdict

import gpurt
import gpurt_kernels as ops

OPERAND_BYTES = 256 << 20
WIDTH = 4096
CHECKED_ROWS = 37
TARGET = 0.75
ROTATED_BYTES = 192 << 20


def check(op: gpurt.Op, result: np.ndarray, **values: object) -> None:
    if wrong := op.judge(result, values):
        sys.exit(f"{op.name} is wrong: {wrong}")


def layers(runtime: gpurt.Runtime, dtype: type[np.floating]) -> None:
    generator = np.random.default_rng(0)
    rows = OPERAND_BYTES // np.dtype(dtype).itemsize // WIDTH
    # A prime number of distinct rows, repeated: quick to make, and a misplaced row still shows.
    x, y = (
        np.resize(gpurt.Random((251, WIDTH), dtype, -4, 4).generate(generator), (rows, WIDTH)) for _ in "xy"
    )
    weight, bias = (gpurt.Random(WIDTH, dtype).generate(generator) for _ in "wb")
    a, b, out = runtime.upload(x), runtime.upload(y), runtime.empty(x.shape, dtype)
    w, c = runtime.upload(weight), runtime.upload(bias)
    heads = (rows, WIDTH // 128, 128)
    a_heads, out_heads, out_turned = a.reshape(heads), out.reshape(heads), out.reshape(WIDTH, rows)
    last = np.s_[rows - CHECKED_ROWS :]

    # Each with the large operands that it moves, and the arguments that give its last rows.
    calls: list[tuple[gpurt.Op, Callable[[], gpurt.Buffer], int, dict[str, object]]] = [
        (ops.rmsnorm, lambda: ops.rmsnorm(a, w, out=out), 2, {"x": x[last], "weight": weight}),
        (
            ops.layernorm,
            lambda: ops.layernorm(a, w, c, out=out),
            2,
            {"x": x[last], "weight": weight, "bias": bias},
        ),
        (ops.softmax, lambda: ops.softmax(a, out=out), 2, {"x": x[last]}),
        (ops.swiglu, lambda: ops.swiglu(a, b, out=out), 3, {"gate": x[last], "up": y[last]}),
        (
            ops.rope,
            lambda: ops.rope(a_heads, out=out_heads),
            2,
            {"x": x.reshape(heads)[last], "position": last.start},
        ),
        (ops.add, lambda: ops.add(a, b, out=out), 3, {"x": x[last], "y": y[last]}),
        (ops.transpose, lambda: ops.transpose(a, out=out_turned), 2, {"x": x[:, -CHECKED_ROWS:]}),
    ]
    rivals = {"copy": Rival(lambda _: out.copy_from(a), runtime.finish)}
    for op, call, _, values in calls:
        out.fill(np.nan)
        check(op, call()[-CHECKED_ROWS:].read(), **values)
        rivals[op.name] = Rival(lambda _, call=call: call(), runtime.finish)

    seconds = race(rivals)
    copy_rate = 2e-9 * OPERAND_BYTES / seconds["copy"]
    print(f"{np.dtype(dtype)} {rows}x{WIDTH}: copy {copy_rate:,.1f} GB/s")
    for op, _, operands, _ in calls:
        rate = operands * 1e-9 * OPERAND_BYTES / seconds[op.name]
        shown = (
            verdict(rate / copy_rate, TARGET) if runtime.device.kind == "gpu" else f"{rate / copy_rate:.2f}"
        )
        print(f"  {op.name:10} {rate:8,.1f} GB/s   ratio {shown}", flush=True)


def torch_attention(values: dict[str, np.ndarray], copies: int) -> Rival:
    import torch

    def on_gpu(array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).cuda().transpose(0, 1).contiguous()[None]

    sets = [[on_gpu(array) for array in values.values()] for _ in range(copies)]
    causal = len(values["q"]) > 1  # torch aligns its mask to the first key; one token sees all.

    def call(n: int) -> torch.Tensor:
        return torch.nn.functional.scaled_dot_product_attention(
            *sets[n % copies], is_causal=causal, enable_gqa=True
        )

    check_attention(call(0)[0].transpose(0, 1).cpu().numpy(), values)
    return Rival(call, torch.cuda.synchronize)


def check_attention(result: np.ndarray, values: dict[str, np.ndarray]) -> None:
    check(ops.attention, result[-CHECKED_ROWS:], **{**values, "q": values["q"][-CHECKED_ROWS:]})


def attention(runtime: gpurt.Runtime, tokens: int, length: int) -> None:
    """32 heads on 8 KV heads of 128, in float16. Calls rotate through operands that overflow the caches."""
    cache = gpurt.Random((length, 8, 128), np.float16)
    values = gpurt.Case(q=gpurt.Random((tokens, 32, 128), np.float16), k=cache, v=cache).values()
    copies = -(-ROTATED_BYTES // sum(array.nbytes for array in values.values()))
    sets = [[runtime.upload(array) for array in values.values()] for _ in range(copies)]
    out = ops.attention(*sets[0])
    check_attention(out.read(), values)
    graphs = []
    for operands in sets:
        with runtime.record() as graph:
            ops.attention(*operands, out=out)
        graphs.append(graph)
    rivals = {"gpurt": Rival(lambda n: graphs[n % copies].replay(), runtime.finish)}
    if runtime.device.kind == "gpu":
        rivals["torch"] = torch_attention(values, copies)

    seconds = race(rivals)
    print(f"attention, {tokens} over {length} tokens:")
    for name, time in seconds.items():
        rate = 1e-9 * ops.attention.flops(**values) / time
        ratio = "" if name == "gpurt" else f"   ratio {time / seconds['gpurt']:.2f}"
        print(f"  {name:10} {1e6 * time:10,.1f} us {rate:12,.1f} GFLOP/s{ratio}", flush=True)


def main(spec: str | None = None) -> None:
    with gpurt.open(spec) as runtime:
        print(heading(runtime.device))
        for dtype in (np.float32, np.float16):
            layers(runtime, dtype)
        attention(runtime, 1, 8192)
        attention(runtime, 2048, 2048)


if __name__ == "__main__":
    main(*sys.argv[1:2])
