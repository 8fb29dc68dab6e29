"""A file of findings to leave out."""

import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from gpurt.backend.findings import KINDS
from gpurt.errors import ArgumentError
from gpurt.files.text import decoded, normalized

_MOST_BYTES = 1 << 20


@dataclass(frozen=True)
class Suppression:
    """Shell-style patterns, all of which must match."""

    kind: str = "*"
    kernel: str = "*"
    function: str = "*"
    file: str = "*"
    reason: str = ""

    def matches(self, kind: str, kernel: str, functions: Sequence[str], file: str) -> bool:
        """`function` may be any in the chain of calls, and `file` may leave out the leading folders."""
        return (
            fnmatchcase(kind, self.kind)
            and fnmatchcase(kernel, self.kernel)
            and any(fnmatchcase(function, self.function) for function in functions or [""])
            and fnmatchcase(f"/{PurePath(file).as_posix()}", f"*/{PurePath(self.file).as_posix()}")
        )


_KEYS = [field.name for field in fields(Suppression)]


def read(path: object) -> list[Suppression]:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"suppress is a {type(path).__name__}; it must be the path of a TOML file")
    try:
        with Path(path).open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise ValueError(f"a file of suppressions may hold at most {_MOST_BYTES >> 20} MiB")
        document = tomllib.loads(normalized(decoded(data)))
        entries = document.pop("suppress", [])
        if document or not isinstance(entries, list):
            raise ValueError("each entry must begin with the line [[suppress]]")
        return [_entry(number, entry) for number, entry in enumerate(entries, 1)]
    except OSError as error:
        raise ArgumentError(f"{path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ArgumentError(f'{path}: {error}; it must be TOML: [[suppress]], then kind = "race"') from None
    except ValueError as error:
        raise ArgumentError(f"{path}: {error}") from None


def _entry(number: int, entry: object) -> Suppression:
    if not isinstance(entry, dict) or not entry.keys() - {"reason"}:
        raise ValueError(f"entry {number} would match everything; give it a kind, kernel, function or file")
    for key, value in entry.items():
        if key not in _KEYS:
            raise ValueError(f"entry {number} has the key '{key}'; the keys are {', '.join(_KEYS)}")
        if not isinstance(value, str):
            raise ValueError(f"the {key} of entry {number} is {value!r}; it must be a string")
        if not value and key != "reason":
            raise ValueError(f"the {key} of entry {number} is empty; leave it out to match any")
    suppression = Suppression(**entry)
    if not any(fnmatchcase(kind, suppression.kind) for kind in KINDS):
        raise ValueError(
            f"entry {number} has the kind '{suppression.kind}'; the kinds are {', '.join(KINDS)}"
        )
    return suppression
