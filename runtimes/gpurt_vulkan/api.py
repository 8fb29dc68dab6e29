"""Vulkan's functions and constants, and its results as gpurt's errors."""

import ctypes
from collections.abc import Callable
from typing import Any, TypeAlias

from gpurt import DeviceError, Error, OutOfMemory
from gpurt_vulkan.loader import library

# The result, then the parameters: r is a VkResult, v nothing, p a pointer or handle, u and q 32 and 64 bits.
FUNCTIONS = {
    "CreateInstance": "r ppp",
    "DestroyInstance": "v pp",
    "EnumeratePhysicalDevices": "r ppp",
    "EnumerateDeviceExtensionProperties": "r pppp",
    "GetPhysicalDeviceProperties": "v pp",
    "GetPhysicalDeviceProperties2": "v pp",
    "GetPhysicalDeviceFeatures2": "v pp",
    "GetPhysicalDeviceMemoryProperties": "v pp",
    "GetPhysicalDeviceQueueFamilyProperties": "v ppp",
    "GetPhysicalDeviceCooperativeMatrixPropertiesKHR": "r ppp",
    "CreateDevice": "r pppp",
    "DestroyDevice": "v pp",
    "DeviceWaitIdle": "r p",
    "GetDeviceProcAddr": "p pp",
    "GetDeviceQueue": "v puup",
    "QueueSubmit": "r pupp",
    "GetBufferMemoryRequirements": "v ppp",
    "AllocateMemory": "r pppp",
    "FreeMemory": "v ppp",
    "BindBufferMemory": "r pppq",
    "MapMemory": "r ppqqup",
    "GetBufferDeviceAddress": "q pp",
    "GetSemaphoreCounterValue": "r ppp",
    "WaitSemaphores": "r ppq",
    "GetQueryPoolResults": "r ppuuqpqu",
    "GetPipelineCacheData": "r pppp",
    "CreateComputePipelines": "r ppuppp",
    "DestroyPipeline": "v ppp",
    "AllocateDescriptorSets": "r ppp",
    "UpdateDescriptorSets": "v pupup",
    "AllocateCommandBuffers": "r ppp",
    "FreeCommandBuffers": "v ppup",
    "BeginCommandBuffer": "r pp",
    "EndCommandBuffer": "r p",
    "CmdPipelineBarrier": "v puuuupupup",
    "CmdBindPipeline": "v pup",
    "CmdBindDescriptorSets": "v pupuupup",
    "CmdPushConstants": "v ppuuup",
    "CmdDispatch": "v puuu",
    "CmdCopyBuffer": "v pppup",
    "CmdFillBuffer": "v ppqqu",
    "CmdExecuteCommands": "v pup",
    "CmdResetQueryPool": "v ppuu",
    "CmdWriteTimestamp": "v pupu",
}
for _kind in (
    "Buffer",
    "Semaphore",
    "CommandPool",
    "QueryPool",
    "ShaderModule",
    "DescriptorSetLayout",
    "DescriptorPool",
    "PipelineLayout",
    "PipelineCache",
):
    FUNCTIONS |= {f"Create{_kind}": "r pppp", f"Destroy{_kind}": "v ppp"}

Call: TypeAlias = tuple[Any, tuple[Any, ...]]
"""A `vkCmd` function, and its arguments after the command buffer."""

_TYPES: dict[str, Any] = {
    "r": ctypes.c_int32,
    "v": None,
    "p": ctypes.c_void_p,
    "u": ctypes.c_uint32,
    "q": ctypes.c_uint64,
}

# Each has the name that it has in vulkan_core.h, less `VK_`.
API_VERSION_1_2 = 1 << 22 | 2 << 12
ERROR_DEVICE_LOST = -4
ERROR_INCOMPATIBLE_DRIVER = -9
PHYSICAL_DEVICE_TYPE_OTHER = 0
PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU = 1
PHYSICAL_DEVICE_TYPE_DISCRETE_GPU = 2
PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU = 3
PHYSICAL_DEVICE_TYPE_CPU = 4
DRIVER_ID_NVIDIA_PROPRIETARY = 4
DRIVER_ID_MESA_LLVMPIPE = 13
SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY = 0
SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL = 1
SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE = 2
QUEUE_GRAPHICS_BIT = 0x1
QUEUE_COMPUTE_BIT = 0x2
MEMORY_PROPERTY_DEVICE_LOCAL_BIT = 0x1
MEMORY_PROPERTY_HOST_VISIBLE_BIT = 0x2
MEMORY_PROPERTY_HOST_COHERENT_BIT = 0x4
MEMORY_PROPERTY_HOST_CACHED_BIT = 0x8
MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT = 0x2
BUFFER_USAGE_TRANSFER_SRC_BIT = 0x1
BUFFER_USAGE_TRANSFER_DST_BIT = 0x2
BUFFER_USAGE_UNIFORM_BUFFER_BIT = 0x10
BUFFER_USAGE_STORAGE_BUFFER_BIT = 0x20
BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT = 0x20000
DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC = 8
SEMAPHORE_TYPE_TIMELINE = 1
COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT = 0x2
COMMAND_BUFFER_LEVEL_PRIMARY = 0
COMMAND_BUFFER_LEVEL_SECONDARY = 1
COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT = 0x1
COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT = 0x4
PIPELINE_STAGE_COMPUTE_SHADER_BIT = 0x800
PIPELINE_STAGE_TRANSFER_BIT = 0x1000
PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT = 0x2000
PIPELINE_STAGE_HOST_BIT = 0x4000
PIPELINE_STAGE_ALL_COMMANDS_BIT = 0x10000
ACCESS_SHADER_READ_BIT = 0x20
ACCESS_SHADER_WRITE_BIT = 0x40
ACCESS_TRANSFER_READ_BIT = 0x800
ACCESS_TRANSFER_WRITE_BIT = 0x1000
ACCESS_HOST_READ_BIT = 0x2000
ACCESS_HOST_WRITE_BIT = 0x4000
QUERY_TYPE_TIMESTAMP = 2
QUERY_RESULT_64_BIT = 0x1
QUERY_RESULT_WAIT_BIT = 0x2
SHADER_STAGE_COMPUTE_BIT = 0x20
PIPELINE_BIND_POINT_COMPUTE = 1
PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT = 0x2
SUBGROUP_FEATURE_BASIC_BIT = 0x1
SUBGROUP_FEATURE_VOTE_BIT = 0x2
SUBGROUP_FEATURE_ARITHMETIC_BIT = 0x4
SUBGROUP_FEATURE_BALLOT_BIT = 0x8
SUBGROUP_FEATURE_SHUFFLE_BIT = 0x10
COMPONENT_TYPE_FLOAT16_KHR = 0
COMPONENT_TYPE_FLOAT32_KHR = 1
SCOPE_SUBGROUP_KHR = 3

_LOST = (
    "the device is lost, as after a kernel that reached outside its memory or ran for too long. "
    "Open the runtime again, and find the fault with `gpurt check`"
)
_FAILURES: dict[int, tuple[str, type[Error], str]] = {
    -1: ("OUT_OF_HOST_MEMORY", OutOfMemory, "the host's memory is full; free some"),
    -2: ("OUT_OF_DEVICE_MEMORY", OutOfMemory, "the device's memory is full; free some buffers"),
    -3: ("INITIALIZATION_FAILED", DeviceError, "the driver could not start it"),
    ERROR_DEVICE_LOST: ("DEVICE_LOST", DeviceError, _LOST),
    -5: ("MEMORY_MAP_FAILED", OutOfMemory, "the host has no addresses left for it; free some buffers"),
    -6: ("LAYER_NOT_PRESENT", DeviceError, "a layer that the environment asks for is not installed"),
    ERROR_INCOMPATIBLE_DRIVER: (
        "INCOMPATIBLE_DRIVER",
        DeviceError,
        "no driver is installed; install your GPU's",
    ),
    -10: ("TOO_MANY_OBJECTS", OutOfMemory, "the driver has too many objects; close some runtimes"),
}


def check(result: int, doing: str) -> int:
    if result < 0:
        name, kind, meaning = _FAILURES.get(result, (str(result), DeviceError, "the driver refused"))
        raise kind(f"{doing}: {meaning} (Vulkan: {name})")
    return result


class Functions:
    """Those of an instance or a device, each looked up at its first use."""

    def __init__(self, address_of: Callable[[bytes], int]) -> None:
        self._address_of = address_of

    @classmethod
    def of_instance(cls, instance: int | None) -> "Functions":
        look_up = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
        return cls(lambda name: look_up(("vkGetInstanceProcAddr", library()))(instance, name))

    def __getattr__(self, name: str) -> Any:
        if name not in FUNCTIONS:
            raise AttributeError(name)
        result, *parameters = (_TYPES[code] for code in FUNCTIONS[name].replace(" ", ""))
        # Recording never blocks, so it keeps the interpreter's lock. `command` converts its arguments.
        prototype = (
            ctypes.PYFUNCTYPE(None) if name.startswith("Cmd") else ctypes.CFUNCTYPE(result, *parameters)
        )
        function = vars(self)[name] = prototype(self._address_of(f"vk{name}".encode()))
        return function

    def command(self, name: str, *arguments: object) -> Call:
        """Converting is most of a call's cost, so it is done once. The last arguments may come later."""
        converted = (
            _TYPES[code].from_param(argument)
            for code, argument in zip(FUNCTIONS[name][len("v p") :], arguments, strict=False)
        )
        return getattr(self, name), tuple(converted)


def created(doing: str, function: Any, *arguments: object) -> int:
    """The handle that a function writes through its last parameter."""
    handle = ctypes.c_uint64()
    check(function(*arguments, ctypes.byref(handle)) or 0, doing)
    return handle.value


def listed(element: Any, function: Any, *arguments: object) -> list[Any]:
    """The result of a function whose last parameters are a count and an array."""
    count = ctypes.c_uint32()
    check(function(*arguments, ctypes.byref(count), None) or 0, "listing devices")
    found = (element * count.value)(*(element() for _ in range(count.value)))
    check(function(*arguments, ctypes.byref(count), found) or 0, "listing devices")
    return list(found[: count.value])
