"""Which variant of attention suits a call, and into how many parts it cuts the keys."""

import math

from gpurt_kernels._attention.problem import Problem
from gpurt_kernels._attention.variants import (
    DECODE,
    MATRIX,
    MATRIX_DECODE,
    NARROW,
    PANELS,
    PORTABLE,
    PROMPT,
    SERIAL,
    SHORT,
    VARIANTS,
    Way,
)
from gpurt_kernels._launching import ceil_div

_MOST_PARTS = 64

_KEYS_A_START = 300
"""A work-group reads so many keys in the time that it takes to start and end, on an H200."""

_FEW_ROWS = 8
"""Up to here, two blocks of a decoding variant cost no more than one half-empty block of the others."""

_SHORT_HEAD, _SHORT_CAPACITY = 2**16, 2**18
"""Up to so many elements of keys a head, one work-group reads them sooner than two launches do. A cache whose
length is on the device is mostly far from full."""

_LONG_PROMPT = 2048
"""From so many keys on, loading them less often counts for more than evening out a causal mask's work."""

_SMALL_HEADS = PANELS.at(TILE=128, STAGES=2)
_TWO_CREWS = PANELS.at(CREWS=2, STAGES=2)
_LONG_PANELS = PANELS.at(CREWS=2, TILE=128)
_NARROW_MATRICES = MATRIX.at(SLABS=1), MATRIX.at(SLABS=1, TILE=16)
_SMALL_MATRIX = MATRIX.at(SLABS=1, TILE=64)
_SMALL_DECODE = MATRIX_DECODE.at(SUB_GROUPS=4, GROUPS_A_UNIT=2)


def choose(problem: Problem, name: str | None) -> Way:
    """A variant that is named, but can't hold the problem, leaves it to the best that can."""
    device, shape = problem.q.runtime.device, shape_class(problem)
    few = problem.rows <= _FEW_ROWS
    prompt = (NARROW, PROMPT) if 2 * NARROW.blocks(problem) >= device.compute_units else (PROMPT,)
    plain = {"short": (SHORT, DECODE), "decode": (DECODE,)}.get(shape, prompt)
    ranked = (*(_for_decoding if few else _for_prompts)(problem), *plain, SERIAL, PORTABLE)
    able = [each for each in ranked if each.holds(problem) and each.lacks(device) is None]
    if name is not None and (chosen := Way.choose(VARIANTS, device, name, default=able)).holds(problem):
        return chosen
    kinds = [each for each in VARIANTS if any(each.name == setting.name for setting in able)]
    tuned = ("attention", f"{'float16' if problem.aligned_halves else 'float32'} {shape}")
    chosen = Way.choose(kinds, device, tuned=tuned, default=able)
    return chosen if chosen.holds(problem) else able[0]  # A setting may have been tuned on a smaller dim.


def _for_decoding(problem: Problem) -> tuple[Way, ...]:
    """Best first. Many heads take small work-groups, which hide each other's starts and ends."""
    if not _has_many_heads(problem):
        return MATRIX_DECODE, _SMALL_DECODE
    return (PANELS, _SMALL_DECODE) if problem.dim > 64 else (_SMALL_DECODE,)


def _has_many_heads(problem: Problem) -> bool:
    return problem.all_heads > problem.q.runtime.device.compute_units // 4 + 1


def _for_prompts(problem: Problem) -> tuple[Way, ...]:
    """Best first. A compute unit should hold several warpgroups, so that softmax and products overlap.
    Blocks of 128 rows load the keys half as often, but pay only once they fill the device."""
    dim, units = problem.dim, problem.q.runtime.device.compute_units
    waves = _TWO_CREWS.blocks(problem) / units if problem.rows > 64 else 0
    if dim <= 64:
        best = _SMALL_HEADS
    elif (dim <= 96 and waves >= 3) or (dim > 128 and waves >= 1):
        best = _TWO_CREWS
    elif dim <= 128 and waves >= 1 and problem.most_keys >= _LONG_PROMPT:
        best = _LONG_PANELS
    else:
        best = PANELS
    if dim <= 128 and waves >= 1.5:
        return best, MATRIX, *_NARROW_MATRICES
    return (best, _SMALL_MATRIX, *_NARROW_MATRICES) if dim <= 64 else (best, *_NARROW_MATRICES)


def shape_class(problem: Problem) -> str:
    few = problem.rows <= _FEW_ROWS
    limit = _SHORT_HEAD if problem.lengths is None else _SHORT_CAPACITY
    many = problem.rows * problem.all_heads > max(2 * problem.q.runtime.device.compute_units, 64)
    if (few or problem.tokens == 1) and problem.most_keys * problem.dim <= limit and not many:
        return "short"
    if few:
        return "decode"
    return "long prompt" if problem.most_keys >= _LONG_PROMPT else "prompt"


def parts(variant: Way, problem: Problem) -> int:
    """The keys are cut until each compute unit has GROUPS_A_UNIT work-groups, but not so finely that the
    parts' results outweigh them."""
    units, count = problem.q.runtime.device.compute_units, max(variant.blocks(problem), 1)
    small = variant.name == MATRIX_DECODE.name and problem.dim <= 64
    a_unit = variant.parameters["GROUPS_A_UNIT"] * (2 if small else 1)
    # At least two groups, so that the merge also runs on the checker's model of one compute unit.
    wanted = max(units * a_unit, 2) // count
    if problem.rows <= _FEW_ROWS and _has_many_heads(problem) and variant.on_tensor_cores:
        # A compute unit has room for one more. All groups take as long, and a last wave of a few can't use
        # the memory's bandwidth: more parts make that wave shorter, at a price for each.
        waves = count / (units * (a_unit + 1 if problem.dim <= 128 else 1))
        has_tail = waves > 1 and 0 < waves % 1 < 1 / 3
        wanted = round(
            math.sqrt(problem.most_keys / waves / _KEYS_A_START) if has_tail else units * a_unit / count
        )
    tile = variant.parameters.get("TILE", 64) if variant.on_tensor_cores else 128
    return max(min(wanted, ceil_div(problem.most_keys, max(tile, 2 * problem.rows)), _MOST_PARTS), 1)
