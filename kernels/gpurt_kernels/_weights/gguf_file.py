"""Finds one tensor in a GGUF file, without the `gguf` package, which first parses a model's vocabulary."""

import difflib
import io
import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from numpy.typing import NDArray

from gpurt import ArgumentError
from gpurt_kernels._weights.formats import FORMATS, Bytes

MAGIC = b"GGUF"

# fmt: off
_TYPE_NAMES = {
    0: "F32", 1: "F16", 2: "Q4_0", 3: "Q4_1", 6: "Q5_0", 7: "Q5_1", 8: "Q8_0", 9: "Q8_1", 10: "Q2_K",
    11: "Q3_K", 12: "Q4_K", 13: "Q5_K", 14: "Q6_K", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS",
    19: "IQ1_S", 20: "IQ4_NL", 21: "IQ3_S", 22: "IQ2_S", 23: "IQ4_XS", 24: "I8", 25: "I16", 26: "I32",
    27: "I64", 28: "F64", 29: "IQ1_M", 30: "BF16", 34: "TQ1_0", 35: "TQ2_0", 39: "MXFP4",
}
# fmt: on
_FLOAT_TYPES: dict[str, np.dtype[Any]] = {
    "F32": np.dtype("<f4"),
    "F16": np.dtype("<f2"),
    "BF16": np.dtype("<u2"),
}
_QUANTIZED_TYPES = [name.upper() for name, form in FORMATS.items() if form.span]

_VALUE_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_UINT32, _STRING, _ARRAY = 4, 8, 9
_DEFAULT_ALIGNMENT = 32
_LONGEST_NAME = 65_535
_MOST_AXES = 4
_DEEPEST_ARRAY = 8
_MOST_ENTRIES = 1 << 22
"""Of keys, tensors and strings together. A large vocabulary with its merges has under a million."""
_BIG_ENDIAN = "it is big-endian; convert it with gguf-convert-endian"


@dataclass(frozen=True)
class Tensor:
    name: str
    type: str
    shape: tuple[int, ...]
    """Slowest axis first, as in numpy."""
    data: Bytes

    @classmethod
    def of_reader(cls, tensor: Any) -> Self:
        """A copy of a `gguf.ReaderTensor`."""
        try:
            name, number, sizes = str(tensor.name), int(tensor.tensor_type), np.asarray(tensor.shape)
            data = np.array(tensor.data).reshape(-1).view(np.uint8)
        except (AttributeError, TypeError, ValueError):
            raise ArgumentError(
                f"from_gguf takes one of gguf.GGUFReader(path).tensors, not a {type(tensor).__name__}"
            ) from None
        if sizes.dtype != sizes.dtype.newbyteorder("<"):
            raise ArgumentError(f"the file of the tensor '{name}' can't be read: {_BIG_ENDIAN}")
        return cls(name, _type_name(number), tuple(sizes.tolist()[::-1]), data)

    def floats(self) -> NDArray[Any] | None:
        """The values of a tensor that is not quantized; BF16 is widened to float32."""
        if self.type not in _FLOAT_TYPES:
            return None
        values = self.data.view(_FLOAT_TYPES[self.type]).reshape(self.shape)
        return (values.astype(np.uint32) << 16).view(np.float32) if self.type == "BF16" else values

    def quantized_format(self) -> str:
        if self.type in _QUANTIZED_TYPES:
            return self.type.lower()
        cure = "quantize its values" if self.type in _FLOAT_TYPES else "convert the model to one of those"
        raise ArgumentError(
            f"the tensor '{self.name}' has the type {self.type}, and gpurt's quantized types are "
            f"{', '.join(_QUANTIZED_TYPES)}; {cure}"
        )

    def matrix_shape(self) -> tuple[int, int]:
        if len(self.shape) != 2:
            raise ArgumentError(f"the tensor '{self.name}' has shape {self.shape}; weights must be a matrix")
        return self.shape[0], self.shape[1]


@dataclass(frozen=True)
class _Entry:
    type: str
    shape: tuple[int, ...]
    offset: int

    def nbytes(self) -> int:
        """0 for a type that gpurt does not read."""
        if self.type in _FLOAT_TYPES:
            return math.prod(self.shape) * _FLOAT_TYPES[self.type].itemsize
        if self.type not in _QUANTIZED_TYPES:
            return 0
        form = FORMATS[self.type.lower()]
        if not self.shape or self.shape[-1] % form.span:
            raise ValueError(f"it is damaged: a {self.type} tensor of shape {self.shape} has a partial block")
        return math.prod(self.shape) // form.span * form.span_bytes


def read(path: Path, name: str | None) -> Tensor:
    """The tensor called `name`, which a file of one tensor can do without."""
    try:
        with path.open("rb") as file:
            header = _Header(file)
            start, entries = header.read()
            name = _chosen(list(entries), name, path)
            entry = entries[name]
            end = start + entry.offset + entry.nbytes()
            if end > header.size:
                raise ValueError(f"it is cut short: '{name}' ends at byte {end:,} of {header.size:,}")
            file.seek(start + entry.offset)
            return Tensor(name, entry.type, entry.shape, np.fromfile(file, np.uint8, entry.nbytes()))
    except OSError as error:
        raise ArgumentError(f"{path}: {error.strerror or error}") from None
    except ValueError as error:
        raise ArgumentError(f"{path}: {error}") from None


class _Header:
    """Every length is checked against the file's before it is believed."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, io.SEEK_END)
        self._entries = 0
        file.seek(0)

    def read(self) -> tuple[int, dict[str, _Entry]]:
        """Where the data starts, and the tensors by name."""
        if self._file.read(4) != MAGIC:
            raise ValueError("it is damaged, or is no GGUF file: it does not start with 'GGUF'")
        version, tensors, keys = self._numbers("IQQ")
        if version not in (2, 3):
            swapped = version in (2 << 24, 3 << 24)
            raise ValueError(
                _BIG_ENDIAN if swapped else f"its GGUF version is {version}; gpurt reads 2 and 3"
            )
        alignment = _DEFAULT_ALIGNMENT
        for _ in self._counted(keys):
            key, (kind,) = self._name(), self._numbers("I")
            if (key, kind) == ("general.alignment", _UINT32):
                (alignment,) = self._numbers("I")
            else:
                self._skip(kind, 1, depth=0)
        if not alignment:
            raise ValueError("it is damaged: its alignment is 0")
        entries = {self._name(): self._entry() for _ in self._counted(tensors)}
        end = self._file.tell()
        return end + -end % alignment, entries

    def _entry(self) -> _Entry:
        (axes,) = self._numbers("I")
        if axes > _MOST_AXES:
            raise ValueError(f"it is damaged: a tensor has {axes} axes")
        *sizes, number, offset = self._numbers(f"{axes}QIQ")
        return _Entry(_type_name(number), tuple(sizes[::-1]), offset)

    def _skip(self, kind: int, count: int, depth: int) -> None:
        if kind in _VALUE_BYTES:
            self._advance(count * _VALUE_BYTES[kind])
        elif kind == _STRING:
            for _ in self._counted(count):
                self._advance(*self._numbers("Q"))
        elif kind != _ARRAY:
            raise ValueError(f"it is damaged: a value in its header has the unknown type {kind}")
        elif depth == _DEEPEST_ARRAY:
            raise ValueError(f"it is damaged: its header nests arrays more than {_DEEPEST_ARRAY} deep")
        else:
            for _ in self._counted(count):
                inner, length = self._numbers("IQ")
                self._skip(inner, length, depth + 1)

    def _counted(self, count: int) -> range:
        self._entries += count
        if self._entries > _MOST_ENTRIES:
            raise ValueError(f"it is damaged: its header claims more than {_MOST_ENTRIES:,} entries")
        return range(count)

    def _name(self) -> str:
        (length,) = self._numbers("Q")
        if length > _LONGEST_NAME:
            raise ValueError(f"it is damaged: a name in its header is {length:,} bytes long")
        return self._take(length).decode(errors="replace")

    def _numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self._take(struct.calcsize(f"<{layout}")))

    def _take(self, length: int) -> bytes:
        data = self._file.read(length)
        if len(data) < length:
            raise ValueError("it is damaged or cut short: it ends inside its header")
        return data

    def _advance(self, length: int) -> None:
        # Past the end, the next read fails.
        self._file.seek(min(length, self.size), io.SEEK_CUR)


def _type_name(number: int) -> str:
    return _TYPE_NAMES.get(number, f"{number} (unknown)")


def _chosen(names: list[str], name: str | None, path: Path) -> str:
    if name is None and len(names) == 1:
        return names[0]
    if name is not None and name in names:
        return name
    if not names:
        raise ValueError("it holds no tensors")
    near = difflib.get_close_matches(name, names, 5) if name else []
    problem = f"it holds {len(names)} tensors" if name is None else f"it has no tensor '{name}'"
    raise ValueError(f"{problem}; pick one as {path.name}:NAME, such as {', '.join(near or names[:5])}")
