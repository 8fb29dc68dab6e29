"""The ways in which an operation can run, and the choice among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

from gpurt.device import DeviceInfo
from gpurt.errors import ArgumentError, UnsupportedError


@dataclass(frozen=True, eq=False)
class Variant:
    """One implementation of an operation: what it needs of a device, and what can be tuned."""

    name: str
    kinds: tuple[str, ...] = field(default=(), kw_only=True)
    """The kinds of device that it is written for; empty for all. It runs on others, but is not chosen."""
    features: frozenset[str] = field(default=frozenset(), kw_only=True)
    work_group_size: int = field(default=1, kw_only=True)
    local_memory: int = field(default=0, kw_only=True)
    parameters: Mapping[str, int] = field(default_factory=dict, kw_only=True)
    """The constants that its source is built with."""

    def lacks(self, device: DeviceInfo) -> str | None:
        """What the device would need to run this variant; None if it can."""
        if not device.features.issuperset(self.features):
            return min(set(self.features) - device.features)
        if self.work_group_size > min(device.max_work_group_size, device.max_work_item_sizes[0]):
            return f"work-groups of {self.work_group_size}"
        if self.local_memory > device.local_memory:
            return f"{self.local_memory} bytes of local memory"
        return None

    @classmethod
    def choose(cls, variants: Sequence[Self], device: DeviceInfo, name: str | None = None) -> Self:
        """The variant called `name`, or else the first that suits the device."""
        named = [variant for variant in variants if name is None or variant.name == name]
        if not named:
            raise ArgumentError(
                f"no variant is called {name!r}; there are {', '.join(v.name for v in variants)}"
            )
        # A CPU variant has few work-items with long loops: the slowest thing to simulate in lock step.
        kind = None if device.simulated and device.kind == "cpu" else device.kind
        suited = (variant for variant in named if not variant.kinds or kind in variant.kinds)
        for variant in chain(suited, named):
            if variant.lacks(device) is None:
                return variant
        lacking = named[-1].lacks(device) or ""
        raise UnsupportedError(
            f"the variant '{named[-1].name}' needs {lacking}, which {device.name} lacks", feature=lacking
        )
