"""Where the `local` variables that kernels declare lie: in static shared memory, or else in dynamic."""

from collections.abc import Iterable, Mapping

from gpurt.clc import tree
from gpurt.clc.cuda.context import Reach
from gpurt.clc.cuda.declarations import rounded_up
from gpurt.clc.types import Array

_MOST_STATIC = 48 << 10
_COLLECTIVES_SCRATCH = 256
_ARGUMENTS_ALIGNMENT = 128
_WIDEST_ACCESS = 16


def alignment_of(variable: tree.Variable) -> int:
    """An array is aligned for the widest access, so that neighbouring loads can become one."""
    return max(variable.alignment, _WIDEST_ACCESS if isinstance(variable.type, Array) else 1)


class LocalMemory:
    """`offsets` has the variables that lie in dynamic memory, whose start has `alignment`."""

    def __init__(self, kernels: Mapping[str, Reach]) -> None:
        self._kernels = kernels
        self.offsets: dict[tree.Variable, int] = {}
        large = [name for name in kernels if self._static_bytes(name) > _MOST_STATIC]
        # A kernel that others call has one place for all of them, apart from every other such kernel's.
        end = 0
        for name in kernels:
            if any(name in kernels[caller].callees for caller in large) or (
                name in large and self._is_called(name)
            ):
                end = self._place(kernels[name].locals, end)
        for name in large:
            if not self._is_called(name):
                self._place(kernels[name].locals, self.dynamic_bytes(name))
        self.alignment = max([_ARGUMENTS_ALIGNMENT, *map(alignment_of, self.offsets)])

    def declared_bytes(self, kernel: str) -> int:
        return sum(variable.type.size for variable in self._variables(kernel))

    def dynamic_bytes(self, kernel: str) -> int:
        placed = [variable for variable in self._variables(kernel) if variable in self.offsets]
        return max((self.offsets[variable] + variable.type.size for variable in placed), default=0)

    def _is_called(self, kernel: str) -> bool:
        return any(kernel in reach.callees for reach in self._kernels.values())

    def _variables(self, kernel: str) -> list[tree.Variable]:
        names = (kernel, *self._kernels[kernel].callees)
        return [variable for name in names for variable in self._kernels[name].locals]

    def _static_bytes(self, kernel: str) -> int:
        """At most, in whatever order the compiler puts the variables."""
        variables = self._variables(kernel)
        widest = max(map(alignment_of, variables), default=1)
        collects = any(name.startswith("work_group") for name in self._kernels[kernel].primitives)
        return sum(rounded_up(each.type.size, widest) for each in variables) + _COLLECTIVES_SCRATCH * collects

    def _place(self, variables: Iterable[tree.Variable], end: int) -> int:
        for variable in variables:
            self.offsets[variable] = rounded_up(end, alignment_of(variable))
            end = self.offsets[variable] + variable.type.size
        return end
