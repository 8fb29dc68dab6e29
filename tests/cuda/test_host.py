"""The parts of the CUDA runtime that need no GPU."""

import itertools
from pathlib import Path
from types import SimpleNamespace

import pytest

import gpurt
import gpurt_conformance
from gpurt.source import Source

driver = pytest.importorskip("cuda.bindings.driver")

from gpurt_cuda import nvrtc  # noqa: E402
from gpurt_cuda.binary import Binary  # noqa: E402
from gpurt_cuda.context import Context  # noqa: E402
from gpurt_cuda.grids import PLACE, pieces  # noqa: E402
from gpurt_cuda.handles import Handles  # noqa: E402

EMPTY = 'extern "C" __global__ void k() {}'


@pytest.fixture
def context(monkeypatch):
    monkeypatch.setattr(Context, "_in_context", lambda self, function, arguments: function(*arguments))
    return Context(None)


def test_pieces_cover_each_group_once_within_the_limits():
    grid = gpurt.Grid(num_groups=(3, 7, 5), local_size=(4, 2, 1), offset=(1, 2, 2**40))
    covered = []
    for dimensions, place in pieces(grid.to("cuda"), (8, 3, 4)):
        fields = PLACE.unpack(place)
        assert (fields[:3], fields[6:10], dimensions[3:]) == ((1, 2, 2**40), (3, 7, 5, 3), (4, 2, 1))
        assert all(count <= most for count, most in zip(dimensions, (8, 3, 4), strict=False))
        covered += itertools.product(*(range(fields[3 + i], fields[3 + i] + dimensions[i]) for i in range(3)))
    assert sorted(covered) == list(itertools.product(range(3), range(7), range(5)))


@pytest.mark.parametrize("size", [(8,), (8, 1), (8, 1, 1)])
def test_the_kernel_is_told_the_rank(size):
    (piece,) = pieces(gpurt.Grid(global_size=size, local_size=size).to("cuda"), (9, 9, 9))
    assert PLACE.unpack(piece.place)[9] == len(size)


def test_a_binary_comes_back_from_the_cache_with_its_structs():
    path = Path(gpurt_conformance.__file__).parent / "contract" / "arguments.cl"
    binary = Binary.compiled(Source(path.read_text(), path), 90)
    assert binary.entries["records"].signature.parameters[1].layout.dtype["points"].shape == (2,)
    assert Binary.loaded(binary.saved()) == binary


def test_a_known_chip_gets_machine_code_and_a_newer_one_ptx():
    assert nvrtc.compile_to_cubin(EMPTY, "k.cl", [], 90).startswith(b"\x7fELF")
    assert b".entry k" in nvrtc.compile_to_cubin(EMPTY, "k.cl", [], 990)


def test_what_nvrtc_refuses_is_a_build_error_with_its_log():
    with pytest.raises(gpurt.BuildError, match=r"(?s)k\.cl.*nonsense"):
        nvrtc.compile_to_cubin("nonsense k;", "k.cl", [], 90)


def test_a_fault_poisons_every_later_call(context):
    results = driver.CUresult
    with pytest.raises(gpurt.OutOfMemory):
        context.call("allocating", lambda: (results.CUDA_ERROR_OUT_OF_MEMORY, None))
    assert context.call("asking", lambda: (results.CUDA_SUCCESS, 7)) == 7
    for status in (results.CUDA_ERROR_ILLEGAL_ADDRESS, results.CUDA_SUCCESS):
        with pytest.raises(gpurt.DeviceError, match=r"outside its memory.*poisoned.*restarted"):
            context.call("asking", lambda status=status: (status,))


def test_each_handle_is_destroyed_once(context):
    destroyed = []
    handles = Handles(context, lambda handle: destroyed.append(handle.name))
    first, second, third = (handles.own(SimpleNamespace(name=name)) for name in "abc")
    del first, second
    reused = handles.reuse()
    handles.sweep()
    assert (destroyed, reused.handle.name) == (["a"], "b")
    handles.close()
    del third
    handles.sweep()
    assert sorted(destroyed) == ["a", "b", "c"]


def test_without_the_extra_the_message_names_it(python):
    code = """
        import sys, gpurt
        sys.modules["cuda"] = None
        gpurt.open("cuda")
    """
    assert "extra `cuda`" in python(code, status=1).stderr
