"""Failures that are a driver's fault, each with a program that shows so without gpurt."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path

from gpurt import ArgumentError
from gpurt.files.text import decoded, normalized
from gpurt_conformance.report import Cell, Report, Status

SHIPPED = Path(__file__).with_name("known_failures.toml")


@dataclass(frozen=True)
class KnownFailure:
    check: str
    """A check's name, in which `*` stands for any text."""
    device: str
    """Part of a column's id: of its spec, name, platform or driver version."""
    reason: str
    reproducer: str
    strict: bool = True
    """Whether a pass is unexpected. It is not if only some of the devices with such an id have the fault."""

    def covers(self, cell: Cell) -> bool:
        if not (cell.status.failed or (self.strict and cell.status is Status.PASS)):
            return False
        return fnmatchcase(cell.check, self.check) and self.device.lower() in cell.column.lower()


def read(path: Path) -> list[KnownFailure]:
    try:
        document = tomllib.loads(normalized(decoded(path.read_bytes())))
    except OSError as error:
        raise ArgumentError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"{path}: this is not TOML: {error}") from None
    keys = [field.name for field in fields(KnownFailure) if field.name != "strict"]
    entries = document.pop("failure", [])
    if document or not isinstance(entries, list):
        raise ArgumentError(f"{path}: it may hold only [[failure]] tables")
    for number, entry in enumerate(entries, 1):
        whole = isinstance(entry, dict) and set(entry) - {"strict"} == set(keys)
        if not whole or not all(isinstance(entry[key], str) and entry[key].strip() for key in keys):
            raise ArgumentError(
                f"{path}: failure {number} needs a text for each of {', '.join(keys)}, and no more"
            )
        if not isinstance(entry.get("strict", True), bool):
            raise ArgumentError(f"{path}: in failure {number}, strict must be true or false")
        if not (path.parent / entry["reproducer"]).is_file():
            raise ArgumentError(
                f"{path}: the reproducer {entry['reproducer']} is not a file; a known failure needs a "
                "program that shows it with the driver alone"
            )
    return [KnownFailure(**entry) for entry in entries]


def applied(report: Report, failures: Sequence[KnownFailure]) -> Report:
    def excused(cell: Cell) -> Cell:
        known = next((failure for failure in failures if failure.covers(cell)), None)
        if known is None:
            return cell
        status = Status.KNOWN_FAILURE if cell.status.failed else Status.UNEXPECTED_PASS
        detail = f"{known.reason} (see {known.reproducer})\n{cell.detail}".strip()
        return replace(cell, status=status, detail=detail)

    return replace(report, cells=tuple(map(excused, report.cells)))
