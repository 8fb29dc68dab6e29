"""From source to a unit, or to signatures alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from gpurt.backend.device import FEATURES
from gpurt.backend.signature import Signature
from gpurt.backend.source import Source
from gpurt.clc import tree
from gpurt.clc.front import assembly, kernels, matrices, qcom, vendors
from gpurt.clc.front.composites import Overload, relatives
from gpurt.clc.front.designators import check_designators, guarded
from gpurt.clc.front.diagnostics import first_error
from gpurt.clc.front.dialect import LIBRARY, Dialect, library_text, macros_of, prelude_of
from gpurt.clc.front.linking import callees_first
from gpurt.clc.front.macros import Macro
from gpurt.clc.front.nesting import check_nesting
from gpurt.clc.front.preprocessor import preprocess
from gpurt.clc.front.scope import Scope
from gpurt.clc.front.statements import lower_constant, lower_function
from gpurt.clc.front.syntax import Syntax
from gpurt.clc.front.type_table import TypeTable
from gpurt.clc.target import Target
from gpurt.clc.types import Scalar

# A template uses no type but those of its overload, which the program has been allowed already.
_LIBRARY_DIALECT = Dialect(200, frozenset(FEATURES), target=Target(unlisted=vendors.EXTENSIONS))


def parse(source: Source, target: Target) -> tree.Unit:
    dialect = Dialect.of(source, target)
    with _syntax(source, dialect, macros_of(dialect)) as syntax:
        scope = Scope(syntax, dialect.features, target)
        definitions = kernels.definitions(syntax)
        for kernel in definitions:
            scope.function(kernel)
        # Each of these lists grows while it is walked.
        functions = {name: lower_function(scope, name, cursor) for name, cursor in scope.functions}
        constants = [
            ((cursor.first, cursor.last), lower_constant(scope, variable, cursor))
            for variable, cursor in scope.constants
        ]
        signatures = {kernel.name: kernels.signature(kernel, scope.types) for kernel in definitions}
    overloads = list(scope.overloads.values())
    for overload in overloads:
        if overload.function not in functions:
            functions[overload.function], needed = _instance(overload)
            overloads += needed
    for name in scope.image_functions:
        functions |= library_functions(LIBRARY / "images" / "pixels.cl", name)
    in_source_order = tuple(constant for _, constant in sorted(constants, key=lambda pair: pair[0]))
    log = "\n".join(syntax.program.warnings)
    may_contract, flushes = syntax.program.may_contract, "-cl-denorms-are-zero" in source.options
    unit = tree.Unit(in_source_order, callees_first(functions), signatures, may_contract, log, flushes)
    if "__GPURT_MATRIX" in syntax.program.macros:  # It has included <gpurt/cooperative.h>.
        matrices.check(unit, int(dict(source.defines)["GPURT_MATRIX_LANES"]))
    return unit


def signatures(source: Source) -> dict[str, Signature]:
    dialect = Dialect.of(source)
    with _syntax(source, dialect, macros_of(dialect), bodies=False) as syntax:
        types = TypeTable(syntax)
        return {kernel.name: kernels.signature(kernel, types) for kernel in kernels.definitions(syntax)}


@contextmanager
def _syntax(
    source: Source, dialect: Dialect, macros: dict[str, Macro], *, bodies: bool = True
) -> Iterator[Syntax]:
    """Clang's tree of a source. Without `bodies`, errors are let pass."""
    program = preprocess(source, macros)
    check_nesting(program.tokens)
    if "ptx" in dialect.features:
        program = assembly.disguised(program)
    program, declarations = qcom.translated(program, dialect.target)
    prelude = "\n".join((prelude_of(dialect), declarations, vendors.declarations(program.tokens, dialect)))
    copy = guarded(program)
    if bodies and copy is not program:
        with Syntax(prelude, copy, dialect.flags) as trial:
            check_designators(trial)
            # After too many errors clang stops, and may not have seen every guard.
            if error := first_error(trial, dialect.features):
                raise error
    with Syntax(prelude, program if bodies else copy, dialect.flags, bodies=bodies) as syntax:
        if bodies and (error := first_error(syntax, dialect.features)):
            raise error
        yield syntax


@cache
def _library_macros() -> dict[str, Macro]:
    return preprocess(Source(library_text("generic.h")), macros_of(_LIBRARY_DIALECT)).macros


@cache
def _instance(overload: Overload) -> tuple[tree.Function, tuple[Overload, ...]]:
    """A composite built-in, and the others that it calls."""
    with _syntax(overload.source, _LIBRARY_DIALECT, _library_macros()) as syntax:
        scope = Scope(syntax, _LIBRARY_DIALECT.features, _LIBRARY_DIALECT.target)
        ((definition,),) = syntax.functions.values()
        function = lower_function(scope, overload.function, definition, built_in=True)
    return function, tuple(scope.overloads.values())


@cache
def library_functions(path: Path, entry: str, type: Scalar | None = None) -> dict[str, tree.Function]:
    """A function of one of our own files, and those that it calls. They use no composite built-in.

    With a `type`, the file has that as `T`, and the macros of `generic.h`.
    """
    text, macros, defines = library_text(path), macros_of(_LIBRARY_DIALECT), {}
    if type is not None:
        text = f'_Pragma("OPENCL EXTENSION cl_khr_fp16 : enable") {text}'
        macros, defines = _library_macros(), relatives(type) | {"T": str(type)}
    with _syntax(Source(text, path, tuple(defines.items())), _LIBRARY_DIALECT, macros) as syntax:
        scope = Scope(syntax, _LIBRARY_DIALECT.features, _LIBRARY_DIALECT.target)
        scope.function(next(each for (each,) in syntax.functions.values() if each.name == entry))
        return {name: lower_function(scope, name, cursor, built_in=True) for name, cursor in scope.functions}
