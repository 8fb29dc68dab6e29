"""Kernel objects, and what a program may ask about them."""

import weakref

import gpurt
from gpurt.icd import host
from gpurt.icd.api import implements
from gpurt.icd.arguments import Arguments
from gpurt.icd.constants import CL
from gpurt.icd.contexts import Member
from gpurt.icd.devices import Device
from gpurt.icd.errors import require
from gpurt.icd.host import text, uint, wide
from gpurt.icd.programs import Program

_grids: weakref.WeakKeyDictionary[gpurt.Kernel, dict[tuple[bytes, ...], gpurt.Grid]] = (
    weakref.WeakKeyDictionary()
)
"""Those that have been checked, by their bytes. Some programs make a kernel object for each launch."""


class Kernel(Member):
    invalid = CL.INVALID_KERNEL

    def __init__(self, program: Program, name: str) -> None:
        self.context = program.context
        self.program = program
        self.loaded = program.executable.kernel(name)
        self.arguments = Arguments(self.loaded, self.context)
        self.grids = _grids.setdefault(self.loaded, {})
        program.kernels.add(self)


@implements("clCreateKernel")
def _create(program: Program, address: int) -> int:
    name, names = host.string(address), program.executable.kernel_names
    require(address, CL.INVALID_VALUE, "kernel_name is NULL")
    require(name in names, CL.INVALID_KERNEL_NAME, f"the program has no kernel '{name}'")
    return Kernel(program, name).handed_out()


@implements("clCreateKernelsInProgram")
def _create_all(program: Program, room: int, place: int, count_place: int) -> None:
    names = program.kernel_names
    if place:
        require(room >= len(names), CL.INVALID_VALUE, "the program has more kernels than num_kernels")
        host.put(place, wide(*map(Kernel.handed_out, [Kernel(program, name) for name in names])))
    host.put(count_place, uint(len(names)))


@implements("clSetKernelArg")
def _set_argument(kernel: Kernel, index: int, size: int, address: int) -> None:
    setters = kernel.arguments.setters
    if index >= len(setters):
        _parameter(kernel, index)
    setters[index](size, address)


def _parameter(kernel: Kernel, index: int) -> gpurt.Parameter:
    require(
        index < len(kernel.loaded.parameters), CL.INVALID_ARG_INDEX, f"the kernel has no argument {index}"
    )
    return kernel.loaded.parameters[index]


@implements("clGetKernelInfo")
def _info(kernel: Kernel, name: int) -> bytes | None:
    required = kernel.loaded.required_local_size
    return {
        CL.KERNEL_FUNCTION_NAME: text(kernel.loaded.name),
        CL.KERNEL_NUM_ARGS: uint(len(kernel.loaded.parameters)),
        CL.KERNEL_REFERENCE_COUNT: uint(kernel.references),
        CL.KERNEL_CONTEXT: wide(kernel.context.handle),
        CL.KERNEL_PROGRAM: wide(kernel.program.handle),
        CL.KERNEL_ATTRIBUTES: text("reqd_work_group_size({},{},{})".format(*required) if required else ""),
    }.get(name)


@implements("clGetKernelWorkGroupInfo")
def _group_info(kernel: Kernel, device: int, name: int) -> bytes | None:
    if device:
        Device.of(device)
    loaded, widths = kernel.loaded, kernel.context.runtime.device.sub_group_sizes
    return {
        CL.KERNEL_WORK_GROUP_SIZE: wide(loaded.max_work_group_size),
        CL.KERNEL_COMPILE_WORK_GROUP_SIZE: wide(*loaded.required_local_size or (0, 0, 0)),
        CL.KERNEL_LOCAL_MEM_SIZE: wide(loaded.local_memory + kernel.arguments.local_memory),
        CL.KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: wide(
            min(widths, key=lambda each: abs(each - 32), default=1)
        ),
        CL.KERNEL_PRIVATE_MEM_SIZE: wide(0),
    }.get(name)


@implements("clGetKernelArgInfo")
def _argument_info(kernel: Kernel, index: int, name: int) -> bytes | None:
    parameter = _parameter(kernel, index)
    qualifiers = (each for each in ("const", "restrict", "volatile") if getattr(parameter, each))
    return {
        CL.KERNEL_ARG_NAME: text(parameter.name),
        CL.KERNEL_ARG_TYPE_NAME: text(parameter.type),
        CL.KERNEL_ARG_ADDRESS_QUALIFIER: uint(_constant("KERNEL_ARG_ADDRESS", parameter.address_space)),
        CL.KERNEL_ARG_ACCESS_QUALIFIER: uint(_constant("KERNEL_ARG_ACCESS", parameter.access or "none")),
        CL.KERNEL_ARG_TYPE_QUALIFIER: wide(sum(_constant("KERNEL_ARG_TYPE", each) for each in qualifiers)),
    }.get(name)


def _constant(prefix: str, word: str) -> int:
    return int(getattr(CL, f"{prefix}_{word.upper()}"))
