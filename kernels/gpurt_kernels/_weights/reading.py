"""What `FILE` or `FILE:KEY` means where a command takes weights."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import gpurt
from gpurt import ArgumentError
from gpurt_kernels._weights import gguf_file
from gpurt_kernels._weights.formats import BLOCK
from gpurt_kernels._weights.host import VERSION_KEY, QuantizedWeights


def read_tensor(path: Path, key: str | None) -> QuantizedWeights | NDArray[Any]:
    """Saved weights, a GGUF file's tensor, or any array that `gpurt.load` reads."""
    suffix = path.suffix.lower()
    if suffix == ".gguf" or _starts_with(path, gguf_file.MAGIC):
        return _from_gguf(path, key)
    if suffix != ".safetensors" or VERSION_KEY not in gpurt.load_metadata(path):
        return gpurt.load(path, key)
    if key is not None:
        raise ArgumentError(f"{path}: it holds one quantized matrix; leave out the key '{key}'")
    return QuantizedWeights.load(path)


def read_weights(path: Path, key: str | None) -> QuantizedWeights:
    weights = read_tensor(path, key)
    if not isinstance(weights, QuantizedWeights):
        source = path if key is None else f"{path}:{key}"
        raise ArgumentError(
            f"{source} holds {weights.dtype}, not quantized weights; make them with "
            f"`gpurt quantize {source} weights.safetensors`"
        )
    return weights


def _from_gguf(path: Path, key: str | None) -> QuantizedWeights | NDArray[Any]:
    tensor = gguf_file.read(path, key)
    try:
        if (values := tensor.floats()) is not None:
            return values
        return QuantizedWeights(tensor.quantized_format(), tensor.matrix_shape(), BLOCK, tensor.data)
    except (ArgumentError, ValueError) as error:
        raise ArgumentError(f"{path}: {error}") from None


def _starts_with(path: Path, magic: bytes) -> bool:
    """A pipe is left unread, and what is wrong with a file is left for its reader to say."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(len(magic)) == magic
    except OSError:
        return False
