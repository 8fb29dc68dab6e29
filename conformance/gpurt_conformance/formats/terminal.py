"""The matrix and its failures, for a terminal."""

from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from gpurt_conformance.formats import table
from gpurt_conformance.report import Cell, Report, Status
from gpurt_conformance.verdict import Verdict

_STYLES = {
    Status.PASS: "green",
    Status.UNSUPPORTED: "dim",
    Status.KNOWN_FAILURE: "yellow",
    Status.UNEXPECTED_PASS: "yellow",
}
_FAILED = "bold red"
_MOST_SHOWN = 20


def show(report: Report, verdict: Verdict, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(table.printable(text), style), soft_wrap=True)

    labels = table.labels(report)
    if report.cells:
        console.print(_matrix(report, labels))
    for column in report.columns:
        say(f"{labels[column.id]}: {table.described(column)}", "dim")
    failures = _most_varied_first(report)
    for cell in failures[:_MOST_SHOWN]:
        say(f"\n{cell.status}: {cell.check} on {labels[cell.column]}", _STYLES.get(cell.status, _FAILED))
        for line in filter(None, [cell.case, *cell.detail.splitlines(), f"repeat: {cell.command}"]):
            say(f"  {line}")
    if hidden := failures[_MOST_SHOWN:]:
        say(f"\n{len(hidden)} more failures are left out; --html, --json and --junit give all")
    say("")
    for title, lines, style in (
        ("note", verdict.notes, "dim"),
        ("unproven", verdict.gaps, "yellow"),
        ("problem", verdict.problems, _FAILED),
    ):
        for line in lines:
            say(f"{title}: {line}", style)
    counted = table.tally(report.cells) or "no cells"
    say(f"FAILED: {counted}", _FAILED) if verdict.exit_status else say(f"OK: {counted}", "bold green")


def _most_varied_first(report: Report) -> list[Cell]:
    """The failures, in turns: so that one broken operation or device does not crowd out the others."""
    turns: Counter[tuple[str, str]] = Counter()
    ranks = {}
    for cell in report.cells:
        if cell.status.failed or cell.status is Status.KNOWN_FAILURE:
            kind = cell.row.partition("/")[0], cell.column
            turns[kind] += 1
            ranks[cell] = not cell.status.failed, turns[kind]
    return sorted(ranks, key=ranks.__getitem__)


def _matrix(report: Report, labels: dict[str, str]) -> Table:
    """The further profiles, which run few rows each, share one column."""
    columns = {labels[column.id]: [column.id] for column in report.columns if not column.partial}
    if profiles := [column.id for column in report.columns if column.partial]:
        columns["other profiles"] = profiles
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for title in ("", *columns):
        grid.add_column(Text(table.printable(title)), overflow="fold")
    for row, by_column in table.rows(report).items():
        groups = [[cell for each in ids for cell in by_column.get(each, [])] for ids in columns.values()]
        grid.add_row(Text(table.printable(row)), *map(_summary, groups))
    grid.add_row()
    return grid


def _summary(cells: list[Cell]) -> Text:
    if not cells:
        return Text("-", "dim")
    return Text(table.printable(table.summary(cells)), _STYLES.get(table.gravest(cells), _FAILED))
