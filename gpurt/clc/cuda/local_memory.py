"""Where the `local` variables that kernels declare lie: in static shared memory, or else in dynamic."""

from collections.abc import Callable, Iterable, Mapping

from gpurt.clc import tree
from gpurt.clc.cuda.context import Reach
from gpurt.clc.cuda.declarations import rounded_up

_MOST_STATIC = 48 << 10
_COLLECTIVES_SCRATCH = 256
_ARGUMENTS_ALIGNMENT = 128


class LocalMemory:
    """`offsets` has the variables that lie in dynamic memory, whose start has `alignment`."""

    def __init__(self, kernels: Mapping[str, Reach], alignment_of: Callable[[tree.Variable], int]) -> None:
        self._alignment_of = alignment_of
        self._kernels = kernels
        self.offsets: dict[tree.Variable, int] = {}
        large = [name for name in kernels if self._static_bytes(name) > _MOST_STATIC]
        # A kernel that others call has one place for all of them, apart from every other such kernel's.
        end = 0
        reached = {name for caller in large for name in (caller, *kernels[caller].callees)}
        called = {name for reach in kernels.values() for name in reach.callees}
        for name in kernels:
            if name in reached and name in called:
                end = self._place(kernels[name].locals, end)
        for name in large:
            if name not in called:
                self._place(kernels[name].locals, self.dynamic_bytes(name))
        self.alignment = max([_ARGUMENTS_ALIGNMENT, *map(alignment_of, self.offsets)])

    def declared_bytes(self, kernel: str) -> int:
        return sum(variable.type.size for variable in self._variables(kernel))

    def dynamic_bytes(self, kernel: str) -> int:
        placed = [variable for variable in self._variables(kernel) if variable in self.offsets]
        return max((self.offsets[variable] + variable.type.size for variable in placed), default=0)

    def _variables(self, kernel: str) -> list[tree.Variable]:
        names = (kernel, *self._kernels[kernel].callees)
        return [variable for name in names for variable in self._kernels[name].locals]

    def _static_bytes(self, kernel: str) -> int:
        """At most, in whatever order the compiler puts the variables."""
        variables = self._variables(kernel)
        widest = max(map(self._alignment_of, variables), default=1)
        collects = any(name.startswith("work_group") for name in self._kernels[kernel].primitives)
        return sum(rounded_up(each.type.size, widest) for each in variables) + _COLLECTIVES_SCRATCH * collects

    def _place(self, variables: Iterable[tree.Variable], end: int) -> int:
        for variable in variables:
            self.offsets[variable] = rounded_up(end, self._alignment_of(variable))
            end = self.offsets[variable] + variable.type.size
        return end
