"""Images and their formats."""

import struct
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpurt
from gpurt.icd import host
from gpurt.icd.api import implements
from gpurt.icd.buffers import Buffer
from gpurt.icd.constants import CL
from gpurt.icd.contexts import Context
from gpurt.icd.errors import Refusal, require
from gpurt.icd.host import uint, wide
from gpurt.icd.memory import Memory, checked_flags, inherited_flags

# gpurt's kind, and which of a descriptor's width, height, depth and array size are its axes.
_KINDS: dict[int, tuple[Any, tuple[int, ...]]] = {
    CL.MEM_OBJECT_IMAGE1D: ("1d", (0,)),
    CL.MEM_OBJECT_IMAGE1D_BUFFER: ("1d_buffer", (0,)),
    CL.MEM_OBJECT_IMAGE1D_ARRAY: ("1d_array", (0, 3)),
    CL.MEM_OBJECT_IMAGE2D: ("2d", (0, 1)),
    CL.MEM_OBJECT_IMAGE2D_ARRAY: ("2d_array", (0, 1, 3)),
    CL.MEM_OBJECT_IMAGE3D: ("3d", (0, 1, 2)),
}
_ORDERS = ("r", "a", "rg", "ra", "rgba", "bgra", "argb", "intensity", "luminance")
_TYPES = {
    **{f"{bits}{sign.lower()}norm": f"{sign}NORM_INT{bits}" for sign in "SU" for bits in (8, 16)},
    **{f"{bits}sint": f"SIGNED_INT{bits}" for bits in (8, 16, 32)},
    **{f"{bits}uint": f"UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
    "16float": "HALF_FLOAT",
    "32float": "FLOAT",
}
_FORMAT, _DESCRIPTOR = struct.Struct("2I"), struct.Struct("I6Q2IQ")
_CODES = {
    order + name: _FORMAT.pack(getattr(CL, order.upper()), getattr(CL, code))
    for order in _ORDERS
    for name, code in _TYPES.items()
}
_NAMES = {code: name for name, code in _CODES.items()}


def _channels(*parts: str) -> set[int]:
    return {getattr(CL, code) for name, code in _TYPES.items() if any(each in name for each in parts)}


_UNPACKED = _channels("")
_CHANNELS_OF_ORDER: dict[int, Container[int]] = {
    **dict.fromkeys((CL.RGB, CL.RGBx), range(CL.UNORM_SHORT_565, CL.UNORM_INT_101010 + 1)),
    **dict.fromkeys((CL.BGRA, CL.ARGB), _channels("8")),
    **dict.fromkeys((CL.INTENSITY, CL.LUMINANCE), _channels("norm", "float")),
}


class Image(Memory):
    def __init__(self, context: Context, kind: int, flags: int, data: gpurt.Image, pointer: int) -> None:
        super().__init__(context, kind, flags, data.nbytes, pointer)
        self.data = self.argument = data
        self.pixel = data.channels * data.dtype.itemsize
        self.pitches = self.checked_pitches(data, 0, 0, CL.INVALID_VALUE)

    def part(self, origin: int, region: int) -> gpurt.Image:
        shape = self.data.shape
        axes = list(zip(host.triple(origin), host.triple(region), (*shape[::-1], 1, 1), strict=False))
        inside = all(size and start + size <= most for start, size, most in axes)
        require(inside, CL.INVALID_VALUE, "the region is empty or out of bounds")
        return self.data[tuple(slice(start, start + size) for start, size, _ in axes[: len(shape)][::-1])]

    def checked_pitches(self, part: gpurt.Image, row: int, layer: int, code: int) -> tuple[int, int]:
        """With the packed ones for zeros. An image without slices or layers has a slice pitch of 0."""
        row = row or part.shape[-1] * self.pixel
        least = row * part.shape[1] if len(part.shape) == 3 else row if part.kind == "1d_array" else 0
        require(row >= part.shape[-1] * self.pixel and not 0 < layer < least, code, "a pitch is too small")
        return row, least and (layer or least)

    def strides(self, pitches: tuple[int, int]) -> tuple[int, ...]:
        """Of host memory, for the axes of the image's shape."""
        row, layer = pitches
        return (layer, layer if self.data.kind == "1d_array" else row, self.pixel)[-len(self.data.shape) :]

    def on_host(self, part: gpurt.Image, pointer: int, pitches: tuple[int, int]) -> NDArray[Any]:
        """Host memory in the shape that `part` is read and written in."""
        strides = self.strides(pitches)
        nbytes = sum((size - 1) * step for size, step in zip(part.shape, strides, strict=True)) + self.pixel
        array: NDArray[Any] = np.ndarray(
            (*part.shape, part.channels),
            part.dtype,
            host.array(pointer, nbytes),
            0,
            (*strides, part.dtype.itemsize),
        )
        return array if part.channels > 1 else array[..., 0]


def _format(context: Context, kind: Any, address: int) -> str:
    require(address, CL.INVALID_IMAGE_FORMAT_DESCRIPTOR, "image_format is NULL")
    order, channel = _FORMAT.unpack_from(host.MEMORY, address)
    valid = CL.R <= order <= CL.RGBx and channel in _CHANNELS_OF_ORDER.get(order, _UNPACKED)
    require(valid, CL.INVALID_IMAGE_FORMAT_DESCRIPTOR, "OpenCL 1.2 has no such format")
    name = _NAMES.get(_FORMAT.pack(order, channel), "")
    require(
        name in context.runtime.image_formats(kind),
        CL.IMAGE_FORMAT_NOT_SUPPORTED,
        "the device lacks the format",
    )
    return name


def _made(
    context: Context,
    flags: int,
    layout: int,
    kind: int,
    sizes: Sequence[int],
    row: int,
    layer: int,
    pointer: int,
) -> int:
    runtime, flags, (name, axes) = context.runtime, checked_flags(flags, pointer), _KINDS[kind]
    require("images" in runtime.device.features, CL.INVALID_OPERATION, "the device has no images")
    shape, format = [sizes[axis] for axis in reversed(axes)], _format(context, name, layout)
    require(all(shape), CL.INVALID_IMAGE_SIZE, "a size is 0")
    require(pointer or not (row or layer), CL.INVALID_IMAGE_DESCRIPTOR, "there is a pitch, but no host_ptr")
    try:
        image = Image(context, kind, flags, runtime.empty_image(shape, format, name), pointer)
    except gpurt.ArgumentError as error:
        raise Refusal(CL.INVALID_IMAGE_SIZE, str(error)) from None
    if pointer:
        pitches = image.checked_pitches(image.data, row, layer, CL.INVALID_IMAGE_DESCRIPTOR)
        whole = not (pitches[0] % image.pixel or pitches[1] % pitches[0])
        require(whole, CL.INVALID_IMAGE_DESCRIPTOR, "a pitch is no whole number of pixels or rows")
        image.data.write(image.on_host(image.data, pointer, pitches))
        if image.pointer:
            image.pitches = pitches
    return image.handed_out()


def _made_on(context: Context, flags: int, layout: int, width: int, buffer: Buffer) -> int:
    runtime, flags = context.runtime, inherited_flags(flags, buffer.flags)
    require("images" in runtime.device.features, CL.INVALID_OPERATION, "the device has no images")
    require(buffer.context is context, CL.INVALID_IMAGE_DESCRIPTOR, "the buffer is another context's")
    format = _format(context, "1d_buffer", layout)
    nbytes = width * runtime.empty_image((1,), format).nbytes
    require(
        0 < width <= runtime.device.max_image_buffer, CL.INVALID_IMAGE_SIZE, "the width is 0 or too large"
    )
    require(nbytes <= buffer.size, CL.INVALID_IMAGE_DESCRIPTOR, "the buffer is smaller than the image")
    data = runtime.image(buffer.data[:nbytes], format)
    image = Image(context, CL.MEM_OBJECT_IMAGE1D_BUFFER, flags, data, buffer.pointer)
    image.parent = buffer
    return image.handed_out()


@implements("clCreateImage")
def _create(context: Context, flags: int, layout: int, descriptor: int, pointer: int) -> int:
    require(descriptor, CL.INVALID_IMAGE_DESCRIPTOR, "image_desc is NULL")
    kind, *sizes, row, layer, levels, samples, buffer = _DESCRIPTOR.unpack_from(host.MEMORY, descriptor)
    valid = (
        kind in _KINDS and not (levels or samples) and bool(buffer) == (kind == CL.MEM_OBJECT_IMAGE1D_BUFFER)
    )
    require(valid, CL.INVALID_IMAGE_DESCRIPTOR, "OpenCL 1.2 has no such image")
    if buffer:
        require(not pointer, CL.INVALID_HOST_PTR, "an image on a buffer takes no host_ptr")
        return _made_on(context, flags, layout, sizes[0], Buffer.of(buffer, CL.INVALID_IMAGE_DESCRIPTOR))
    return _made(context, flags, layout, kind, sizes, row, layer, pointer)


@implements("clCreateImage2D")
def _create_2d(
    context: Context, flags: int, layout: int, width: int, height: int, row: int, pointer: int
) -> int:
    return _made(context, flags, layout, CL.MEM_OBJECT_IMAGE2D, (width, height), row, 0, pointer)


@implements("clCreateImage3D")
def _create_3d(context: Context, flags: int, layout: int, *rest: int) -> int:
    return _made(context, flags, layout, CL.MEM_OBJECT_IMAGE3D, rest[:3], *rest[3:])


@implements("clGetSupportedImageFormats")
def _formats(context: Context, flags: int, kind: int, room: int, place: int, count_place: int) -> None:
    checked_flags(flags)
    require(kind in _KINDS, CL.INVALID_VALUE, "that is no type of image")
    names = context.runtime.image_formats(_KINDS[kind][0])
    host.put_list([_CODES[name] for name in names], room, place, count_place)


@implements("clGetImageInfo")
def _info(image: Image, name: int) -> bytes | None:
    sizes = dict(zip(_KINDS[image.kind][1], reversed(image.data.shape), strict=True))
    return {
        CL.IMAGE_FORMAT: _CODES[image.data.format],
        CL.IMAGE_ELEMENT_SIZE: wide(image.pixel),
        CL.IMAGE_ROW_PITCH: wide(image.pitches[0]),
        CL.IMAGE_SLICE_PITCH: wide(image.pitches[1]),
        CL.IMAGE_WIDTH: wide(sizes[0]),
        CL.IMAGE_HEIGHT: wide(sizes.get(1, 0)),
        CL.IMAGE_DEPTH: wide(sizes.get(2, 0)),
        CL.IMAGE_ARRAY_SIZE: wide(sizes.get(3, 0)),
        CL.IMAGE_BUFFER: wide(image.parent.handle if image.parent else 0),
        CL.IMAGE_NUM_MIP_LEVELS: uint(0),
        CL.IMAGE_NUM_SAMPLES: uint(0),
    }.get(name)
