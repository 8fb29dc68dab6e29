"""All that touches a driver. These functions run in a child process, and raise nothing."""

import functools
import gc
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import gpurt
from gpurt import discovery
from gpurt.backend import Missing
from gpurt.backend.device import FEATURES
from gpurt.harness.guards import Overrun
from gpurt.harness.launch_log import LaunchLog
from gpurt_conformance import catalog, matrix, sources
from gpurt_conformance.failure import Failure
from gpurt_conformance.report import Origin, Status
from gpurt_conformance.settings import Settings

_LONGEST_DETAIL = 4000


@dataclass(frozen=True)
class Listing:
    devices: tuple[gpurt.DeviceInfo, ...] = ()
    missing: tuple[Missing, ...] = ()
    error: str | None = None
    """Set for a runtime that is broken, as opposed to one whose driver is absent."""


@dataclass(frozen=True)
class Outcome:
    status: Status
    detail: str = ""
    origin: Origin | None = None
    tainted: bool = False
    """The process may be damaged."""


def devices_of(name: str, earlier: Sequence[gpurt.DeviceInfo] = ()) -> Listing:
    """The devices of one installed runtime, after other runtimes have offered the `earlier` ones."""
    try:
        if not (runtime := discovery._load(name)).last_resort:
            runtime._list_devices()
    except (gpurt.Error, ImportError, OSError):
        pass  # The survey gives the reason.
    except Exception as error:
        return Listing(error=_described(error))
    found = discovery.survey([name], besides=earlier)
    return Listing(tuple(offer.device for offer in found.offers), found.missing)


def devices_matching(spec: str) -> Listing:
    """The devices that a spec names, best first."""
    try:
        return Listing(tuple(offer.device for offer in discovery.choices(spec).offers))
    except gpurt.Error as error:
        return Listing(missing=(Missing(spec, str(error)),))


def start(spec: str, settings: Settings) -> Outcome:
    """Opens the runtime that later checks use."""
    try:
        catalog.checks(settings.files)
        _opened(spec, settings)
    except Exception as error:
        return Outcome(Status.FAIL, f"the runtime failed to start: {_described(error)}")
    return Outcome(Status.PASS)


def run(name: str, spec: str, settings: Settings) -> Outcome:
    check = catalog.checks(settings.files).get(name)
    subject = check.subject if check else "this case is gone: the operation was changed during the run"
    # The checker's warnings don't fail another package's operation, which passed before they existed.
    if not isinstance(subject, catalog.Trial) or subject.origin == catalog.LIBRARY:
        settings = settings.strict(spec)
    runtime, log = _opened(spec, settings), LaunchLog()
    # What outlives a check is mostly its programs, which every later collection would walk again in vain.
    gc.collect()
    gc.freeze()
    # Judged here, because options may take features from the device that was listed.
    needs = subject.variant if isinstance(subject, catalog.Trial) else subject
    if needs is not None and not isinstance(needs, str) and (lacking := needs.lacks(runtime.device)):
        return Outcome(Status.UNSUPPORTED, lacking)
    outcome = Outcome(Status.PASS)
    try:
        if isinstance(subject, str):
            raise Failure(subject)
        if isinstance(subject, catalog.Trial):
            with runtime._scheduler.observed_by(log):
                matrix.run(subject, runtime)
        else:
            subject.keep(runtime, functools.partial(gpurt.open, spec, **settings.open_options()))
        runtime.finish()
    except Exception as error:
        # Only a promise's `needs` excuses it, and an operation only a feature that the device lacks.
        excused = set(FEATURES) - runtime.device.features if isinstance(subject, catalog.Trial) else set()
        if isinstance(needs, gpurt.Variant):  # A built kernel may allow smaller groups than its device.
            excused.add(f"work-groups of {needs.work_group_size}")
            if needs.kinds == ("cpu",) and runtime.device.kind == "gpu":  # It may count on a CPU's stack.
                excused.add("private memory")
        if isinstance(error, gpurt.UnsupportedError) and error.feature in excused:
            outcome = Outcome(Status.UNSUPPORTED, error.feature)
        else:
            tainted = isinstance(error, Overrun | gpurt.DeviceError)
            outcome = Outcome(Status.FAIL, _described(error), tainted=tainted)
    origin = sources.built_and_launched(log, subject.origin) if isinstance(subject, catalog.Trial) else None
    return replace(outcome, origin=origin)


@functools.cache
def _opened(spec: str, settings: Settings) -> gpurt.Runtime:
    return gpurt.open(spec, **settings.open_options())


def _described(error: Exception) -> str:
    """What went wrong, and where if the message alone can't tell."""
    lines = [str(error) if isinstance(error, Failure | Overrun) else f"{type(error).__name__}: {error}"]
    lines += getattr(error, "__notes__", [])
    frames = list(traceback.extract_tb(error.__traceback__))
    promises = [frame for frame in frames if Path(frame.filename).parent.name == "contract"]
    if promises:
        frames = [frame for frame in promises if Path(frame.filename).stem not in ("promise", "expect")]
    elif isinstance(error, Failure | Overrun | gpurt.Error):
        frames = []
    lines += [f"at {frame.filename}:{frame.lineno}: {frame.line}" for frame in frames[-3:]]
    return "\n".join(line[:_LONGEST_DETAIL] for line in lines)
