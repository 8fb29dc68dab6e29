"""Why a setting does not count."""

from typing import Literal, TypeAlias

from gpurt.source import Source

Reason: TypeAlias = Literal["build", "launch", "wrong", "overrun", "crash", "timeout"]


class Rejected(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason: Reason = reason
        self.detail = detail

    @property
    def taints(self) -> bool:
        """Whether the process that saw it can't be trusted any more."""
        return self.reason in ("overrun", "crash", "timeout")


class Unbuilt(BaseException):
    """A call needs a program that is not in the disk cache. It is no error for the operation to catch."""

    def __init__(self, digest: str, source: Source) -> None:
        super().__init__(digest, source)
        self.digest = digest
        self.source = source


class Stopped(Exception):
    """The search was interrupted."""
