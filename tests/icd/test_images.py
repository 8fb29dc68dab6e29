import struct

import numpy as np
import pytest

from gpurt.icd import host
from gpurt.icd.constants import CL
from tests.icd.opencl import refused

WORDS, RGBA8 = np.uint32([CL.R, CL.UNSIGNED_INT32]), np.uint32([CL.RGBA, CL.UNORM_INT8])


def image(bench, kind, sizes, layout=WORDS, flags=0, array=None, pitches=(0, 0), buffer=0):
    """`sizes` are the width, height, depth and array size."""
    fields = getattr(CL, f"MEM_OBJECT_IMAGE{kind}"), *[*sizes, 0, 0, 0][:4], *pitches, 0, 0, buffer
    descriptor = np.frombuffer(struct.pack("I6Q2IQ", *fields), np.uint8)
    return bench.cl.CreateImage(bench.context, flags, layout, descriptor, array)


@pytest.mark.parametrize(
    ("kind", "sizes", "shape"),
    [
        ("1D", [4], (1, 1, 4)),
        ("1D_ARRAY", [4, 0, 0, 3], (1, 3, 4)),
        ("2D", [4, 3], (1, 3, 4)),
        ("2D_ARRAY", [4, 3, 0, 2], (2, 3, 4)),
        ("3D", [4, 3, 2], (2, 3, 4)),
    ],
)
def test_regions_are_read_mapped_filled_and_copied_with_the_hosts_pitches(bench, cl, kind, sizes, shape):
    padded = np.arange(2 * 4 * 6, dtype=np.uint32).reshape(2, 4, 6)
    expected = padded[: shape[0], : shape[1], : shape[2]].copy()
    pitches = (24, {"1D_ARRAY": 24, "2D_ARRAY": 96, "3D": 96}.get(kind, 0))
    first = image(bench, kind, sizes, flags=CL.MEM_USE_HOST_PTR, array=padded, pitches=pitches)
    names = CL.IMAGE_WIDTH, CL.IMAGE_HEIGHT, CL.IMAGE_DEPTH, CL.IMAGE_ARRAY_SIZE
    assert [cl.GetImageInfo(first, name).number for name in names] == [*sizes, 0, 0, 0][:4]
    queue, whole, corner, one = bench.queue, shape[::-1], [size - 1 for size in shape[::-1]], [1, 1, 1]

    cl.EnqueueFillImage(queue, first, np.uint32([99, 0, 0, 0]), corner, one)
    row, layer = np.zeros((2, 1), np.uint64)
    address = cl.EnqueueMapImage(queue, first, True, CL.MAP_WRITE, corner, one, row, layer)
    assert (row[0], layer[0], address) == (*pitches, padded.ctypes.data + np.dot(corner, [4, 24, 96]))
    host.array(address, 4).view(np.uint32)[0] += 1
    cl.EnqueueUnmapMemObject(queue, first, address)
    cl.EnqueueCopyImage(queue, first, first, corner, [0, 0, 0], one)
    cl.EnqueueWriteImage(queue, first, False, [1, 0, 0], one, 0, 0, np.uint32([77]))
    expected.flat[[0, 1, -1]] = 100, 77, 100

    between, second, taken = (
        bench.buffer(np.zeros(25, np.uint32)),
        image(bench, kind, sizes),
        np.zeros_like(padded),
    )
    cl.EnqueueCopyImageToBuffer(queue, first, between, [0, 0, 0], whole, 4)
    cl.EnqueueCopyBufferToImage(queue, between, second, 4, [0, 0, 0], whole)
    cl.EnqueueReadImage(queue, second, True, [0, 0, 0], whole, *pitches, taken)
    assert (taken[: shape[0], : shape[1], : shape[2]] == expected).all()
    assert taken.sum() == expected.sum()


def test_a_kernel_samples_one_image_and_writes_another_that_lies_on_a_buffer(bench, cl):
    pixels = np.uint8([[0, 0, 0, 0], [255, 0, 0, 0]])
    source = cl.CreateImage2D(bench.context, CL.MEM_READ_ONLY | CL.MEM_COPY_HOST_PTR, RGBA8, 2, 1, 0, pixels)
    out = bench.buffer(np.zeros(3, np.float32))
    target = image(bench, "1D_BUFFER", [2], np.uint32([CL.R, CL.FLOAT]), buffer=out)
    sampler = cl.CreateSampler(bench.context, False, CL.ADDRESS_CLAMP_TO_EDGE, CL.FILTER_LINEAR)
    assert cl.GetSamplerInfo(sampler, CL.SAMPLER_FILTER_MODE).number == CL.FILTER_LINEAR
    text = """kernel void k(read_only image2d_t a, sampler_t s, write_only image1d_buffer_t b)
        { write_imagef(b, 1, read_imagef(a, s, (float2)(0.75f, 0.5f))); }"""
    kernel = bench.kernel(text, source, sampler, target)
    bench.launch(kernel, 1)
    assert bench.read(out, np.float32) == [0, 0.25, 0]
    assert (
        cl.GetKernelArgInfo(kernel, 2, CL.KERNEL_ARG_ACCESS_QUALIFIER).number
        == CL.KERNEL_ARG_ACCESS_WRITE_ONLY
    )
    for code, index, handle in [
        ("INVALID_MEM_OBJECT", 0, out),
        ("INVALID_ARG_VALUE", 0, target),
        ("INVALID_ARG_VALUE", 0, image(bench, "2D", [1, 1], flags=CL.MEM_WRITE_ONLY)),
        ("INVALID_SAMPLER", 1, source),
    ]:
        with refused(code):
            cl.SetKernelArg(kernel, index, 8, [handle])


def test_every_listed_format_can_be_made(bench, cl):
    formats, count = np.zeros((200, 2), np.uint32), np.zeros(1, np.uint32)
    cl.GetSupportedImageFormats(bench.context, CL.MEM_READ_ONLY, CL.MEM_OBJECT_IMAGE2D, 200, formats, count)
    assert RGBA8.tolist() in formats[: count[0]].tolist()
    for layout in formats[: count[0]]:
        assert cl.GetImageInfo(image(bench, "2D", [1, 1], layout), CL.IMAGE_FORMAT) == layout.tobytes()


def test_bad_images_get_the_specifications_codes(bench, cl):
    queue, array, zero = bench.queue, np.zeros(16, np.uint32), [0, 0, 0]
    words, colours = image(bench, "2D", [4, 4]), image(bench, "2D", [4, 4], RGBA8)
    for code, function, *arguments in [
        ("INVALID_IMAGE_SIZE", image, bench, "2D", [4, 0]),
        ("INVALID_IMAGE_SIZE", image, bench, "2D", [4, 1 << 40]),
        ("INVALID_IMAGE_FORMAT_DESCRIPTOR", image, bench, "2D", [4, 4], np.uint32([CL.RGB, CL.FLOAT])),
        ("INVALID_IMAGE_FORMAT_DESCRIPTOR", image, bench, "2D", [4, 4], np.uint32([CL.BGRA, CL.FLOAT])),
        ("IMAGE_FORMAT_NOT_SUPPORTED", image, bench, "2D", [4, 4], np.uint32([CL.RGB, CL.UNORM_SHORT_565])),
        ("INVALID_IMAGE_DESCRIPTOR", image, bench, "1D_BUFFER", [4]),
        ("INVALID_IMAGE_DESCRIPTOR", image, bench, "2D", [4, 4], WORDS, CL.MEM_COPY_HOST_PTR, array, (12, 0)),
        ("INVALID_VALUE", cl.EnqueueReadImage, queue, words, True, [1, 0, 0], [4, 1, 1], 0, 0, array),
        ("INVALID_VALUE", cl.EnqueueReadImage, queue, words, True, zero, [1, 1, 2], 0, 0, array),
        ("IMAGE_FORMAT_MISMATCH", cl.EnqueueCopyImage, queue, words, colours, zero, zero, [1, 1, 1]),
        ("MEM_COPY_OVERLAP", cl.EnqueueCopyImage, queue, words, words, zero, [1, 1, 0], [2, 2, 1]),
        ("INVALID_VALUE", cl.CreateSampler, bench.context, False, CL.ADDRESS_REPEAT, CL.FILTER_NEAREST),
    ]:
        with refused(code):
            function(*arguments)


def test_a_device_without_images_refuses_them(cl, start):
    with refused("INVALID_OPERATION"):
        image(start("reference:minimal"), "2D", [4, 4])
