"""The program's memory: its arguments, the places for answers, and its callbacks."""

import ctypes
import struct
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpurt.icd.constants import CL
from gpurt.icd.errors import require

MEMORY = memoryview((ctypes.c_ubyte * (1 << 62)).from_address(0)).cast("B")
"""The whole address space. Slicing this takes a fraction of the time of a call to ctypes."""

uint = struct.Struct("I").pack
sint = struct.Struct("i").pack


def wide(*values: int) -> bytes:
    """Values of 64 bits: sizes, bit fields, pointers and handles."""
    return struct.pack(f"{len(values)}Q", *values)


def text(value: str) -> bytes:
    return value.encode(errors="replace") + b"\0"


def words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack_from(f"{count}Q", MEMORY, address)


def triple(address: int) -> tuple[int, ...]:
    require(address, CL.INVALID_VALUE, "an origin or a region is NULL")
    return words(address, 3)


def properties(address: int, known: Container[int], code: int) -> dict[int, int]:
    """From names and values in turn, up to a 0. NULL gives none."""
    found: dict[int, int] = {}
    while address and words(address + 16 * len(found), 1)[0]:
        name, value = words(address + 16 * len(found), 2)
        require(name in known and name not in found, code, f"the property {name:#x} is unknown or repeated")
        found[name] = value
    return found


def string(address: int, length: int = 0) -> str:
    """Up to the first NUL, which programs often count in a length. NULL gives an empty string."""
    data = ctypes.string_at(address, length or -1) if address else b""
    return data.partition(b"\0")[0].decode(errors="replace")


def array(address: int, nbytes: int) -> NDArray[np.uint8]:
    return np.frombuffer(MEMORY[address : address + nbytes], np.uint8)


def put(address: int, value: bytes) -> None:
    """Stores a result, unless the program passed NULL for it."""
    if address:
        MEMORY[address : address + len(value)] = value


def answer(value: bytes | None, room: int, place: int, size_place: int) -> None:
    """Ends a query, whose value is None if its name is unknown."""
    require(value is not None, CL.INVALID_VALUE, "OpenCL 1.2 has no such query for this object")
    assert value is not None
    require(not place or room >= len(value), CL.INVALID_VALUE, "the answer is larger than param_value_size")
    put(place, value)
    put(size_place, wide(len(value)))


def put_list(entries: Sequence[bytes], room: int, place: int, count_place: int) -> None:
    require(room or not place, CL.INVALID_VALUE, "there is a list to fill, but num_entries is 0")
    put(place, b"".join(entries[:room]))
    put(count_place, uint(len(entries)))


def call(function: int, *arguments: int | bytes) -> None:
    """Calls the program back. A `cl_int` is passed as a whole word, which 64-bit ABIs allow."""
    types: list[Any] = [ctypes.c_char_p if isinstance(each, bytes) else ctypes.c_int64 for each in arguments]
    ctypes.CFUNCTYPE(None, *types)(function)(*arguments)


def check_callback(function: int, data: int) -> None:
    require(function or not data, CL.INVALID_VALUE, "user_data is given without pfn_notify")
