"""The formats of `printf`: C's, with OpenCL's vector specifier."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\*|\d*)(?:\.(?P<precision>\*|\d*))?(?:v(?P<lanes>2|3|4|8|16))?"
    r"(?P<length>hh|hl|h|ll|l|z|t|j)?(?P<letter>[diouxXfFeEgGaAcsp%])?"
)
_BITS = {"hh": 8, "h": 16, "hl": 32, None: 32}
MAX_WIDTH = 4096


@dataclass(frozen=True)
class Conversion:
    flags: str
    width: str
    precision: str | None
    lanes: int | None
    bits: int
    letter: str


def parse(text: str, lanes: Sequence[int | None]) -> list[str | Conversion]:
    """A format's plain text and conversions. Raises `ValueError` if it is malformed or does not fit.

    `lanes` has, for each argument, its count of lanes: None for a scalar, 0 for a string.
    """
    pieces: list[str | Conversion] = []
    wanted: list[int | None] = []
    end = 0
    for found in _CONVERSION.finditer(text):
        pieces.append(text[end : found.start()])
        end = found.end()
        letter, sizes = found["letter"], (found["width"], found["precision"])
        if letter is None or any(size and size != "*" and int(size) > MAX_WIDTH for size in sizes):
            raise ValueError(f"the conversion {text[found.start() : end + (letter is None)]!r}")
        if letter == "%":
            pieces.append("%")
            continue
        count = int(found["lanes"]) if found["lanes"] else None
        bits = 64 if letter == "p" else _BITS.get(found["length"], 64)
        pieces.append(Conversion(found["flags"], *sizes, count, bits, letter))
        wanted += [None] * sizes.count("*") + [0 if letter == "s" else count]
    if wanted != list(lanes[: len(wanted)]):
        raise ValueError("a format that does not match its arguments")
    return [*pieces, text[end:]]
