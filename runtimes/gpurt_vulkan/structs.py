"""The structures of Vulkan's that this runtime uses, from one table.

A row is `Name sType: type field field[count]; ...`, and one with an `sType` starts with that and `pNext`.
Fields called `_` stand for runs that nothing here reads. Handles and sizes have 64 bits.
"""

import ctypes
import re
from typing import Any, ClassVar

_TABLE = """
ApplicationInfo 0: ptr pApplicationName; u32 applicationVersion; ptr pEngineName; u32 engineVersion apiVersion
InstanceCreateInfo 1: u32 flags; ptr pApplicationInfo; u32 enabledLayerCount; ptr ppEnabledLayerNames;
    u32 enabledExtensionCount; ptr ppEnabledExtensionNames
ExtensionProperties: char extensionName[256]; u32 specVersion
QueueFamilyProperties: u32 queueFlags queueCount timestampValidBits _[3]
MemoryType: u32 propertyFlags heapIndex
MemoryHeap: u64 size; u32 flags
PhysicalDeviceMemoryProperties: u32 memoryTypeCount; MemoryType memoryTypes[32]; u32 memoryHeapCount;
    MemoryHeap memoryHeaps[16]

PhysicalDeviceLimits: u32 _[8] maxPushConstantsSize maxMemoryAllocationCount _; u64 _[2];
    u32 _[38] maxComputeSharedMemorySize maxComputeWorkGroupCount[3] maxComputeWorkGroupInvocations
    maxComputeWorkGroupSize[3] _[13]; u64 _[4]; u32 _[22]; f32 timestampPeriod; u32 _[12]; u64 _[3]
PhysicalDeviceProperties: u32 apiVersion driverVersion vendorID deviceID deviceType; char deviceName[256];
    u8 pipelineCacheUUID[16]; PhysicalDeviceLimits limits; u32 _[5]
PhysicalDeviceProperties2 1000059001: PhysicalDeviceProperties properties
PhysicalDeviceVulkan11Properties 50: u32 _[12] subgroupSize subgroupSupportedStages
    subgroupSupportedOperations _[6]; u64 maxMemoryAllocationSize
PhysicalDeviceDriverProperties 1000196000: u32 driverID; char driverName[256] driverInfo[256]; u32 _
PhysicalDeviceFloatControlsProperties 1000197000: u32 denormBehaviorIndependence roundingModeIndependence
    shaderSignedZeroInfNanPreserveFloat16 shaderSignedZeroInfNanPreserveFloat32
    shaderSignedZeroInfNanPreserveFloat64 shaderDenormPreserveFloat16 shaderDenormPreserveFloat32
    shaderDenormPreserveFloat64 _[3] shaderRoundingModeRTEFloat16 shaderRoundingModeRTEFloat32
    shaderRoundingModeRTEFloat64 _[3]
PhysicalDeviceSubgroupSizeControlProperties 1000225000: u32 minSubgroupSize maxSubgroupSize
    maxComputeWorkgroupSubgroups requiredSubgroupSizeStages
PhysicalDeviceMaintenance4Properties 1000413001: u64 maxBufferSize
PhysicalDeviceShaderSMBuiltinsPropertiesNV 1000154001: u32 shaderSMCount _
PhysicalDeviceShaderCorePropertiesAMD 1000185000: u32 shaderEngineCount shaderArraysPerEngineCount
    computeUnitsPerShaderArray _[11]
CooperativeMatrixPropertiesKHR 1000506001: u32 MSize NSize KSize AType BType CType ResultType
    saturatingAccumulation scope

PhysicalDeviceFeatures: u32 _[39] shaderFloat64 shaderInt64 shaderInt16 _[13]
PhysicalDeviceFeatures2 1000059000: PhysicalDeviceFeatures features
PhysicalDeviceVulkan11Features 49: u32 storageBuffer16BitAccess _[11]
PhysicalDeviceVulkan12Features 51: u32 _[2] storageBuffer8BitAccess _[2] shaderBufferInt64Atomics
    shaderSharedInt64Atomics shaderFloat16 shaderInt8 _[22] scalarBlockLayout _[2] shaderSubgroupExtendedTypes
    _[2] timelineSemaphore bufferDeviceAddress _[2] vulkanMemoryModel _[4]
    subgroupBroadcastDynamicId
PhysicalDeviceSubgroupSizeControlFeatures 1000225002: u32 subgroupSizeControl computeFullSubgroups
PhysicalDeviceShaderFmaFeaturesKHR 1000579000: u32 shaderFmaFloat16 shaderFmaFloat32 shaderFmaFloat64
PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR 1000336000: u32 workgroupMemoryExplicitLayout
    workgroupMemoryExplicitLayoutScalarBlockLayout workgroupMemoryExplicitLayout8BitAccess
    workgroupMemoryExplicitLayout16BitAccess
PhysicalDeviceCooperativeMatrixFeaturesKHR 1000506000: u32 cooperativeMatrix _

DeviceQueueCreateInfo 2: u32 flags queueFamilyIndex queueCount; ptr pQueuePriorities
DeviceCreateInfo 3: u32 flags queueCreateInfoCount; ptr pQueueCreateInfos; u32 _; ptr _;
    u32 enabledExtensionCount; ptr ppEnabledExtensionNames pEnabledFeatures

BufferCreateInfo 12: u32 flags; u64 size; u32 usage sharingMode queueFamilyIndexCount; ptr pQueueFamilyIndices
MemoryRequirements: u64 size alignment; u32 memoryTypeBits
MemoryAllocateInfo 5: u64 allocationSize; u32 memoryTypeIndex
MemoryAllocateFlagsInfo 1000060000: u32 flags deviceMask
BufferDeviceAddressInfo 1000244001: u64 buffer
BufferCopy: u64 srcOffset dstOffset size
MemoryBarrier 46: u32 srcAccessMask dstAccessMask

SemaphoreCreateInfo 9: u32 flags
SemaphoreTypeCreateInfo 1000207002: u32 semaphoreType; u64 initialValue
SemaphoreWaitInfo 1000207004: u32 flags semaphoreCount; ptr pSemaphores pValues
TimelineSemaphoreSubmitInfo 1000207003: u32 waitSemaphoreValueCount; ptr pWaitSemaphoreValues;
    u32 signalSemaphoreValueCount; ptr pSignalSemaphoreValues
SubmitInfo 4: u32 waitSemaphoreCount; ptr pWaitSemaphores pWaitDstStageMask; u32 commandBufferCount;
    ptr pCommandBuffers; u32 signalSemaphoreCount; ptr pSignalSemaphores
CommandPoolCreateInfo 39: u32 flags queueFamilyIndex
CommandBufferAllocateInfo 40: u64 commandPool; u32 level commandBufferCount
CommandBufferInheritanceInfo 41: u64 _[5]
CommandBufferBeginInfo 42: u32 flags; ptr pInheritanceInfo
QueryPoolCreateInfo 11: u32 flags queryType queryCount pipelineStatistics

DescriptorSetLayoutBinding: u32 binding descriptorType descriptorCount stageFlags; ptr pImmutableSamplers
DescriptorSetLayoutCreateInfo 32: u32 flags bindingCount; ptr pBindings
DescriptorPoolSize: u32 type descriptorCount
DescriptorPoolCreateInfo 33: u32 flags maxSets poolSizeCount; ptr pPoolSizes
DescriptorSetAllocateInfo 34: u64 descriptorPool; u32 descriptorSetCount; ptr pSetLayouts
DescriptorBufferInfo: u64 buffer offset range
WriteDescriptorSet 35: u64 dstSet; u32 dstBinding dstArrayElement descriptorCount descriptorType;
    ptr pImageInfo pBufferInfo pTexelBufferView

ShaderModuleCreateInfo 16: u32 flags; u64 codeSize; ptr pCode
PushConstantRange: u32 stageFlags offset size
PipelineLayoutCreateInfo 30: u32 flags setLayoutCount; ptr pSetLayouts; u32 pushConstantRangeCount;
    ptr pPushConstantRanges
PipelineCacheCreateInfo 17: u32 flags; u64 initialDataSize; ptr pInitialData
SpecializationMapEntry: u32 constantID offset; u64 size
SpecializationInfo: u32 mapEntryCount; ptr pMapEntries; u64 dataSize; ptr pData
PipelineShaderStageRequiredSubgroupSizeCreateInfo 1000225001: u32 requiredSubgroupSize
PipelineShaderStageCreateInfo 18: u32 flags stage; u64 module; ptr pName pSpecializationInfo
ComputePipelineCreateInfo 29: u32 flags; PipelineShaderStageCreateInfo stage; u64 layout basePipelineHandle;
    u32 basePipelineIndex
"""


class Struct(ctypes.Structure):
    """A pointer field takes a structure, an array or bytes, and keeps that alive."""

    type_number: ClassVar[int | None]
    pointers: ClassVar[frozenset[str]]

    def __init__(self, **fields: object) -> None:
        if self.type_number is not None:
            self.sType = self.type_number
        self.kept = []
        for name, value in fields.items():
            self.kept.append(value)
            if name in self.pointers and value is not None:
                start: Any = ctypes.byref(value) if isinstance(value, Struct) else value
                value = ctypes.cast(start, ctypes.c_void_p).value
            setattr(self, name, value)

    def named(self) -> dict[str, Any]:
        """The fields that the table names."""
        names = (field[0] for field in self._fields_)
        return {name: getattr(self, name) for name in names if name not in ("_", "sType", "pNext")}


_SCALARS: dict[str, Any] = {
    "char": ctypes.c_char,
    "u8": ctypes.c_uint8,
    "u32": ctypes.c_uint32,
    "u64": ctypes.c_uint64,
    "f32": ctypes.c_float,
    "ptr": ctypes.c_void_p,
}

STRUCTS: dict[str, Any] = {}


def _define(name: str, number: str, members: str) -> None:
    fields = []
    for kind, *names in map(
        str.split, (f"u32 sType; ptr pNext; {members}" if number else members).split(";")
    ):
        element = _SCALARS.get(kind) or STRUCTS[kind]
        for field, count in re.findall(r"(\w+)(?:\[(\d+)\])?", " ".join(names)):
            fields.append((field, element * int(count) if count else element))
    pointers = frozenset(field for field, element in fields if element is ctypes.c_void_p)
    traits = {"_fields_": fields, "type_number": int(number) if number else None, "pointers": pointers}
    STRUCTS[name] = type(name, (Struct,), traits)


for _row in re.findall(r"^(\w+) ?(\d*):(.*(?:\n .*)*)", _TABLE, re.MULTILINE):
    _define(*_row)


def __getattr__(name: str) -> Any:
    try:
        return STRUCTS[name]
    except KeyError:
        raise AttributeError(name) from None


def array(element: Any, *values: object) -> Any:
    return (element * len(values))(*values)
