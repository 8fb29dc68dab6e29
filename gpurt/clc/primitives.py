"""The built-in functions that a back end must supply. All others are written over these, in OpenCL C."""

from enum import Enum, IntEnum, auto


class Family(Enum):
    WORK_ITEM = auto()
    """As in OpenCL C."""

    FLOAT = auto()
    """Component-wise on half, float or double, with C99's meaning. Every argument has the result's type,
    but for `ldexp`'s exponent: `int` of as many components."""

    INTEGER = auto()
    """Component-wise, on any integer type. Every argument has the result's type."""

    MEMORY = auto()
    """`vload(pointer)` and `vstore(vector, pointer)`: a packed vector, at an element's alignment."""

    GENERIC = auto()
    """`(pointer)`: the same pointer if it leads into the result's address space, else null."""

    ATOMIC = auto()
    """`(pointer, value)`, or `(pointer, expected, value)`, on 32 or 64 bits. Each gives the old value.
    Only `atomic_xchg` takes floats."""

    ORDERED = auto()
    """Only for a target with `ordered_atomics`. `ordered_load(pointer)`, `ordered_store(pointer, value)`,
    `ordered_fence(flags)`, and one for each of `ATOMIC`. A `MemoryOrder` and a `MemoryScope` follow those
    arguments, with a second order for a swap that fails. Loads, stores and exchanges take floats."""

    FENCE = auto()
    """`(flags)`: any of `LOCAL_FENCE`, `GLOBAL_FENCE` and `IMAGE_FENCE`. Images lie in global memory."""

    COLLECTIVE = auto()
    """`(value)` on a scalar, or `(value, id)` for a shuffle or broadcast, where `id` is the source's
    linear id in its sub-group or work-group. A shuffle takes vectors too."""

    NON_UNIFORM = auto()
    """Among the active work-items of a sub-group. `sub_group_ballot(holds)` is as in OpenCL C.
    `sub_group_non_uniform_broadcast(value, id)` lets each work-item name its own source. From an inactive
    one, the result is undefined."""

    BLOCK = auto()
    """Only for a target with Intel's extensions. `sub_group_block(place, alignment)` gives `place`, which is
    a pointer or a `long`. Every lane of a full sub-group must pass the same one, and it must be a multiple of
    the constant `alignment`."""

    ASYNC = auto()
    """`async_copy(target, source, count, target_stride, source_stride, event)`, in elements, gives the
    event. `wait_group_events(count, pointer)` ends the copies.

    `item_copy(target, source)` starts a copy of one element by this work-item alone. `item_copy_commit()`
    closes its open batch, even an empty one. `item_copy_wait(pending)` ends all its closed batches but the
    newest `pending`."""

    PIPELINE = auto()
    """The meaning of `<gpurt/pipeline.h>` and of overlapped launches, for a back end that has the feature
    `panel_mma` but not `ptx`."""

    MATRIX = auto()
    """Those of `<gpurt/cooperative.h>`, for a back end that has the feature `cooperative_matrix`. A load, a
    store and a product take one more argument: the constant number of rows. A matrix is a record with a name
    from `MATRIX_TYPES`, and the front end lets nothing see inside it."""

    PRINT = auto()
    """`printf(format, ...)`: the format is a `String` node, as is each argument for a `%s`."""


class MemoryOrder(IntEnum):
    """The values of `memory_order`."""

    RELAXED = 0
    ACQUIRE = 2
    RELEASE = 3
    ACQ_REL = 4
    SEQ_CST = 5


class MemoryScope(IntEnum):
    """The values of `memory_scope`."""

    WORK_ITEM = 0
    WORK_GROUP = 1
    DEVICE = 2
    ALL_DEVICES = 3
    SUB_GROUP = 4


LOCAL_FENCE = 1
GLOBAL_FENCE = 2
IMAGE_FENCE = 4

MATRIX_TYPES = ("__gpurt_matrix_a", "__gpurt_matrix_b", "__gpurt_matrix_sums")

_COLLECTIVES = " ".join(
    f"{scope}_{form}_{operation}"
    for scope in ("sub_group", "work_group")
    for form in ("reduce", "scan_inclusive", "scan_exclusive")
    for operation in ("add", "min", "max")
)

_NAMES = {
    Family.WORK_ITEM: """get_work_dim get_global_size get_global_id get_local_size get_local_id get_num_groups
        get_group_id get_global_offset get_sub_group_size get_max_sub_group_size get_num_sub_groups
        get_sub_group_id get_sub_group_local_id""",
    Family.FLOAT: """sqrt rsqrt cbrt hypot fma fabs floor ceil trunc rint fmin fmax fmod copysign nextafter
        ldexp exp exp2 expm1 log log2 log10 log1p pow sin cos tan asin acos atan atan2 sinh cosh tanh asinh
        acosh atanh erf erfc tgamma lgamma""",
    Family.INTEGER: "min max clz popcount mul_hi",
    Family.MEMORY: "vload vstore",
    Family.GENERIC: "to_global to_local to_private",
    Family.ATOMIC: """atomic_add atomic_sub atomic_xchg atomic_cmpxchg atomic_min atomic_max atomic_and
        atomic_or atomic_xor""",
    Family.ORDERED: """ordered_load ordered_store ordered_add ordered_sub ordered_xchg ordered_cmpxchg
        ordered_min ordered_max ordered_and ordered_or ordered_xor ordered_fence""",
    Family.FENCE: "barrier sub_group_barrier mem_fence",
    Family.COLLECTIVE: f"sub_group_shuffle work_group_broadcast {_COLLECTIVES}",
    Family.NON_UNIFORM: "sub_group_ballot sub_group_non_uniform_broadcast",
    Family.BLOCK: "sub_group_block",
    Family.ASYNC: "async_copy wait_group_events item_copy item_copy_commit item_copy_wait",
    Family.PIPELINE: """tile_expect tile_load tile_await tile_store tile_finish tile_publish
        product_start product_start_held product_wait product_take launch_await""",
    Family.MATRIX: """matrix_fill matrix_load_a matrix_load_b matrix_load_sums matrix_multiply_add matrix_add
        matrix_store""",
    Family.PRINT: "printf",
}

PRIMITIVES = {name: family for family, names in _NAMES.items() for name in names.split()}
