"""Arguments that don't fit the push constants. A GPU reads a uniform buffer far faster than other memory."""

from ctypes import byref, c_uint32, c_uint64, memmove
from typing import Any
from weakref import WeakKeyDictionary

from gpurt_vulkan import api, structs
from gpurt_vulkan.api import Call
from gpurt_vulkan.device import Device
from gpurt_vulkan.memory import Heap, Lease, Slab
from gpurt_vulkan.structs import array

_KIND = api.DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC
_ALIGNMENT = 256  # The most that a device may ask for.


class Uniforms:
    """The offset is given when a set is bound, so one serves all blocks of a size in a slab."""

    def __init__(self, device: Device, constants: Heap) -> None:
        self._device, self.constants = device, constants
        binding = structs.DescriptorSetLayoutBinding(
            descriptorType=_KIND, descriptorCount=1, stageFlags=api.SHADER_STAGE_COMPUTE_BIT
        )
        layout = device.create(self, "DescriptorSetLayout", bindingCount=1, pBindings=binding)
        self.layouts = array(c_uint64, layout)
        self._sets: WeakKeyDictionary[Slab, dict[int, Any]] = WeakKeyDictionary()

    def bound(self, pipeline_layout: int, contents: bytes) -> tuple[Call, Lease]:
        """The call that shows these bytes to a kernel, and the memory that must outlast it."""
        nbytes = len(contents) + -len(contents) % _ALIGNMENT
        block = self.constants.lease(nbytes + _ALIGNMENT)
        region = block.region.part(-block.region.offset % _ALIGNMENT, nbytes)
        memmove(region.host, contents, len(contents))
        sets = self._sets.setdefault(block.slab, {})
        if nbytes not in sets:
            sets[nbytes] = array(c_uint64, self._set(block.slab, nbytes))
        where = (api.PIPELINE_BIND_POINT_COMPUTE, pipeline_layout, 0)
        offsets = array(c_uint32, region.offset)
        return self._device.vk.command("CmdBindDescriptorSets", *where, 1, sets[nbytes], 1, offsets), block

    def _set(self, slab: Slab, nbytes: int) -> int:
        device, size = self._device, structs.DescriptorPoolSize(type=_KIND, descriptorCount=1)
        pool = device.create(slab, "DescriptorPool", maxSets=1, poolSizeCount=1, pPoolSizes=size)
        info = structs.DescriptorSetAllocateInfo(
            descriptorPool=pool, descriptorSetCount=1, pSetLayouts=self.layouts
        )
        handle = api.created(
            "passing arguments", device.vk.AllocateDescriptorSets, device.handle, byref(info)
        )
        window = structs.DescriptorBufferInfo(buffer=slab.whole.buffer, range=nbytes)
        write = structs.WriteDescriptorSet(
            dstSet=handle, descriptorCount=1, descriptorType=_KIND, pBufferInfo=window
        )
        device.vk.UpdateDescriptorSets(device.handle, 1, byref(write), 0, None)
        return handle
