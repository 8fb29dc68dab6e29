"""What the conformance matrix does not ask of embedding."""

import numpy as np
import pytest

from gpurt import ArgumentError
from gpurt_kernels import embedding, quantize


def test_the_result_has_a_plain_tables_type_and_float32_for_a_quantized_one(rt):
    ids, table = rt.zeros((2, 3), np.int32), np.ones((4, 5), np.float16)
    plain, decoded = embedding(rt.upload(table), ids), embedding(quantize(table).to(rt), ids)
    assert (plain.dtype, decoded.dtype, decoded.shape) == (np.float16, np.float32, (2, 3, 5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rt, table: {"ids": rt.zeros(4, np.uint8)}, "ids holds uint8; convert it to int32"),
        (lambda rt, table: {"table": rt.zeros(4)}, "must be a matrix"),
        (lambda rt, table: {"table": quantize(np.ones((4, 5)))}, r"pass table.to\(rt\)"),
        (lambda rt, table: {"dtype": np.int32}, "must be float32, float16 or bfloat16"),
        (lambda rt, table: {"dtype": "half precision"}, "must be float32, float16 or bfloat16"),
        (lambda rt, table: {"dtype": np.float16, "out": rt.zeros((4, 5))}, "out holds float32"),
        (lambda rt, table: {"out": rt.zeros((4, 6))}, "out has shape"),
        (lambda rt, table: {"out": table}, "out overlaps table"),
    ],
)
def test_a_mistake_is_named(rt, change, message):
    table = rt.zeros((4, 5))
    with pytest.raises(ArgumentError, match=message):
        embedding(**{"table": table, "ids": rt.zeros(4, np.int32)} | change(rt, table))
