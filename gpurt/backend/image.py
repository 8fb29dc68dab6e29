"""Images and samplers as values: the kinds and formats, and the descriptor of pixels in plain memory."""

import math
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from gpurt.errors import ArgumentError

Access: TypeAlias = Literal["read_only", "write_only", "read_write"]
Triple: TypeAlias = tuple[int, int, int]

KINDS = {
    "1d": ("width",),
    "1d_buffer": ("width",),
    "1d_array": ("layers", "width"),
    "2d": ("height", "width"),
    "2d_array": ("layers", "height", "width"),
    "3d": ("depth", "height", "width"),
}
"""The axes of each kind of image, in numpy's order."""

KIND_OF_TYPE = {f"image{kind}_t": kind for kind in KINDS}
SAMPLER_TYPE = "sampler_t"

PLAIN_FEATURES = frozenset(("images", "read_write_images", "3d_image_writes"))
PLAIN_LIMITS: dict[str, Any] = {
    "max_image_2d": (16384, 16384),
    "max_image_3d": (2048, 2048, 2048),
    "max_image_buffer": 1 << 27,
    "max_image_layers": 2048,
}
"""What the `DeviceInfo` says of a device whose images the core keeps in buffers."""


class Order(NamedTuple):
    """`name` and `code` are OpenCL's. `stored` says which of r, g, b and a each channel in memory takes."""

    name: str
    code: int
    stored: tuple[int, ...]


class ChannelType(NamedTuple):
    """`suffixes` are those of the `read_image` and `write_image` functions that are defined on it."""

    name: str
    code: int
    dtype: np.dtype[Any]
    suffixes: tuple[str, ...]

    @property
    def is_normalized(self) -> bool:
        return "NORM" in self.name


ORDERS = {
    "r": Order("R", 0x10B0, (0,)),
    "a": Order("A", 0x10B1, (3,)),
    "rg": Order("RG", 0x10B2, (0, 1)),
    "ra": Order("RA", 0x10B3, (0, 3)),
    "rgba": Order("RGBA", 0x10B5, (0, 1, 2, 3)),
    "bgra": Order("BGRA", 0x10B6, (2, 1, 0, 3)),
    "argb": Order("ARGB", 0x10B7, (3, 0, 1, 2)),
    "intensity": Order("INTENSITY", 0x10B8, (0,)),
    "luminance": Order("LUMINANCE", 0x10B9, (0,)),
}
CHANNEL_TYPES = {
    "8unorm": ChannelType("UNORM_INT8", 0x10D2, np.dtype("u1"), ("f", "h")),
    "16unorm": ChannelType("UNORM_INT16", 0x10D3, np.dtype("u2"), ("f", "h")),
    "8snorm": ChannelType("SNORM_INT8", 0x10D0, np.dtype("i1"), ("f", "h")),
    "16snorm": ChannelType("SNORM_INT16", 0x10D1, np.dtype("i2"), ("f", "h")),
    "8sint": ChannelType("SIGNED_INT8", 0x10D7, np.dtype("i1"), ("i",)),
    "16sint": ChannelType("SIGNED_INT16", 0x10D8, np.dtype("i2"), ("i",)),
    "32sint": ChannelType("SIGNED_INT32", 0x10D9, np.dtype("i4"), ("i",)),
    "8uint": ChannelType("UNSIGNED_INT8", 0x10DA, np.dtype("u1"), ("ui",)),
    "16uint": ChannelType("UNSIGNED_INT16", 0x10DB, np.dtype("u2"), ("ui",)),
    "32uint": ChannelType("UNSIGNED_INT32", 0x10DC, np.dtype("u4"), ("ui",)),
    "16float": ChannelType("HALF_FLOAT", 0x10DD, np.dtype("f2"), ("f", "h")),
    "32float": ChannelType("FLOAT", 0x10DE, np.dtype("f4"), ("f",)),
}
SUFFIXES = ("f", "h", "i", "ui")


@dataclass(frozen=True)
class Format:
    name: str
    order: Order
    type: ChannelType

    @property
    def channels(self) -> int:
        return len(self.order.stored)

    @property
    def pixel_bytes(self) -> int:
        return self.channels * self.type.dtype.itemsize

    @property
    def codes(self) -> tuple[int, int]:
        """OpenCL's `cl_image_format`."""
        return self.order.code, self.type.code


def _goes_with(order: str, type: ChannelType) -> bool:
    if order in ("bgra", "argb"):
        return type.dtype.itemsize == 1
    return order not in ("intensity", "luminance") or "f" in type.suffixes


FORMATS = {
    order + name: Format(order + name, ORDERS[order], type)
    for order in ORDERS
    for name, type in CHANNEL_TYPES.items()
    if _goes_with(order, type)
}
FORMAT_OF_CODES = {each.codes: each for each in FORMATS.values()}


def format_named(name: str) -> Format:
    if not isinstance(name, str) or name not in FORMATS:
        raise ArgumentError(
            f"{name!r} is no image format; write an order ({', '.join(ORDERS)}) and then a type "
            f"({', '.join(CHANNEL_TYPES)}), as in rgba8unorm. bgra and argb take only 8 bits, and "
            "intensity and luminance no integers"
        )
    return FORMATS[name]


@dataclass(frozen=True)
class ImageLayout:
    """An image of a valid kind and shape. In plain memory its pixels lie in C order, with no padding."""

    kind: str
    format: Format
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.format.pixel_bytes

    @cached_property
    def descriptor(self) -> bytes:
        """The `int8` that goes with a pointer to the pixels. `clc/front/library/images/` reads it."""
        sizes = dict(zip(KINDS[self.kind], self.shape, strict=True))
        extent = sizes["width"], sizes.get("height", 1), sizes.get("depth") or sizes.get("layers", 1)
        format = self.format
        return struct.pack("=8i", *extent, 0, *format.codes, format.channels, format.type.dtype.itemsize)

    @classmethod
    def described(cls, kind: str, descriptor: bytes) -> "ImageLayout":
        width, height, depth, _, order, type, *_ = struct.unpack("=8i", descriptor)
        sizes = {"width": width, "height": height, "depth": depth, "layers": depth}
        return cls(kind, FORMAT_OF_CODES[order, type], tuple(sizes[axis] for axis in KINDS[kind]))


ADDRESS_MODES = {"none": 0, "clamp_to_edge": 2, "clamp": 4, "repeat": 6, "mirrored_repeat": 8}
FILTERS = {"nearest": 0x10, "linear": 0x20}
NORMALIZED = 1
"""These are the values of `CLK_ADDRESS_NONE` and its kin, which a `sampler_t` joins with `|`."""


@dataclass(frozen=True)
class Sampler:
    """The argument for a `sampler_t`: how `read_image` turns coordinates into a colour."""

    normalized: bool = False
    """Whether coordinates run from 0 to 1, and not from 0 to the image's size."""
    address: Literal["none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat"] = "clamp_to_edge"
    """What lies outside the image. `clamp` gives the border colour, and `none` leaves it undefined."""
    filter: Literal["nearest", "linear"] = "nearest"

    def __post_init__(self) -> None:
        choices = {"normalized": (False, True), "address": tuple(ADDRESS_MODES), "filter": tuple(FILTERS)}
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                listed = ", ".join(map(repr, allowed))
                raise ArgumentError(f"a sampler's {name} is {value!r}; it must be one of {listed}")
        if self.address.endswith("repeat") and not self.normalized:
            raise ArgumentError(
                f"address={self.address!r} is defined only for normalized coordinates; pass normalized=True"
            )

    @property
    def _bits(self) -> int:
        return NORMALIZED * bool(self.normalized) | ADDRESS_MODES[self.address] | FILTERS[self.filter]
