"""Ties a result to the files that its kernels were built from, on any machine that has them."""

import hashlib
import inspect
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gpurt.errors import ArgumentError
from gpurt.source import HEADERS, read_source

_COMMENT_OR_LITERAL = re.compile(
    r"""//(?:\\\n|[^\n])* | /\*.*?(?:\*/|\Z) | ("(?:\\.|[^"\\\n])*"? | '(?:\\.|[^'\\\n])*'?)""", re.X | re.S
)


@dataclass(frozen=True)
class Home:
    """An operation's name, and the folder of the file that has its function."""

    operation: str
    folder: Path

    @classmethod
    def of(cls, operation: str, run: Callable[..., Any]) -> Self:
        function = inspect.unwrap(getattr(run, "func", run))
        code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
        return cls(operation, Path(code.co_filename).absolute().parent if code else Path.cwd())

    def name(self, path: Path) -> str:
        """`<gpurt/intrinsics.h>` for the headers of the core, and else the way from this folder."""
        path, headers = path.resolve(), HEADERS.resolve()
        if path.is_relative_to(headers):
            return f"<{path.relative_to(headers).as_posix()}>"
        return Path(os.path.relpath(path, self.folder.resolve())).as_posix()

    def digest(self, names: Iterable[str]) -> str | None:
        """Of the files as they are now; None if one is gone."""
        whole = hashlib.sha256()
        for name in names:
            path = HEADERS / name[1:-1] if name.startswith("<") else self.folder / name
            try:
                if not path.is_file():
                    return None
                whole.update(hashlib.sha256(_code(path).encode()).digest())
            except (ArgumentError, OSError):
                return None
        return whole.hexdigest()[:32]


def _code(path: Path) -> str:
    """Without comments, indentation and empty lines, so that explaining a kernel does not untune it."""
    text = read_source(path)
    if path.suffix == ".py":
        return text
    lines = _COMMENT_OR_LITERAL.sub(lambda found: found[1] or " ", text).split("\n")
    return "\n".join(" ".join(words) for words in map(str.split, lines) if words)
