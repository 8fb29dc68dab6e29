"""`gpurt exec`: any OpenCL program, on any runtime."""

import atexit
import gc
import os
import signal
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import click

import gpurt
from gpurt.backend import intel
from gpurt.cli import terminal
from gpurt.cli.findings import Checks, has_errors, merged, place, show, takes_checks
from gpurt.discovery import choices
from gpurt.icd import environment, process, reports, stub
from gpurt.programs.cache import cache_folder


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option(
    "--runtime", "spec", metavar="SPEC", default="reference", help="NAME[:DEVICE]. Default: reference."
)
@takes_checks
@click.argument("words", metavar="-- COMMAND ...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(spec: str, checks: Checks, words: tuple[str, ...]) -> int:
    """Run any OpenCL program with gpurt as its platform, and check its kernels.

    The exit status is the command's, or 1 if that was 0 and an error was found.
    """
    if sys.platform != "linux":
        raise gpurt.RuntimeUnavailable("gpurt exec needs Linux; on Windows, use WSL2")
    atexit.register(gc.freeze)  # The last collection would delay the status, and has nothing to close.
    variables = dict(os.environ)  # Loading a driver changes them.
    device = choices(spec).offers[0].device
    if checks != Checks() and not device.simulated:
        raise gpurt.ArgumentError(
            f"{device.spec} checks nothing; --check, --suppress and --sarif need the reference"
        )
    with tempfile.TemporaryDirectory(prefix="gpurt-exec-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        variables |= _platform(device, folder, checks.options if device.simulated else {})
        with (folder / "reports").open("rb") as file:
            listener = _Listener(file)
            status = _run(words, variables, listener)
        failures = dict.fromkeys((folder / "failure").read_text().splitlines())
    findings = merged(listener.findings.values())
    checks.conclude(findings)
    if not (status or failures or listener.heard):
        terminal.note(f"{words[0]} asked for no OpenCL device, so nothing ran on gpurt")
    for line in failures:
        click.echo(f"error: {line}", err=True)
    return status or (3 if failures else int(has_errors(findings)))


def _platform(device: gpurt.DeviceInfo, folder: Path, options: Mapping[str, object]) -> dict[str, str]:
    try:
        library = stub.built((cache_folder() or folder) / "platform")
    except OSError:  # A cache that can't be written only costs time.
        library = stub.built(folder)
    variables = environment.settings(library, folder, device.spec, options)
    if device.simulated:
        return variables | environment.alone(library)
    with intel.wheel_registered():
        named = filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep))
    return variables | environment.among_drivers(library, folder, named)


@dataclass
class _Listener:
    """Prints what the command's processes send, once for each place."""

    file: BinaryIO
    findings: dict[str, gpurt.Finding] = field(default_factory=dict)
    shown: set[object] = field(default_factory=set)
    heard: bool = False

    def __call__(self) -> None:
        for record in reports.arrived(self.file):
            self.heard = True
            if "note" in record and self._is_new(record["note"]):
                terminal.note(record["note"])
            if "finding" in record:
                finding = self.findings[record["key"]] = gpurt.Finding(**record["finding"])
                if self._is_new(place(finding)):
                    show(finding)

    def _is_new(self, key: object) -> bool:
        known = key in self.shown
        self.shown.add(key)
        return not known


def _run(words: tuple[str, ...], variables: Mapping[str, str], listener: _Listener) -> int:
    """The status as a shell gives it."""
    try:
        status = process.run(words, variables, listener)
    except OSError as error:
        click.echo(f"error: can't run '{words[0]}': {error.strerror}", err=True)
        return 127 if isinstance(error, FileNotFoundError) else 126
    if status < 0 and -status not in (signal.SIGINT, signal.SIGPIPE):
        terminal.note(f"{words[0]} was ended by a signal: {signal.strsignal(-status)}")
    return 128 - status if status < 0 else status
