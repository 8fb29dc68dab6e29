import numpy as np
import pytest
from ml_dtypes import bfloat16

import gpurt
import gpurt_kernels as ops
from tests.memory.lagging import Lagging


@pytest.fixture
def rt():
    with gpurt.open("reference") as runtime:
        yield runtime


def shown(buffer):
    return repr(buffer).split("reference:default: ")[1][:-1]


@pytest.mark.parametrize(
    ("array", "text"),
    [
        (np.float32(0.1), "0.1"),
        (np.arange(4, dtype=np.int8).reshape(2, 2), "[[0, 1], [2, 3]]"),
        (np.arange(1000, dtype=np.float32).reshape(10, -1), "[0.0, 1.0, 2.0, ..., 997.0, 998.0, 999.0]"),
        (np.array([1.5, -2]).astype(bfloat16), "[1.5, -2]"),
        (np.array([True, False]), "[True, False]"),
        (np.array([(1, 2.5)], "i4,f4"), "[(1, 2.5)]"),
        (np.zeros((0, 3)), "[]"),
    ],
)
def test_a_buffer_shows_its_values_or_those_at_its_ends(rt, array, text):
    assert shown(rt.upload(array)) == text


def test_a_buffer_that_cannot_be_read_says_why(rt):
    freed, kept = rt.zeros(2), rt.zeros(2)
    freed.free()
    with rt.record():
        assert repr(kept) == "<Buffer float32 (2,) on reference:default>"
    assert repr(freed) == "<Buffer float32 (2,) on reference:default: freed>"
    rt.close()
    assert shown(kept) == "freed"


def test_a_buffer_of_one_element_converts_to_a_number(rt):
    total = ops.sum(rt.upload(np.array([1.5, 2], np.float32)))
    assert (float(total), int(total), complex(total), total.item()) == (3.5, 3, 3.5, 3.5)
    assert (f"{total:.2f}", f"{total}") == ("3.50", repr(total))
    assert int(rt.upload(np.array([[2**62 + 1]]))) == 2**62 + 1
    assert float(rt.upload(np.array([0.5]).astype(bfloat16))) == 0.5
    with pytest.raises(TypeError, match="2 elements, not one"):
        float(rt.zeros(2))


def test_a_buffer_is_not_taken_for_a_scalar_argument(rt):
    kernel = rt.build("kernel void f(float a) {}").kernel("f")
    with pytest.raises(gpurt.ArgumentError, match="not a number"):
        kernel.launch(gpurt.Grid(global_size=1), rt.zeros(1))


def test_events_and_queues_show_their_state_without_waiting():
    rt = Lagging()
    event, queue = rt.empty(4).fill(0), rt.default_queue
    assert (repr(event), repr(queue)) == ("<Event: running>", "<Queue default: running>")
    queue._handle.ended = 1
    assert (repr(event), repr(queue)) == ("<Event: done>", "<Queue default: idle>")
    with rt.record():
        assert repr(queue.mark()) == "<Event: recorded>"


def test_large_structs_are_cut_short(rt):
    assert len(repr(rt.zeros(2, [("row", "f4", 900)]))) < 1000


@pytest.mark.parametrize(
    "mistake",
    [
        lambda rt, x: rt.empty((x, 2)),
        lambda rt, x: x[x],
        lambda rt, x: gpurt.Grid(global_size=x),
        lambda rt, x: rt.empty_image(9, "r32float").copy_to(x),
        lambda rt, x: rt.image(x[:1], "rgba32float"),
        lambda rt, x: ops.gemm(x.reshape(2, 2), x.reshape(2, 2), trans_a=x),
        lambda rt, x: ops.write_rows(x[:2], x[2:], x),
    ],
)
def test_a_message_names_a_buffer_without_reading_it(rt, monkeypatch, mistake):
    monkeypatch.setattr("gpurt.memory.buffer.preview", lambda buffer: pytest.fail("it was read"))
    with pytest.raises(gpurt.Error):
        mistake(rt, rt.zeros(4))
