"""Loads NVIDIA's driver, and describes its devices."""

from typing import NamedTuple

from cuda.bindings import driver

from gpurt import DeviceInfo, RuntimeUnavailable
from gpurt.backend import Missing
from gpurt.backend.fork_guard import once_per_process
from gpurt.backend.image import PLAIN_LIMITS
from gpurt.clc.cuda import features_of
from gpurt_cuda import nvrtc
from gpurt_cuda.errors import name_of

_OLDEST_DRIVER = (12, 5)  # The first with cuFuncGetParamInfo and cuCtxRecordEvent.


class Card(NamedTuple):
    ordinal: int
    architecture: int
    """The compute capability, as 90 for 9.0."""
    max_groups: tuple[int, int, int]


@once_per_process
def discover() -> tuple[dict[DeviceInfo, Card], list[Missing]]:
    """The devices that work, in the driver's order, and why others don't."""
    version = _start_driver()
    found, missing = {}, []
    for ordinal in range(driver.cuDeviceGetCount()[1]):
        device, card = _describe(ordinal, version)
        if card.architecture < min(nvrtc.architectures()):
            reason = f"NVRTC {nvrtc.version()[0]} no longer compiles for it; use the runtime opencl"
            missing.append(Missing(f"cuda ({device.name})", reason))
        else:
            found[device] = card
    return found, missing


def _start_driver() -> str:
    (status,) = driver.cuInit(0)
    if status:
        cure = "check nvidia-smi and CUDA_VISIBLE_DEVICES"
        if name_of(status) == "NOT_INITIALIZED":
            cure += '. If this is a fork of a process that used CUDA, start it with "spawn" instead'
        raise RuntimeUnavailable(f"NVIDIA's driver offers no GPU ({name_of(status)}); {cure}")
    number = driver.cuDriverGetVersion()[1]
    major, minor = number // 1000, number % 1000 // 10
    needed = max(_OLDEST_DRIVER, (nvrtc.version()[0], 0))
    if (major, minor) < needed:
        raise RuntimeUnavailable(
            f"NVIDIA's driver runs CUDA {major}.{minor}, and {needed[0]}.{needed[1]} is needed; "
            "update it, or use the runtime opencl"
        )
    return f"{major}.{minor}"


def _describe(ordinal: int, version: str) -> tuple[DeviceInfo, Card]:
    handle = driver.cuDeviceGet(ordinal)[1]

    def ask(name: str) -> int:
        attribute = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(driver.cuDeviceGetAttribute(attribute, handle)[1])

    def by_axis(name: str) -> tuple[int, int, int]:
        return ask(f"{name}_X"), ask(f"{name}_Y"), ask(f"{name}_Z")

    architecture = 10 * ask("COMPUTE_CAPABILITY_MAJOR") + ask("COMPUTE_CAPABILITY_MINOR")
    memory = driver.cuDeviceTotalMem(handle)[1]
    device = DeviceInfo(
        spec=f"cuda:{ordinal}",
        name=driver.cuDeviceGetName(256, handle)[1].partition(b"\0")[0].decode().strip(),
        kind="gpu",
        platform="CUDA",
        driver=version,
        compute_units=ask("MULTIPROCESSOR_COUNT"),
        max_work_group_size=ask("MAX_THREADS_PER_BLOCK"),
        max_work_item_sizes=by_axis("MAX_BLOCK_DIM"),
        local_memory=ask("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        global_memory=memory,
        max_allocation=memory,
        sub_group_sizes=(ask("WARP_SIZE"),),
        features=features_of(architecture),
        **PLAIN_LIMITS,
    )
    return device, Card(ordinal, architecture, by_axis("MAX_GRID_DIM"))
