"""The survey's memory-bound families: element-wise operations, reductions, norms, softmax and transposes.

Shapes are activations, scores, logits and images of published models, and tables with a short axis. Both
sides write to a given result, but for torch's norms and swiglu, which can't.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np
from survey_tasks import Calls, Task

import gpurt
import gpurt_kernels as ops
from gpurt import Buffer

Shape = tuple[int, ...]
Size = Callable[[int, int], int]

_WIDTHS = (384, 512, 576, 768, 896, 1024, 1152, 1280, 2048, 2304, 3072, 4096, 5120, 8192, 11008, 14336)
_VOCABULARIES = (32000, 49152, 50257, 128256, 151936)
_LEAST_ELEMENTS, _MOST_ELEMENTS = 1 << 18, 1 << 26


@dataclass(frozen=True)
class Layer(Task):
    """The operation `name` on x, and on operands of the shapes in `others`."""

    name: str
    x: Shape
    out: Shape
    others: tuple[tuple[str, Shape], ...] = ()
    options: tuple[tuple[str, Any], ...] = ()

    def __str__(self) -> str:
        shapes = " with ".join("x".join(map(str, each)) for each in (self.x, *dict(self.others[:1]).values()))
        axes = "".join(f", {name} {value}" for name, value in self.options[:1])
        return f"{self.dtype} {self.name} {shapes}{axes}"

    def shapes(self) -> dict[str, Shape]:
        return {"x": self.x, **dict(self.others), "out": self.out}

    def _inputs(self, x: dict[str, Any]) -> list[Any]:
        return [x["x"], *(x[name] for name, _ in self.others)]

    def ours(self, rt: gpurt.Runtime, x: dict[str, Buffer]) -> Callable[[], Buffer]:
        op, inputs, options = getattr(ops, self.name), self._inputs(x), dict(self.options, out=x["out"])
        return lambda: op(*inputs, **options)

    def peers(self, x: dict[str, Any]) -> Calls:
        import torch
        from torch.nn import functional

        (first, *rest), out, options = self._inputs(x), x["out"], dict(self.options)
        over = options.get("axis"), True
        calls = {
            "relu": lambda: torch.clamp_min(first, 0, out=out),
            "gelu": lambda: torch.ops.aten.gelu.out(first, out=out),
            "swiglu": lambda: functional.silu(first).mul_(*rest),
            "sum": lambda: torch.sum(first, *over, out=out),
            "mean": lambda: torch.mean(first, *over, out=out),
            "max": lambda: torch.amax(first, *over, out=out),
            "rmsnorm": lambda: functional.rms_norm(first, self.x[-1:], *rest, 1e-6),
            "layernorm": lambda: functional.layer_norm(first, self.x[-1:], *rest),
            "softmax": lambda: torch.softmax(first, -1, out=out),
            "transpose": lambda: out.copy_(first.permute(options["axes"])),
        }
        namesake = getattr(torch, self.name, None)
        return {"torch": calls.get(self.name, lambda: namesake(first, *rest, out=out))}

    def judge(self, result: np.ndarray, x: dict[str, np.ndarray]) -> object:
        """The end of the first axis, where that stays an axis of the result."""
        if self.name == "transpose" or self.x[0] != self.out[0]:
            return None
        given = [each[-3:] if each.shape[:-1] and len(each) > 1 else each for each in self._inputs(x)]
        names = ("gate", "up") if self.name == "swiglu" else ("x", *dict(self.others))
        values = dict(zip(names, given, strict=True)) | dict(self.options)
        return getattr(ops, self.name).judge(result[-3:], values)


def _rows(draw: Random, size: Size, odd: bool) -> Shape:
    """A matrix. Its rows are a model's width, a head's or sequence's length, a vocabulary, or very short."""
    widths = [draw.choice(_WIDTHS)] * 4 + [size(32, 2048)] * 2 + [draw.choice(_VOCABULARIES), size(2, 32)]
    width = draw.choice(widths) | odd
    return max(size(_LEAST_ELEMENTS, _MOST_ELEMENTS) // width, 1) | odd, width


def _tensor(draw: Random, size: Size, odd: bool) -> Shape:
    """A matrix, or a batch of images or of heads."""
    side, channels = draw.choice([(224, 3), (112, 64), (56, 256), (28, 512), (14, 1024), (7, 2048)])
    heads = size(64, 2048) | odd, draw.choice([6, 8, 12, 32]), draw.choice([64, 80, 128])
    each = draw.choice([(channels, side | odd, side | odd), heads])
    batch = max(size(_LEAST_ELEMENTS, _MOST_ELEMENTS) // math.prod(each), 1)
    return _rows(draw, size, odd) if draw.random() < 0.6 else (batch, *each)


def _dtype(draw: Random) -> str:
    return draw.choice(["float32", "float32", "float16", "bfloat16"])


def elementwise(draw: Random, size: Size, odd: bool) -> Task:
    x = _tensor(draw, size, odd)
    if draw.random() < 0.4:
        return Layer(_dtype(draw), odd, draw.choice(["relu", "gelu", "sigmoid", "tanh", "exp"]), x, x)
    name, axis = draw.choice(["add", "add", "multiply", "maximum", "swiglu"]), draw.randrange(len(x))
    along_one = tuple(n if place == axis else 1 for place, n in enumerate(x))
    y = x if name == "swiglu" else draw.choice([x, x[-1:], along_one])
    return Layer(_dtype(draw), odd, name, x, x, (("y", y),))


def reduction(draw: Random, size: Size, odd: bool) -> Task:
    x = _tensor(draw, size, odd)
    axis = draw.choice([(0,), (1,), (len(x) - 1,), tuple(range(len(x))), (0, 2, 3)[: 2 * len(x) - 3]])
    out = tuple(1 if place in axis else n for place, n in enumerate(x))
    options = ("axis", axis), ("keepdims", True)
    return Layer(_dtype(draw), odd, draw.choice(["sum", "sum", "mean", "max"]), x, out, (), options)


def norm(draw: Random, size: Size, odd: bool) -> Task:
    x, name = _rows(draw, size, odd), draw.choice(["rmsnorm", "layernorm"])
    vectors = tuple((each, x[-1:]) for each in ("weight", "bias")[: 1 + (name == "layernorm")])
    return Layer(_dtype(draw), odd, name, x, x, vectors)


def softmax(draw: Random, size: Size, odd: bool) -> Task:
    x = _rows(draw, size, odd)
    return Layer(_dtype(draw), odd, "softmax", x, x)


def transpose(draw: Random, size: Size, odd: bool) -> Task | None:
    x = _tensor(draw, size, odd)[:: draw.choice([1, 1, -1])]
    axes = draw.choice([(0, 2, 1, 3), (0, 2, 3, 1), (0, 3, 1, 2), (0, 1, 3, 2)]) if len(x) == 4 else (1, 0)
    moved = [axis for axis in axes if x[axis] > 1]
    task = Layer(_dtype(draw), odd, "transpose", x, tuple(x[axis] for axis in axes), (), (("axes", axes),))
    return None if moved == sorted(moved) else task
