"""Starts Vulkan, and describes its devices."""

import ctypes
import functools
import re
import subprocess
import sys
from ctypes import byref

from gpurt import DeviceInfo, Error, RuntimeUnavailable
from gpurt.backend import ALIGNMENT, Missing
from gpurt.backend.device import DeviceKind
from gpurt.backend.fork_guard import once_per_process
from gpurt.backend.image import PLAIN_LIMITS
from gpurt.clc.spirv.interface import MOST_ITEMS
from gpurt_vulkan import api, scout, structs
from gpurt_vulkan.loader import library
from gpurt_vulkan.physical import Physical

_KINDS: dict[int, DeviceKind] = {  # The best first.
    api.PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: "gpu",
    api.PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: "gpu",
    api.PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: "gpu",
    api.PHYSICAL_DEVICE_TYPE_OTHER: "accelerator",
    api.PHYSICAL_DEVICE_TYPE_CPU: "cpu",
}

_SCOUT_SECONDS = 20


@functools.cache
def foreseen_kinds() -> tuple[DeviceKind, ...]:
    """Starting Vulkan loads every installed driver and layer, and some print or crash. So a child does it."""
    if getattr(sys, "frozen", False):  # The executable is then the program itself.
        return ("gpu",)
    command = [sys.executable, "-S", scout.__file__, library()._name]
    try:
        shown = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SCOUT_SECONDS, check=False
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ()
    return tuple(_KINDS[int(each)] for each in re.findall(rb"^device type (\d+)", shown, re.MULTILINE))


@once_per_process
def discover() -> tuple[dict[DeviceInfo, Physical], list[Missing]]:
    """The devices that work, and why others don't."""
    instance = _instance()
    vk = api.Functions.of_instance(instance)
    try:
        handles = api.listed(ctypes.c_void_p, vk.EnumeratePhysicalDevices, instance)
    except Error:  # The loader's answer where drivers are installed, and none has its hardware.
        handles = []
    if not handles:
        vk.DestroyInstance(instance, None)
        raise RuntimeUnavailable(
            "no Vulkan driver offers a device; install your GPU's, and see if vulkaninfo works"
        )
    usable, missing = [], []
    for handle in handles:
        properties = structs.PhysicalDeviceProperties()
        vk.GetPhysicalDeviceProperties(handle, byref(properties))
        physical = Physical(vk, handle) if properties.apiVersion >= api.API_VERSION_1_2 else None
        lacking = list(physical.lacks()) if physical else ["Vulkan 1.2"]
        if physical and not lacking:
            usable.append(physical)
        else:
            name = properties.deviceName.decode(errors="replace")
            reason = f"it lacks {', '.join(lacking)}; update its driver, or use another runtime"
            missing.append(Missing(f"vulkan ({name})", reason))
    usable.sort(key=lambda each: (list(_KINDS).index(each.properties["deviceType"]), each.name))
    return {_describe(index, each): each for index, each in enumerate(usable)}, missing


def _instance() -> int:
    application = structs.ApplicationInfo(pEngineName=b"gpurt", apiVersion=api.API_VERSION_1_2)
    info = structs.InstanceCreateInfo(pApplicationInfo=application)
    try:
        return api.created(
            "starting Vulkan", api.Functions.of_instance(None).CreateInstance, byref(info), None
        )
    except Error as error:
        raise RuntimeUnavailable(str(error)) from None


def _describe(index: int, physical: Physical) -> DeviceInfo:
    properties, limits, features = physical.properties, physical.limits, physical.features
    memory = physical.heap_size(physical.memory_types(api.MEMORY_PROPERTY_DEVICE_LOCAL_BIT)[0])
    largest = min(memory, properties["maxMemoryAllocationSize"], properties.get("maxBufferSize", memory))
    x, y, z = (min(most, MOST_ITEMS) for most in limits.maxComputeWorkGroupSize)
    return DeviceInfo(
        spec=f"vulkan:{index}",
        name=physical.name,
        kind=_KINDS[properties["deviceType"]],
        platform=f"Vulkan ({properties['driverName'].decode(errors='replace')})",
        driver=properties["driverInfo"].decode(errors="replace"),
        compute_units=physical.compute_units,
        max_work_group_size=min(limits.maxComputeWorkGroupInvocations, MOST_ITEMS),
        max_work_item_sizes=(x, y, z),
        local_memory=limits.maxComputeSharedMemorySize,
        global_memory=memory,
        max_allocation=largest - largest % ALIGNMENT - ALIGNMENT,
        sub_group_sizes=(features.sub_group_size,),
        features=features.names,
        matrix_shape=features.matrix_shape,
        matrix_lanes=features.sub_group_size if any(features.matrix_shape) else 0,
        **PLAIN_LIMITS,
    )
