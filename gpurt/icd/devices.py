"""The platform, and its one device."""

import functools

import gpurt
from gpurt.icd import host, session
from gpurt.icd.api import implements
from gpurt.icd.constants import CL
from gpurt.icd.errors import Refusal, require
from gpurt.icd.handles import Object
from gpurt.icd.host import text, uint, wide
from gpurt.icd.stub import NAME, VERSION

ALIGNMENT = 128
"""Where a sub-buffer may start, in bytes."""

QUEUE_PROPERTIES = CL.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL.QUEUE_PROFILING_ENABLE

_TYPES = {"cpu": CL.DEVICE_TYPE_CPU, "gpu": CL.DEVICE_TYPE_GPU, "accelerator": CL.DEVICE_TYPE_ACCELERATOR}
_KNOWN_TYPES = sum(_TYPES.values()) | CL.DEVICE_TYPE_DEFAULT | CL.DEVICE_TYPE_CUSTOM
_EXTENSIONS = {
    None: """cl_khr_byte_addressable_store cl_khr_global_int32_base_atomics cl_khr_local_int32_base_atomics
        cl_khr_global_int32_extended_atomics cl_khr_local_int32_extended_atomics""",
    "fp16": "cl_khr_fp16",
    "fp64": "cl_khr_fp64",
    "int64_atomics": "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics",
    "3d_image_writes": "cl_khr_3d_image_writes",
}
_FLOAT = CL.FP_INF_NAN | CL.FP_ROUND_TO_NEAREST
_DOUBLE = _FLOAT | CL.FP_DENORM | CL.FP_ROUND_TO_ZERO | CL.FP_ROUND_TO_INF | CL.FP_FMA


class Platform:
    """The stub holds it, and answers its queries."""

    handle = 0

    @classmethod
    def of(cls, handle: int) -> None:
        require(handle in (0, cls.handle), CL.INVALID_PLATFORM, "that is another platform")


class Device(Object):
    invalid = CL.INVALID_DEVICE

    def __init__(self, info: gpurt.DeviceInfo) -> None:
        self.info = info
        # Many programs insist on a GPU, and a model of a device is as much one as it is a CPU.
        self.type: int = _TYPES[info.kind] | (CL.DEVICE_TYPE_GPU if info.simulated else 0)
        self.answers = _identity(info, self.type) | _limits(info) | _arithmetic(info) | _images(info)
        if "cl_intel_required_subgroup_size" in info.extensions:
            self.answers[CL.DEVICE_SUB_GROUP_SIZES_INTEL] = wide(*info.sub_group_sizes)
        self.handed_out()

    def check_type(self, wanted: int) -> None:
        everything = wanted == CL.DEVICE_TYPE_ALL
        require(everything or (wanted and not wanted & ~_KNOWN_TYPES), CL.INVALID_DEVICE_TYPE, "no such type")
        require(wanted & (self.type | CL.DEVICE_TYPE_DEFAULT), CL.DEVICE_NOT_FOUND, "no device has that type")


@functools.cache
def the_device() -> Device:
    return Device(session.current().runtime.device)


def check_devices(count: int, handles: int, *, optional: bool = False) -> None:
    """A list can name only the one device."""
    require(bool(count) == bool(handles) and (count or optional), CL.INVALID_VALUE, "no list of devices")
    for handle in host.words(handles, count):
        Device.of(handle)


@implements("clGetDeviceIDs")
def _list(platform: None, wanted: int, room: int, place: int, count_place: int) -> None:
    require(place or count_place, CL.INVALID_VALUE, "devices and num_devices are both NULL")
    host.put(count_place, uint(0))
    the_device().check_type(wanted)
    host.put_list([wide(the_device().handle)], room, place, count_place)


@implements("clGetDeviceInfo")
def _info(device: Device, name: int) -> bytes | None:
    return device.answers.get(name)


@implements("clCreateSubDevices")
def _partition(*_: object) -> None:
    raise Refusal(CL.INVALID_VALUE, "the device can't be partitioned")


@implements("clRetainDevice", "clReleaseDevice", "clUnloadCompiler", "clUnloadPlatformCompiler")
def _do_nothing(*_: object) -> None:
    """A root device has no count, and unloading is a hint."""


def _identity(info: gpurt.DeviceInfo, kind: int) -> dict[int, bytes]:
    extensions = " ".join(names for key, names in _EXTENSIONS.items() if key is None or key in info.features)
    # Libraries choose their tuning by the vendor.
    vendor, number = ("NVIDIA Corporation", 0x10DE) if "ptx" in info.features else (NAME, 0)
    return {
        CL.DEVICE_TYPE: wide(kind),
        CL.DEVICE_NAME: text(info.name),
        CL.DEVICE_VENDOR: text(vendor),
        CL.DEVICE_VENDOR_ID: uint(number),
        CL.DEVICE_PLATFORM: wide(Platform.handle),
        CL.DEVICE_PROFILE: text("FULL_PROFILE"),
        CL.DEVICE_VERSION: text(f"{VERSION} {info.spec}"),
        CL.DEVICE_OPENCL_C_VERSION: text(f"OpenCL C 1.2 {NAME}"),
        CL.DRIVER_VERSION: text(gpurt.__version__),
        CL.DEVICE_EXTENSIONS: text(" ".join([*extensions.split(), *sorted(info.extensions)])),
        CL.DEVICE_BUILT_IN_KERNELS: text(""),
        CL.DEVICE_AVAILABLE: uint(True),
        CL.DEVICE_COMPILER_AVAILABLE: uint(True),
        CL.DEVICE_LINKER_AVAILABLE: uint(True),
        CL.DEVICE_ENDIAN_LITTLE: uint(True),
        CL.DEVICE_ERROR_CORRECTION_SUPPORT: uint(False),
        CL.DEVICE_HOST_UNIFIED_MEMORY: uint(session.current().shares_memory),
        CL.DEVICE_PREFERRED_INTEROP_USER_SYNC: uint(True),
        CL.DEVICE_EXECUTION_CAPABILITIES: wide(CL.EXEC_KERNEL),
        CL.DEVICE_QUEUE_PROPERTIES: wide(QUEUE_PROPERTIES),
        CL.DEVICE_REFERENCE_COUNT: uint(1),
        CL.DEVICE_PARENT_DEVICE: wide(0),
        CL.DEVICE_PARTITION_MAX_SUB_DEVICES: uint(0),
        CL.DEVICE_PARTITION_PROPERTIES: wide(0),
        CL.DEVICE_PARTITION_AFFINITY_DOMAIN: wide(0),
        CL.DEVICE_PARTITION_TYPE: wide(0),
    }


def _limits(info: gpurt.DeviceInfo) -> dict[int, bytes]:
    """Where gpurt knows no figure, this gives the least that the specification asks of a device."""
    # Programs size their grids by this. The default model is one core, but is fastest on many groups at once.
    units = 64 if info.simulated and info.kind == "cpu" else info.compute_units
    return {
        CL.DEVICE_MAX_COMPUTE_UNITS: uint(units),
        CL.DEVICE_MAX_CLOCK_FREQUENCY: uint(1),
        CL.DEVICE_MAX_WORK_ITEM_DIMENSIONS: uint(3),
        CL.DEVICE_MAX_WORK_GROUP_SIZE: wide(info.max_work_group_size),
        CL.DEVICE_MAX_WORK_ITEM_SIZES: wide(*info.max_work_item_sizes),
        CL.DEVICE_ADDRESS_BITS: uint(64),
        CL.DEVICE_GLOBAL_MEM_SIZE: wide(info.global_memory),
        CL.DEVICE_MAX_MEM_ALLOC_SIZE: wide(info.max_allocation),
        CL.DEVICE_GLOBAL_MEM_CACHE_TYPE: uint(CL.NONE),
        CL.DEVICE_GLOBAL_MEM_CACHELINE_SIZE: uint(0),
        CL.DEVICE_GLOBAL_MEM_CACHE_SIZE: wide(0),
        CL.DEVICE_MEM_BASE_ADDR_ALIGN: uint(ALIGNMENT * 8),
        CL.DEVICE_MIN_DATA_TYPE_ALIGN_SIZE: uint(ALIGNMENT),
        CL.DEVICE_LOCAL_MEM_TYPE: uint(CL.LOCAL),
        CL.DEVICE_LOCAL_MEM_SIZE: wide(info.local_memory),
        CL.DEVICE_MAX_CONSTANT_BUFFER_SIZE: wide(info.max_constant_buffer or 64 << 10),
        CL.DEVICE_MAX_CONSTANT_ARGS: uint(info.max_constant_parameters or 8),
        CL.DEVICE_MAX_PARAMETER_SIZE: wide(1024),
        CL.DEVICE_PRINTF_BUFFER_SIZE: wide(1 << 20),
        CL.DEVICE_PROFILING_TIMER_RESOLUTION: wide(1000),
    }


def _arithmetic(info: gpurt.DeviceInfo) -> dict[int, bytes]:
    half, double = "fp16" in info.features, "fp64" in info.features
    widths = dict.fromkeys(("CHAR", "SHORT", "INT", "LONG", "FLOAT"), True) | {"HALF": half, "DOUBLE": double}
    return {
        CL.DEVICE_HALF_FP_CONFIG: wide(_FLOAT * half),
        CL.DEVICE_SINGLE_FP_CONFIG: wide(_FLOAT),
        CL.DEVICE_DOUBLE_FP_CONFIG: wide(_DOUBLE * double),
    } | {
        getattr(CL, f"DEVICE_{which}_VECTOR_WIDTH_{name}"): uint(width)
        for which in ("PREFERRED", "NATIVE")
        for name, width in widths.items()
    }


def _images(info: gpurt.DeviceInfo) -> dict[int, bytes]:
    present = "images" in info.features
    return {
        CL.DEVICE_IMAGE_SUPPORT: uint(present),
        CL.DEVICE_MAX_READ_IMAGE_ARGS: uint(128 * present),
        CL.DEVICE_MAX_WRITE_IMAGE_ARGS: uint(8 * present),
        CL.DEVICE_MAX_SAMPLERS: uint(16 * present),
        CL.DEVICE_IMAGE2D_MAX_WIDTH: wide(info.max_image_2d[0]),
        CL.DEVICE_IMAGE2D_MAX_HEIGHT: wide(info.max_image_2d[1]),
        CL.DEVICE_IMAGE3D_MAX_WIDTH: wide(info.max_image_3d[0]),
        CL.DEVICE_IMAGE3D_MAX_HEIGHT: wide(info.max_image_3d[1]),
        CL.DEVICE_IMAGE3D_MAX_DEPTH: wide(info.max_image_3d[2]),
        CL.DEVICE_IMAGE_MAX_BUFFER_SIZE: wide(info.max_image_buffer),
        CL.DEVICE_IMAGE_MAX_ARRAY_SIZE: wide(info.max_image_layers),
    }
