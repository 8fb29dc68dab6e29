"""A `runtime` fixture and a `--runtime` option for your own tests.

Opt in from a `conftest.py`: `pytest_plugins = ["gpurt_conformance.plugin"]`.
"""

from collections.abc import Iterator

import pytest

import gpurt
from gpurt import discovery

_SPECS = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("gpurt").addoption(
        "--runtime",
        action="append",
        default=[],
        dest="gpurt_runtimes",
        metavar="SPEC",
        help="a device for the `runtime` fixture; repeatable (default: every device, and the reference)",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "runtime" in metafunc.fixturenames and not _names_its_runtimes(metafunc):
        config = metafunc.config
        if _SPECS not in config.stash:
            config.stash[_SPECS] = list(dict.fromkeys(config.getoption("gpurt_runtimes"))) or _every_spec()
        metafunc.parametrize("runtime", config.stash[_SPECS], indirect=True, scope="session")


@pytest.fixture(scope="session")
def runtime(request: pytest.FixtureRequest) -> Iterator[gpurt.Runtime]:
    """Each device in turn, open for the whole session. One that can't be opened is an error, not a skip."""
    if not hasattr(request, "param"):
        pytest.fail("name `runtime` as an argument; it can't be requested while a test runs", pytrace=False)
    try:
        opened = gpurt.open(request.param)
    except gpurt.RuntimeUnavailable as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    with opened:
        yield opened


def _names_its_runtimes(metafunc: pytest.Metafunc) -> bool:
    for mark in metafunc.definition.iter_markers("parametrize"):
        names = mark.args[0] if mark.args else mark.kwargs["argnames"]
        if "runtime" in (map(str.strip, names.split(",")) if isinstance(names, str) else names):
            return True
    return False


def _every_spec() -> list[str]:
    """Each real device, and the first profile of a simulated runtime. With none, `auto` says why."""
    specs: dict[object, str] = {}
    for offer in discovery.survey().offers:
        specs.setdefault(offer.runtime if offer.device.simulated else offer.device, offer.device.spec)
    return list(specs.values()) or ["auto"]
