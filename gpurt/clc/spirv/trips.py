"""How often a loop's body runs, where its text tells."""

from gpurt.clc import tree
from gpurt.clc.conversions import wrapped
from gpurt.clc.passes.places import root
from gpurt.clc.spirv.data import Data


def trip_count(loop: tree.Loop, most: int, data: Data) -> int | None:
    """That of `for (int i = 0; i < 4; i++)` and the like, up to `most`, if no turn is cut short."""
    match loop.start, loop.condition, loop.step:
        case (
            tree.Declare(variable=counter, value=tree.Expression() as start),
            tree.Compare(left=tree.Name() as tested) as test,
            tree.Update(operator="+" | "-", place=tree.Name() as moved) as update,
        ) if counter is tested.variable is moved.variable and not _disturbs(loop.body, counter):
            value, limit, step = map(data.integer, (start, test.right, update.value))
        case _:
            return None
    if value is None or limit is None or step is None:
        return None
    for count in range(most + 1):
        if not tree.OPERATORS[test.operator](value, limit):
            return count
        value = wrapped(counter.type, tree.OPERATORS[update.operator](value, step))
    return None


def _disturbs(body: tree.Statement, counter: tree.Variable) -> bool:
    for node in (body, *tree.descendants(body)):
        if isinstance(node, tree.Break | tree.Continue | tree.Label | tree.Case):
            return True
        if isinstance(node, tree.Assign | tree.Update | tree.AddressOf):
            place = root(node.place)
            if isinstance(place, tree.Name) and place.variable is counter:
                return True
    return False
