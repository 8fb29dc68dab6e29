"""What every runtime must do, one topic a module. docs/semantics.md says it in words."""

import importlib
import pkgutil
from collections.abc import Iterator

from gpurt_conformance.contract.promise import Promise


def promises() -> Iterator[Promise]:
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        yield from (value for value in vars(module).values() if isinstance(value, Promise))
