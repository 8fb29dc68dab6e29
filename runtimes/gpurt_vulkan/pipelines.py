"""A kernel's pipelines: the driver compiles one for each local size and amount of local memory."""

import ctypes
import hashlib
import math
import struct
from collections.abc import Callable
from ctypes import byref
from functools import partial
from typing import NamedTuple

from gpurt import BuildError, DeviceError, UnsupportedError
from gpurt.clc.spirv.interface import DYNAMIC_LOCAL_ID, ENTRY_POINT, LOCAL_SIZE_IDS, Entry
from gpurt.grid import Axes
from gpurt_vulkan import api, structs
from gpurt_vulkan.device import Device
from gpurt_vulkan.uniforms import Uniforms

_IDS = (*LOCAL_SIZE_IDS, DYNAMIC_LOCAL_ID)
_EMPTY_CACHE_BYTES = 32
_SAFE_PRIVATE_BYTES = (
    8192  # Vulkan tells of no limit. NVIDIA's driver takes this much, and not twice as much.
)


class Disk(NamedTuple):
    get: Callable[[str], bytes | None]
    put: Callable[[str, bytes], None]


class _Cache:
    """The driver's machine code for one pipeline, on its way from or to the disk."""

    def __init__(self, device: Device, data: bytes | None) -> None:
        self._device = device
        self.handle = device.create(
            self, "PipelineCache", initialDataSize=len(data or b""), pInitialData=data
        )

    def data(self) -> bytes:
        device, size = self._device, ctypes.c_uint64()
        read = partial(device.vk.GetPipelineCacheData, device.handle, self.handle, byref(size))
        device.check(read(None), "saving a pipeline")
        data = ctypes.create_string_buffer(size.value)
        device.check(read(data), "saving a pipeline")
        return data.raw[: size.value]


class Pipelines:
    def __init__(self, device: Device, disk: Disk, uniforms: Uniforms, name: str, entry: Entry) -> None:
        self._device, self._disk, self._name = device, disk, name
        self._private_memory = entry.private_memory
        self._made: dict[tuple[int, ...], int] = {}
        self._identity = f"{device.physical.identity} {hashlib.sha256(entry.code).hexdigest()}"
        words = (ctypes.c_uint32 * (len(entry.code) // 4)).from_buffer_copy(entry.code)
        self._module = device.create(self, "ShaderModule", codeSize=len(entry.code), pCode=words)
        pushed = structs.PushConstantRange(stageFlags=api.SHADER_STAGE_COMPUTE_BIT, size=entry.push_bytes)
        self.layout = device.create(
            self,
            "PipelineLayout",
            setLayoutCount=int(entry.argument_bytes > 0),
            pSetLayouts=uniforms.layouts,
            pushConstantRangeCount=int(entry.push_bytes > 0),
            pPushConstantRanges=pushed,
        )

    def get(self, local_size: Axes, local_bytes: int) -> int:
        if (constants := (*local_size, local_bytes)) not in self._made:
            stored = self._disk.get(key := f"{self._identity} {constants}")
            cache = _Cache(self._device, stored)
            self._made[constants] = self._compile(constants, cache)
            if stored is None and len(data := cache.data()) > _EMPTY_CACHE_BYTES:
                self._disk.put(key, data)
        return self._made[constants]

    def _compile(self, constants: tuple[int, ...], cache: _Cache) -> int:
        device, physical = self._device, self._device.physical
        places = (
            structs.SpecializationMapEntry(constantID=each, offset=4 * i, size=4)
            for i, each in enumerate(_IDS)
        )
        values = struct.pack(f"={len(_IDS)}I", *constants)
        specialization = structs.SpecializationInfo(
            mapEntryCount=len(_IDS),
            pMapEntries=structs.array(structs.SpecializationMapEntry, *places),
            dataSize=len(values),
            pData=values,
        )
        # Without these, a driver may run narrower sub-groups than it reports. Full ones need whole rows.
        width = physical.properties["subgroupSize"]
        full = "computeFullSubgroups" in physical.enabled and constants[0] % width == 0
        fixed = structs.PipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=width)
        stage = structs.PipelineShaderStageCreateInfo(
            pNext=fixed if physical.can_fix_sub_groups(math.prod(constants[: len(LOCAL_SIZE_IDS)])) else None,
            flags=api.PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT * full,
            stage=api.SHADER_STAGE_COMPUTE_BIT,
            module=self._module,
            pName=ENTRY_POINT.encode(),
            pSpecializationInfo=specialization,
        )
        info = structs.ComputePipelineCreateInfo(stage=stage, layout=self.layout)
        create = partial(device.vk.CreateComputePipelines, device.handle, cache.handle, 1, byref(info), None)
        try:
            handle = api.created(f"compiling kernel '{self._name}'", create)
        except DeviceError as error:
            if self._private_memory > _SAFE_PRIVATE_BYTES:
                raise UnsupportedError(
                    f"kernel '{self._name}' has {self._private_memory:,} bytes of private variables, and the "
                    f"driver refused it; keep them under {_SAFE_PRIVATE_BYTES:,}, or use another runtime",
                    feature="private memory",
                ) from None
            raise BuildError(str(error)) from None
        device.at_end(self, partial(device.vk.DestroyPipeline, device.handle, handle, None))
        return handle
