"""One self-contained HTML page, with no script."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from gpurt_conformance.formats import table
from gpurt_conformance.report import Cell, Report, Status
from gpurt_conformance.verdict import Verdict

_STYLE = Path(__file__).with_name("page.css")
_EXPLAINED = set(Status) - {Status.PASS, Status.UNSUPPORTED}


def render(report: Report, verdict: Verdict) -> bytes:
    return "\n".join(_lines(report, verdict)).encode()


def _lines(report: Report, verdict: Verdict) -> Iterator[str]:
    word, kind = ("Failed", "fail") if verdict.exit_status else ("OK", "pass")
    yield '<!doctype html><html lang="en"><head><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<title>gpurt conformance: {word}</title><style>{_STYLE.read_text()}</style></head><body>"
    yield f'<h1>gpurt conformance <span class="{kind}">{word}</span></h1>'
    yield f"<p>{table.tally(report.cells) or 'No cells'}</p>"
    for title, lines, kind in (
        ("Problem", verdict.problems, "fail"),
        ("Unproven", verdict.gaps, "known-failure"),
        ("Note", verdict.notes, "unsupported"),
    ):
        yield from (f'<p class="remark {kind}"><b>{title}:</b> {_text(line)}</p>' for line in lines)
    explained = sorted(
        (cell for cell in report.cells if cell.status in _EXPLAINED), key=lambda cell: not cell.status.failed
    )
    anchors = {cell: f"cell-{number}" for number, cell in enumerate(explained)}
    labels = table.labels(report)
    if report.cells:
        yield from _matrix(report, labels, anchors)
    if explained:
        yield "<h2>Details</h2>"
    for cell, anchor in anchors.items():
        yield f'<section id="{anchor}"><h3><span class="{_kind(cell.status)}">{cell.status}</span>'
        yield f"{_text(cell.check)} on {_text(labels[cell.column])}</h3>"
        yield f"<pre>{_text(f'{cell.case}{chr(10)}{cell.detail}'.strip())}</pre>"
        yield f'<pre class="command">{_text(cell.command)}</pre></section>' if cell.command else "</section>"
    yield "</body></html>\n"


def _matrix(report: Report, labels: dict[str, str], anchors: dict[Cell, str]) -> Iterator[str]:
    yield '<table><thead><tr><th scope="col">Checks</th>'
    for column in report.columns:
        yield f'<th scope="col">{_text(labels[column.id])}'
        yield f"<small>{_text(table.described(column))}</small></th>"
    yield "</tr></thead><tbody>"
    for row, by_column in table.rows(report).items():
        first, *rest = row.split("/")
        yield f'<tr><th scope="row"><b>{_text(first)}</b> {_text(" ".join(rest))}</th>'
        yield from (_box(by_column.get(column.id, []), anchors) for column in report.columns)
        yield "</tr>"
    yield "</tbody></table>"


def _box(cells: list[Cell], anchors: dict[Cell, str]) -> str:
    """A row's tally on one column, which unfolds into its cells."""
    if not cells:
        return "<td></td>"
    entries = []
    for cell in cells:
        name = _text(f"{cell.check.rpartition('/')[2]} {cell.case}".strip())
        status = f'<a href="#{anchors[cell]}">{cell.status}</a>' if cell in anchors else cell.status
        entries.append(f"<li><b>{status}</b> {name}</li>")
    return (
        f'<td class="{_kind(table.gravest(cells))}"><details><summary>{_text(table.summary(cells))}</summary>'
        f"<ul>{''.join(entries)}</ul></details></td>"
    )


def _kind(status: Status) -> str:
    return status.replace(" ", "-")


def _text(text: str) -> str:
    return escape(table.printable(text))
