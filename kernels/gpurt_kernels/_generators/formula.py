"""A formula with its operands, as "operands.h" is told of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from gpurt import Buffer
from gpurt_kernels._generators.elements import Scalar, component, decoding
from gpurt_kernels._generators.layouts import Indexing, Layout

Operands: TypeAlias = Mapping[str, Buffer | float]


@dataclass(frozen=True)
class Formula:
    """OpenCL C that the library has written, or checked. Operands are converted to `parameters`' types."""

    code: str
    parameters: Mapping[str, Scalar]
    result: Scalar
    in_vectors: bool = False
    """Whether it is given a vector for each `float`. A CPU's built-in functions are far faster so."""
    takes_index: bool = False
    """Whether its last parameter is no operand, but tells where in its row a reduction's term is."""

    def defines(self, macro: str) -> dict[str, int | str]:
        declared = (
            f"{'Floats' if self.in_vectors and scalar == 'float' else scalar} {name}"
            for name, scalar in self.parameters.items()
        )
        return {
            macro: self.code,
            f"{macro}_PARAMETERS(Floats)": ", ".join(declared) or "void",
            f"{macro}_TYPE": self.result,
            f"{macro}_IN_VECTORS": self.in_vectors,
        }


def operand_defines(formula: Formula, operands: Operands) -> dict[str, int | str]:
    """The operands are in the order of the formula's parameters. The kernel calls them v0, v1 and so on."""
    buffers, numbers, arguments = [], [], []
    for index, (scalar, operand) in enumerate(
        zip(formula.parameters.values(), operands.values(), strict=False)
    ):
        if isinstance(operand, Buffer):
            buffers.append(f"DO(v{index}, {', '.join(decoding(operand.dtype))})")
            arguments.append(f"v{index} part")
        else:
            numbers.append(f"DO(v{index}, {component(scalar)})")
            arguments.append(f"v{index}")
    arguments += ["index part"] * formula.takes_index
    lists = {"BUFFERS(DO)": " ".join(buffers), "NUMBERS(DO)": " ".join(numbers)}
    return {**formula.defines("MAP"), **lists, "ARGUMENTS(part)": ", ".join(arguments)}


def operand_arguments(operands: Operands, layouts: list[Layout], indexing: Indexing) -> list[object]:
    """For the kernel's OPERANDS. There is a layout for each buffer."""
    numbers = [each for each in operands.values() if not isinstance(each, Buffer)]
    return [*(each for layout in layouts for each in indexing.arguments(layout)), *numbers]


def buffers_of(operands: Mapping[str, object]) -> dict[str, Buffer]:
    return {name: each for name, each in operands.items() if isinstance(each, Buffer)}
