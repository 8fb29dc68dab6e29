"""How often a loop's body runs, where its text tells."""

from collections.abc import Container
from dataclasses import dataclass

from gpurt.clc import tree
from gpurt.clc.conversions import wrapped
from gpurt.clc.passes.places import root
from gpurt.clc.spirv.data import ARITHMETIC, Data
from gpurt.clc.types import INT, LONG, UINT, ULONG


@dataclass(frozen=True)
class Counted:
    """`for (int i = start; i < limit; i += step)` and the like, where no turn is cut short.

    The `limit` is the same in every turn.
    """

    counter: tree.Name
    start: tree.Expression
    comparison: str
    limit: tree.Expression
    step: int

    def turns(self, most: int, data: Data) -> int | None:
        """Their count, if constants give it and it is at most `most`."""
        value, limit = data.integer(self.start), data.integer(self.limit)
        if value is None or limit is None:
            return None
        for count in range(most + 1):
            if not tree.OPERATORS[self.comparison](value, limit):
                return count
            value = wrapped(self.counter.type, value + self.step)
        return None


def counted(loop: tree.Loop, data: Data, addressed: Container[tree.Variable]) -> Counted | None:
    match loop.start, loop.condition, loop.step:
        case (
            tree.Declare(variable=variable, value=tree.Expression() as start),
            tree.Compare(operator=comparison, left=tree.Name() as counter, right=limit),
            tree.Update(operator="+" | "-" as sign, place=tree.Name() as moved, value=step),
        ) if variable is counter.variable is moved.variable and (size := data.integer(step)) is not None:
            parts = (limit, *tree.descendants(limit))
        case _:
            return None
    read = {part.variable for part in parts if isinstance(part, tree.Name)}
    if (
        variable.type not in (INT, UINT, LONG, ULONG)
        or variable in read
        or not all(isinstance(part, ARITHMETIC | tree.Name) for part in parts)
        or any(each.space != "private" or each in addressed for each in (variable, *read))
        or _disturbs(loop.body, {variable, *read})
    ):
        return None
    return Counted(counter, start, comparison, limit, size if sign == "+" else -size)


def _disturbs(body: tree.Statement, variables: set[tree.Variable]) -> bool:
    for node in (body, *tree.descendants(body)):
        if isinstance(node, tree.Break | tree.Continue | tree.Label | tree.Case):
            return True
        if isinstance(node, tree.Assign | tree.Update):
            place = root(node.place)
            if isinstance(place, tree.Name) and place.variable in variables:
                return True
    return False
