"""Lines of C++, and the `#line` marks that tie them to the user's files."""

from collections.abc import Iterable
from typing import NamedTuple

from gpurt.clc.cuda.spelling import file_name
from gpurt.clc.tree import Position

_PRAGMA = "#pragma "
_INDENT = "    "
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
    texts: list[str] = []
    file, number = None, 0
    for text, at, depth in lines:
        if at is not None:
            gap = at.line - number
            if at.file == file and 0 <= gap <= _MOST_BLANKS:
                texts += [""] * gap
            else:
                name = "" if at.file == file else f" {file_name(at.file)}"
                texts.append(f"#line {min(max(at.line, 1), _LAST_LINE)}{name}")
            file, number = at.file, at.line
        texts.append(_INDENT * depth + text)
        number += 1
    return "\n".join(texts)
