"""Built programs, and the launch of their kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from gpurt.backend import Compiled, LoadedKernel, Snapshot
from gpurt.backend.commands import KernelHandle, Mark
from gpurt.backend.signature import Parameter, Signature
from gpurt.backend.source import Source
from gpurt.errors import ArgumentError, KernelFault, LaunchError
from gpurt.grid import Geometry, Grid
from gpurt.programs import foreign
from gpurt.programs.arguments import binder
from gpurt.programs.limits import fitted
from gpurt.programs.options import BuildOptions
from gpurt.scheduling.queue import After, Event, Queue

if TYPE_CHECKING:
    from gpurt.programs.tensors import Tensors
    from gpurt.runtime import Runtime

_REMEMBERED_GRIDS = 256


class Program:
    """What `rt.build` gives."""

    def __init__(
        self, runtime: Runtime, snapshot: Snapshot, options: BuildOptions, compiled: Compiled
    ) -> None:
        self._runtime = runtime
        self._name = snapshot.source.name
        self._snapshot = snapshot
        self._options = options
        self._handle = compiled.handle
        self._signatures = compiled.signatures
        self._log = compiled.log
        self._kernels: dict[str, Kernel] = {}

    @property
    def runtime(self) -> Runtime:
        return self._runtime

    @property
    def kernel_names(self) -> tuple[str, ...]:
        return tuple(sorted(self._signatures))

    @property
    def log(self) -> str:
        """The compiler's warnings."""
        return self._log

    def kernel(self, name: str) -> Kernel:
        """The kernel called `name`. Asking again gives the same object."""
        with self._runtime._progress.lock:
            self._runtime._progress.check_usable()
            if not isinstance(name, str) or name not in self._signatures:
                known = ", ".join(self.kernel_names) or "no function marked `kernel`"
                raise ArgumentError(f"{self._name} has no kernel {name!r}; it has {known}")
            if name not in self._kernels:
                signature = self._signatures[name]
                loaded = self._runtime._kernel(self._handle, signature)
                self._kernels[name] = Kernel(self, signature, loaded)
            return self._kernels[name]

    def __reduce__(self) -> tuple[Callable[..., Program], tuple[Any, ...]]:
        return _rebuilt, (self._runtime, self._snapshot.portable, self._options)

    def __repr__(self) -> str:
        return f"<Program {self._name} on {self._runtime.device.spec}: {', '.join(self.kernel_names)}>"


def _rebuilt(runtime: Runtime, source: Source, options: BuildOptions) -> Program:
    return runtime._builder.build(source, options)


def _reloaded(runtime: Runtime, source: Source, options: BuildOptions, name: str) -> Kernel:
    return _rebuilt(runtime, source, options).kernel(name)


class Kernel:
    """One kernel of a program, on one device."""

    def __init__(self, program: Program, signature: Signature, loaded: LoadedKernel) -> None:
        self._runtime = runtime = program._runtime
        self._options = program._options
        self._signature = signature
        self._loaded = loaded
        self._scheduler = runtime._scheduler
        const = frozenset(
            i for i, each in enumerate(signature.parameters) if each.const or each.address_space == "constant"
        )
        self._handle = KernelHandle(loaded.handle, signature.name, program._snapshot, const)
        self._bind = binder(signature, runtime)
        self._locals = [i for i, each in enumerate(signature.parameters) if each.address_space == "local"]
        self._needs_room = bool(self._locals) or loaded.local_memory > runtime.device.local_memory
        self._tensors: Tensors | None = None
        """Made at the first launch on another library's array, if that may be torch's on CUDA."""
        self._geometries: dict[Grid, Geometry | None] = {}
        self._latest: tuple[object, Geometry | None] = (object(), None)

    @property
    def runtime(self) -> Runtime:
        return self._runtime

    @property
    def name(self) -> str:
        return self._signature.name

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self._signature.parameters

    @property
    def required_local_size(self) -> tuple[int, int, int] | None:
        """The kernel's `reqd_work_group_size`."""
        return self._signature.required_local_size

    @property
    def max_work_group_size(self) -> int:
        """The most work-items in a group of this kernel, which may be fewer than the device's most."""
        return self._loaded.max_work_group_size

    @property
    def local_memory(self) -> int:
        """The bytes of local memory that the kernel declares, besides its `Local` arguments."""
        return self._loaded.local_memory

    def launch(
        self, grid: Grid, *args: object, queue: Queue | None = None, after: After = (), **named: object
    ) -> Event:
        """Checks the grid and the arguments, and queues the kernel. Arguments may be given by name.

        A pointer may be given another library's array, if its memory can be shared. That library's earlier
        work then comes before the kernel, and its later work after.
        """
        if named:
            args = self._in_order(args, named)
        latest, geometry = self._latest
        if grid is not latest:
            geometry = self._geometry(grid)
        scheduler = self._scheduler
        usual = scheduler.default_queue
        queue = usual if queue is None and not usual._backlog.full else scheduler.admit(queue)
        with scheduler.progress.lock:
            if (
                self._tensors
                and geometry
                and not after
                and (event := self._on_tensors(geometry, args, queue))
            ):
                return event
            try:
                values = self._bind(args)
            except ArgumentError:
                if not foreign.arrays_among(self.parameters, args):
                    raise
                self._tensors = self._tensors or foreign.tensors_for(self)
            else:
                if self._needs_room:
                    self._check_local_memory(sum(values[i].nbytes for i in self._locals))
                if geometry is None:
                    return scheduler.submit(Mark(), (), queue, after)
                try:
                    return scheduler.launch(self._handle, geometry, values, args, queue, after)
                except KernelFault as fault:
                    fault._drop_frames()
                    raise
        try:
            return foreign.launch(self, grid, args, queue, after)
        except KernelFault as fault:
            fault._drop_frames()
            raise

    def _on_tensors(self, geometry: Geometry, args: tuple[object, ...], queue: Queue) -> Event | None:
        """None if the launch must go the usual way."""
        scheduler, tensors = self._scheduler, self._tensors
        if not tensors or scheduler.recordings or scheduler.observers or scheduler.progress.closed:
            return None
        if not (addressed := tensors.addressed(args)):
            return None
        try:
            values = self._bind(addressed)
        except ArgumentError:  # There may be a third library's array too.
            return None
        if self._needs_room:
            self._check_local_memory(sum(values[i].nbytes for i in self._locals))
        backend = scheduler.backend
        ours, theirs = backend._stream(queue._handle), tensors.stream()
        backend._hand_over(theirs, ours)
        try:
            return scheduler.launch(self._handle, geometry, values, args, queue, ())
        finally:
            backend._hand_over(ours, theirs)

    def __reduce__(self) -> tuple[Callable[..., Kernel], tuple[Any, ...]]:
        return _reloaded, (self._runtime, self._handle.snapshot.portable, self._options, self.name)

    def __repr__(self) -> str:
        parameters = ", ".join(f"{each.type} {each.name}" for each in self.parameters)
        return f"<Kernel {self.name}({parameters}) on {self._runtime.device.spec}>"

    def _in_order(self, args: tuple[object, ...], named: dict[str, object]) -> tuple[object, ...]:
        names = [each.name for each in self.parameters]
        rest = names[len(args) :]
        if len(named) == len(rest) and all(name in named for name in rest):
            return (*args, *[named[name] for name in rest])
        if wrong := [name for name in named if name not in rest]:
            problem = f"got '{wrong[0]}' {'twice' if wrong[0] in names else 'too'}"
        else:
            missing = next(name for name in rest if name not in named)
            problem = f"did not get '{missing}'"
            if missing in ("grid", "queue", "after"):
                problem += "; launch has that keyword itself, so pass it by position"
        raise ArgumentError(f"kernel '{self.name}' takes ({', '.join(names)}), but {problem}")

    def _geometry(self, grid: Grid) -> Geometry | None:
        """The grid in the runtime's terms, or None if it is empty."""
        if not isinstance(grid, Grid):
            raise ArgumentError(
                f"launch takes a gpurt.Grid first, not a {type(grid).__name__}: "
                "Grid(global_size=...) counts work-items, Grid(num_groups=..., local_size=...) work-groups"
            )
        try:
            geometry = self._geometries[grid]
        except KeyError:
            whole = fitted(grid, self._signature, self.max_work_group_size, self._runtime.device)
            geometry = whole.to(self._runtime.convention) if all(whole.global_size) else None
            if len(self._geometries) >= _REMEMBERED_GRIDS:
                self._geometries.clear()
            self._geometries[grid] = geometry
        self._latest = (grid, geometry)
        return geometry

    def _check_local_memory(self, dynamic: int) -> None:
        device = self._runtime.device
        if self.local_memory + dynamic > device.local_memory:
            raise LaunchError(
                f"kernel '{self.name}' needs {self.local_memory + dynamic} bytes of local memory "
                f"({self.local_memory} declared, {dynamic} as arguments), but {device.name} has "
                f"{device.local_memory}; use smaller tiles"
            )
