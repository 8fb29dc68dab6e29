from itertools import permutations

import numpy as np
import pytest

import gpurt
import gpurt_kernels as ops
from gpurt import Case, Random
from tests.kernels.layers import fault


@pytest.mark.parametrize("shape", [(3, 9, 2, 5), (4, 12, 8, 20)])
def test_every_order_of_four_axes_is_numpys(rt, shape):
    for axes in permutations(range(4)):
        assert not fault(rt, ops.transpose, Case(x=Random(shape), axes=axes)), axes


@pytest.mark.parametrize("dtype", [np.int32, np.float16])
@pytest.mark.parametrize("axes", [(1, 0, 3, 2), (3, 1, 0, 2)])
def test_tiles_cover_a_batch_of_ragged_matrices(rt, axes, dtype):
    assert not fault(rt, ops.transpose, Case(x=Random((2, 3, 72, 136), dtype), axes=axes), variant="tiles")


@pytest.mark.parametrize("profile", ["nvidia", "minimal"])
@pytest.mark.parametrize("dtype", [np.float16, np.int64])
def test_tiles_of_every_shape_cover_flat_and_narrow_matrices(profile, dtype):
    with gpurt.open(f"reference:{profile}") as runtime:
        for side in (3, 8, 9, 13, 17, 33, 65):
            for shape in ((2, side, 401), (2, 401, side)):
                case = Case(x=Random(shape, dtype, 0, 2000), axes=(0, 2, 1))
                assert not fault(runtime, ops.transpose, case), shape


@pytest.mark.parametrize("dtype", [np.int64, np.uint8])
def test_integers_of_any_width_are_moved(rt, dtype):
    x = Random((64, 80), dtype, 0, np.iinfo(dtype).max)
    assert not fault(rt, ops.transpose, Case(x=x))
    assert not fault(rt, ops.concat, Case(buffers=[x, Random((64, 3), np.uint8)], axis=1))


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda x: ops.transpose(x, (0, 0)), "each of the 2 axes of x once"),
        (lambda x: ops.transpose(x, 1), "each of the 2 axes of x once"),
        (lambda x: ops.transpose(x, (0, 2)), "no axis 2"),
        (lambda x: ops.transpose(x.reshape(2, 2, 2, 2, 1)), "5 axes, and the limit is 4"),
        (lambda x: ops.transpose(x, out=x), "out overlaps x"),
        (lambda x: ops.concat([], 0), "one or more buffers"),
        (lambda x: ops.concat(x, 0), "must be a list"),
        (lambda x: ops.concat([x, x[:2]], 1), "may differ only in axis 1"),
        (lambda x: ops.concat([x, x[0]], 1), "may differ only in axis 1"),
        (lambda x: ops.concat([x, x.view(np.int32)], 0), "do not mix"),
        (lambda x: ops.concat([x[:2], x[2:]], 0, out=x), r"out overlaps buffers\[0\]"),
        (lambda x: ops.write_rows(x, x[:1], 2), "cache overlaps rows"),
        (lambda x: ops.write_rows(x[:2], x[3], 0), "must agree in the others"),
        (lambda x: ops.write_rows(x[:2], x[2:], 1.0), "must be an integer"),
        (lambda x: ops.write_rows(x[:2], x[2:], x[3][:1]), "must hold one int32"),
        (lambda x: ops.write_rows(x[:2], x[2:], x[0][:1].view(np.int32)), "overlaps position"),
    ],
)
def test_bad_arguments_are_refused(rt, call, complaint):
    with pytest.raises(gpurt.ArgumentError, match=complaint):
        call(rt.zeros((4, 4)))
