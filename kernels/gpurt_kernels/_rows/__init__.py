"""The operations over a last axis: rmsnorm, layernorm and softmax. `out` may be exactly x."""

from functools import partial
from pathlib import Path

from gpurt import ArgumentError, Buffer, DeviceInfo, Kernel, Variant, operation
from gpurt_kernels._accuracy import flops_per_element
from gpurt_kernels._launching import (
    are_aligned,
    build,
    ceil_div,
    is_serial,
    launch_groups,
    launch_tasks,
    power_of_two,
)
from gpurt_kernels._operands import LAYER_FLOATS, as_float32, result_buffer
from gpurt_kernels._rows import cases, definition

_SERIAL, _GROUPS = (Path(__file__).with_name(f"{name}.cl") for name in ("serial", "groups"))
_CHUNK = 256
_LEAST_TRIMMED = 2048
"""From this length on, softmax takes the aligned middle of a ragged row apart from its ends."""
_SPACED_TEAM, _SPACED_SHARE = 8, 4
"""A spaced row gets up to so many members of so many elements, so that its stores fill whole sectors."""
_LONGEST_ROW = 2**31 - 2**16  # Kernels count columns in `int`, up to the end of the last round.

TEAMS = Variant(
    "teams",
    kinds=("gpu",),
    features=frozenset({"shuffle"}),
    work_group_size=128,
    parameters={"GROUP": 128, "TEAMS": 1},
)
SERIAL = Variant("serial", kinds=("cpu",))
PORTABLE = Variant("portable", local_memory=4 * 1024, parameters={"GROUP": 1024, "TEAMS": 0})
VARIANTS = (TEAMS, SERIAL, PORTABLE)

_operation = partial(operation, traffic=definition.traffic, variants=VARIANTS, dtypes=LAYER_FLOATS)


@_operation(
    definition.rmsnorm,
    cases.RMSNORM,
    large_cases=cases.LARGE_RMSNORM,
    bound=definition.rmsnorm_bound,
    flops=flops_per_element(4),
)
def rmsnorm(
    x: Buffer, weight: Buffer, eps: float = 1e-6, *, out: Buffer | None = None, variant: str | None = None
) -> Buffer:
    """x / sqrt(mean(x^2) + eps) * weight, over the last axis."""
    return _run("rmsnorm", x, {"weight": weight}, (_as_eps(eps),), out, variant)


@_operation(
    definition.layernorm,
    cases.LAYERNORM,
    large_cases=cases.LARGE_LAYERNORM,
    bound=definition.layernorm_bound,
    flops=flops_per_element(7),
)
def layernorm(
    x: Buffer,
    weight: Buffer,
    bias: Buffer,
    eps: float = 1e-5,
    *,
    out: Buffer | None = None,
    variant: str | None = None,
) -> Buffer:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis."""
    vectors = {"weight": weight, "bias": bias}
    return _run("layernorm", x, vectors, (_as_eps(eps),), out, variant)


@_operation(
    definition.softmax,
    cases.SOFTMAX,
    large_cases=cases.LARGE_SOFTMAX,
    bound=definition.softmax_bound,
    flops=flops_per_element(5),
)
def softmax(x: Buffer, *, out: Buffer | None = None, variant: str | None = None) -> Buffer:
    """exp(x) / sum(exp(x)) over the last axis. x may hold -inf, and values of any size."""
    return _run("softmax", x, {}, (), out, variant)


def _as_eps(eps: float) -> float:
    value = as_float32("eps", eps)
    if not value >= 0:
        raise ArgumentError(f"eps is {eps}; it must be 0 or more")
    return value


def _run(
    name: str,
    x: Buffer,
    vectors: dict[str, Buffer],
    numbers: tuple[float, ...],
    out: Buffer | None,
    variant: str | None,
) -> Buffer:
    if not x.ndim or x.shape[-1] > _LONGEST_ROW:
        raise ArgumentError(f"x has shape {x.shape}; it needs a last axis of at most {_LONGEST_ROW}")
    runtime, row = x.runtime, x.shape[-1:]
    for role, vector in vectors.items():
        if vector.shape != row:
            raise ArgumentError(f"{role} has shape {vector.shape}; it must be {row}, as a row of x")
    out = result_buffer(out, x.shape, in_place=True, x=x, **vectors)

    # The types of operands that a kernel lacks repeat another's, so that the three share programs.
    weight = vectors.get("weight", x)
    types = {
        "x": x.dtype,
        "weight": weight.dtype,
        "bias": vectors.get("bias", weight).dtype,
        "out": out.dtype,
    }
    rows, n = (x.size // row[0], row[0]) if x.size else (0, 0)
    is_trimmed = name == "softmax" and n >= _LEAST_TRIMMED and runtime.device.max_work_group_size >= 16
    spaced = not are_aligned(x, out, *vectors.values()) or (n % 8 > 0 and not is_trimmed)
    # Spaced vectors take more registers, and so do floats, which are best spread over more work-items.
    kept = 2 if spaced or (x.dtype.itemsize == 4 and n <= 4096) else 4
    if is_serial(runtime.device) and variant == PORTABLE.name:
        spaced, kept = True, 1  # A CPU's driver builds slowly, so it gets one small form for any row.
    team, lanes = power_of_two(ceil_div(n, 8 * kept)), min(runtime.device.sub_group_sizes, default=0)
    chosen = _choose(name, runtime.device, variant, team <= lanes and (spaced or n % 8 == 0))
    operands = (x, *vectors.values(), *numbers, out)
    if chosen.name == SERIAL.name:
        launch_tasks(build(runtime, _SERIAL, **types).kernel(name), rows, n, *operands, vectors=n // 4)
        return out

    kernel = build(runtime, _GROUPS, {**chosen.parameters, "KEPT": kept, "SPACED": spaced}, **types).kernel(
        name
    )
    if chosen.name == TEAMS.name:
        group = TEAMS.work_group_size
        held = (
            max(team, min(power_of_two(ceil_div(n, _SPACED_SHARE)), _SPACED_TEAM, lanes)) if spaced else team
        )
        groups = ceil_div(rows * held, group)
    else:
        group, groups = _group_size(runtime.device, kernel, ceil_div(n, _CHUNK * kept)), rows
        group = (
            max(group, 16) if is_trimmed else group
        )  # If the kernel allows fewer, the call is planned again.
        held = min(ceil_div(n, _CHUNK) if spaced else (n - 14 * (n % 8 > 0)) // _CHUNK, group // 32 * kept)
    launch_groups(kernel, groups, group, rows, n, held, *operands)
    return out


def _choose(operation: str, device: DeviceInfo, name: str | None, short: bool) -> Variant:
    """If teams are named, but can't hold a row, they leave it to the best variant that can."""
    if short:
        return Variant.choose(VARIANTS, device, name, tuned=(operation, "short rows"))
    if name is not None and (named := Variant.choose(VARIANTS, device, name)).name != TEAMS.name:
        return named
    return Variant.choose((SERIAL, PORTABLE), device, tuned=(operation, "long rows"))


def _group_size(device: DeviceInfo, kernel: Kernel, runs: int) -> int:
    """32 work-items for each run. A CPU's driver would compile again for each size, so it gets one."""
    wanted = 64 if device.kind == "cpu" else 32 * max(runs, 1)
    return min(
        wanted, PORTABLE.parameters["GROUP"], kernel.max_work_group_size, device.max_work_item_sizes[0]
    )
