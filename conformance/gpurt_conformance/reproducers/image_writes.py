"""Two writes to images, with pyopencl alone. Each GPU that has SVM should print -32768 twice."""

from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl import _cl

SOURCE = """
kernel void plain(write_only image1d_t image) { write_imagef(image, 0, (float4)(-1.25f)); }
kernel void shared(write_only image1d_buffer_t image) { write_imagei(image, 0, (int4)(-32768)); }
"""


def written(queue: cl.CommandQueue, kernel: cl.Kernel, type: int, buffer: cl.Buffer | None) -> object:
    """What a kernel leaves in an image of one pixel."""
    description: Any = cl.ImageDescriptor()
    description.image_type = cl.mem_object_type.IMAGE1D_BUFFER if buffer else cl.mem_object_type.IMAGE1D
    description.shape, description.pitches, description.buffer = (1,), (0, 0), buffer
    description.array_size = description.num_mip_levels = description.num_samples = 0
    format, pixel = cl.ImageFormat(cl.channel_order.RGBA, type), np.zeros(4, np.int16)
    image = cl.Image(queue.context, cl.mem_flags.READ_WRITE, format, desc=description)
    try:
        kernel(queue, (1,), None, image)
    except cl.Error as error:
        return error
    _cl._enqueue_read_image(queue, image, (0, 0, 0), (1, 1, 1), pixel)
    return int(pixel[0])


def writes_on(device: cl.Device) -> list[object]:
    context = cl.Context([device])
    queue, program = cl.CommandQueue(context), cl.Program(context, SOURCE).build()
    shared = cl.csvm_empty(context, 4, np.dtype(np.int16))
    buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=shared)
    return [
        written(queue, cl.Kernel(program, "plain"), cl.channel_type.SNORM_INT16, None),
        written(queue, cl.Kernel(program, "shared"), cl.channel_type.SIGNED_INT16, buffer),
    ]


if __name__ == "__main__":
    for platform in cl.get_platforms():
        for each in platform.get_devices(cl.device_type.GPU):
            print(each.name, *writes_on(each))
