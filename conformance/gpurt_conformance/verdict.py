"""What a report means: whether it is green, and what it leaves unproven."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from gpurt_conformance.report import Origin, Report, Status

CONTRACT = "contract"
RAGGED = "ragged"
"""In place of the types, in the rows of a variant's further settings."""


@dataclass(frozen=True)
class Verdict:
    problems: tuple[str, ...]
    """Why the run fails, besides its failed cells."""
    gaps: tuple[str, ...]
    """What the run leaves unproven. Under `--strict` these are problems instead."""
    notes: tuple[str, ...]
    exit_status: int

    @classmethod
    def of(cls, report: Report, *, strict: bool = False) -> Self:
        missing = [each for each in report.absent if each.asked]
        problems = [
            f"{each.name} was asked for and is missing on {each.machine}: {each.reason}" for each in missing
        ]
        problems += report.errors
        if not problems and all(cell.status is Status.UNSUPPORTED for cell in report.cells):
            problems.append("no case ran, so nothing is shown to work; check -k, --check and --runtime")
        gaps = [*_unexpected_passes(report), *_unserved(report)]
        for origin in report.origins:
            idle = ", ".join(_unlaunched(origin))
            if (obstacle := _obstacle(report, origin)) is None:
                problems += [f"no case launches {idle}; add a case, or remove the kernel"] if idle else []
            else:
                gaps.append(f"whether cases launch every kernel of {origin.name} is not judged: {obstacle}")
        if strict:
            problems, gaps = problems + gaps, []
        notes = [
            f"not tested on {each.machine}: {each.name}: {each.reason}"
            for each in report.absent
            if not each.asked
        ]
        failed = bool(problems) or any(cell.status.failed for cell in report.cells)
        return cls(tuple(problems), tuple(gaps), tuple(notes), 3 if missing else int(failed))


def _unexpected_passes(report: Report) -> Iterator[str]:
    for cell in report.cells:
        if cell.status is Status.UNEXPECTED_PASS:
            yield f"{cell.check} passes on {cell.column}, though listed as a known failure: {cell.detail}"


def _unserved(report: Report) -> Iterator[str]:
    """Each operation and type must run on each device, and each variant must pass somewhere."""
    whole = {column.id for column in report.columns if not column.partial}
    variants: dict[str, bool] = {}
    types: dict[str, bool] = {}
    for cell in report.cells:
        operation, variant, dtype = (*cell.row.split("/"), "", "")[:3]
        ran = cell.status is not Status.UNSUPPORTED
        if operation != CONTRACT:
            subject = f"the variant '{variant}' of {operation} passed on no device"
            excused = cell.status is Status.KNOWN_FAILURE  # Any other failure speaks for itself.
            variants[subject] = variants.get(subject, False) or (ran and not excused)
            if cell.column in whole and dtype != RAGGED:
                subject = f"no variant of {operation} ran for {dtype} on {cell.column}"
                types[subject] = types.get(subject, False) or ran
    return (subject for subject, ran in (variants | types).items() if not ran)


def _unlaunched(origin: Origin) -> list[str]:
    """A kernel with no name stands for any in its file."""
    files = {kernel.rpartition(":")[0] + ":" for kernel in origin.launched}
    idle = set(origin.kernels) - set(origin.launched) - files
    named = {kernel.rpartition(":")[0] + ":" for kernel in idle if not kernel.endswith(":")}
    return sorted(kernel + "*" if kernel.endswith(":") else kernel for kernel in idle - named)


def _obstacle(report: Report, origin: Origin) -> str | None:
    """Why a kernel that was not launched might still have a case.

    Operations may share kernels, and may choose among them by device. So only a run of all of them, with
    the reference's profiles, can show that no case launches one.
    """
    if origin.kernels and not _unlaunched(origin):
        return None
    checks = set(origin.checks)
    cells = [cell for cell in report.cells if cell.check in checks]
    if checks - {cell.check for cell in cells}:
        return "not all of its cases were run"
    if any(cell.status.failed for cell in cells):
        return "some of its cases failed"
    if checks - {cell.check for cell in cells if cell.status.passed}:
        return "some of its cases passed on no device"
    if checks - set(origin.profiled):
        return "that needs --runtime reference, whose profiles stand for other devices"
    return None
