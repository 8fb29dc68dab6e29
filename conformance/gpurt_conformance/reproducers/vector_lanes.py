"""Four work-items each write one lane of a float4, with pyopencl alone. Every device should print 1 to 4."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void lanes(global float4 *quad)
{
    switch (get_global_id(0)) {
    case 0: quad->x = 1; break;
    case 1: quad->y = 2; break;
    case 2: quad->z = 3; break;
    default: quad->w = 4;
    }
}
"""


def lanes_on(device: cl.Device) -> list[float]:
    context = cl.Context([device])
    queue, quad = cl.CommandQueue(context), np.zeros(4, np.float32)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=quad)
    cl.Kernel(cl.Program(context, SOURCE).build(), "lanes")(queue, (4,), (4,), buffer)
    cl.enqueue_copy(queue, quad, buffer)
    return [float(lane) for lane in quad]


if __name__ == "__main__":
    for platform in cl.get_platforms():
        for each in platform.get_devices():
            print(each.name, lanes_on(each))
