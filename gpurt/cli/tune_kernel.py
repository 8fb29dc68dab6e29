"""`gpurt tune FILE.cl`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import click

from gpurt import ArgumentError
from gpurt.cli import terminal
from gpurt.cli.job_options import SIZE_FLAGS, order_option, takes_build_options
from gpurt.cli.outputs import Outputs, takes_outputs
from gpurt.cli.searching import Searched, searched
from gpurt.cli.sweep import Sweep, label
from gpurt.cli.tunable import TunableKernel, prepared
from gpurt.tuning.search import Report

_MOST_LISTED = 10


def takes_sweep_options(command: Callable[..., int]) -> Callable[..., int]:
    """Adds `--try` as `tries`, and the options of `run`, with each size left as text."""
    options: tuple[Callable[[Any], Any], ...] = (
        click.option(
            "--try",
            "tries",
            multiple=True,
            metavar="NAME=A,B...",
            help="Values for a kernel's macro, or local=64,128 for its work-group. Repeatable.",
        ),
        *(
            click.option(flag, name, metavar="X[,Y[,Z]]", help="As for `run`, with expressions.")
            for name, flag in SIZE_FLAGS.items()
        ),
        order_option,
        takes_build_options,
        takes_outputs,
    )
    for option in reversed(options):
        command = option(command)
    return command


def tune(
    sweep: Sweep, outputs: Outputs, specs: Sequence[str], budget: float, timeout: float | None, as_json: bool
) -> int:
    if outputs.saves:
        raise ArgumentError("tune saves no buffer; add --save to the `gpurt run` that it ends with")
    with terminal.kernel_output(to_stderr=True):
        with terminal.progress() as step:
            step(
                "reading the inputs"
                if outputs.expected
                else "checking the first setting; --expect skips this"
            )
            subject, given = prepared(sweep, outputs)
        done = searched([subject], specs, given, budget, timeout, store=False)
    ok = bool(done.reports) and all(report.winner and not report.failed for report in done.reports)
    files = ", ".join(dict.fromkeys(str(file) for file, _ in outputs.expected.values()))
    judged_by = files or "the first setting's checked result"
    if as_json:
        terminal.print_json(
            {
                "ok": ok and not done.interrupted,
                "interrupted": done.interrupted,
                "seconds": done.seconds,
                "target": subject.name,
                "judged_by": judged_by,
                "tolerance": str(outputs.tolerance),
                "searches": [_document(subject, report) for report in done.reports],
            }
        )
    else:
        _print(subject, done, judged_by)
    return terminal.INTERRUPTED if done.interrupted else int(not ok)


def _fastest_first(report: Report) -> list[tuple[str, float]]:
    """The times of a race are better known than those of a first look."""
    raced = {report.default: report.default_seconds, report.winner: report.seconds}
    times = {name: raced.get(name) or seconds for name, seconds in report.timed.items()}
    return sorted(times.items(), key=lambda each: (each[0] != report.winner, each[1]))


def _document(subject: TunableKernel, report: Report) -> dict[str, Any]:
    best = subject.setting(report.winner) if report.winner else None
    return {
        "device": asdict(report.device),
        "settings": report.settings,
        "best": best,
        "command": best and subject.sweep.command(best, report.device.spec),
        "timed": [
            {"setting": subject.setting(name), "seconds": seconds} for name, seconds in _fastest_first(report)
        ],
        "skipped": [
            {"setting": subject.setting(name), "reason": each.reason, "detail": each.detail}
            for name, each in report.skipped.items()
        ],
        "problem": report.problem,
    }


def _print(subject: TunableKernel, done: Searched, judged_by: str) -> None:
    if done.interrupted:
        click.echo("interrupted")
    for report in done.reports:
        where = f"{subject.name} on {terminal.device_label(report.device)}"
        click.echo(f"{where}: {report.tried} of {report.settings} settings tried, against {judged_by}")
        times = _fastest_first(report)
        for name, seconds in times[:_MOST_LISTED]:
            click.echo(f"  {terminal.duration(seconds):>8}  {label(subject.setting(name))}")
        if times[_MOST_LISTED:]:
            click.echo(f"  and {len(times) - _MOST_LISTED} slower ones, which --json lists")
        if report.winner and any(seconds < times[0][1] for _, seconds in times):
            click.echo("  a time below the best's is within the noise, or was measured only once")
        for name, rejected in report.skipped.items():
            click.echo(f"  skipped {label(subject.setting(name))} ({rejected.reason}): {rejected.headline}")
        if report.tried < report.settings and not done.interrupted:
            click.echo("the budget ran out; give a larger --budget, or run again: what was built is cached")
        click.echo(_verdict(subject, report))


def _verdict(subject: TunableKernel, report: Report) -> str:
    if report.problem or report.winner is None or report.seconds is None:
        return report.problem or ("no setting that was tried is right" if report.failed else "not decided")
    best = subject.setting(report.winner)
    if report.winner == report.default:
        standing = "no other is clearly faster than this first one"
    elif report.default_seconds is None:
        standing = "in place of a first setting that fails"
    else:
        standing = f"{report.default_seconds / report.seconds:.2f} times as fast as the first setting"
    return f"best: {label(best)}, {standing}\n{subject.sweep.command(best, report.device.spec)}"
