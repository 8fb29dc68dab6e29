"""Four work-items each write one lane of a float4, with pyopencl alone. Each should print 0, 2, 6, 12."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void lanes(global float4 *quads)
{
    const size_t i = get_global_id(0);
    switch (i % 4) {
    case 0: quads[i / 4].x = i; break;
    case 1: quads[i / 4].y = 2 * i; break;
    case 2: quads[i / 4].z = 3 * i; break;
    default: quads[i / 4].w = 4 * i;
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    const float4 other = quads[i / 4 ^ 1];
    ((global float *)quads)[64 + i] = other.x + other.y + other.z + other.w;
}
"""


def lanes_on(device: cl.Device) -> list[float]:
    context = cl.Context([device])
    queue, quad = cl.CommandQueue(context), np.zeros(128, np.float32)
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=quad)
    cl.Kernel(cl.Program(context, SOURCE).build(), "lanes")(queue, (64,), (64,), buffer)
    cl.enqueue_copy(queue, quad, buffer)
    return [float(lane) for lane in quad[:4]]


if __name__ == "__main__":
    for platform in cl.get_platforms():
        for each in platform.get_devices():
            try:
                print(platform.name, each.name, lanes_on(each))
            except cl.Error:
                print(platform.name, each.name, "can't run it")
