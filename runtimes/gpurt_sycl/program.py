"""Builds kernel bundles. dpctl tells only whether a build worked, so all else comes from the front end."""

import functools
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from gpurt import BuildError, Error, UnsupportedError, clc
from gpurt.clc import tree
from gpurt.signature import Signature
from gpurt.snapshot import Snapshot
from gpurt.source import Source
from gpurt_sycl.interface import Bundle, NativeKernel, library
from gpurt_sycl.offsets import Offsets

_CONDITION = re.compile(r"^[ \t]*#[ \t]*(?:if|elif)(?:\\\n|[^\n])*", re.M)
_EXTENSION = re.compile(r"\bcl_[a-z]+_\w+", re.ASCII)
_LATER_STANDARDS = frozenset(("-cl-std=CL2.0", "-cl-std=CL3.0"))


class Program:
    """`unit` is None for source that the driver builds and the front end can't follow."""

    def __init__(self, context: int, device: int, snapshot: Snapshot, offsets: Offsets) -> None:
        self.offsets = offsets
        self._snapshot = snapshot
        self._target = (context, device)
        # The front end must take the branches that the driver takes. Kernels are all that dpctl reports.
        asked = sorted({n for line in _CONDITION.findall(snapshot.text) for n in _EXTENSION.findall(line)})
        witnesses = (f"#ifdef {name}\nkernel void gpurt_has_{name}(void) {{}}\n#endif\n" for name in asked)
        self._plain = self._build("".join(witnesses))
        has = functools.partial(library().DPCTLKernelBundle_HasKernel, self._plain)
        present = tuple((name, "1") for name in asked if has(f"gpurt_has_{name}".encode()))
        source = replace(snapshot.source, defines=present + snapshot.source.defines)
        self.unit = _parsed(source)
        self.signatures: Mapping[str, Signature] = (
            self.unit.signatures if self.unit else clc.signatures(source)
        )

    @functools.cached_property
    def has_state(self) -> bool:
        """Whether kernels may share variables at program scope, of which each build would have its own."""
        if self.unit is None:
            return not _LATER_STANDARDS.isdisjoint(self._snapshot.source.options)
        return any(declared.variable.space == "global" for declared in self.unit.constants)

    def kernel(self, signature: Signature, *, shifted: bool = False) -> NativeKernel:
        """A kernel of the plain build, or of the one that takes offsets."""
        bundle = self._shifted if shifted else self._plain
        address = library().DPCTLKernelBundle_GetKernel(bundle, signature.name.encode())
        kernel = None if address is None else NativeKernel(address)
        if kernel is None or library().DPCTLKernel_GetNumArgs(kernel) != len(signature.parameters):
            name = self._snapshot.source.name
            raise BuildError(
                f"{name}: the driver and gpurt's front end read kernel '{signature.name}' differently; "
                "declare it without asking for the driver's own macros",
                file=name,
            )
        return kernel

    def local_memory(self, kernel: str) -> int:
        """The bytes that a kernel declares, with those of the kernels that it calls."""
        if self.unit is None:
            return 0
        return sum(
            variable.type.size for variable in _variables(self.unit, kernel) if variable.space == "local"
        )

    @functools.cached_property
    def _shifted(self) -> Bundle:
        return self._build(self.offsets.prelude)

    def _build(self, prelude: str) -> Bundle:
        snapshot, source = self._snapshot, self._snapshot.source
        folders = () if snapshot.complete else filter(Path.is_dir, source.candidates("", source.path))
        options = [*source.options, *(f'-I "{folder.absolute()}"' for folder in folders)]
        address = library().DPCTLKernelBundle_CreateFromOCLSource(
            *self._target, (prelude + snapshot.text).encode(), os.fsencode(" ".join(options))
        )
        if address is None:
            raise _explanation(source)
        return Bundle(address)


def _parsed(source: Source) -> tree.Unit | None:
    try:
        return clc.parse(source)
    except (BuildError, UnsupportedError):
        return None


def _explanation(source: Source) -> Error:
    """Why the driver refused a source."""
    finding = "finds no fault"
    try:
        clc.parse(source)
    except BuildError as error:
        return error
    except UnsupportedError as error:
        finding = f"can't read it all ({error})"
    return BuildError(
        f"{source.name}: the driver could not build it, SYCL gives no log, and gpurt's front end {finding}; "
        "build it on the OpenCL runtime (opencl:intel) to see the driver's log",
        file=source.name,
    )


def _variables(unit: tree.Unit, kernel: str) -> Iterator[tree.Variable]:
    reached = {kernel}
    pending: list[tree.Expression | tree.Statement] = [unit.functions[kernel].body]
    while pending:
        node = pending.pop()
        pending += tree.children(node)
        if isinstance(node, tree.Declare):
            yield node.variable
        elif isinstance(node, tree.Call) and node.function not in reached:
            reached.add(node.function)
            pending.append(unit.functions[node.function].body)
