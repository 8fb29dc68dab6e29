"""The survey's families, and the published models whose shapes they draw."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random
from typing import NamedTuple

import survey_layers
from survey_tasks import Attention, Gemm, LlamaLayer, Quantized, Task


class Model(NamedTuple):
    """`vocabulary` is 0 for an encoder, which has no cache and no mask."""

    name: str
    width: int
    inner: int
    heads: int
    kv_heads: int
    dim: int
    vocabulary: int = 0

    def matrices(self) -> list[tuple[int, int]]:
        """Each as (K, N)."""
        width, qkv = self.width, (self.heads + 2 * self.kv_heads) * self.dim
        layer = [(width, qkv), (self.heads * self.dim, width), (width, self.inner), (self.inner, width)]
        return 2 * layer + [(width, self.vocabulary)] * bool(self.vocabulary)


MODELS = (
    Model("SmolLM2 135M", 576, 1536, 9, 3, 64, 49152),
    Model("GPT-2", 768, 3072, 12, 12, 64, 50257),
    Model("Qwen2.5 0.5B", 896, 4864, 14, 2, 64, 151936),
    Model("Llama 3.2 1B", 2048, 8192, 32, 8, 64, 128256),
    Model("Gemma 2 2B", 2304, 9216, 8, 4, 256, 256000),
    Model("Phi-2", 2560, 10240, 32, 32, 80, 51200),
    Model("Phi-3 mini", 3072, 8192, 32, 32, 96, 32064),
    Model("Qwen2.5 7B", 3584, 18944, 28, 4, 128, 152064),
    Model("Llama 2 7B", 4096, 11008, 32, 32, 128, 32000),
    Model("Llama 3 8B", 4096, 14336, 32, 8, 128, 128256),
    Model("Llama 2 13B", 5120, 13824, 40, 40, 128, 32000),
    Model("Qwen2.5 32B", 5120, 27648, 40, 8, 128, 152064),
    Model("Llama 3 70B", 8192, 28672, 64, 8, 128, 128256),
    Model("BERT base", 768, 3072, 12, 12, 64),
    Model("ViT-S", 384, 1536, 6, 6, 64),
    Model("ViT-L", 1024, 4096, 16, 16, 64),
    Model("ViT-H", 1280, 5120, 16, 16, 80),
    Model("SigLIP 400M", 1152, 4304, 16, 16, 72),
    Model("Whisper base", 512, 2048, 8, 8, 64),
    Model("Whisper large", 1280, 5120, 20, 20, 64),
)
DECODERS = tuple(model for model in MODELS if model.vocabulary)

_MOST_ELEMENTS = 1 << 28
"""In all of a task's operands. This and each family's limit on work keep a survey to minutes."""


def _size(draw: Random, least: int, most: int) -> int:
    """Every doubling is as likely as another. Half of all sizes are powers of two."""
    size = round(least * (most / least) ** draw.random())
    rounded = 1 << round(size * 2**0.5).bit_length() - 1
    return rounded if draw.random() < 0.5 and least <= rounded <= most else size


def _gemm(dtype: str, draw: Random, odd: bool) -> Task | None:
    (k, n), m = draw.choice(draw.choice(MODELS).matrices()), _size(draw, 1, 16384)
    task = Gemm(dtype, odd, 1, m, k, n, draw.choice(["NT", "NT", "NT", "NN", "NN", "TN"]))
    if dtype == "float32" and draw.random() < 0.4:
        few, many = functools.partial(_size, draw, 2, 64), _size(draw, 1 << 12, 1 << 18)
        thin, tall, tiny = (1, few(), k, n), (1, many, few(), few()), (many // 8, few(), few(), few())
        return Gemm(dtype, odd, *draw.choice([thin, tall, tiny]), task.form)
    if odd:
        task = replace(task, m=m | 1, k=k + draw.randrange(1, 8), n=n + draw.randrange(1, 8))
    elif n % 8 or (task.form == "TN" and m % 8):
        return None
    return task if m * k * n < (4e10 if dtype == "float32" else 1e12) else None


def _quantized(least: int, most: int, draw: Random, odd: bool) -> Task | None:
    format, (k, n) = draw.choice(["int4", "q4_0", "q4_k"]), draw.choice(draw.choice(DECODERS).matrices())
    k, n = (k + 256, n + 32) if odd else (k, n)
    task = Quantized("float16", odd, format, min(_size(draw, least, most) | odd, most), k, n)
    fits = k % 256 == n % 32 == 0 and k * n < _MOST_ELEMENTS and task.m * k * n < 5e11
    return task if fits and (least > 1 or k * n // 2 > 16e6) else None


def _attention(one_token: bool, draw: Random, odd: bool) -> Task | None:
    model = draw.choice(DECODERS if one_token else MODELS)
    batch = 1 if draw.random() < 0.5 else _size(draw, 2, 64)
    length = _size(draw, 128, 32768 if one_token else 8192) | odd
    dtype, causal = "bfloat16" if draw.random() < 0.2 else "float16", bool(model.vocabulary) and not one_token
    heads = model.heads, model.kv_heads, model.dim + 8 * (odd and model.dim < 256)
    task = Attention(dtype, odd, batch, 1 if one_token else length, length, *heads, causal)
    return task if batch * task.tokens * length * model.heads * model.dim < 3e11 else None


def _layer(make: Callable[..., Task | None], draw: Random, odd: bool) -> Task | None:
    return make(draw, functools.partial(_size, draw), odd)


def _drawn(make: Callable[[Random, bool], Task | None], draw: Random, count: int) -> Iterator[Task]:
    for index in range(count):
        while (task := make(draw, index % 6 == 5)) is None or task.elements() > _MOST_ELEMENTS:
            pass
        yield task


def _family(make: Callable[..., Task | None], *settings: object) -> Callable[[Random, int], Iterator[Task]]:
    return functools.partial(_drawn, functools.partial(make, *settings))


def _llama(tokens: int, position: int) -> Callable[[Random, int], Iterator[Task]]:
    return lambda *_: (
        LlamaLayer("float16", False, format, tokens, position) for format in ("float16", "q4_0")
    )


LAYERS = ("elementwise", "reduction", "norm", "softmax", "transpose")

FAMILIES = {
    "gemm-float16": _family(_gemm, "float16"),
    "gemm-bfloat16": _family(_gemm, "bfloat16"),
    "gemm-float32": _family(_gemm, "float32"),
    "4bit-decode": _family(_quantized, 1, 32),
    "4bit-prompt": _family(_quantized, 33, 8192),
    "attention-prompt": _family(_attention, False),
    "attention-decode": _family(_attention, True),
    "llama-decode": _llama(1, 1000),
    "llama-prompt": _llama(2048, 0),
    **{name: _family(_layer, getattr(survey_layers, name)) for name in LAYERS},
}
