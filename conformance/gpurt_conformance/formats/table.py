"""A report's cells, gathered into the rows and columns that are shown."""

import re
from collections import Counter
from collections.abc import Iterable

from gpurt_conformance.report import Cell, Column, Report, Status

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")


def rows(report: Report) -> dict[str, dict[str, list[Cell]]]:
    """The cells by row, then by column."""
    table: dict[str, dict[str, list[Cell]]] = {}
    for cell in report.cells:
        table.setdefault(cell.row, {}).setdefault(cell.column, []).append(cell)
    return table


def labels(report: Report) -> dict[str, str]:
    """A short name for each column, which no other has."""
    machines = {column.machine for column in report.columns}
    seen: Counter[str] = Counter()
    names = {}
    for column in report.columns:
        name = f"{column.machine} {column.spec}" if len(machines) > 1 else column.spec
        seen[name] += 1
        names[column.id] = name if seen[name] == 1 else f"{name} #{seen[name]}"
    return names


def described(column: Column) -> str:
    options = "".join(f", {option}" for option in column.options)
    return f"{column.name}; {column.platform} {column.driver}{options}"


def gravest(cells: Iterable[Cell]) -> Status:
    return max((cell.status for cell in cells), key=lambda status: status.gravity)


def tally(cells: Iterable[Cell]) -> str:
    """Such as `2 fail, 31 pass`."""
    counts = Counter(cell.status for cell in cells)
    return ", ".join(f"{counts[status]} {status}" for status in reversed(Status) if counts[status])


def summary(cells: list[Cell]) -> str:
    """The tally, with what is lacking for those that are unsupported."""
    lacking = sorted({cell.detail for cell in cells if cell.status is Status.UNSUPPORTED})
    return f"{tally(cells)} ({', '.join(lacking)})" if lacking else tally(cells)


def printable(text: str) -> str:
    """Drivers' output may hold control characters, which a terminal would obey and XML forbids."""
    return _CONTROL.sub("\ufffd", text)
