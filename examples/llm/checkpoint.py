"""A Llama model as Hugging Face stores it: config.json and safetensors files, in a folder or on the hub."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

import gpurt

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# What each of these settings must be, if config.json has it.
_SUPPORTED = {"hidden_act": "silu", "attention_bias": False, "mlp_bias": False, "quantization_config": None}
_HUB_FILES = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors*"]


class ModelError(Exception):
    """The model's files, or what is asked of the model, can't be used."""


@dataclass(frozen=True)
class Config:
    vocabulary: int
    width: int
    inner_width: int
    layers: int
    heads: int
    kv_heads: int
    head_dim: int
    context: int
    eps: float
    tied: bool
    rope_theta: float
    rope_divisors: tuple[float, ...] | None
    """What divides each pair's frequency, in a model that was stretched to a longer context."""

    @classmethod
    def parse(cls, settings: dict[str, Any]) -> Self:
        if settings.get("model_type") != "llama":
            raise ModelError(f"config.json: model_type is {settings.get('model_type')!r}; only 'llama' runs")
        for name, wanted in _SUPPORTED.items():
            if settings.get(name, wanted) != wanted:
                raise ModelError(f"config.json: {name} is {settings[name]!r}; only {wanted!r} is supported")
        width, heads = _positive(settings, "hidden_size"), _positive(settings, "num_attention_heads")
        kv_heads = _positive(settings, "num_key_value_heads", heads)
        head_dim = _positive(settings, "head_dim", width // heads, most=4096)
        if heads % kv_heads or head_dim % 2:
            raise ModelError(
                f"config.json: {heads} heads of {head_dim} share {kv_heads} KV heads; "
                "they must share them equally, and have an even size"
            )
        rope = settings.get("rope_scaling") or settings.get("rope_parameters") or {}
        if not isinstance(rope, dict):
            raise ModelError(f"config.json: the rope settings are {rope!r}; they must be an object")
        theta = _positive(settings | rope, "rope_theta", 10000, float, most=10**15)
        return cls(
            vocabulary=_positive(settings, "vocab_size"),
            width=width,
            inner_width=_positive(settings, "intermediate_size"),
            layers=_positive(settings, "num_hidden_layers", most=1024),
            heads=heads,
            kv_heads=kv_heads,
            head_dim=head_dim,
            context=_positive(settings, "max_position_embeddings", 2048),
            eps=_positive(settings, "rms_norm_eps", 1e-6, float),
            tied=bool(settings.get("tie_word_embeddings")),
            rope_theta=theta,
            rope_divisors=_rope_divisors(rope, theta, head_dim),
        )

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of all the tensors, by name."""
        q_width, kv_width = self.heads * self.head_dim, self.kv_heads * self.head_dim
        layer = {
            "input_layernorm": (self.width,),
            "self_attn.q_proj": (q_width, self.width),
            "self_attn.k_proj": (kv_width, self.width),
            "self_attn.v_proj": (kv_width, self.width),
            "self_attn.o_proj": (self.width, q_width),
            "post_attention_layernorm": (self.width,),
            "mlp.gate_proj": (self.inner_width, self.width),
            "mlp.up_proj": (self.inner_width, self.width),
            "mlp.down_proj": (self.width, self.inner_width),
        }
        tables = ["model.embed_tokens"] if self.tied else ["model.embed_tokens", "lm_head"]
        shapes = {"model.norm": (self.width,), **dict.fromkeys(tables, (self.vocabulary, self.width))}
        shapes |= {f"model.layers.{i}.{name}": layer[name] for i in range(self.layers) for name in layer}
        return {f"{name}.weight": shape for name, shape in shapes.items()}


class Checkpoint:
    """Reads one tensor at a time, so the host never holds the whole model."""

    def __init__(self, model: str) -> None:
        self.folder = _folder_of(model)
        self.config = Config.parse(read_json(self.folder / "config.json"))
        self._shapes = self.config.shapes()
        self._shards = read_json(self.folder / "model.safetensors.index.json", {}).get("weight_map")
        if not isinstance(self._shards, dict | None):
            raise ModelError("model.safetensors.index.json: weight_map must name each tensor's file")

    def tensor(self, name: str) -> np.ndarray:
        file = "model.safetensors" if self._shards is None else self._shards.get(name)
        if not isinstance(file, str) or Path(file).name != file:
            raise ModelError(f"model.safetensors.index.json names no file of its folder for {name}")
        array, shape = gpurt.load(self.folder / file, name), self._shapes[name]
        if array.shape != shape or array.dtype.kind != "f":
            raise ModelError(f"{name} is {array.dtype} {array.shape}; config.json asks for floats {shape}")
        return array


def read_json(path: Path, default: dict[str, Any] | None = None) -> dict[str, Any]:
    """The object in a file, which may be absent if there is a default."""
    if default is not None and not path.exists():
        return default
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"can't read {path}: {getattr(error, 'strerror', error)}") from None
    if not isinstance(value, dict):
        raise ModelError(f"{path} must hold a JSON object")
    return value


def _folder_of(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    if Path(model).exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", model):
        raise ModelError(f"'{model}' is no folder, nor a name on the Hugging Face hub, which is OWNER/MODEL")
    try:
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(model, allow_patterns=_HUB_FILES))
    except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
        raise ModelError(
            f"'{model}' is no folder, and the Hugging Face hub did not give it: {error}"
        ) from None


def _positive(
    settings: dict[str, Any], name: str, default: Any = None, kind: type = int, most: int = 2**31 - 1
) -> Any:
    value = default if settings.get(name) is None else settings[name]
    if type(value) not in (int, kind) or not 0 < value <= most:
        wanted = "whole number" if kind is int else "number"
        raise ModelError(
            f"config.json: {name} is {value!r}; it must be a positive {wanted}, at most {most:,}"
        )
    return value


def _rope_divisors(rope: dict[str, Any], theta: float, dim: int) -> tuple[float, ...] | None:
    match rope.get("rope_type", rope.get("type", "default")):
        case "default":
            return None
        case "linear":
            return (_stretch(rope),) * (dim // 2)
        case "llama3":
            # Pairs that turn few times in the original context are slowed, and those that turn often are not.
            few, many, context = (
                _positive(rope, name, kind=float)
                for name in ("low_freq_factor", "high_freq_factor", "original_max_position_embeddings")
            )
            if few > many:
                raise ModelError(
                    f"config.json: low_freq_factor is {few}; it must be at most the high, {many}"
                )
            turns = context * theta ** (-np.arange(0, dim, 2) / dim) / (2 * math.pi)
            return tuple(1 / np.interp(turns, [few, many], [1 / _stretch(rope), 1]))
        case other:
            raise ModelError(
                f"config.json: the rope type is {other!r}; default, linear and llama3 are supported"
            )


def _stretch(rope: dict[str, Any]) -> float:
    factor = _positive(rope, "factor", kind=float)
    if factor < 1:
        raise ModelError(f"config.json: the rope factor is {factor}; it must be at least 1")
    return factor
