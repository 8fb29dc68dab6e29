"""Source files as lines of preprocessing tokens, each of which knows where it stands."""

import re
from bisect import bisect_right
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gpurt.clc.errors import build_error
from gpurt.clc.limits import MAX_TOKENS
from gpurt.clc.tree import Position
from gpurt.errors import BuildError

_TRIGRAPH = re.compile(r"\?\?([=(/)'<!>-])")
_TRIGRAPHS = dict(zip("=(/)'<!>-", "#[\\]^{|}~", strict=True))
_DIGRAPHS = {"<:": "[", ":>": "]", "<%": "{", "%>": "}", "%:": "#", "%:%:": "##"}
_SPLICE = re.compile(r"\\[ \t]*\n")

# A quote that is never closed takes the rest of its line: that is no error in a skipped group.
_TOKEN = re.compile(
    r"""
    (?P<blank> (?: [^\S\n]++ | //[^\n]*+ | /\*.*?\*/ )*+ )
    (?P<text>
        \n
      | L? " (?: [^"\\\n] | \\. )*+ "?
      | L? ' (?: [^'\\\n] | \\. )*+ '?
      | \.? \d (?: [eEpP][+-] | [\w.] )*+
      | [\w$]++
      | %:%: | <: | :> | <% | %> | %:
      | /\* | \.\.\. | <<= | >>= | \#\# | -> | \+\+ | -- | << | >> | && | \|\| | [-+*/%&|^<>=!]=
      | .
    )""",
    re.VERBOSE | re.DOTALL,
)

_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|(.))", re.DOTALL)
_NAMED_ESCAPES = dict(zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v", strict=True))


class Token(NamedTuple):
    """`spaced`: white space comes before it. `spent`: a macro's name that may no longer expand."""

    text: str
    spaced: bool
    file: "File"
    offset: int
    spent: bool = False

    @property
    def position(self) -> Position:
        return self.file.position(self.offset)

    @property
    def is_name(self) -> bool:
        return self.text.replace("$", "_").isidentifier()

    def error(self, problem: str) -> BuildError:
        return build_error(problem, self.position)

    def respelled(self, text: str) -> "Token":
        return Token(text, self.spaced, self.file, self.offset)


class File:
    """One file's text. Offsets count characters after the lines that end in a backslash are joined."""

    def __init__(self, name: str, text: str, path: Path | None = None) -> None:
        self.name = name
        self.path = path
        text = _TRIGRAPH.sub(lambda match: _TRIGRAPHS[match[1]], text)
        self._text = text if text.endswith("\n") else text + "\n"
        self._renumbered_from = [0]
        self._renumberings = [(name, 1)]

    @cached_property
    def lines(self) -> list[list[Token]]:
        """The logical lines that hold any token."""
        lines: list[list[Token]] = []
        line: list[Token] = []
        for count, match in enumerate(_TOKEN.finditer(_SPLICE.sub("", self._text) + "\n")):
            blank, text = match.groups()
            fields = _DIGRAPHS.get(text, text), bool(blank) or not line, self, match.start(2), False
            token = tuple.__new__(Token, fields)  # Twice as fast as the class's own constructor.
            if count > MAX_TOKENS:
                raise token.error(f"a program may hold at most {MAX_TOKENS:,} tokens; split it")
            if text == "/*":
                raise token.error("this comment is never closed")
            if text != "\n":
                line.append(token)
            elif line:
                lines.append(line)
                line = []
        return lines

    @cached_property
    def _rows(self) -> tuple[list[str], list[int]]:
        """The physical lines, and the offset at which each starts."""
        rows = self._text.split("\n")
        starts = [0]
        for row in rows[:-1]:
            trimmed = row.rstrip(" \t")
            starts.append(starts[-1] + (len(trimmed) - 1 if trimmed.endswith("\\") else len(row) + 1))
        return rows, starts

    def position(self, offset: int) -> Position:
        rows, starts = self._rows
        row = bisect_right(starts, offset) - 1
        name, shift = self._renumberings[bisect_right(self._renumbered_from, row) - 1]
        return Position(name, row + shift, offset - starts[row] + 1, rows[row])

    def renumber(self, after: Token, line: int, name: str) -> None:
        """`#line`: the line that follows `after` is `line` of the file `name`."""
        row = bisect_right(self._rows[1], after.offset)
        if row > self._renumbered_from[-1]:
            self._renumbered_from.append(row)
            self._renumberings.append((name, line - row))


def split(text: str, at: Token) -> list[Token]:
    """The tokens of one line of made-up `text`, all placed at `at`."""
    found = _TOKEN.findall(text + "\n")
    return [Token(word, bool(blank), at.file, at.offset) for blank, word in found if word != "\n"]


def joined(tokens: list[Token]) -> str:
    """The tokens as they were written, with one space for any white space between them."""
    return "".join(" " + token.text if token.spaced else token.text for token in tokens).lstrip()


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def unquoted(literal: str) -> bytes:
    """The bytes that a string or character literal stands for."""

    def escaped(match: re.Match[bytes]) -> bytes:
        octal, hexadecimal, other = match.groups()
        if other:
            return bytes([_NAMED_ESCAPES.get(other[0], other[0])])
        return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF])

    return _ESCAPE.sub(escaped, literal.removeprefix("L")[1:-1].encode(errors="replace"))
