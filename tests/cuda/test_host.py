"""The parts of the CUDA runtime that need no GPU."""

import ctypes
import itertools
import signal
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import gpurt
import gpurt_conformance
from gpurt.backend import Command
from gpurt.backend.source import Source

driver = pytest.importorskip("cuda.bindings.driver")

from gpurt_cuda import devices, graph, nvrtc, transfers  # noqa: E402
from gpurt_cuda.binary import Binary  # noqa: E402
from gpurt_cuda.context import Context  # noqa: E402
from gpurt_cuda.grids import PLACE, pieces  # noqa: E402
from gpurt_cuda.handles import Handles  # noqa: E402
from gpurt_cuda.runtime import CudaRuntime  # noqa: E402
from gpurt_cuda.streams import Events  # noqa: E402

EMPTY = 'extern "C" __global__ void k() {}'


@pytest.fixture
def context(monkeypatch):
    monkeypatch.setattr(Context, "_in_context", lambda self, function, arguments: function(*arguments))
    return Context(None, 0)


@pytest.fixture
def calls(monkeypatch):
    """The names of the driver's functions for graphs and events, as they are called. They all succeed."""
    made = []
    names = "StreamBeginCapture StreamEndCapture GraphInstantiate GraphDestroy EventCreate CtxRecordEvent"
    for name in names.split():
        monkeypatch.setattr(driver, f"cu{name}", lambda *_, name=name: made.append(name) or (0, name))
    return made


@pytest.fixture
def staging(context, monkeypatch):
    """With slabs of 4 bytes and two threads, for a device whose memory is the host's."""
    pinned = []

    def pin(nbytes, flags):
        pinned.append(block := ctypes.create_string_buffer(nbytes))
        return 0, ctypes.addressof(block)

    def copy(target, source, nbytes, stream):
        return 0, ctypes.memmove(target, source, nbytes)

    monkeypatch.setattr(transfers, "_SLAB_BYTES", 4)
    monkeypatch.setattr(transfers.os, "cpu_count", lambda: 2)
    monkeypatch.setattr(driver, "cuMemHostAlloc", pin)
    monkeypatch.setattr(driver, "cuMemcpyHtoDAsync", copy)
    monkeypatch.setattr(driver, "cuMemcpyDtoHAsync", copy)
    events = SimpleNamespace(record=lambda _: SimpleNamespace(handle=None), wait=lambda _: None)
    return transfers.Staging(context, events)


def test_pieces_cover_each_group_once_within_the_limits():
    grid = gpurt.Grid(num_groups=(3, 7, 5), local_size=(4, 2, 1), offset=(1, 2, 2**40))
    covered = []
    for dimensions, place in pieces(grid.to("cuda"), (8, 3, 4)):
        fields = PLACE.unpack(place)
        assert (fields[:3], fields[6:10], dimensions[3:]) == ((1, 2, 2**40), (3, 7, 5, 3), (4, 2, 1))
        assert all(count <= most for count, most in zip(dimensions, (8, 3, 4), strict=False))
        covered += itertools.product(*(range(fields[3 + i], fields[3 + i] + dimensions[i]) for i in range(3)))
    assert sorted(covered) == list(itertools.product(range(3), range(7), range(5)))


@pytest.mark.parametrize("size", [(8,), (8, 1), (8, 1, 1)])
def test_the_kernel_is_told_the_rank(size):
    (piece,) = pieces(gpurt.Grid(global_size=size, local_size=size).to("cuda"), (9, 9, 9))
    assert PLACE.unpack(piece.place)[9] == len(size)


def test_a_binary_comes_back_from_the_cache_with_its_structs():
    path = Path(gpurt_conformance.__file__).parent / "contract" / "arguments.cl"
    binary = Binary.compiled(Source(path.read_text(), path), 90)
    assert binary.entries["records"].signature.parameters[1].layout.dtype["points"].shape == (2,)
    assert Binary.loaded(binary.saved()) == binary


def test_a_known_chip_gets_machine_code_and_a_newer_one_ptx():
    assert nvrtc.compile_to_cubin(EMPTY, "k.cl", [], 90).startswith(b"\x7fELF")
    assert b".entry k" in nvrtc.compile_to_cubin(EMPTY, "k.cl", [], 990)


def test_what_nvrtc_refuses_is_a_build_error_with_its_log():
    with pytest.raises(gpurt.BuildError, match=r"(?s)k\.cl.*nonsense"):
        nvrtc.compile_to_cubin("nonsense k;", "k.cl", [], 90)


def test_a_fault_poisons_every_later_call(context):
    results = driver.CUresult
    with pytest.raises(gpurt.OutOfMemory):
        context.call("allocating", lambda: (results.CUDA_ERROR_OUT_OF_MEMORY, None))
    assert context.call("asking", lambda: (results.CUDA_SUCCESS, 7)) == 7
    for status in (results.CUDA_ERROR_ILLEGAL_ADDRESS, results.CUDA_SUCCESS):
        with pytest.raises(gpurt.DeviceError, match=r"outside its memory.*poisoned.*restarted"):
            context.call("asking", lambda status=status: (status,))


@pytest.mark.parametrize(
    ("ordinal", "before", "after"), [(0, 0, 10), (1, 0, 0), (0, 11, 11), (1, 10, 10), (1, 11, 11)]
)
def test_a_call_leaves_the_thread_on_its_device(ordinal, before, after, monkeypatch):
    stack = [before]
    monkeypatch.setattr(driver, "cuCtxGetCurrent", lambda: (0, driver.CUcontext(stack[-1])))
    monkeypatch.setattr(driver, "cuCtxSetCurrent", lambda handle: stack.__setitem__(-1, handle))
    monkeypatch.setattr(driver, "cuCtxPushCurrent", stack.append)
    monkeypatch.setattr(driver, "cuCtxPopCurrent", stack.pop)
    assert Context(10 + ordinal, ordinal).call("asking", lambda: (0, stack[-1])) == 10 + ordinal
    assert stack == [after]


def test_a_fork_of_another_librarys_process_is_told_of_spawn(monkeypatch):
    monkeypatch.setattr(driver, "cuInit", lambda _: (driver.CUresult.CUDA_ERROR_NOT_INITIALIZED,))
    with pytest.raises(gpurt.RuntimeUnavailable, match="spawn"):
        devices._start_driver()


def test_a_graph_that_fails_ends_its_capture_and_leaves_nothing(context, calls):
    def refuse(stream):
        raise gpurt.LaunchError("too much")

    with pytest.raises(gpurt.LaunchError, match="too much"):
        graph.instantiated(context, None, [Command("launch", (SimpleNamespace(launch=refuse),))])
    assert calls == ["StreamBeginCapture", "StreamEndCapture", "GraphDestroy"]


def test_the_context_is_not_marked_during_a_capture(context, calls):
    marker = threading.Thread(target=Events(context).record_context)

    def launch(stream):
        marker.start()
        marker.join(0.1)

    graph.instantiated(context, None, [Command("launch", (SimpleNamespace(launch=launch),))])
    marker.join()
    assert calls.index("CtxRecordEvent") > calls.index("StreamEndCapture")


def test_after_a_fault_exported_memory_has_no_work_to_wait_for(context, calls, monkeypatch):
    stream = SimpleNamespace(begin=SimpleNamespace)
    runtime = SimpleNamespace(_context=context, _events=Events(context), _capturing=stream)
    monkeypatch.setattr(driver, "cuCtxRecordEvent", lambda *_: (driver.CUresult.CUDA_ERROR_INVALID_VALUE,))
    with pytest.raises(gpurt.DeviceError):
        CudaRuntime._mark_others(runtime)
    monkeypatch.setattr(driver, "cuCtxRecordEvent", lambda *_: (driver.CUresult.CUDA_ERROR_ILLEGAL_ADDRESS,))
    assert CudaRuntime._mark_others(runtime) is None


@pytest.mark.parametrize("exiting", [False, True])
def test_a_transfer_is_whole_even_where_no_thread_can_start(exiting, staging, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    if exiting:
        monkeypatch.setattr(threading.Thread, "start", refuse)
    sent = np.arange(199, dtype=np.uint8)
    device, back = np.zeros_like(sent), np.zeros_like(sent)
    staging.write(None, device.ctypes.data, sent)
    staging.read(None, device.ctypes.data, back)
    assert back.tolist() == sent.tolist()


def test_after_ctrl_c_no_thread_goes_on_with_a_transfer(staging):
    main, claimed, returned, late = threading.current_thread(), threading.Event(), threading.Event(), []

    def move(slab, start, part):
        if threading.current_thread() is main:
            claimed.wait()
            return
        claimed.set()
        returned.wait(0.1)  # The main thread does the other slabs, and waits for this one.
        signal.pthread_kill(main.ident, signal.SIGINT)
        late.append(returned.wait(0.1))

    with pytest.raises(KeyboardInterrupt):
        staging._in_slabs(np.zeros(16, np.uint8), move)
    returned.set()
    assert late == [False]


def test_listing_devices_does_not_load_the_front_end(python):
    code = "import sys, gpurt_cuda.runtime; print([m for m in sys.modules if m.startswith('gpurt.clc.')])"
    assert python(code).stdout == "['gpurt.clc.expression', 'gpurt.clc.cuda']\n"


def test_each_handle_is_destroyed_once(context):
    destroyed = []
    handles = Handles(context, lambda handle: destroyed.append(handle.name))
    first, second, third = (handles.own(SimpleNamespace(name=name)) for name in "abc")
    del first, second
    reused = handles.reuse()
    handles.sweep()
    assert (destroyed, reused.handle.name) == (["a"], "b")
    handles.close()
    del third
    handles.sweep()
    assert sorted(destroyed) == ["a", "b", "c"]


def test_without_the_extra_the_message_names_it(python):
    code = """
        import sys, gpurt
        sys.modules["cuda"] = None
        gpurt.open("cuda")
    """
    assert "extra `cuda`" in python(code, status=1).stderr
