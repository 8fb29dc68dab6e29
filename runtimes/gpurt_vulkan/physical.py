"""What a physical device has, and which parts of that a runtime switches on."""

import os
from collections.abc import Iterator
from ctypes import byref
from functools import cached_property
from typing import Any

from gpurt.clc.spirv.interface import Features
from gpurt_vulkan import api, structs

_ESSENTIAL = (
    "bufferDeviceAddress",
    "shaderInt8",
    "shaderInt16",
    "shaderInt64",
    "shaderSubgroupExtendedTypes",
    "storageBuffer8BitAccess",
    "storageBuffer16BitAccess",
    "timelineSemaphore",
    "vulkanMemoryModel",
)
_SUB_GROUP_OPERATIONS = {
    "basic": api.SUBGROUP_FEATURE_BASIC_BIT,
    "vote": api.SUBGROUP_FEATURE_VOTE_BIT,
    "arithmetic": api.SUBGROUP_FEATURE_ARITHMETIC_BIT,
    "ballot": api.SUBGROUP_FEATURE_BALLOT_BIT,
    "shuffle": api.SUBGROUP_FEATURE_SHUFFLE_BIT,
}

# The structures to ask for, less `PhysicalDevice`, each with the extension that it needs.
_FEATURES = {
    "Vulkan11Features": None,
    "Vulkan12Features": None,
    "SubgroupSizeControlFeatures": "VK_EXT_subgroup_size_control",
    "ShaderFmaFeaturesKHR": "VK_KHR_shader_fma",
    "WorkgroupMemoryExplicitLayoutFeaturesKHR": "VK_KHR_workgroup_memory_explicit_layout",
    "CooperativeMatrixFeaturesKHR": "VK_KHR_cooperative_matrix",
}
_PROPERTIES = {
    "Vulkan11Properties": None,
    "DriverProperties": None,
    "FloatControlsProperties": None,
    "SubgroupSizeControlProperties": "VK_EXT_subgroup_size_control",
    "Maintenance4Properties": "VK_KHR_maintenance4",
    "ShaderSMBuiltinsPropertiesNV": "VK_NV_shader_sm_builtins",
    "ShaderCorePropertiesAMD": "VK_AMD_shader_core_properties",
}
# With the first, times from two queues can be compared. A device that has the second must have it enabled.
_PLAIN_EXTENSIONS = ("VK_EXT_calibrated_timestamps", "VK_KHR_portability_subset")

_FIRST_SOUND_LAVAPIPE = 26
_LEAST_PUSH_BYTES = 128
_FEW_GROUPS = 1000
_MATRIX_SIDES, _LEAST_MATRIX_LANES = frozenset((8, 16)), 8
_GUESSED_COMPUTE_UNITS = 16


def _merits(family: Any) -> tuple[bool, ...]:
    """Of a family of queues. Those that can draw take turns with each other, and with the display."""
    return (
        family.timestampValidBits > 0,
        family.queueCount > 1,
        not family.queueFlags & api.QUEUE_GRAPHICS_BIT,
    )


class Physical:
    """A device of Vulkan 1.2 or later.

    `$_GPURT_VULKAN_WITHOUT` lets tests see a lesser one. It lists features and extensions by Vulkan's names,
    and may add `mapping`, `reductions`, `push_constants` and `groups`, for detours and low limits.
    """

    def __init__(self, vk: api.Functions, handle: int) -> None:
        self.vk, self.handle = vk, handle
        self.without = frozenset(os.environ.get("_GPURT_VULKAN_WITHOUT", "").replace(",", " ").split())
        listed = api.listed(structs.ExtensionProperties, vk.EnumerateDeviceExtensionProperties, handle, None)
        self._offered = {each.extensionName.decode() for each in listed} - self.without
        self.extensions = self._offered & {*filter(None, _FEATURES.values()), *_PLAIN_EXTENSIONS}

        chain = self._chain("Properties2", _PROPERTIES)
        vk.GetPhysicalDeviceProperties2(handle, byref(chain[0]))
        self.properties = {
            key: value for each in (chain[0].properties, *chain) for key, value in each.named().items()
        }
        self.limits = self.properties["limits"]
        self.name: str = self.properties["deviceName"].decode(errors="replace")

        chain = self._chain("Features2", _FEATURES)
        vk.GetPhysicalDeviceFeatures2(handle, byref(chain[0]))
        present = (key for each in (chain[0].features, *chain[1:]) for key, on in each.named().items() if on)
        self.enabled = frozenset(present) - self.without

        self._memory = structs.PhysicalDeviceMemoryProperties()
        vk.GetPhysicalDeviceMemoryProperties(handle, byref(self._memory))
        families = api.listed(
            structs.QueueFamilyProperties, vk.GetPhysicalDeviceQueueFamilyProperties, handle
        )
        computing = [pair for pair in enumerate(families) if pair[1].queueFlags & api.QUEUE_COMPUTE_BIT]
        self.family: Any
        self.family_index, self.family = max(
            computing,
            key=lambda pair: _merits(pair[1]),
            default=(0, None),
        )

    def lacks(self) -> Iterator[str]:
        """The essential things that it does not have."""
        properties = self.properties
        yield from (name for name in _ESSENTIAL if name not in self.enabled)
        computes = properties["subgroupSupportedStages"] & api.SHADER_STAGE_COMPUTE_BIT
        for name, bit in _SUB_GROUP_OPERATIONS.items():
            if not (computes and properties["subgroupSupportedOperations"] & bit):
                yield f"the {name} operations of sub-groups"
        if self.family is None:
            yield "a queue for compute"
        if properties["driverID"] == api.DRIVER_ID_MESA_LLVMPIPE and (
            properties["driverVersion"] >> 22 < _FIRST_SOUND_LAVAPIPE
        ):
            yield f"long loops (lavapipe 22 silently ends them early; {_FIRST_SOUND_LAVAPIPE} is needed)"

    @cached_property
    def features(self) -> Features:
        has = self.enabled.issuperset
        layout = "workgroupMemoryExplicitLayout"
        is_nvidias = self.properties["driverID"] == api.DRIVER_ID_NVIDIA_PROPRIETARY
        rounding = self._widths("RoundingModeRTE", self.properties["roundingModeIndependence"])
        return Features(
            float16=has({"shaderFloat16"}),
            float64=has({"shaderFloat64"}),
            int64_atomics=has({"shaderBufferInt64Atomics", "shaderSharedInt64Atomics"}),
            explicit_layout=has({layout, f"{layout}8BitAccess", f"{layout}16BitAccess"}),
            sub_group_size=self.properties["subgroupSize"],
            push_constant_bytes=_LEAST_PUSH_BYTES
            if "push_constants" in self.without
            else self.limits.maxPushConstantsSize,
            loads_without_lanes=self.properties["driverID"] == api.DRIVER_ID_MESA_LLVMPIPE,
            breaks_reductions=is_nvidias or "reductions" in self.without,
            undoes_rounding=is_nvidias,
            preserves_denormals=self._widths("DenormPreserve", self.properties["denormBehaviorIndependence"]),
            preserves_specials=self._widths("SignedZeroInfNanPreserve"),
            # NVIDIA's rounds floats so in any case. If it is asked to, it divides them exactly, and slowly.
            rounds_to_even=rounding - {32} if is_nvidias else rounding,
            fused=frozenset(bits for bits in (16, 32, 64) if has({f"shaderFmaFloat{bits}"})),
            always_fuses=is_nvidias,
            matrix_shape=self._matrix_shape(),
        )

    @property
    def identity(self) -> str:
        """All that the driver's machine code depends on."""
        numbers = [self.properties[name] for name in ("vendorID", "deviceID", "driverVersion")]
        return repr((numbers, bytes(self.properties["pipelineCacheUUID"]).hex(), sorted(self.enabled)))

    @property
    def max_groups(self) -> tuple[int, ...]:
        return (_FEW_GROUPS,) * 3 if "groups" in self.without else tuple(self.limits.maxComputeWorkGroupCount)

    @property
    def compute_units(self) -> int:
        """Vulkan has no such number. Two vendors' extensions give it."""
        get = self.properties.get
        if self.properties["deviceType"] == api.PHYSICAL_DEVICE_TYPE_CPU:
            return os.cpu_count() or 1
        arrays = get("shaderEngineCount", 0) * get("shaderArraysPerEngineCount", 0)
        return int(
            get("shaderSMCount") or arrays * get("computeUnitsPerShaderArray", 0) or _GUESSED_COMPUTE_UNITS
        )

    def can_fix_sub_groups(self, items: int) -> bool:
        """Whether a pipeline with work-groups of this size may demand sub-groups of `subgroupSize`."""
        properties = self.properties
        return bool(
            "subgroupSizeControl" in self.enabled
            and properties["requiredSubgroupSizeStages"] & api.SHADER_STAGE_COMPUTE_BIT
            and items <= properties["maxComputeWorkgroupSubgroups"] * properties["subgroupSize"]
        )

    def memory_types(self, wanted: int) -> list[int]:
        """Those with these properties. The driver lists the plainer and the faster first."""
        types = self._memory.memoryTypes[: self._memory.memoryTypeCount]
        return [index for index, each in enumerate(types) if each.propertyFlags & wanted == wanted]

    def heap_size(self, memory_type: int) -> int:
        return int(self._memory.memoryHeaps[self._memory.memoryTypes[memory_type].heapIndex].size)

    def feature_chain(self) -> Any:
        """What switches on the features of `enabled`, and no others."""
        chain = self._chain("Features2", _FEATURES)
        for each in (chain[0].features, *chain[1:]):
            for name in each.named():
                setattr(each, name, name in self.enabled)
        return chain[0]

    def _chain(self, head: str, links: dict[str, str | None]) -> list[Any]:
        names = [head, *(name for name, extension in links.items() if extension in (None, *self._offered))]
        chain: list[Any] = []
        for name in reversed(names):
            chain.insert(0, structs.STRUCTS[f"PhysicalDevice{name}"](pNext=chain[0] if chain else None))
        return chain

    def _matrix_shape(self) -> tuple[int, int, int]:
        """The largest that `<gpurt/cooperative.h>` allows, or zeros."""
        needed = {"cooperativeMatrix", "shaderFloat16", "computeFullSubgroups"}
        if not needed <= self.enabled or self.properties["subgroupSize"] < _LEAST_MATRIX_LANES:
            return 0, 0, 0
        ask = self.vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR
        shapes = [
            (each.MSize, each.NSize, each.KSize)
            for each in api.listed(structs.CooperativeMatrixPropertiesKHR, ask, self.handle)
            if each.AType == each.BType == api.COMPONENT_TYPE_FLOAT16_KHR
            and each.CType == each.ResultType == api.COMPONENT_TYPE_FLOAT32_KHR
            and each.scope == api.SCOPE_SUBGROUP_KHR
            and not each.saturatingAccumulation
        ]
        return max(filter(_MATRIX_SIDES.issuperset, shapes), default=(0, 0, 0))

    def _widths(
        self, mode: str, independence: int = api.SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL
    ) -> frozenset[int]:
        """The widths of float that may be given a mode. Some devices tie widths together."""
        able = {bits for bits in (16, 32, 64) if self.properties[f"shader{mode}Float{bits}"]}
        tied = {
            api.SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY: {16, 64},
            api.SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE: {16, 32, 64},
        }.get(independence, set())
        return frozenset(able - tied)
