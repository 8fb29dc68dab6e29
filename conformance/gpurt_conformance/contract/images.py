"""Images hold what they are given, and kernels address, filter and convert them as OpenCL C specifies."""

from pathlib import Path
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from gpurt import ArgumentError, BuildError, Grid, Image, Runtime, Sampler, UnsupportedError
from gpurt_conformance.contract import image_rules as rules
from gpurt_conformance.contract.expect import equal, holds, refused, true
from gpurt_conformance.contract.promise import kernel_of, promise, promise_given

_REQUIRED = (
    *(f"rgba{bits}{meaning}" for bits in (8, 16, 32) for meaning in ("sint", "uint")),
    *("rgba8unorm", "rgba16unorm", "rgba16float", "rgba32float", "bgra8unorm"),
)
_SHAPES = {
    "1d": (5,),
    "1d_buffer": (5,),
    "1d_array": (3, 5),
    "2d": (4, 5),
    "2d_array": (3, 4, 5),
    "3d": (3, 4, 5),
}
_MODES: Final = ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
_FILTERS: Final = ("nearest", "linear")
_LAYERS = [-3, 0, 0.4, 0.7, 1.2, 2, 2.8, 9]
_WEIGHT_ERROR = 3 / 256
"""The specification sets no bound for filtering. GPUs keep eight bits of each axis's weight."""


def _ramp(kind: str) -> NDArray[np.int32]:
    shape = (*_SHAPES[kind], 4)
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def _ramps(rt: Runtime, *kinds: str) -> list[Image]:
    return [rt.image(_ramp(kind), "rgba32sint", kind) for kind in kinds]


@promise
def images_work_or_are_refused_as_the_features_say(rt: Runtime) -> None:
    if "images" in rt.device.features:
        equal(set(_REQUIRED) - set(rt.image_formats()), set(), "the required formats that are missing")
        with refused(ArgumentError, f"{rt.device.max_image_2d[0]:,}"):
            rt.empty_image((1, rt.device.max_image_2d[0] + 1), "rgba8unorm")
        return
    equal(rt.image_formats(), ())
    with refused(UnsupportedError) as caught:
        rt.empty_image((4, 4), "rgba8unorm")
    equal(caught[0].feature, "images")


@promise_given("images")
def regions_are_read_written_and_filled_as_in_numpy(rt: Runtime) -> None:
    for kind, shape in _SHAPES.items():
        expected, (image,) = _ramp(kind), _ramps(rt, kind)
        inner, tail = np.s_[1:3, 1:4, 2:4][-len(shape) :], np.s_[2:]
        holds(image[inner].read(), expected[inner], kind)
        expected[inner] *= -1
        image[inner].write(expected[inner])
        holds(image.read(), expected, f"{kind}, written")
        image[tail].fill((1, 2, 3, 4))
        image[inner][:1].fill(7)
        image[0:0].fill(9)
        expected[tail], expected[inner][:1] = (1, 2, 3, 4), 7
        holds(image.read(), expected, f"{kind}, filled")


@promise_given("images")
def regions_are_copied_between_images_and_buffers(rt: Runtime) -> None:
    (plane, volume), flat, deep = _ramps(rt, "2d", "3d"), _ramp("2d"), _ramp("3d")
    buffer = rt.zeros(30, np.int32)
    plane[1:3, 2:].copy_to(buffer[3:27])
    holds(buffer, [0, 0, 0, *flat[1:3, 2:].flat, 0, 0, 0])
    volume[1:, :3, 4:].copy_from(buffer[3:27])
    volume[:1, 1:, 1:3].copy_from(plane[:3, 3:])
    plane[1:, 1:].copy_from(plane[:3, :4])
    deep[1:, :3, 4:], deep[0, 1:, 1:3] = flat[1:3, 2:, None], flat[:3, 3:]
    flat[1:, 1:] = flat[:3, :4].copy()
    holds(volume.read(), deep)
    holds(plane.read(), flat, "after a copy that overlaps")


@promise_given("images")
def regions_are_copied_to_and_from_another_librarys_memory(rt: Runtime) -> None:
    (plane,), array = _ramps(rt, "2d"), np.zeros(100, np.int32)
    for rows in (1, 3):  # Both start at one odd address.
        buffer = rt.from_dlpack(array[3 : 3 + 20 * rows])
        plane[1 : 1 + rows].copy_to(buffer)
        holds(buffer, _ramp("2d")[1 : 1 + rows].reshape(-1))
        buffer.fill(rows)
        plane[:rows].copy_from(buffer)
        holds(plane[:rows].read(), rows)


def _exchanged(rt: Runtime, format: str, stored: NDArray[Any], colours: NDArray[Any]) -> tuple[Any, Any]:
    """The colours that a kernel reads from a row and past its end, and what it stores for `colours`."""
    target, buffer = rt.empty_image((1, len(stored)), format), rt.upload(colours.view(np.uint32))
    arguments = ord(colours.dtype.kind), rt.image(stored[None], format, "2d"), target, buffer
    kernel_of(rt, "images", "exchange").launch(Grid(global_size=len(colours)), *arguments)
    return buffer.read().view(colours.dtype), target.read().reshape(stored.shape)


@promise_given("images")
def every_format_converts_by_the_rules(rt: Runtime) -> None:
    generator = np.random.default_rng(0)
    for format in rt.image_formats():
        _, dtype, meaning = rules.parts(format)
        limits: Any = np.finfo(dtype) if meaning == "float" else np.iinfo(dtype)
        stored = generator.uniform(limits.min, limits.max, (16, rules.channel_count(format))).astype(dtype)
        stored[:3] = np.array([limits.min, limits.max, 0], dtype)[:, None]
        kind = rules.colour_type(format)
        reach = 1.5 if kind.kind == "f" else min(1.5 * limits.max, np.iinfo(kind).max)  # Some saturate.
        colours = generator.uniform(0 if kind.kind == "u" else -reach, reach, (16, 4)).astype(kind)
        if meaning == "snorm":  # The next promise has those below.
            colours = np.maximum(colours, -1)
        read, written = _exchanged(rt, format, stored, colours)

        present = rules.present(format)
        expected = rules.colours_of(stored, format)[:, present]
        ulps = 1.5 * np.spacing(np.abs(expected).astype(np.float32)) if "norm" in meaning else 0
        holds(read[:, present], expected, f"reading {format}", within=ulps)
        exact = rules.stored_for(colours, format)
        rounding = (
            np.spacing(np.abs(exact).astype(dtype)) if dtype == np.float16 else 0.6 * ("norm" in meaning)
        )
        holds(written, exact, f"writing {format}", within=rounding)


@promise_given("images")
def a_colour_below_minus_one_is_stored_as_the_least_integer(rt: Runtime) -> None:
    for format in (each for each in rt.image_formats() if each.endswith("snorm")):
        stored = np.zeros((1, rules.channel_count(format)), rules.parts(format)[1])
        _, written = _exchanged(rt, format, stored, np.full((1, 4), -1.25, np.float32))
        holds(written, np.iinfo(stored.dtype).min, format)


@promise_given("images")
def missing_components_and_the_border_have_their_defaults(rt: Runtime) -> None:
    for format in rt.image_formats():
        ones, missing = (
            np.ones((1, rules.channel_count(format)), rules.parts(format)[1]),
            ~rules.present(format),
        )
        (inside, border), _ = _exchanged(rt, format, ones, np.zeros((2, 4), rules.colour_type(format)))
        expected = np.array([0, 0, 0, missing[3]])
        holds(inside[missing], expected[missing], format)
        holds(border, expected, f"the border of {format}")


def _check_sampling(rt: Runtime, samplers: list[Sampler], some_layers: list[float]) -> None:
    kinds, generator = ("1d", "1d_array", "2d", "2d_array", "3d"), np.random.default_rng(1)
    arrays = [generator.random((*_SHAPES[kind], 4), np.float32) for kind in kinds]
    images = [rt.image(array, "rgba32float", kind) for array, kind in zip(arrays, kinds, strict=True)]
    sizes, count = np.array([[5], [4], [3]]), 64
    # In pixels, and never on an edge between two, where rounding may choose either.
    anywhere = generator.integers(-2 * sizes, 3 * sizes, (3, count)) + generator.uniform(0.1, 0.9, (3, count))
    anywhere[:, ::2] %= sizes
    inside = generator.integers(0, sizes - 1, (3, count)) + generator.choice([0.6, 0.9, 1.2, 1.4], (3, count))
    layers = generator.choice(np.array(some_layers, np.float32), count)
    for sampler in samplers:
        at = ((inside if sampler.address == "none" else anywhere) / sizes**sampler.normalized).astype(
            np.float32
        )
        colours = rt.empty((len(kinds), count, 4))
        arguments = *images, sampler, rt.upload(np.vstack([at, layers]).T), colours
        kernel_of(rt, "images", "sample").launch(Grid(global_size=count), *arguments)
        for kind, array, got in zip(kinds, arrays, colours.read(), strict=True):
            expected = rules.sampled(array, sampler, at[: int(kind[0])], layers if "array" in kind else None)
            holds(got, expected, f"{kind}, {sampler}", within=_WEIGHT_ERROR * (sampler.filter == "linear"))


@promise_given("images")
def coordinates_in_pixels_are_addressed_and_filtered_by_the_rules(rt: Runtime) -> None:
    _check_sampling(rt, [Sampler(False, mode, each) for mode in _MODES[:3] for each in _FILTERS], _LAYERS)


@promise_given("images")
def normalized_coordinates_are_addressed_and_filtered_by_the_rules(rt: Runtime) -> None:
    _check_sampling(rt, [Sampler(True, mode, each) for mode in _MODES for each in _FILTERS], [-3, 0, 9])


@promise_given("images")
def a_layer_is_never_normalized(rt: Runtime) -> None:
    _check_sampling(rt, [Sampler(True, mode, each) for mode in _MODES[2:] for each in _FILTERS], _LAYERS)


@promise_given("images")
def integer_coordinates_reach_lines_and_arrays(rt: Runtime) -> None:
    kinds = "1d", "1d_array", "2d_array"
    targets = [rt.empty_image(_SHAPES[kind], "rgba32sint", kind) for kind in kinds]
    kernel_of(rt, "images", "shift").launch(Grid(global_size=(5, 4, 3)), *_ramps(rt, *kinds), *targets)
    for kind, target in zip(kinds, targets, strict=True):
        ramp = _ramp(kind)
        holds(target.read(), ramp + ramp[..., [1, 2, 3, 4, 4], :], kind)


def _add_one(source: Image, target: Image) -> None:
    kernel_of(source.runtime, "images", "add_one").launch(Grid(global_size=5), source, target)


@promise_given("images")
def an_image_over_a_buffer_is_the_same_memory(rt: Runtime) -> None:
    given, result = rt.zeros((5, 4), np.int32), rt.zeros(30, np.int32)
    source, target = rt.image(given, "rgba32sint"), rt.image(result[:20], "rgba32sint")
    given.write(_ramp("1d"))
    _add_one(source, target)
    holds(result, [*range(1, 21), *[0] * 10])
    result.free()
    with refused(ArgumentError, "free"):
        target.read()


@promise_given("images")
def an_image_over_a_buffers_middle_works_or_is_refused(rt: Runtime) -> None:
    for start in (1024, 4):
        buffer = rt.zeros(2048, np.int32)
        try:
            _add_one(_ramps(rt, "1d_buffer")[0], rt.image(buffer[start : start + 20], "rgba32sint"))
        except UnsupportedError as error:
            equal(error.feature, "offset_views")
        else:
            holds(buffer, np.pad(np.arange(1, 21), (start, 2028 - start)))


@promise_given("images")
def a_kernel_can_ask_for_sizes_and_formats(rt: Runtime) -> None:
    images, sizes = _ramps(rt, "1d", "1d_array", "2d", "2d_array", "3d"), rt.empty((5, 4), np.int32)
    kernel = kernel_of(rt, "images", "measure")
    kernel.launch(Grid(global_size=1), *images, sizes)
    holds(sizes, [[5, 5, 3, 0], [5, 4, 5, 4], [5, 4, 3, 4], [5, 4, 3, 0], [3, 1, 1, 0]])
    described = [(each.type, each.access) for each in kernel.parameters[1:3]]
    equal(described, [("image1d_array_t", "read_only"), ("image2d_t", "write_only")])


@promise_given("images")
def a_typedef_of_an_image_or_sampler_works_or_is_refused(rt: Runtime) -> None:
    try:
        kernel = kernel_of(rt, "images", "renamed")
    except UnsupportedError as error:
        equal(error.feature, "typedef")
        return
    kernel.launch(Grid(global_size=1), *_ramps(rt, "1d_array"), Sampler(), pixel := rt.empty(4, np.int32))
    holds(pixel, _ramp("1d_array")[1, 1])
    equal([each.type for each in kernel.parameters[:2]], ["image1d_array_t", "sampler_t"])


@promise_given("images", "3d_image_writes")
def a_3d_image_can_be_written(rt: Runtime) -> None:
    source, target = _ramps(rt, "3d", "3d")
    kernel_of(rt, "images", "negate").launch(Grid(global_size=(5, 4, 3)), source, target)
    holds(target.read(), -_ramp("3d"))


@promise_given("images", "fp16")
def colours_may_be_halves(rt: Runtime) -> None:
    values, target = _ramp("2d").astype(np.float16), rt.empty_image((4, 5), "rgba16float")
    kernel_of(rt, "images", "halve").launch(Grid(global_size=(5, 4)), rt.image(values, "rgba16float"), target)
    holds(target.read(), values / 2)


@promise_given("images", "read_write_images")
def an_image_fence_orders_reads_and_writes(rt: Runtime) -> None:
    path, row = Path(__file__).with_suffix(".cl"), _ramp("2d")[:1]
    try:
        program = rt.build(path, options="-cl-std=CL3.0")
    except BuildError:
        program = rt.build(path, options="-cl-std=CL2.0")
    image, seen = rt.image(row, "rgba32sint"), rt.empty((5, 4), np.int32)
    program.kernel("reverse").launch(Grid(global_size=5, local_size=5), image, seen)
    holds(seen, row[0, ::-1])
    holds(image.read(), row[:, ::-1])


@promise_given("images")
def a_graph_replays_work_on_images(rt: Runtime) -> None:
    source, colours, row = rt.empty_image((1, 5), "rgba32sint"), rt.empty((5, 4), np.uint32), _ramp("2d")[:1]
    result = rt.empty((1, 5, 4), np.int32)
    with rt.record() as graph:
        between = rt.empty_image((1, 5), "rgba32sint")
        source.copy_to(colours)
        kernel_of(rt, "images", "exchange").launch(Grid(global_size=5), ord("i"), source, between, colours)
        between[:, 4:].fill(-1)
        between.copy_to(result)
        del between
    for values in (row, row * 3):
        source.write(values)
        graph.replay()
        holds(result, [[*values[0, :4], [-1] * 4]])
    source.free()
    with refused(ArgumentError, "freed"):
        graph.replay()


@promise_given("images")
def wrong_images_and_samplers_are_refused_before_the_launch(rt: Runtime) -> None:
    kernel, grid, buffer = kernel_of(rt, "images", "sample"), Grid(global_size=1), rt.zeros(20)
    line, *others = _ramps(rt, "1d", "1d_array", "2d", "2d_array", "3d")
    before = rt.stats.launches
    for wrong, words in (
        (buffer, "rt.image"),
        (_ramp("1d"), "ndarray"),
        (None, "rt.image"),
        (others[1], "kind='1d'"),
        (line[1:], "region"),
    ):
        with refused(ArgumentError, "'line'", "image1d_t", words):
            kernel.launch(grid, wrong, *others, Sampler(), buffer, buffer)
    with refused(ArgumentError, "gpurt.Sampler"):
        kernel.launch(grid, line, *others, 0x12, buffer, buffer)
    with refused(ArgumentError, "'places'", "Image"):
        kernel.launch(grid, line, *others, Sampler(), line, buffer)
    true(rt.stats.launches == before, "nothing was launched")
