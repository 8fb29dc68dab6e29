"""Contexts. All share the process's one runtime."""

from gpurt.icd import host, session
from gpurt.icd.api import implements
from gpurt.icd.constants import CL
from gpurt.icd.devices import Platform, check_devices, the_device
from gpurt.icd.errors import Refusal, require
from gpurt.icd.handles import Object
from gpurt.icd.host import uint, wide


class Context(Object):
    invalid = CL.INVALID_CONTEXT

    def __init__(self, properties: int, callback: int, data: int) -> None:
        host.check_callback(callback, data)
        self.properties = _properties(properties)
        self.session = session.current()
        self.runtime = self.session.runtime
        self._callback, self._data = callback, data

    def notify(self, problem: str) -> None:
        """Tells the program why a call failed, if it asked to be told."""
        if self._callback:
            host.call(self._callback, host.text(problem), 0, 0, self._data)


class Member(Object):
    """An object that belongs to a context."""

    context: Context

    def check_beside(self, *others: "Member") -> None:
        for other in others:
            if other.context is not self.context:
                raise Refusal(CL.INVALID_CONTEXT, "the objects belong to different contexts")


def _properties(address: int) -> tuple[int, ...]:
    """Names and values in turn, and the closing 0."""
    found = host.properties(address, (CL.CONTEXT_PLATFORM, CL.CONTEXT_INTEROP_USER_SYNC), CL.INVALID_PROPERTY)
    is_ours = found.get(CL.CONTEXT_PLATFORM, Platform.handle) == Platform.handle
    require(is_ours, CL.INVALID_PLATFORM, "that is another platform")
    return host.words(address, 2 * len(found) + 1) if address else ()


@implements("clCreateContext")
def _create(properties: int, count: int, devices: int, callback: int, data: int) -> int:
    check_devices(count, devices)
    return Context(properties, callback, data).handed_out()


@implements("clCreateContextFromType")
def _create_from_type(properties: int, wanted: int, callback: int, data: int) -> int:
    the_device().check_type(wanted)
    return Context(properties, callback, data).handed_out()


@implements("clGetContextInfo")
def _info(context: Context, name: int) -> bytes | None:
    return {
        CL.CONTEXT_REFERENCE_COUNT: uint(context.references),
        CL.CONTEXT_NUM_DEVICES: uint(1),
        CL.CONTEXT_DEVICES: wide(the_device().handle),
        CL.CONTEXT_PROPERTIES: wide(*context.properties),
    }.get(name)
