"""A BERT encoder with mean pooling. A padded batch goes from token ids to embeddings in one graph.

Only attention and the pooling see the padding. All else works on the real tokens, packed as [rows, width].
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

import gpurt
import gpurt_kernels as ops
from gpurt import Buffer

ADD_THREE = ops.elementwise("x + y + z")
NORMALIZE = ops.elementwise("x / fmax(sqrt(squares), 1e-12f)")
SUM_OF_SQUARES = ops.reduction("a + b", identity=0, map="x * x")

SETTINGS = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
}
SIZES = ("hidden_size", "num_attention_heads", "num_hidden_layers", "max_position_embeddings")
PADDING, ROW_PADDING = 8, 256
"""Lengths and the count of rows are rounded up to these, so that similar batches share a graph."""


def _read_config(path: Path) -> dict:
    try:
        config = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} holds no JSON object: {error}") from None
    for name, wanted in SETTINGS.items():
        if config.get(name, wanted) != wanted:
            raise ValueError(f"{path} has {name} {config[name]!r}; this example takes only {wanted!r}")
    for name in SIZES:
        if not isinstance(config[name], int):
            raise ValueError(f"{path} has {name} {config[name]!r}; it must be an integer")
    return config


class Batch(NamedTuple):
    """A graph's inputs. `embedding` gathers by them, and gives zeros for an index of -1."""

    ids: Buffer
    positions: Buffer
    places: Buffer
    """Of each row, in the padded batch."""
    rows: Buffer
    """Of each place, as [sentences, tokens]."""
    lengths: Buffer

    @classmethod
    def within(cls, memory: Buffer | np.ndarray, sentences: int, tokens: int) -> Self:
        """All are views of one vector, so that one transfer brings them to the device."""
        padded = sentences * tokens
        by_row = memory[padded:-sentences].reshape(3, -1)
        return cls(*by_row, memory[:padded].reshape(sentences, tokens), memory[-sentences:])


class Bert:
    """Products take their operands in `dtype`. The residual stream and the norms are always in float32."""

    def __init__(self, rt: gpurt.Runtime, folder: Path, dtype: str = "float32") -> None:
        config = _read_config(folder / "config.json")
        self.rt, self.dtype = rt, gpurt.element_type(dtype).dtype
        self.width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.positions, self.eps = config["max_position_embeddings"], config["layer_norm_eps"]
        self.layers = [f"encoder.layer.{index}" for index in range(config["num_hidden_layers"])]

        file = gpurt.ModelFile(folder)
        arrays = {name.removeprefix("bert."): file.load(name) for name in file.tensors}
        for layer in self.layers:  # One product gives the queries, keys and values.
            for kind in ("weight", "bias"):
                parts = [arrays.pop(f"{layer}.attention.self.{x}.{kind}") for x in ("query", "key", "value")]
                arrays[f"{layer}.qkv.{kind}"] = np.concatenate(parts)
        self.weights = {
            name: rt.upload(array.astype(self.dtype if array.ndim == 2 and "layer." in name else np.float32))
            for name, array in arrays.items()
        }
        self._recorded = lru_cache(maxsize=8)(self._record)

    def embed(self, sentences: Sequence[Sequence[int]]) -> np.ndarray:
        """A unit vector for each list of token ids."""
        lengths = np.array([len(sentence) for sentence in sentences])
        if not lengths.size or lengths.min() < 1 or lengths.max() > self.positions:
            raise ValueError(f"a batch needs sentences, each of 1 to {self.positions} tokens")
        tokens = min(lengths.max() + -lengths.max() % PADDING, self.positions)
        shape = len(lengths), tokens
        is_real = np.arange(tokens) < lengths[:, None]
        places = np.flatnonzero(is_real)
        count = places.size
        rows = min(count + -count % ROW_PADDING, is_real.size)

        values = np.full(is_real.size + 3 * rows + len(lengths), -1, np.int32)
        batch = Batch.within(values, *shape)
        batch.ids[:count], batch.positions[:count] = np.concatenate(sentences), places % tokens
        batch.places[:count], batch.rows[is_real], batch.lengths[:] = places, np.arange(count), lengths

        graph, inputs, embeddings = self._recorded(values.size, *shape)
        inputs.write(values)
        graph.replay()
        return embeddings.read()

    def _record(self, size: int, sentences: int, tokens: int) -> tuple[gpurt.Graph, Buffer, Buffer]:
        inputs = self.rt.empty(size, np.int32)
        with self.rt.record() as graph:
            embeddings = self._forward(Batch.within(inputs, sentences, tokens))
        return graph, inputs, embeddings

    def _forward(self, batch: Batch) -> Buffer:
        words, positions, types = (
            self.weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        x = ADD_THREE(
            x=ops.embedding(words, batch.ids), y=ops.embedding(positions, batch.positions), z=types[0]
        )
        self._norm("embeddings", x)
        for layer in self.layers:
            self._add_and_norm(f"{layer}.attention.output", self._attention(layer, x, batch), x)
            inner = self._linear(f"{layer}.intermediate.dense", x, activation="gelu")
            self._add_and_norm(f"{layer}.output", inner, x)
        total = ops.sum(ops.embedding(x, batch.rows), axis=1)  # It points the same way as the mean.
        return NORMALIZE(x=total, squares=SUM_OF_SQUARES(x=total, axis=1, keepdims=True))

    def _attention(self, layer: str, x: Buffer, batch: Batch) -> Buffer:
        padded = ops.embedding(self._linear(f"{layer}.qkv", x), batch.rows)
        q, k, v = padded.reshape(*batch.rows.shape, 3, self.heads, -1).permute(2, 0, 1, 3, 4)
        mixed = ops.attention(q, k, v, causal=False, length=batch.lengths)
        return ops.embedding(mixed.reshape(-1, self.width), batch.places)

    def _add_and_norm(self, name: str, x: Buffer, residual: Buffer) -> None:
        self._norm(name, self._linear(f"{name}.dense", x, beta=1, out=residual, fast_accumulate=True))

    def _linear(self, name: str, x: Buffer, **options: object) -> Buffer:
        weight, bias = (self.weights[f"{name}.{kind}"] for kind in ("weight", "bias"))
        operand = x if x.dtype == self.dtype else ops.cast(x, self.dtype)
        if "out" not in options:  # Or the bias would widen the result.
            options["out"] = self.rt.empty((len(x), len(weight)), self.dtype)
        return ops.gemm(operand, weight.T, bias=bias, **options)

    def _norm(self, name: str, x: Buffer) -> None:
        weight, bias = (self.weights[f"{name}.LayerNorm.{kind}"] for kind in ("weight", "bias"))
        ops.layernorm(x, weight, bias, eps=self.eps, out=x)
