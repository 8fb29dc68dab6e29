"""The pytest plug-in that makes an item of each check, and runs it on the devices at hand.

Items don't name devices, so workers with different drivers collect the same ones, as xdist requires.
Each item's result is a report, which travels as one of its `user_properties`.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pytest

from gpurt import ArgumentError
from gpurt_conformance import catalog, sources
from gpurt_conformance.catalog import Check, Trial
from gpurt_conformance.machine import Machine
from gpurt_conformance.report import Origin
from gpurt_conformance.settings import Settings

REPORT = "gpurt report"
REACHED_BY = "gpurt worker"

_MACHINE = pytest.StashKey[Machine]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--gpurt-settings", type=Settings.loads)


def pytest_collection(session: pytest.Session) -> bool:
    config = session.config
    settings: Settings = config.option.gpurt_settings
    try:
        everything = list(catalog.checks(settings.files).values())
    except ArgumentError as error:
        raise pytest.UsageError(str(error)) from None
    if settings.checks:
        wanted = [check for check in everything if check.name in settings.checks]
    else:
        wanted = [check for check in everything if settings.full or not check.full_only]
    items: list[pytest.Item] = [
        _Item.from_parent(session, name=check.name, nodeid=f"{check.group}::{check.name}", check=check)
        for check in wanted
    ]
    config.hook.pytest_collection_modifyitems(session=session, config=config, items=items)
    session.items, session.testscollected = items, len(items)
    config.hook.pytest_collection_finish(session=session)
    return True


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    if machine := session.config.stash.get(_MACHINE, None):
        machine.close(at_once=exitstatus == pytest.ExitCode.INTERRUPTED)


class _Item(pytest.Item):
    def __init__(self, *, check: Check, **node: Any) -> None:
        super().__init__(**node)
        self._check = check

    def runtest(self) -> None:
        """Passes once every cell has a status, whatever that is."""
        config = self.config
        reports = []
        if _MACHINE not in config.stash:
            settings = config.option.gpurt_settings
            config.stash[_MACHINE] = Machine(settings, getattr(config, "workerinput", {}).get(REACHED_BY))
            origins = tuple(_origins(self.session, settings))
            reports.append(replace(config.stash[_MACHINE].survey(), origins=origins))
        reports.append(config.stash[_MACHINE].run(self._check))
        self.user_properties += [(REPORT, json.dumps(report.document())) for report in reports]


def _origins(session: pytest.Session, settings: Settings) -> Iterator[Origin]:
    """All the small cases and kernels of each origin that the run touches."""
    subjects = [item._check.subject for item in session.items if isinstance(item, _Item)]
    names: dict[str, list[str]] = {each.origin: [] for each in subjects if isinstance(each, Trial)}
    for check in catalog.checks(settings.files).values():
        if isinstance(check.subject, Trial) and check.subject.origin in names and not check.full_only:
            names[check.subject.origin].append(check.name)
    for origin, checks in names.items():
        yield Origin(origin, tuple(checks), tuple(sources.packaged_kernels(origin)))
