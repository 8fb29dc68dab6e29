"""The Llama architecture in gpurt's operations. The host only starts each token, and reads it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from checkpoint import Checkpoint
from config import ModelError
from sampling import Sampling

import gpurt
import gpurt_kernels as ops
from gpurt import Buffer

FORMATS = ("float32", "float16", "q8_0", "q4_0", "int4")
AUTO = "auto"
"""In place of a format: quantized matrices stay as their file has them, and the others become float16."""

_TOKENS_AT_ONCE = 256
"""A longer prompt goes in pieces, which bounds the memory for its activations."""

Matrix = Buffer | ops.DeviceWeights
Stack = tuple[Matrix, ...]
"""Matrices that meet the same input. Neighbours of one format are joined, so that one launch serves them."""


@dataclass(frozen=True)
class Layer:
    attention_norm: Buffer
    qkv: Stack
    output: Matrix
    mlp_norm: Buffer
    gate_up: Stack
    down: Matrix
    keys: Buffer
    """[batch, capacity, kv_heads, head_dim], as are the values."""
    values: Buffer


class Llama:
    """A model on a device, with a KV cache of `capacity` tokens for each of `batch` sequences."""

    def __init__(
        self, rt: gpurt.Runtime, checkpoint: Checkpoint, weights: str, capacity: int, batch: int = 1
    ) -> None:
        self.rt, self.config, self.capacity, self.batch = rt, checkpoint.config, capacity, batch
        if weights == AUTO and not checkpoint.is_quantized:
            weights = "float16"
        # Of activations and the cache. The residual stream and the logits are always float32. gemm and matvec
        # sum in different orders, and float16 would magnify that until a batch chose other tokens. A GPU
        # needs float16 for its tensor cores, but a CPU does not.
        wide = weights == "float32" or (weights == "float16" and rt.device.kind == "cpu")
        self._dtype = np.float32 if wide else np.float16
        # A CPU multiplies integers much faster than it turns weights into floats.
        self._activations = "int8" if rt.device.kind == "cpu" else "float"

        c = self.config
        # Four bits would cost more accuracy in the tables than anywhere else.
        tables = "q8_0" if weights in ("q4_0", "int4") else weights
        (self._embeddings,) = self._load(checkpoint, tables, "model.embed_tokens")
        self._layers = [self._load_layer(checkpoint, index, weights) for index in range(c.layers)]
        (self._norm,) = self._load(checkpoint, "float32", "model.norm")
        (self._head,) = (self._embeddings,) if c.tied else self._load(checkpoint, tables, "lm_head")
        self._divisors = c.rope_divisors and rt.upload(np.array(c.rope_divisors, np.float32))

        # All that changes from token to token is on the device, so one recording serves for all of them.
        self._tokens, self._positions = rt.zeros(batch, np.int32), rt.zeros(batch, np.int32)
        with rt.record() as self._step:
            self._next_logits = self._logits(self._forward(self._tokens, slice(batch), self._positions))
            ops.argmax(self._next_logits, out=self._tokens)
            ops.add(self._positions, 1, out=self._positions)

    def generate(self, prompt: Sequence[int], sampling: Sampling | None = None) -> Iterator[int]:
        """The next token, again and again until the cache is full. Without `sampling` it is the likeliest."""
        return (token for (token,) in self.generate_batch([prompt], sampling))

    def generate_batch(
        self, prompts: Sequence[Sequence[int]], sampling: Sampling | None = None
    ) -> Iterator[list[int | None]]:
        """The next token of each text, or None once its cache is full. Each call starts new texts."""
        if not 0 < len(prompts) <= self.batch:
            raise ModelError(f"there are {len(prompts)} prompts; there must be from 1 to {self.batch}")
        for slot, prompt in enumerate(prompts):
            self._check(prompt)
            for _ in self._read(prompt[:-1], slot):
                pass
        idle = [0] * (self.batch - len(prompts))
        self._tokens.write([prompt[-1] for prompt in prompts] + idle)
        self._positions.write([len(prompt) - 1 for prompt in prompts] + idle)
        room = [self.capacity - len(prompt) + 1 for prompt in prompts] + idle
        samplers = [sampling.sampler() for _ in room] if sampling else []
        for step in range(max(room)):
            for slot in range(self.batch):
                if step >= room[slot]:  # The graph computes every row, so a finished one idles at row 0.
                    self._positions[slot : slot + 1].fill(0)
            self._step.replay()
            if samplers:
                tokens = [draw(row) for draw, row in zip(samplers, self._next_logits.read(), strict=True)]
                self._tokens.write(tokens)
            else:
                tokens = self._tokens.read().tolist()
            yield [tokens[slot] if step < room[slot] else None for slot in range(len(prompts))]

    def logits(self, tokens: Sequence[int]) -> np.ndarray:
        """[tokens, vocabulary]: what the model expects after each token of a new text."""
        self._check(tokens)
        return np.concatenate([self._logits(x).read() for x in self._read(tokens, slot=0)])

    def _read(self, tokens: Sequence[int], slot: int) -> Iterator[Buffer]:
        """Fills one sequence's cache from its start, and yields the last layer's output for each piece."""
        for start in range(0, len(tokens), _TOKENS_AT_ONCE):
            piece = np.array(tokens[start : start + _TOKENS_AT_ONCE], np.int32)
            yield self._forward(self.rt.upload(piece), slice(slot, slot + 1), start)

    def _forward(self, tokens: Buffer, slots: slice, positions: int | Buffer) -> Buffer:
        """The sequences in those slots of the cache share `tokens` equally."""
        c, count = self.config, tokens.size

        def empty(*shape: int) -> Buffer:
            return self.rt.empty((count, *shape), self._dtype)

        normed, gate_up, inner = empty(c.width), empty(2 * c.inner_width), empty(c.inner_width)
        qkv, mixed = empty((c.heads + 2 * c.kv_heads) * c.head_dim), empty(c.heads * c.head_dim)
        sequences = len(range(self.batch)[slots])
        heads, attended = (
            each.reshape(sequences, count // sequences, -1, c.head_dim) for each in (qkv, mixed)
        )
        rope = {"theta": c.rope_theta, "interleaved": c.rope_interleaved, "divisors": self._divisors}

        x = ops.embedding(self._embeddings, tokens, np.float32)
        for layer in self._layers:
            ops.rmsnorm(x, layer.attention_norm, c.eps, out=normed)
            self._project_stack(normed, layer.qkv, qkv)
            ops.self_attention(heads, layer.keys[slots], layer.values[slots], positions, **rope, out=attended)
            self._project(mixed, layer.output, x, beta=1)

            ops.rmsnorm(x, layer.mlp_norm, c.eps, out=normed)
            self._project_stack(normed, layer.gate_up, gate_up)
            self._project(ops.swiglu(gate_up, out=inner), layer.down, x, beta=1)
        return ops.rmsnorm(x, self._norm, c.eps, out=normed)

    def _logits(self, x: Buffer) -> Buffer:
        return self._project(x, self._head, self.rt.empty((x.shape[0], self.config.vocabulary), np.float32))

    def _project_stack(self, x: Buffer, stack: Stack, out: Buffer) -> None:
        if len(stack) == 1:
            self._project(x, stack[0], out)
        else:
            parts = [
                self._project(x, each, self.rt.empty((len(x), each.shape[0]), out.dtype)) for each in stack
            ]
            ops.concat(parts, 1, out=out)

    def _project(self, x: Buffer, matrix: Matrix, out: Buffer, beta: float = 0) -> Buffer:
        """out = x matrix^T + beta out. With beta = 1, adding to the residual stream costs no launch."""
        if isinstance(matrix, ops.DeviceWeights):
            ops.qmatmul(x, matrix, activations=self._activations, beta=beta, out=out)
        elif x.shape[0] == 1:
            ops.matvec(matrix, x[0], beta=beta, out=out[0])
        else:
            ops.gemm(x, matrix, trans_b=True, beta=beta, out=out, fast_accumulate=True)
        return out

    def _load_layer(self, checkpoint: Checkpoint, index: int, format: str) -> Layer:
        def load(format: str, *names: str) -> Stack:
            return self._load(checkpoint, format, *(f"model.layers.{index}.{name}" for name in names))

        cache = (self.batch, self.capacity, self.config.kv_heads, self.config.head_dim)
        return Layer(
            attention_norm=load("float32", "input_layernorm")[0],
            qkv=load(format, "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
            output=load(format, "self_attn.o_proj")[0],
            mlp_norm=load("float32", "post_attention_layernorm")[0],
            gate_up=load(format, "mlp.gate_proj", "mlp.up_proj"),
            down=load(format, "mlp.down_proj")[0],
            keys=self.rt.empty(cache, self._dtype),
            values=self.rt.empty(cache, self._dtype),
        )

    def _load(self, checkpoint: Checkpoint, format: str, *names: str) -> Stack:
        read, format = (checkpoint.weights, "float16") if format == AUTO else (checkpoint.tensor, format)
        tensors = [read(f"{name}.weight") for name in names]
        return tuple(
            ops.QuantizedWeights.stack(run).to(self.rt) if packed else self._upload(list(run), format, names)
            for packed, run in groupby(tensors, lambda tensor: getattr(tensor, "format", None))
        )

    def _upload(self, arrays: list[np.ndarray], format: str, names: Sequence[str]) -> Matrix:
        stacked = np.concatenate(arrays, dtype=np.float32)
        largest = np.finfo(np.float16 if format == "float16" else np.float32).max
        if not -largest <= stacked.min() <= stacked.max() <= largest:
            raise ModelError(f"{' or '.join(names)} has a weight that is not finite in {format}")
        if format in ("float32", "float16"):
            return self.rt.upload(stacked.astype(format, copy=False))
        return ops.quantize(stacked, format).to(self.rt)

    def _check(self, tokens: Sequence[int]) -> None:
        if not 0 < len(tokens) <= self.capacity:
            raise ModelError(f"the text has {len(tokens)} tokens; it must have from 1 to {self.capacity}")
        if strangers := [token for token in tokens if not 0 <= token < self.config.vocabulary]:
            raise ModelError(f"the token {strangers[0]} is not among the model's {self.config.vocabulary}")
