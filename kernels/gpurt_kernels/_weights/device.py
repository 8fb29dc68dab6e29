"""Quantized weights on a device. `weights.h` describes the layout, and decodes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpurt import ArgumentError, Buffer, Runtime
from gpurt_kernels._launching import ceil_div
from gpurt_kernels._weights import formats
from gpurt_kernels._weights.formats import BLOCK, Bytes, Fields, Format

STRIP = 8
"""The rows that lie interleaved."""

_LARGEST_ROUNDED = 65_400
"""Rounded twice, a weight of this size is still a finite float16."""

_DECODERS = {
    "int4": "Q4",
    "q4_0": "Q4",
    "q5_0": "Q5",
    "q8_0": "Q8",
    "q4_k": "Q4_K",
    "q5_k": "Q5_K",
    "q6_k": "Q6_K",
}
"""int4 and Q4_0 differ only in the size of a group, so they share their programs."""


@dataclass(frozen=True, repr=False, eq=False)
class DeviceWeights:
    """What `weights.to(rt)` gives, for `qmatmul` and `embedding`."""

    format: str
    shape: tuple[int, int]
    group_size: int
    _codes: Buffer
    _scales: Buffer
    _span: int
    _fit_halves: bool

    @classmethod
    def upload(
        cls,
        runtime: Runtime,
        form: Format,
        shape: tuple[int, int],
        group_size: int,
        runs: Iterable[tuple[slice, Fields]],
    ) -> Self:
        """Does the work of `QuantizedWeights.to`, which programs should call instead."""
        span = form.span or group_size
        strips, spans = ceil_div(shape[0], STRIP), ceil_div(shape[1], span)
        scale_bytes = len(range(*form.scale_bytes)) + (2 * span // BLOCK if form.span > BLOCK else 0)
        codes = np.empty((strips, spans * span // BLOCK, form.bits, STRIP), np.uint32)
        scales = np.empty((strips, spans, STRIP * scale_bytes), np.uint8)
        largest = 0.0
        for rows, fields in runs:
            largest = max(largest, _largest(form, fields))
            at = slice(rows.start // STRIP, ceil_div(rows.stop, STRIP))
            codes[at] = _interleaved(_words(fields.codes, form.bits))
            scales[at] = _scale_records(fields)
        buffers = runtime.upload(codes), runtime.upload(scales)
        return cls(form.name, shape, group_size, *buffers, span, largest <= _LARGEST_ROUNDED)

    @property
    def runtime(self) -> Runtime:
        return self._codes.runtime

    @property
    def nbytes(self) -> int:
        return self._codes.nbytes + self._scales.nbytes

    def free(self) -> None:
        """Gives back the memory, once queued work is done with it."""
        self._codes.free()
        self._scales.free()

    def __repr__(self) -> str:
        label = formats.label(self.format, self.shape, self.group_size)
        return f"<DeviceWeights {label} on {self.runtime.device.spec}>"


def decoder(weights: DeviceWeights) -> str:
    """The macro that makes `weights.h` decode these weights."""
    return f"WEIGHTS_{_DECODERS[weights.format]}"


def fit_halves(weights: DeviceWeights) -> bool:
    """Whether no code, with any of the scales, makes a weight that would overflow float16."""
    return weights._fit_halves


def kernel_arguments(weights: DeviceWeights) -> tuple[Buffer, Buffer, int, int, int]:
    """What `WEIGHTS_PARAMETERS` of `weights.h` takes."""
    return weights._codes, weights._scales, *weights.shape, (weights._span // BLOCK).bit_length() - 1


def check_weights(name: str, weights: object) -> None:
    if not isinstance(weights, DeviceWeights):
        uploads = type(weights).__name__ == "QuantizedWeights"
        cure = f"{name}.to(rt)" if uploads else "quantize(array).to(rt)"
        raise ArgumentError(f"{name} is a {type(weights).__name__}; pass {cure}")


def _largest(form: Format, fields: Fields) -> float:
    """The largest weight that any code could give."""
    scales, offsets = formats.scales_and_offsets(fields)
    terms = abs(scales) * (form.bias or 2**form.bits - 1)
    return float((terms if offsets is None else terms + abs(offsets)).max())


def _words(codes: Bytes, bits: int) -> NDArray[np.uint32]:
    """[rows, blocks, bits]: four words of low nibbles, then the words of the higher bits."""
    low = _nibble_words(codes if bits == 4 else codes & np.uint8(15))
    if bits == 4:
        return low
    high, width = _nibble_words(codes >> np.uint8(4)), bits - 4
    # Where the higher bits leave room in their nibbles, neighbouring words share one.
    sharing = 4 // width
    shared = reduce(np.bitwise_or, (high[..., i::sharing] << i * width for i in range(sharing)))
    return np.concatenate([low, shared], axis=-1)


def _nibble_words(nibbles: Bytes) -> NDArray[np.uint32]:
    """Columns 0, 2, 4 and 6 of each eight go in the low half of a word, and 1, 3, 5 and 7 in the high."""
    # As 16-bit numbers, a pair of columns and the next pair merge with one shift.
    pairs = np.ascontiguousarray(nibbles).view("<u2").reshape(len(nibbles), -1, 4, 2, 2)
    merged = (pairs[..., 0] | pairs[..., 1] << 4).astype("<u2", copy=False).view("<u4")[..., 0]
    # That leaves the bytes (0 2), (1 3), (4 6), (5 7): the middle two change places.
    words: NDArray[np.uint32] = merged & 0xFF0000FF | (merged & 0xFF00) << 8 | merged >> 8 & 0xFF00
    return words


def _scale_records(fields: Fields) -> Bytes:
    """[strips, spans, bytes]: a span's float16 scales, then its blocks' factors."""
    rows, spans = fields.scales.shape[:2]
    pieces: list[NDArray[Any]] = [fields.scales.astype(np.float16)]
    if fields.factors is not None:
        pieces.append(fields.factors.reshape(rows, spans, -1))
    strips = [np.ascontiguousarray(_interleaved(piece)) for piece in pieces]
    return np.concatenate([each.view(np.uint8).reshape(len(each), spans, -1) for each in strips], axis=-1)


def _interleaved(array: NDArray[Any]) -> NDArray[Any]:
    """From [rows, a, b] to [strips, a, b, 8], with zeros for the rows that the last strip lacks."""
    if len(array) % STRIP:
        array = np.pad(array, ((0, -len(array) % STRIP), (0, 0), (0, 0)))
    return array.reshape(-1, STRIP, *array.shape[1:]).transpose(0, 2, 3, 1)
