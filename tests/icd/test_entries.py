"""The table, the stub, and what holds for every call."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

import gpurt
from gpurt.icd import entries, stub
from gpurt.icd.api import FUNCTIONS, IMPLEMENTATIONS
from gpurt.icd.constants import CL
from tests.icd.opencl import callback, refused


def test_all_that_the_table_offers_is_implemented():
    assert {each.name for each in FUNCTIONS if each.offered} - set(stub.IN_C) == set(IMPLEMENTATIONS)


def test_every_constant_in_use_exists():
    files = Path(entries.__file__).parent.glob("*.py")
    assert {name for file in files for name in re.findall(r"\bCL\.(\w+)", file.read_text())} <= set(vars(CL))


def test_later_versions_and_sharing_are_refused_by_name(checking, cl, sent):
    for function in FUNCTIONS:
        if not function.offered:
            status, count = np.zeros(1, np.int32), len(function.c_types)
            result = cl.raw(function.name, *[checking.context, *[0] * count][: count - 1], *[status][:count])
            if function.gives_pointer:
                assert (result, status[0]) == (0, CL.INVALID_OPERATION * ("errcode" in function.parameters))
            else:
                assert result == CL.INVALID_OPERATION
            assert sent()[-1]["note"].startswith(f"{function.name} failed: gpurt has OpenCL 1.2")


def test_a_queue_can_be_made_from_a_list_of_properties(bench, cl):
    for given, expected in ((None, 0), ([CL.QUEUE_PROPERTIES, CL.QUEUE_PROFILING_ENABLE, 0], 2)):
        queue = cl.CreateCommandQueueWithProperties(bench.context, cl.device, given)
        assert cl.GetCommandQueueInfo(queue, CL.QUEUE_PROPERTIES).number == expected
    for given in ([CL.QUEUE_PROPERTIES, 4, 0], [CL.QUEUE_PROPERTIES, 0] * 2 + [0], [0x1094, 1024, 0]):
        with refused("INVALID_VALUE"):
            cl.CreateCommandQueueWithProperties(bench.context, cl.device, given)


def test_a_handle_of_the_wrong_kind_gets_the_code_of_the_right_one(bench, cl):
    codes = {"queue": "COMMAND_QUEUE"} | dict.fromkeys(("mem", "buffer", "image"), "MEM_OBJECT")
    for function in FUNCTIONS:
        kind = [*function.parameters, "ptr"][0]
        if function.offered and kind not in ("ptr", "uint") and "pointer" not in function.parameters:
            status = np.zeros(1, np.int32)
            arguments = [bench.queue if kind == "context" else bench.context] + [0] * (
                len(function.c_types) - 1
            )
            result = cl.raw(
                function.name, *([*arguments[:-1], status] if function.gives_pointer else arguments)
            )
            expected = getattr(CL, f"INVALID_{codes.get(kind, kind.upper())}")
            assert (status[0] if function.gives_pointer else result) == expected, function.name


def test_the_platform_and_its_device_answer_every_query(bench, cl):
    assert cl.GetPlatformInfo(cl.platform, CL.PLATFORM_NAME).text == "gpurt"
    assert cl.GetDeviceInfo(cl.device, CL.DEVICE_PLATFORM).number == cl.platform
    assert cl.GetDeviceInfo(cl.device, CL.DEVICE_MAX_WORK_ITEM_SIZES).words == [4096] * 3
    assert "cl_khr_fp64" in cl.GetDeviceInfo(cl.device, CL.DEVICE_EXTENSIONS).text.split()
    assert all(cl.GetDeviceInfo(cl.device, name) for name in range(0x1000, 0x104A))
    for name, handle, known in (
        ("Platform", cl.platform, CL.PLATFORM_NAME),
        ("Device", cl.device, CL.DEVICE_NAME),
    ):
        assert cl.raw(f"clGet{name}Info", handle, 0x7777, 0, None, None) == CL.INVALID_VALUE
        assert cl.raw(f"clGet{name}Info", handle, known, 2, np.zeros(2, np.uint8), None) == CL.INVALID_VALUE


def test_the_model_is_found_as_a_gpu_and_as_a_cpu(bench, cl):
    for kind in (CL.DEVICE_TYPE_GPU, CL.DEVICE_TYPE_CPU, CL.DEVICE_TYPE_DEFAULT):
        context = cl.CreateContextFromType([CL.CONTEXT_PLATFORM, cl.platform, 0], kind, None, None)
        assert cl.GetContextInfo(context, CL.CONTEXT_DEVICES).words == [cl.device]
        assert cl.GetContextInfo(context, CL.CONTEXT_PROPERTIES).words == [
            CL.CONTEXT_PLATFORM,
            cl.platform,
            0,
        ]
    with refused("DEVICE_NOT_FOUND"):
        cl.CreateContextFromType(None, CL.DEVICE_TYPE_ACCELERATOR, None, None)
    with refused("INVALID_DEVICE_TYPE"):
        cl.CreateContextFromType(None, 1 << 20, None, None)
    with refused("INVALID_PROPERTY"):
        cl.CreateContext([0x2008, 1, 0], 1, [cl.device], None, None)


def test_an_object_lives_while_another_needs_it(bench, cl):
    cl.RetainContext(bench.context)
    assert cl.GetContextInfo(bench.context, CL.CONTEXT_REFERENCE_COUNT).number == 2
    cl.ReleaseContext(bench.context)
    cl.ReleaseContext(bench.context)
    assert cl.GetCommandQueueInfo(bench.queue, CL.QUEUE_CONTEXT).number == bench.context
    assert cl.GetContextInfo(bench.context, CL.CONTEXT_NUM_DEVICES).number == 1
    with refused("INVALID_CONTEXT"):
        cl.ReleaseContext(bench.context)
    cl.ReleaseCommandQueue(bench.queue)
    with refused("INVALID_CONTEXT"):
        cl.RetainContext(bench.context)


def test_the_contexts_callback_is_told_why(bench, cl):
    told = []
    notify = callback(
        lambda text, *rest: told.append((text, rest[2])), ctypes.c_char_p, *[ctypes.c_size_t] * 3
    )
    context = cl.CreateContext(None, 1, [cl.device], notify, 7)
    with refused("INVALID_BUFFER_SIZE"):
        cl.CreateBuffer(context, 0, 0, None)
    assert told == [(b"clCreateBuffer: the size is 0, or over CL_DEVICE_MAX_MEM_ALLOC_SIZE", 7)]


def test_an_unforeseen_error_becomes_a_code_and_a_note(checking, cl, sent, monkeypatch):
    monkeypatch.setattr(gpurt.Runtime, "empty", lambda *_: 1 / 0)
    with refused("OUT_OF_RESOURCES"):
        cl.CreateBuffer(checking.context, 0, 4, None)
    assert re.match(r"clCreateBuffer failed: Traceback.*ZeroDivisionError", sent()[0]["note"], re.S)


def test_an_interrupt_is_raised_in_the_program(bench, cl, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(gpurt.Queue, "mark", interrupt)
    event = np.zeros(1, np.uint64)
    with pytest.raises(KeyboardInterrupt):
        cl.raw("clEnqueueMarkerWithWaitList", bench.queue, 0, None, event)
    cl.ReleaseEvent(event[0])


@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_compiler_the_error_gives_the_cure(compiler, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    with pytest.raises(
        gpurt.RuntimeUnavailable, match=rf"needs a C compiler, and '{compiler}'.*apt install gcc"
    ):
        stub.built(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_stub_is_built_once(library, monkeypatch):
    monkeypatch.setenv("CC", "false")
    assert stub.built(library.parent) == library
