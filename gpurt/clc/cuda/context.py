"""What the parts of one translation share."""

from gpurt.backend import tile_map
from gpurt.clc import tree
from gpurt.clc.cuda import calls
from gpurt.clc.cuda.declarations import Declarations
from gpurt.clc.cuda.names import Names
from gpurt.clc.errors import build_error
from gpurt.clc.limits import MAX_TOKENS
from gpurt.clc.passes.functions import analyze
from gpurt.clc.types import Array, Record

_WIDEST_ACCESS = 16


class Context:
    """`relaxed` is `-cl-fast-relaxed-math`. `literals` are the compound ones still to be declared."""

    def __init__(self, unit: tree.Unit, *, relaxed: bool) -> None:
        self.relaxed = relaxed
        self.names = Names()
        self.literals: list[tree.CompoundLiteral] = []
        self.types = Declarations(self.names)
        self.functions = analyze(unit)
        waiting = {info for info in self.functions.values() if _awaits_launch(info.function)}
        self.own_waits = {
            name for name, info in self.functions.items() if waiting and waiting & info.reached()
        }
        """The functions that call `gpurt_await_earlier_launch`, or call one that does."""
        self.starts_early = bool(waiting) or any(map(tile_map.positions, unit.signatures.values()))
        """Whether the runtime lets the kernels begin while the launch before them ends."""
        self._skipped = 0
        self._puns_private = any(info.puns_private for info in self.functions.values())

    def needs_launch(self, function: str) -> bool:
        return not self.functions[function].primitives.isdisjoint(calls.OF_THE_LAUNCH)

    def alignment_of(self, variable: tree.Variable) -> int:
        """Kernels read arrays as vectors without having aligned them, and here that would fault."""
        exposed = variable.space != "private" or self._puns_private
        widened = exposed and isinstance(variable.type, Array | Record)
        return max(variable.alignment, variable.type.alignment, _WIDEST_ACCESS if widened else 1)

    def aligned(self, variable: tree.Variable) -> str:
        alignment = self.alignment_of(variable)
        return f"alignas({alignment}) " * (alignment > variable.type.alignment)

    def skip(self, elements: int, at: tree.Position) -> None:
        """C++ has no `[index] = value`, so each element that a designator skips is written out."""
        self._skipped += elements
        if self._skipped > MAX_TOKENS:
            problem = f"on CUDA, a program's designators may skip at most {MAX_TOKENS:,} elements"
            raise build_error(f"{problem}; pass a buffer", at)


def _awaits_launch(function: tree.Function) -> bool:
    nodes = tree.descendants(function.body)
    return any(isinstance(node, tree.Assembly) and b"griddepcontrol.wait" in node.template for node in nodes)
