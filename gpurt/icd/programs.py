"""Programs: sources and binaries, and building, compiling and linking them."""

import re
import weakref
from collections.abc import Sequence

import gpurt
from gpurt.icd import host, linking
from gpurt.icd.api import implements
from gpurt.icd.binaries import Binary, Unit
from gpurt.icd.constants import CL
from gpurt.icd.contexts import Context, Member
from gpurt.icd.devices import Device, check_devices, the_device
from gpurt.icd.errors import Refusal, require
from gpurt.icd.host import sint, text, uint, wide

_OBJECT, _LIBRARY = CL.PROGRAM_BINARY_TYPE_COMPILED_OBJECT, CL.PROGRAM_BINARY_TYPE_LIBRARY
_EXECUTABLE = CL.PROGRAM_BINARY_TYPE_EXECUTABLE
_LINKER_OPTIONS = """-create-library -enable-link-options -cl-denorms-are-zero -cl-no-signed-zeros
    -cl-no-signed-zeroes -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math"""
_UNDEFINED = "is declared but never defined"
_HEADING = re.compile(r"\b(\w+)\s*\(")


class Program(Member):
    invalid = CL.INVALID_PROGRAM

    def __init__(self, context: Context, source: str | None = None, binary: Binary | None = None) -> None:
        self.context = context
        self.source = source
        self.binary = binary
        self.status: int = CL.BUILD_NONE
        self.options = self.log = ""
        self.kernels: weakref.WeakSet[Member] = weakref.WeakSet()
        self._built: gpurt.Program | None = None

    @property
    def executable(self) -> gpurt.Program:
        if self._built is None:
            raise Refusal(CL.INVALID_PROGRAM_EXECUTABLE, "the program has not been built")
        return self._built

    @property
    def kernel_names(self) -> list[str]:
        """In the source's order. The specification promises none, but programs count on their driver's."""
        names = set(self.executable.kernel_names)
        source = "\n".join(unit.source for unit in self.binary.units) if self.binary else ""
        written = [name for name in _HEADING.findall(source) if name in names]
        return list(dict.fromkeys([*written, *sorted(names)]))

    def make(self, binary: Binary, options: str, codes: tuple[int, int], callback: int, data: int) -> None:
        """`codes` are those for bad options and for a bad source."""
        require(not self.kernels, CL.INVALID_OPERATION, "the program still has kernels")
        self.options, self.status, self._built, code = options, CL.BUILD_ERROR, None, CL.SUCCESS
        self.binary = self.binary if self.source is None else None
        try:
            self.log = self._logged(binary)
            self.status, self.binary = CL.BUILD_SUCCESS, binary
        except (gpurt.ArgumentError, gpurt.BuildError, gpurt.UnsupportedError) as error:
            self.log = getattr(error, "log", "") or str(error)
            code = codes[not isinstance(error, gpurt.ArgumentError)]
        if callback:
            host.call(callback, self.handle, data)
        require(not code, code, self.log)

    def _logged(self, binary: Binary) -> str:
        try:
            built = linking.built(self.context.runtime, binary.units)
        except gpurt.BuildError as error:
            if binary.type == _EXECUTABLE or _UNDEFINED not in str(error):
                raise
            return ""  # Another unit may define it.
        self._built = built if binary.type == _EXECUTABLE else None
        return built.log


@implements("clCreateProgramWithSource")
def _from_source(context: Context, count: int, strings: int, lengths: int) -> int:
    require(count and strings and all(host.words(strings, count)), CL.INVALID_VALUE, "a string is missing")
    sizes = host.words(lengths, count) if lengths else [0] * count
    return Program(context, "".join(map(host.string, host.words(strings, count), sizes))).handed_out()


@implements("clCreateProgramWithBinary")
def _from_binary(
    context: Context, count: int, devices: int, lengths: int, binaries: int, statuses: int
) -> int:
    check_devices(count, devices)
    require(lengths and binaries, CL.INVALID_VALUE, "lengths or binaries is NULL")
    (length,), (address,) = host.words(lengths, 1), host.words(binaries, 1)
    try:
        require(length and address, CL.INVALID_VALUE, "the binary is empty")
        binary = Binary.decoded(host.array(address, length).tobytes())
    except Refusal as refusal:
        host.put(statuses, sint(refusal.code) * count)
        raise
    host.put(statuses, sint(CL.SUCCESS) * count)
    return Program(context, binary=binary).handed_out()


@implements("clCreateProgramWithBuiltInKernels")
def _from_built_ins(context: Context, count: int, devices: int, names: int) -> int:
    check_devices(count, devices)
    raise Refusal(CL.INVALID_VALUE, "the device has no built-in kernels")


def _options(count: int, devices: int, options: int, callback: int, data: int) -> str:
    """Checks what the three calls have in common."""
    check_devices(count, devices, optional=True)
    host.check_callback(callback, data)
    return host.string(options)


def _programs(count: int, handles: int) -> Sequence[Program]:
    require(bool(count) == bool(handles), CL.INVALID_VALUE, "a list of programs and its length disagree")
    return [Program.of(handle) for handle in host.words(handles, count)]


@implements("clBuildProgram")
def _build(program: Program, count: int, devices: int, options: int, callback: int, data: int) -> None:
    given = _options(count, devices, options, callback, data)
    if program.source is not None:
        units: tuple[Unit, ...] = (Unit(program.source, given),)
    elif program.binary:
        units = program.binary.units
    else:
        raise Refusal(CL.INVALID_OPERATION, "the program has neither source nor binary")
    codes = CL.INVALID_BUILD_OPTIONS, CL.BUILD_PROGRAM_FAILURE
    program.make(Binary(_EXECUTABLE, units), given, codes, callback, data)


@implements("clCompileProgram")
def _compile(program: Program, count: int, devices: int, options: int, *rest: int) -> None:
    header_count, headers, names, callback, data = rest
    given = _options(count, devices, options, callback, data)
    require(bool(names) == bool(header_count), CL.INVALID_VALUE, "the headers and their names disagree")
    if program.source is None:
        raise Refusal(CL.INVALID_OPERATION, "the program has no source")
    pairs = zip(
        map(host.string, host.words(names, header_count)), _programs(header_count, headers), strict=True
    )
    # Of two headers with one name, the first counts.
    unit = Unit(program.source, given, {name: header.source or "" for name, header in reversed(list(pairs))})
    codes = CL.INVALID_COMPILER_OPTIONS, CL.COMPILE_PROGRAM_FAILURE
    program.make(Binary(_OBJECT, (unit,)), given, codes, callback, data)


@implements("clLinkProgram")
def _link(context: Context, count: int, devices: int, options: int, *rest: int) -> int:
    input_count, inputs, callback, data = rest
    given = _options(count, devices, options, callback, data)
    require(input_count, CL.INVALID_VALUE, "there is no program to link")
    units: list[Unit] = []
    for each in _programs(input_count, inputs):
        if not each.binary or each.binary.type == _EXECUTABLE:
            raise Refusal(CL.INVALID_OPERATION, "only compiled objects and libraries can be linked")
        units += each.binary.units
    words = set(given.split())
    is_library = "-create-library" in words
    valid = words <= set(_LINKER_OPTIONS.split()) and (is_library or "-enable-link-options" not in words)
    require(valid, CL.INVALID_LINKER_OPTIONS, "the linker has no such option")
    program = Program(context)
    handle = program.handed_out()
    try:
        binary = Binary(_LIBRARY if is_library else _EXECUTABLE, tuple(units))
        program.make(binary, given, (CL.LINK_PROGRAM_FAILURE, CL.LINK_PROGRAM_FAILURE), callback, data)
    except Refusal as refusal:
        refusal.handle = handle  # It has the log.
        raise
    return handle


@implements("clGetProgramInfo")
def _info(program: Program, name: int, room: int, place: int, size_place: int) -> None:
    if name in (CL.PROGRAM_BINARY_SIZES, CL.PROGRAM_BINARIES):
        binary = program.binary.encoded() if program.binary else b""
        value: bytes | None = wide(len(binary))
        if name == CL.PROGRAM_BINARIES and place and room >= 8:  # The answer goes where `place` points.
            (address,) = host.words(place, 1)
            value = wide(address)
            host.put(address, binary)
    elif name in (CL.PROGRAM_NUM_KERNELS, CL.PROGRAM_KERNEL_NAMES):
        names = program.kernel_names
        value = wide(len(names)) if name == CL.PROGRAM_NUM_KERNELS else text(";".join(names))
    else:
        value = {
            CL.PROGRAM_REFERENCE_COUNT: uint(program.references),
            CL.PROGRAM_CONTEXT: wide(program.context.handle),
            CL.PROGRAM_NUM_DEVICES: uint(1),
            CL.PROGRAM_DEVICES: wide(the_device().handle),
            CL.PROGRAM_SOURCE: text(program.source or ""),
        }.get(name)
    host.answer(value, room, place, size_place)


@implements("clGetProgramBuildInfo")
def _build_info(program: Program, device: Device, name: int) -> bytes | None:
    return {
        CL.PROGRAM_BUILD_STATUS: sint(program.status),
        CL.PROGRAM_BUILD_OPTIONS: text(program.options),
        CL.PROGRAM_BUILD_LOG: text(program.log),
        CL.PROGRAM_BINARY_TYPE: uint(program.binary.type if program.binary else CL.PROGRAM_BINARY_TYPE_NONE),
    }.get(name)
