"""Regions of device memory, and the copies and fills among them."""

from typing import Any

from cuda.bindings import driver

from gpurt_cuda.context import Context


class Region(int):
    """An address, which a launch packs as it is, and the number of bytes there."""

    nbytes: int


def region(address: int, nbytes: int) -> Region:
    made = Region(address)
    made.nbytes = nbytes
    return made


def copy(context: Context, stream: Any, target: Region, source: Region) -> None:
    context.call(
        "copying a buffer", driver.cuMemcpyDtoDAsync, int(target), int(source), target.nbytes, stream
    )


def fill(context: Context, stream: Any, target: Region, pattern: bytes) -> None:
    doing = "filling a buffer"
    if len(pattern) == 8 and pattern[:4] != pattern[4:]:
        for start in (0, 4):  # The driver has no 8-byte fill: each half is a column of 8-byte rows.
            value, rows = int.from_bytes(pattern[start : start + 4], "little"), target.nbytes // 8
            context.call(doing, driver.cuMemsetD2D32Async, target + start, 8, value, 1, rows, stream)
        return
    width = min(len(pattern), 4)
    function = {1: driver.cuMemsetD8Async, 2: driver.cuMemsetD16Async, 4: driver.cuMemsetD32Async}[width]
    value = int.from_bytes(pattern[:width], "little")
    context.call(doing, function, int(target), value, target.nbytes // width, stream)
