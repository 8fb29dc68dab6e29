"""The operations over a last axis: rmsnorm, layernorm and softmax. `out` may be exactly x."""

from pathlib import Path

from gpurt import After, ArgumentError, Buffer, Op, Queue, Variant
from gpurt_kernels._accuracy import flops_per_element
from gpurt_kernels._launching import build, strided_grid
from gpurt_kernels._operands import FLOATS, as_float32, check_operands, result_buffer
from gpurt_kernels._rows import cases, definition
from gpurt_kernels._tasks import are_aligned

_SOURCE = Path(__file__).with_name("rows.cl")
_LONGEST_ROW = 2**31 - 2**16  # Kernels count columns in `int`, up to the end of the last round.


def _variant(name: str, kinds: tuple[str, ...], group: int, kept: int) -> Variant:
    return Variant(
        name,
        kinds=kinds,
        work_group_size=group,
        local_memory=4 * group,
        parameters={"GROUP": group, "KEPT": kept},
    )


PORTABLE = _variant("portable", (), 64, 1)
VARIANTS = (_variant("registers", ("gpu",), 256, 2), _variant("serial", ("cpu",), 1, 1), PORTABLE)


def _rmsnorm(
    x: Buffer,
    weight: Buffer,
    eps: float = 1e-6,
    *,
    out: Buffer | None = None,
    queue: Queue | None = None,
    after: After = (),
    variant: str | None = None,
) -> Buffer:
    """x / sqrt(mean(x^2) + eps) * weight, over the last axis."""
    return _run("rmsnorm", x, {"weight": weight}, (_as_eps("rmsnorm", eps),), out, queue, after, variant)


def _layernorm(
    x: Buffer,
    weight: Buffer,
    bias: Buffer,
    eps: float = 1e-5,
    *,
    out: Buffer | None = None,
    queue: Queue | None = None,
    after: After = (),
    variant: str | None = None,
) -> Buffer:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis."""
    vectors = {"weight": weight, "bias": bias}
    return _run("layernorm", x, vectors, (_as_eps("layernorm", eps),), out, queue, after, variant)


def _softmax(
    x: Buffer,
    *,
    out: Buffer | None = None,
    queue: Queue | None = None,
    after: After = (),
    variant: str | None = None,
) -> Buffer:
    """exp(x) / sum(exp(x)) over the last axis. x may hold -inf, and values of any size."""
    return _run("softmax", x, {}, (), out, queue, after, variant)


def _as_eps(name: str, eps: float) -> float:
    value = as_float32(name, "eps", eps)
    if not value >= 0:
        raise ArgumentError(f"{name}: eps is {eps}; it must be 0 or more")
    return value


def _run(
    name: str,
    x: Buffer,
    vectors: dict[str, Buffer],
    numbers: tuple[float, ...],
    out: Buffer | None,
    queue: Queue | None,
    after: After,
    variant: str | None,
) -> Buffer:
    check_operands(name, FLOATS, out, x=x, **vectors)
    if not x.ndim or x.shape[-1] > _LONGEST_ROW:
        raise ArgumentError(f"{name}: x has shape {x.shape}; it needs a last axis of at most {_LONGEST_ROW}")
    runtime, n = x.runtime, x.shape[-1]
    for role, vector in vectors.items():
        if vector.shape != (n,):
            raise ArgumentError(f"{name}: {role} has shape {vector.shape}; it must be {(n,)}, as a row of x")
    chosen = Variant.choose(VARIANTS, runtime.device, variant)
    out = result_buffer(name, out, x.shape, in_place=True, x=x, **vectors)

    # The types of operands that a kernel lacks repeat another's, so that the three share programs.
    weight = vectors.get("weight", x)
    types = {
        "x": x.dtype,
        "weight": weight.dtype,
        "bias": vectors.get("bias", weight).dtype,
        "out": out.dtype,
    }
    kernel = build(runtime, _SOURCE, chosen.parameters, **types).kernel(name)
    if kernel.max_work_group_size < chosen.work_group_size:
        # Only the built kernel tells whether the device has the registers for a whole group.
        chosen = PORTABLE
        kernel = build(runtime, _SOURCE, chosen.parameters, **types).kernel(name)
    rows = x.size // max(n, 1)
    aligned = are_aligned(x, out, *vectors.values(), steps=(n,) if rows > 1 else ())
    kernel.launch(
        strided_grid(runtime, rows, chosen.work_group_size),
        *(rows, n, aligned, x, *vectors.values(), *numbers, out),
        queue=queue,
        after=after,
    )
    return out


rmsnorm = Op(
    "rmsnorm",
    _rmsnorm,
    definition.rmsnorm,
    cases.RMSNORM,
    large_cases=cases.LARGE_RMSNORM,
    bound=definition.rmsnorm_bound,
    flops=flops_per_element(4),
    traffic=definition.traffic,
    variants=VARIANTS,
    dtypes=dict.fromkeys(("x", "weight", "out"), FLOATS),
)
layernorm = Op(
    "layernorm",
    _layernorm,
    definition.layernorm,
    cases.LAYERNORM,
    large_cases=cases.LARGE_LAYERNORM,
    bound=definition.layernorm_bound,
    flops=flops_per_element(7),
    traffic=definition.traffic,
    variants=VARIANTS,
    dtypes=dict.fromkeys(("x", "weight", "bias", "out"), FLOATS),
)
softmax = Op(
    "softmax",
    _softmax,
    definition.softmax,
    cases.SOFTMAX,
    large_cases=cases.LARGE_SOFTMAX,
    bound=definition.softmax_bound,
    flops=flops_per_element(5),
    traffic=definition.traffic,
    variants=VARIANTS,
    dtypes=dict.fromkeys(("x", "out"), FLOATS),
)
