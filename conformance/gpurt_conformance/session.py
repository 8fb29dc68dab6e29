"""Runs the checks under pytest, here or on workers, and gathers one report."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from unittest import mock

import pytest
from xdist.workermanage import parse_tx_spec_config

from gpurt import ArgumentError
from gpurt_conformance import catalog, worker
from gpurt_conformance.report import Report
from gpurt_conformance.scheduling import Node, Scheduler, machine_of
from gpurt_conformance.settings import Settings

# No configuration, conftest or plug-in of the user's own suites may change what is run.
_ISOLATED = (
    f"--config-file={os.devnull}",
    "--rootdir=.",
    "--noconftest",
    "--disable-plugin-autoload",
    "--assert=plain",
    "--capture=no",
    "--max-worker-restart=0",
    "-pno:cacheprovider",
    "-pno:faulthandler",
    "-pxdist.plugin",
    f"-p{worker.__name__}",
)


def run(
    settings: Settings,
    *,
    keywords: str = "",
    workers: str = "0",
    remotes: Sequence[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """`keywords`, `workers` and `remotes` are pytest's `-k`, `-n` and `--tx`."""
    with redirect_stdout(sys.stderr):
        known = catalog.checks(settings.files)
    if unknown := [name for name in settings.checks if name not in known and not remotes]:
        raise ArgumentError(f"no check is called '{unknown[0]}'; -k selects by part of a name")
    arguments = [*_ISOLATED, f"--gpurt-settings={settings.dumps()}", f"-k={keywords}"]
    arguments += ["--dist=load", *(f"--tx={spec}" for spec in remotes)] if remotes else [f"-n={workers}"]
    gatherer, complaints = _Gatherer(progress, remote=bool(remotes)), io.StringIO()
    environment = mock.patch.dict(os.environ, PYTEST_ADDOPTS="", PYTEST_PLUGINS="")
    with environment, redirect_stdout(io.StringIO()), redirect_stderr(complaints):
        status = pytest.main(arguments, plugins=[gatherer])
    if gatherer.interrupted:
        raise KeyboardInterrupt
    if status == pytest.ExitCode.USAGE_ERROR:
        raise ArgumentError(complaints.getvalue().removeprefix("ERROR: ").strip())
    return gatherer.report(expected=settings.checks if remotes and not keywords else ())


class _Gatherer:
    """The plug-in on the controller's side."""

    def __init__(self, progress: Callable[[int, int], None], *, remote: bool) -> None:
        self._progress = progress
        self._remote = remote
        self._parts: list[tuple[int, Report]] = []
        self._errors: list[str] = []
        self._order: dict[str, int] = {}
        self._totals: dict[str, int] = {}
        self._done = 0
        self.interrupted = False

    def report(self, expected: Sequence[str]) -> Report:
        """`expected` names checks that some machine must have."""
        collected = {nodeid.partition("::")[2] for nodeid in self._order}
        if not self._errors:
            self._errors += [
                f"no machine has a check called '{name}'" for name in expected if name not in collected
            ]
        total = sum(self._totals.values())
        if self._done < total:
            self._errors.append(f"the run ended after {self._done} of its {total} checks")
        parts = [part for _, part in sorted(self._parts, key=lambda each: each[0])]
        whole = Report.merged([*parts, Report(errors=tuple(self._errors))])
        # Each machine tests what it has: a runtime is missing only if none has it.
        answered = {spec for part in parts for column in part.columns for spec in column.asked_as}
        absent = [replace(each, asked=each.asked and each.name not in answered) for each in whole.absent]
        return replace(whole, absent=tuple(absent))

    def pytest_xdist_make_scheduler(self, config: pytest.Config) -> Scheduler:
        return Scheduler(len(parse_tx_spec_config(config)))

    def pytest_configure_node(self, node: Node) -> None:
        node.workerinput[worker.REACHED_BY] = machine_of(node) if self._remote else None

    def pytest_xdist_node_collection_finished(self, node: Node, ids: Sequence[str]) -> None:
        self._collected(machine_of(node), ids)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._collected("", [item.nodeid for item in session.items])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._errors.append(f"{report.nodeid.partition('::')[2]} could not be run: {report.longreprtext}")
        elif report.when == "call":
            texts = [str(text) for key, text in report.user_properties if key == worker.REPORT]
            self._parts += [(self._order[report.nodeid], Report.loads(text)) for text in texts]
            self._done += 1
            self._progress(self._done, sum(self._totals.values()))

    def pytest_testnodedown(self, node: Node, error: object) -> None:
        if error:
            self._errors.append(f"the worker {machine_of(node)} was lost: {_last_line(error)}")

    def pytest_internalerror(self, excrepr: object, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        cure = "; check each --tx, and that gpurt[test] is installed there" if self._remote else ""
        self._errors.append(f"the run broke off: {_last_line(excinfo.exconly())}{cure}")
        return True

    def pytest_keyboard_interrupt(self) -> None:
        self.interrupted = True

    def _collected(self, machine: str, ids: Sequence[str]) -> None:
        self._totals[machine] = len(ids)
        for nodeid in ids:
            self._order.setdefault(nodeid, len(self._order))


def _last_line(error: object) -> str:
    return str(error).strip().rpartition("\n")[2]
