"""The functions that the stub calls. Each is generated from its row of the table.

It finds the objects behind the handles, calls the implementation, and turns any error into a code.
"""

import ctypes
import functools
import gc
import io
import sys
import threading
from collections.abc import Callable
from typing import Any

import gpurt
from gpurt.icd import events, handles, host, image_transfers, launches, transfers  # noqa: F401
from gpurt.icd.api import FUNCTIONS, IMPLEMENTATIONS, Function
from gpurt.icd.buffers import Buffer
from gpurt.icd.contexts import Context
from gpurt.icd.devices import Device, Platform, the_device
from gpurt.icd.errors import code_of
from gpurt.icd.events import Event
from gpurt.icd.images import Image
from gpurt.icd.kernels import Kernel
from gpurt.icd.memory import Memory
from gpurt.icd.programs import Program
from gpurt.icd.queues import Queue
from gpurt.icd.samplers import Sampler

_FINDERS = {
    each.__name__.lower(): each.of
    for each in (Platform, Device, Context, Queue, Buffer, Image, Sampler, Program, Kernel, Event)
} | {"mem": Memory.of}

_ENTRY = """
def {name}({parameters}):
    try:
        result = {call}
        {finish}
    except Exception as error:
        return failed(function, error, {first}, {errcode})
"""

_starting = threading.Lock()


def start(platform: int, *, embedded: bool) -> list[Callable[..., int]]:
    """In the table's order. `embedded` says that the stub started this Python, in a program that has none."""
    with _starting:
        if embedded:
            sys.stdout = _CStandardOutput()
        Platform.handle, (handles.dispatch_table,) = platform, host.words(platform, 1)
        the_device()
        events.stand_in(platform)
        functions = [_entry(function) for function in FUNCTIONS]
        if embedded:
            gc.freeze()  # All that is loaded stays, and the collector would go through it again and again.
        return functions


def _entry(function: Function) -> Callable[..., int]:
    if function.name not in IMPLEMENTATIONS:
        return functools.partial(_refuse, function)
    names = [f"a{index}" for index in range(len(function.c_types))]
    given, arguments = iter(names), []
    finish, errcode = "return 0", "0"
    for kind in function.parameters:
        if kind == "query":
            arguments.append(next(given))
            finish = f"answer(result, {', '.join(given)}); return 0"
        elif kind == "order":
            arguments.append(f"({next(given)}, {next(given)}, {next(given)})")
        elif kind == "errcode":
            errcode = next(given)
            finish = f"put({errcode}, bytes(4)); return result"
        else:
            arguments.append(f"{kind}({next(given)})" if kind in _FINDERS else next(given))
    scope: dict[str, Any] = _FINDERS | {"answer": host.answer, "put": host.put, "failed": _failed}
    scope |= {"__name__": __name__, "function": function, "implementation": IMPLEMENTATIONS[function.name]}
    call, first = f"implementation({', '.join(arguments)})", [*names, "0"][0]
    text = _ENTRY.format(
        name=function.name,
        parameters=", ".join(names),
        call=call,
        finish=finish,
        first=first,
        errcode=errcode,
    )
    exec(compile(text, f"<{function.name}>", "exec"), scope)
    entry: Callable[..., int] = scope[function.name]
    return entry


def _refuse(function: Function, *words: int) -> int:
    missing = gpurt.UnsupportedError("gpurt has OpenCL 1.2, with no native kernels and no sharing")
    errcode = words[-1] if "errcode" in function.parameters else 0
    return _failed(function, missing, words[0] if words else 0, errcode)


def _failed(function: Function, error: Exception, first: int, errcode: int) -> int:
    code, subject = code_of(error, function.name), handles.find(first)
    context = getattr(subject, "context", subject)
    if isinstance(context, Context):
        context.notify(f"{function.name}: {error}")
    host.put(errcode, host.sint(code))
    return getattr(error, "handle", 0) if function.gives_pointer else code


class _CStandardOutput(io.TextIOBase):
    """What kernels print takes its place among what the program prints."""

    def write(self, text: str) -> int:
        library = ctypes.CDLL(None)
        library.fputs(text.encode(errors="replace"), ctypes.c_void_p.in_dll(library, "stdout"))
        library.fflush(ctypes.c_void_p.in_dll(library, "stdout"))
        return len(text)
