"""The safetensors format: a length, a JSON header, and little-endian tensors.

The `safetensors` package can't give bfloat16 to numpy, and most models are stored in it.
"""

import io
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from gpurt.host import bytes_of

_MOST_HEADER_BYTES = 100_000_000  # The format's own limit.
_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype("?"),
    **{f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "C64": np.dtype("<c8"),
}


@dataclass(frozen=True)
class Header:
    tensors: dict[str, Any]
    metadata: dict[str, str]
    start: int
    size: int

    @classmethod
    def read(cls, file: BinaryIO) -> Self:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        length = int.from_bytes(file.read(8), "little")
        if size < 8 + length or length > _MOST_HEADER_BYTES:
            raise ValueError("it is cut short, or is no safetensors file: its header does not fit in it")
        try:
            tensors = json.loads(file.read(length))
            metadata = tensors.pop("__metadata__", None) or {}
            return cls(tensors, {name: str(value) for name, value in metadata.items()}, 8 + length, size)
        except (ValueError, RecursionError, AttributeError, TypeError):
            raise ValueError(
                "it is damaged, or is no safetensors file: its header is no JSON object"
            ) from None

    def read_tensor(self, file: BinaryIO, name: str) -> NDArray[Any]:
        match self.tensors[name]:
            case {"dtype": str(kind), "shape": [*shape], "data_offsets": [int(begin), int(end)]} if all(
                type(number) is int and number >= 0 for number in (*shape, begin)
            ):
                dtype = np.dtype("<u2") if kind == "BF16" else _DTYPES.get(kind)
            case _:
                raise ValueError(f"it is damaged: the entry for '{name}' lacks a type, shape or offsets")
        if dtype is None:
            raise ValueError(f"'{name}' has the type {kind}; gpurt reads BF16, {', '.join(_DTYPES)}")
        if end - begin != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"it is damaged: '{name}' is {kind} {shape}, but has {end - begin:,} bytes")
        if self.start + end > self.size:
            raise ValueError(f"it is cut short: '{name}' ends at byte {self.start + end:,} of {self.size:,}")
        file.seek(self.start + begin)
        array = np.empty(shape, dtype)
        file.readinto(bytes_of(array))  # type: ignore[attr-defined]
        if kind != "BF16":
            return array
        wide = array.astype(np.uint32)
        wide <<= 16
        return wide.view(np.float32)


def write(file: BinaryIO, arrays: Mapping[str, NDArray[Any]], metadata: Mapping[str, str]) -> None:
    kinds = {dtype: kind for kind, dtype in _DTYPES.items()}
    header: dict[str, object] = (
        {"__metadata__": {str(k): str(v) for k, v in metadata.items()}} if metadata else {}
    )
    # Widest first, so that every tensor is aligned for readers that map the file.
    ordered = sorted(arrays.items(), key=lambda item: -item[1].itemsize)
    offset = 0
    for name, array in ordered:
        kind = kinds.get(array.dtype.newbyteorder("<"))
        if kind is None or name == "__metadata__":
            raise ValueError(f"safetensors can't hold {array.dtype} under the name '{name}'; use .npz")
        header[name] = {"dtype": kind, "shape": array.shape, "data_offsets": [offset, offset + array.nbytes]}
        offset += array.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(8, "little") + text)
    for _, array in ordered:
        file.write(bytes_of(array.astype(array.dtype.newbyteorder("<"), copy=False)).data)
