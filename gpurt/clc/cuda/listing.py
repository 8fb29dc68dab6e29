"""Lines of C++, and the `#line` marks that tie them to the user's files."""

from collections.abc import Iterable
from typing import NamedTuple

from gpurt.clc.cuda.spelling import file_name
from gpurt.clc.tree import Position

_PRAGMA = "#pragma "
_INDENT = "    "
_WIDTH = 130
_MOST_BLANKS = 2
"""A longer gap in the user's file takes a mark."""
_LAST_LINE = (1 << 31) - 1


class Line(NamedTuple):
    """`position` is None for a line that needs no mark, as it makes no instruction."""

    text: str
    position: Position | None = None
    depth: int = 0


def indented(lines: Iterable[Line]) -> list[Line]:
    return [Line(text, position, depth + 1) for text, position, depth in lines]


def inline(lines: Iterable[Line]) -> str:
    """The lines as one, to stand in an expression."""
    texts = (line.text for line in lines)
    return " ".join(f'_Pragma("{text.partition(_PRAGMA)[2]}")' if text[:1] == "#" else text for text in texts)


def marked(lines: Iterable[Line]) -> str:
    """What stood on one line of the user's stays on one, while it fits: that saves most marks."""
    texts: list[str] = []
    file: str | None = None
    number = 0  # Of the next line.
    inner: int | None = None  # The depth of the last line, once a block's inside has joined it.
    for text, at, depth in lines:
        if at is None:
            continues = text.startswith("}") and inner is not None and depth >= inner
        else:
            continues = (
                depth > 0
                and (at.file, at.line) == (file, number - 1)
                and not texts[-1].lstrip().startswith("#")
            )
        if continues and len(texts[-1]) + len(text) < _WIDTH:
            inner = (len(texts[-1]) - len(texts[-1].lstrip())) // len(_INDENT)
            texts[-1] += f" {text}"
            continue
        if at is not None:
            texts += _marks(at, file, number)
            file, number = at.file, at.line
        texts.append(_INDENT * depth + text)
        number, inner = number + 1, None
    return "\n".join(texts)


def _marks(at: Position, file: str | None, number: int) -> list[str]:
    if at.file == file and 0 <= at.line - number <= _MOST_BLANKS:
        return [""] * (at.line - number)
    name = "" if at.file == file else f" {file_name(at.file)}"
    return [f"#line {min(max(at.line, 1), _LAST_LINE)}{name}"]
