"""CUDA C++ from the typed tree. Provisional."""

from collections.abc import Mapping
from dataclasses import dataclass

from gpurt import device
from gpurt.signature import Signature
from gpurt.source import Source

__all__ = ["FEATURES", "Entry", "Translation", "translate"]

FEATURES = frozenset(device.FEATURES)


@dataclass(frozen=True)
class Entry:
    symbol: str
    local_memory: int
    dynamic_local: int


@dataclass(frozen=True)
class Translation:
    text: str
    options: tuple[str, ...]
    signatures: Mapping[str, Signature]
    entries: Mapping[str, Entry]
    log: str


def translate(source: Source, *, architecture: int = 90) -> Translation:
    raise NotImplementedError
