"""What a kernel is given for a buffer."""

from dataclasses import dataclass

from gpurt import Local
from gpurt.backend.primitives import KernelAccess
from gpurt_reference.checks.queues import Extent
from gpurt_reference.memory.storage import Storage


@dataclass(frozen=True)
class View:
    """A run of bytes in an allocation."""

    storage: Storage
    start: int
    size: int
    access: KernelAccess = "read_write"

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    def extent(self, *, writes: bool) -> Extent:
        return Extent(self.storage, self.start, self.start + self.size, writes)


Argument = bytes | Local | View | None
