"""A compiled program, and its form in the disk cache, from which it loads without the front end."""

import functools
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Self

from gpurt.backend import artifacts
from gpurt.backend.signature import Signature
from gpurt.backend.source import Source
from gpurt_cuda import nvrtc


@dataclass(frozen=True)
class Entry:
    """A kernel in the machine code. Its declared variables take `dynamic_local` bytes of dynamic memory."""

    signature: Signature
    symbol: str
    local_memory: int
    dynamic_local: int
    starts_early: bool


@dataclass(frozen=True)
class Binary:
    image: bytes
    entries: Mapping[str, Entry]
    log: str

    @classmethod
    def compiled(cls, source: Source, architecture: int) -> Self:
        from gpurt.clc.cuda import translate

        translation = translate(source, architecture=architecture)
        image = nvrtc.compile_to_cubin(translation.text, source.name, translation.options, architecture)
        entries = {
            name: Entry(translation.signatures[name], *astuple(each))
            for name, each in translation.entries.items()
        }
        return cls(image, entries, translation.log)

    @classmethod
    def loaded(cls, artifact: bytes) -> Self:
        (log, stored), image = artifacts.unpacked(artifact)
        entries = [Entry(artifacts.signature(*signature), *rest) for signature, *rest in stored]
        return cls(image, {entry.signature.name: entry for entry in entries}, log)

    def saved(self) -> bytes:
        return artifacts.packed([self.log, list(self.entries.values())], self.image)


@functools.cache
def compiler_identity(architecture: int) -> str:
    return repr((nvrtc.version(), architecture, artifacts.translator_identity(__file__, nvrtc.__file__)))
