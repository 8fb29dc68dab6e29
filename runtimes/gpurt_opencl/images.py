"""The driver's images and samplers."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl import _cl

from gpurt import UnsupportedError
from gpurt.backend import Bytes
from gpurt.backend.image import ADDRESS_MODES, FILTERS, FORMATS, NORMALIZED, SAMPLER_TYPE, ImageLayout
from gpurt.backend.opencl_compiler import OpenCLCompiler, version_of
from gpurt.backend.signature import Signature
from gpurt.grid import padded
from gpurt_opencl import nvidia, pocl
from gpurt_opencl.errors import code_of
from gpurt_opencl.memory import Memory, SharedMemory, Window

_TYPES = {
    "1d": cl.mem_object_type.IMAGE1D,
    "1d_buffer": cl.mem_object_type.IMAGE1D_BUFFER,
    "1d_array": cl.mem_object_type.IMAGE1D_ARRAY,
    "2d": cl.mem_object_type.IMAGE2D,
    "2d_array": cl.mem_object_type.IMAGE2D_ARRAY,
    "3d": cl.mem_object_type.IMAGE3D,
}


def features(device: cl.Device, compiler: OpenCLCompiler) -> set[str]:
    optional = {
        "3d_image_writes": "cl_khr_3d_image_writes" in compiler.extensions,
        "read_write_images": "__opencl_c_read_write_images" in compiler.extensions
        or version_of(compiler.c_version) == (2, 0),
    }
    return {"images", *filter(optional.get, optional)} if device.image_support else set()


def limits(device: cl.Device) -> dict[str, Any]:
    """The fields of `DeviceInfo`."""
    if not device.image_support:
        return {}
    return {
        "max_image_2d": (device.image2d_max_width, device.image2d_max_height),
        "max_image_3d": (device.image3d_max_width, device.image3d_max_height, device.image3d_max_depth),
        "max_image_buffer": device.image_max_buffer_size,
        "max_image_layers": device.image_max_array_size,
    }


def formats(context: cl.Context, device: cl.Device, kind: str) -> tuple[str, ...]:
    """Those that kernels may read, and may write."""
    listed = cl.get_supported_image_formats(context, cl.mem_flags.READ_WRITE, _TYPES[kind])
    codes = {(each.channel_order, each.channel_data_type) for each in listed}
    # PoCL 3.0 lists these, and then garbles their pixels. PoCL 7 is known to be right.
    garbled = (
        ("r16float", "a16float") if pocl.drives(device) and version_of(device.driver_version) < (7, 0) else ()
    )
    return tuple(name for name, format in FORMATS.items() if format.codes in codes and name not in garbled)


def check_launchable(device: cl.Device, memory: Memory, signature: Signature) -> None:
    """Two drivers fail on an image over a buffer.

    NVIDIA's does if that lies in SVM. PoCL 3.0 does if it is the only `cl_mem`, which no SVM pointer is.
    """
    spaces = () if isinstance(memory, SharedMemory) else ("global", "constant")
    objects = [each.type for each in signature.parameters if each.access or each.address_space in spaces]
    if "image1d_buffer_t" in objects and isinstance(memory, SharedMemory) and nvidia.drives(device):
        raise UnsupportedError(
            f"kernel '{signature.name}' takes an image1d_buffer_t, which NVIDIA's driver can't have in "
            "shared virtual memory; open the runtime with svm=False, or use cuda",
            feature="image1d_buffer_t",
        )
    if objects == ["image1d_buffer_t"] and pocl.drives(device) and version_of(device.driver_version) < (4, 0):
        raise UnsupportedError(
            f"PoCL 3 would crash on kernel '{signature.name}', whose only memory object is an "
            "image1d_buffer_t; give it a second image, or a buffer in a runtime opened with svm=False",
            feature="image1d_buffer_t",
        )


def check_spelling(device: cl.Device, kernel: cl.Kernel, signature: Signature) -> None:
    """From 3.1 on, PoCL knows an image or a sampler by its type's name, and takes any other for a pointer."""
    if not pocl.drives(device) or version_of(device.driver_version) < (3, 1):
        return
    for index, parameter in enumerate(signature.parameters):
        if parameter.access or parameter.type == SAMPLER_TYPE:
            spelled = str(kernel.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME))
            if parameter.type not in spelled:
                raise UnsupportedError(
                    f"PoCL would misread parameter '{parameter.name}' of kernel '{signature.name}', whose "
                    f"type is the typedef {spelled}; write {parameter.type}, or use a #define",
                    feature="typedef",
                )


def create(context: cl.Context, layout: ImageLayout, window: Window | None) -> Box:
    if window is None:
        return _image(context, layout, None)
    if not window.offset % window.alignment:
        try:
            return _image(context, layout, window.argument)
        except cl.Error as error:  # PoCL 3.0 puts no image in a sub-buffer.
            if code_of(error) != cl.status_code.INVALID_MEM_OBJECT:
                raise
    if window.offset:
        where = f"at a multiple of {window.alignment}" if window.offset % window.alignment else "at byte 0"
        raise UnsupportedError(
            f"the view starts at byte {window.offset}, but this driver can start an image only {where}; "
            "copy it to a buffer of its own",
            feature="offset_views",
        )
    return _image(context, layout, window.buffer)


def _image(context: cl.Context, layout: ImageLayout, buffer: cl.Buffer | None) -> Box:
    description: Any = cl.ImageDescriptor()
    description.image_type = _TYPES[layout.kind]
    is_array = layout.kind.endswith("array")
    description.shape = layout.shape[is_array:][::-1]
    description.array_size = layout.shape[0] if is_array else 0
    description.pitches = (0, 0)
    description.num_mip_levels = description.num_samples = 0
    description.buffer = buffer
    format = cl.ImageFormat(*layout.format.codes)
    return Box.of(cl.Image(context, cl.mem_flags.READ_WRITE, format, desc=description), (), layout.shape)


def sampler(context: cl.Context, value: bytes) -> cl.Sampler:
    """From the bits of a `sampler_t`."""
    (bits,) = struct.unpack("=I", value)
    address = next(name for name, code in ADDRESS_MODES.items() if bits & 0xE == code)
    filter = next(name for name, code in FILTERS.items() if bits & code)
    modes = getattr(cl.addressing_mode, address.upper()), getattr(cl.filter_mode, filter.upper())
    return cl.Sampler(context, bool(bits & NORMALIZED), *modes)


@dataclass(frozen=True, eq=False)
class Box:
    """An image or a region of one, with its origin and size in OpenCL's order.

    No two are equal: pyopencl compares images by address, which a new one may take over from a released one.
    """

    image: cl.Image
    origin: tuple[int, ...]
    size: tuple[int, ...]

    @classmethod
    def of(cls, image: cl.Image, origin: tuple[int, ...], shape: tuple[int, ...]) -> Box:
        """From numpy's order."""
        return cls(image, padded(origin[::-1], 0), padded(shape[::-1], 1))

    def is_out_of_reach(self, queue: cl.CommandQueue) -> bool:
        """Of the device's copies. NVIDIA's driver refuses them beyond the first layer of a 1D array."""
        return self.image.type == _TYPES["1d_array"] and nvidia.drives(queue.device)

    def write(self, queue: cl.CommandQueue, host: Bytes) -> None:
        _cl._enqueue_write_image(queue, self.image, self.origin, self.size, host).wait()

    def read(self, queue: cl.CommandQueue, host: Bytes) -> None:
        _cl._enqueue_read_image(queue, self.image, self.origin, self.size, host)


def copy(memory: Memory, queue: cl.CommandQueue, target: Any, source: Any) -> cl.Event:
    """Between two regions, of which one may be an image's."""
    if isinstance(target, Box) and target.is_out_of_reach(queue):
        memory.read(queue, source, host := np.empty(memory.window(source).nbytes, np.uint8))
        target.write(queue, host)
        return cl.enqueue_marker(queue)
    if isinstance(source, Box) and source.is_out_of_reach(queue):
        source.read(queue, host := np.empty(memory.window(target).nbytes, np.uint8))
        memory.write(queue, target, host)
        return cl.enqueue_marker(queue)
    if isinstance(target, Box):
        window = memory.window(source)
        return _cl._enqueue_copy_buffer_to_image(
            queue, window.buffer, target.image, window.offset, target.origin, target.size
        )
    if isinstance(source, Box):
        window = memory.window(target)
        return _cl._enqueue_copy_image_to_buffer(
            queue, source.image, window.buffer, source.origin, source.size, window.offset
        )
    return memory.copy(queue, target, source)
