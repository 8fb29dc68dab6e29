"""The devices that the reference runtime models. They set limits and features; they emulate no driver."""

from gpurt.device import FEATURES, DeviceInfo, DeviceKind

_KIB, _MIB, _GIB = 1 << 10, 1 << 20, 1 << 30
_SUB_GROUPS = frozenset({"sub_groups", "sub_group_shuffle"})


def _profile(
    key: str,
    name: str,
    *,
    units: int,
    items: tuple[int, int, int],
    local: int,
    memory: int,
    allocation: int,
    widths: tuple[int, ...],
    lacks: frozenset[str] = frozenset(),
    kind: DeviceKind = "gpu",
) -> DeviceInfo:
    return DeviceInfo(
        spec=f"reference:{key}",
        name=name,
        kind=kind,
        platform="gpurt reference",
        driver="numpy",
        compute_units=units,
        max_work_group_size=items[0],
        max_work_item_sizes=items,
        local_memory=local,
        global_memory=memory,
        max_allocation=allocation,
        sub_group_sizes=widths,
        features=frozenset(FEATURES) - lacks,
        simulated=True,
    )


# fmt: off
PROFILES = (
    _profile("default", "default model", units=1, items=(4096, 4096, 4096), local=_MIB,
             memory=64 * _GIB, allocation=16 * _GIB, widths=(4, 8, 16, 32, 64, 128), kind="cpu"),
    _profile("nvidia", "NVIDIA model", units=132, items=(1024, 1024, 64), local=48 * _KIB,
             memory=80 * _GIB, allocation=20 * _GIB, widths=(32,)),
    _profile("amd", "AMD model", units=104, items=(256, 256, 256), local=64 * _KIB,
             memory=64 * _GIB, allocation=16 * _GIB, widths=(64,)),
    _profile("intel", "Intel model", units=96, items=(512, 512, 512), local=64 * _KIB,
             memory=8 * _GIB, allocation=4 * _GIB, widths=(8, 16, 32), lacks=frozenset({"fp64"})),
    _profile("adreno", "Adreno model", units=2, items=(1024, 1024, 1024), local=32 * _KIB,
             memory=4 * _GIB, allocation=_GIB, widths=(64, 128),
             lacks=frozenset({"fp64", "int64_atomics", "sub_group_shuffle"})),
    _profile("mali", "Mali model", units=2, items=(384, 384, 384), local=32 * _KIB,
             memory=4 * _GIB, allocation=_GIB, widths=(8,), lacks=frozenset({"fp64", "sub_group_shuffle"})),
    _profile("minimal", "minimal model", units=1, items=(1, 1, 1), local=32 * _KIB,
             memory=512 * _MIB, allocation=128 * _MIB, widths=(), lacks=frozenset(FEATURES)),
)
# fmt: on


def sub_group_size(device: DeviceInfo) -> int:
    """The width for a kernel that requires none: the one nearest to 32."""
    return min(device.sub_group_sizes, key=lambda width: abs(width - 32), default=1)
