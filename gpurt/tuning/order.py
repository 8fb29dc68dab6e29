"""Which settings to try next, when there may be no time for all."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_STEP = 0.05
"""What one step in one parameter is expected to cost. Scores are logarithms of time, so this is 5%."""

_PROMISING = math.log(1.5)
_HOPELESS = math.log(5)
_EXPLORES_EVERY = 3


class Setting(NamedTuple):
    label: str
    variant: str
    values: tuple[tuple[str, int], ...]
    place: tuple[int, ...]
    """The rank of each value among those of its parameter."""
    declared: bool
    """Whether it is the variant as its author wrote it."""

    def distance(self, other: "Setting") -> int:
        return sum(abs(mine - theirs) for mine, theirs in zip(self.place, other.place, strict=True))


class Order:
    """First each variant as written, then the neighbours of the fastest, and so on outward to the last.

    Every third pick is instead the furthest from all that were picked, or the search would stay on one hill.
    """

    def __init__(self, settings: Iterable[Setting]) -> None:
        self._settings = {setting.label: setting for setting in settings}
        self._estimates = {each: -math.inf if each.declared else math.inf for each in self._settings.values()}
        self._remoteness = dict.fromkeys(self._estimates, math.inf)
        self._best: dict[str, float] = {}
        self._picks = 0

    def __len__(self) -> int:
        return len(self._estimates)

    def pick(self, label: str) -> None:
        picked = self._settings.get(label)
        if picked is not None and self._estimates.pop(picked, None) is not None:
            for each in self._left_of(picked.variant):
                self._remoteness[each] = min(self._remoteness[each], each.distance(picked))

    def record(self, label: str, score: float) -> None:
        if measured := self._settings.get(label):
            self._best[measured.variant] = min(score, self._best.get(measured.variant, math.inf))
            for each in self._left_of(measured.variant):
                self._estimates[each] = min(self._estimates[each], score + _STEP * each.distance(measured))

    def take(self, count: int, elsewhere: Mapping[str, float]) -> list[str]:
        """`elsewhere` has the scores in other classes of shape, over the best there."""
        labels: list[str] = []
        while self._estimates and len(labels) < count:
            hopeful = [each for each in self._estimates if elsewhere.get(each.label, 0) < _HOPELESS]
            winners = [each for each in hopeful if elsewhere.get(each.label) == 0]
            setting = min(winners or hopeful or self._estimates, key=self._estimates.__getitem__)
            self._picks += 1
            if self._picks % _EXPLORES_EVERY == 0 and not setting.declared:
                best = min(self._best.values(), default=0)
                promising = [
                    each for each in hopeful if self._best.get(each.variant, best) < best + _PROMISING
                ]
                setting = max(promising, key=self._remoteness.__getitem__, default=setting)
            self.pick(setting.label)
            labels.append(setting.label)
        return labels

    def _left_of(self, variant: str) -> list[Setting]:
        return [each for each in self._estimates if each.variant == variant]
