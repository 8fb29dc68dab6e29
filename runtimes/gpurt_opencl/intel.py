"""What Intel's drivers need done for them."""

import ctypes
import functools
import os
import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

import pyopencl as cl
from pyopencl import _cl

_SUB_GROUP_SIZES = 0x4108


def drives_cpu(device: cl.Device) -> bool:
    return device.platform.name.startswith("Intel") and bool(device.type & cl.device_type.CPU)


@contextmanager
def wheel_registered() -> Iterator[None]:
    """The `.icd` file of Intel's wheel holds a wrong path. A user's own choice of drivers is left alone."""
    library = None
    if not {"OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"} & os.environ.keys():
        with suppress(metadata.PackageNotFoundError):
            files = metadata.files("intel-opencl-rt") or []
            library = next((file.locate() for file in files if file.name == "libintelocl.so"), None)
    if library is None:
        yield
        return
    os.environ["OCL_ICD_FILENAMES"] = str(Path(library).resolve())
    try:
        yield
    finally:
        del os.environ["OCL_ICD_FILENAMES"]


def sub_group_sizes(device: cl.Device) -> tuple[int, ...]:
    """pyopencl lacks this query."""
    sizes = (ctypes.c_size_t * 16)()
    with suppress(OSError, AttributeError):
        handle, room = ctypes.c_void_p(device.int_ptr), ctypes.c_size_t(ctypes.sizeof(sizes))
        _loader().clGetDeviceInfo(handle, _SUB_GROUP_SIZES, room, sizes, None)
    return tuple(sorted(size for size in sizes if size))


def lend_thread(event: cl.Event) -> None:
    """Has a thread wait for `event` inside the CPU driver.

    That driver starts one worker too few, and puts a thread that waits in it to work. gpurt's waits poll,
    so that Ctrl-C ends them, and would leave a core idle.
    """
    events = _lender()
    if events.empty():
        events.put(event)


@functools.cache
def _lender() -> queue.SimpleQueue[cl.Event]:
    events: queue.SimpleQueue[cl.Event] = queue.SimpleQueue()

    def wait(event: cl.Event) -> None:
        # Not pyopencl's wait: a daemon thread that Python ends inside C++ aborts the process.
        _loader().clWaitForEvents(1, ctypes.byref(ctypes.c_void_p(event.int_ptr)))

    def serve() -> None:
        with suppress(OSError, AttributeError):
            while True:
                wait(events.get())

    threading.Thread(target=serve, name="gpurt-intel-worker", daemon=True).start()
    return events


@functools.cache
def _loader() -> ctypes.CDLL:
    """The OpenCL library that pyopencl is linked with."""
    return ctypes.CDLL(_cl.__file__)
