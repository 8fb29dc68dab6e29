"""Packs a kernel's arguments and launches it."""

import ctypes
import struct
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any, TypeAlias

from cuda.bindings import driver
from cuda.bindings.driver import cuLaunchKernel, cuLaunchKernelEx

from gpurt import LaunchError
from gpurt.backend import tile_map
from gpurt.grid import Geometry
from gpurt_cuda.binary import Entry
from gpurt_cuda.context import Context
from gpurt_cuda.devices import Card
from gpurt_cuda.grids import PLACE, Piece, pieces
from gpurt_cuda.handles import Owned
from gpurt_cuda.tile_maps import early_start, with_tensor_maps

_CODES = {"global": "Q", "constant": "Q", "local": "I"}
_LEAST_LOCAL_ALIGNMENT = 16  # Kernels cast a pointer to scalars to one to vectors.
_REMEMBERED_GRIDS = 256

_Call: TypeAlias = tuple[tuple[Any, ...], bytes]
"""The operands of one `cuLaunchKernel`, and the hidden argument that goes with them."""


class Launcher:
    """The driver reads the arguments from one block of memory, which the core's lock guards."""

    def __init__(self, context: Context, card: Card, module: Owned, entry: Entry, local_limit: int) -> None:
        self._early = entry.starts_early
        self._start = cuLaunchKernelEx if self._early else cuLaunchKernel
        self._tile_maps = tile_map.positions(entry.signature)
        self._context = context
        self._card = card
        self._module = module
        self._name = entry.signature.name
        loading = f"loading kernel '{self._name}'"
        self._function = context.call(
            loading, driver.cuModuleGetFunction, module.handle, entry.symbol.encode()
        )
        attributes = driver.CUfunction_attribute
        self.max_work_group_size: int = context.call(
            loading,
            driver.cuFuncGetAttribute,
            attributes.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
            self._function,
        )
        static = context.call(
            loading, driver.cuFuncGetAttribute, attributes.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, self._function
        )
        self.local_memory: int = max(entry.local_memory, static + entry.dynamic_local)
        self._declared_dynamic = entry.dynamic_local
        self._most_dynamic = local_limit - static  # Unless it is told so, the driver allows only 48 KB.
        most_dynamic = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        context.call(loading, driver.cuFuncSetAttribute, self._function, most_dynamic, self._most_dynamic)

        parameters = entry.signature.parameters
        self._local_alignments = {
            index: max(each.layout.alignment if each.layout else 0, _LEAST_LOCAL_ALIGNMENT)
            for index, each in enumerate(parameters)
            if each.address_space == "local"
        }
        spaces = [each.address_space for each in parameters]
        spaces += ["private" for each in parameters if each.access]  # The images' descriptors.
        codes = [
            _CODES.get(space)
            or f"{context.call(loading, driver.cuFuncGetParamInfo, self._function, index)[1]}s"
            for index, space in enumerate(spaces)
        ]
        layout = struct.Struct(f"={''.join(codes)}{PLACE.size}s")
        block = ctypes.create_string_buffer(layout.size)
        self._pack = partial(layout.pack_into, memoryview(block), 0)
        sizes = (struct.calcsize(f"={code}") for code in codes)
        starts = list(accumulate(sizes, initial=ctypes.addressof(block)))
        self._starts = (ctypes.c_void_p * len(starts))(*starts)
        self._arguments = ctypes.addressof(self._starts)

        self._pieces: dict[tuple[Geometry, int], tuple[Piece, ...]] = {}
        self._latest: tuple[Geometry | None, Any, list[_Call]] = (None, None, [])

    def launch(self, stream: Any, geometry: Geometry, values: Sequence[Any]) -> None:
        latest, latest_stream, calls = self._latest
        if self._tile_maps:
            values = with_tensor_maps(self._context, self._tile_maps, values)
        if self._local_alignments:
            values, dynamic = self._with_local_offsets(values)
            calls = self._calls(stream, geometry, dynamic)
        elif geometry is not latest or stream is not latest_stream:
            calls = self._calls(stream, geometry, self._declared_dynamic)
            self._latest = (geometry, stream, calls)
        for operands, place in calls:
            try:
                self._pack(*values, place)
            except struct.error:
                self._pack(*(0 if value is None else value for value in values), place)
            if self._start(*operands)[0]:
                self._context.call(f"launching kernel '{self._name}'", self._start, *operands)

    def _calls(self, stream: Any, geometry: Geometry, dynamic: int) -> list[_Call]:
        key = (geometry, geometry.rank)
        parts = self._pieces.get(key)
        if parts is None:
            if len(self._pieces) >= _REMEMBERED_GRIDS:
                self._pieces.clear()
            parts = self._pieces[key] = tuple(pieces(geometry, self._card.max_groups))
        if self._early:
            return [
                ((early_start(dimensions, dynamic, stream), self._function, self._arguments, 0), place)
                for dimensions, place in parts
            ]
        return [
            ((self._function, *dimensions, dynamic, stream, self._arguments, 0), place)
            for dimensions, place in parts
        ]

    def _with_local_offsets(self, values: Sequence[Any]) -> tuple[list[Any], int]:
        """A local pointer is passed as an offset into the one array of dynamic memory that CUDA has."""
        placed, end = list(values), self._declared_dynamic
        for index, alignment in self._local_alignments.items():
            placed[index] = end + -end % alignment
            end = placed[index] + values[index].nbytes
        if end > self._most_dynamic:
            raise LaunchError(
                f"kernel '{self._name}' needs {end - self._most_dynamic} bytes of local memory more than "
                "the device has, once each argument is aligned; use smaller tiles"
            )
        return placed, end
