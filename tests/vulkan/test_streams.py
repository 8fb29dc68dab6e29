import gc
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpurt
from gpurt_vulkan import api
from tests.scheduling.test_interrupts import interrupted

COUNT = "kernel void count(global int *x) { x[0] += 1; }"
ONE = gpurt.Grid(global_size=1)


def test_launches_share_submissions_and_polling_sends_the_rest(vulkan, calls):
    kernel, x = vulkan.build(COUNT).kernel("count"), vulkan.zeros(1, "int32")
    submissions = calls(vulkan, "QueueSubmit")
    events = [kernel.launch(ONE, x) for _ in range(1000)]
    while not events[-1].done:
        pass
    assert len(submissions) <= 20
    assert x.read() == 1000


def test_a_graph_is_recorded_once(vulkan, calls):
    dispatches = calls(vulkan, "CmdDispatch")
    kernel, x = vulkan.build(f"{COUNT} // Loaded anew.").kernel("count"), vulkan.zeros(1, "int32")
    with vulkan.record() as graph:
        kernel.launch(ONE, x)
        kernel.launch(ONE, x)
    for _ in range(5):
        graph.replay()
    assert (x.read(), len(dispatches)) == (10, 2)


def test_more_queues_than_streams_keep_the_order_that_they_are_given(vulkan):
    buffers, event = [vulkan.zeros(4096, "int32") for _ in range(30)], None
    event = buffers[0].fill(7)
    for source, target in itertools.pairwise(buffers):
        event = target.copy_from(source, queue=vulkan.queue(), after=event)
    assert (buffers[-1].read(after=event) == 7).all()


def test_threads_launch_poll_and_transfer_at_once(without):
    without("mapping")
    with gpurt.open("vulkan") as rt:
        kernel = rt.build(COUNT).kernel("count")

        def count(start):
            queue, x = rt.queue(), rt.upload(np.array([start], np.int32))
            for step in range(1, 40):
                kernel.launch(ONE, x, queue=queue)
                assert step % 3 or x.read(queue=queue) == start + step

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(count, range(0, 1200, 100)))


def test_what_is_dropped_is_destroyed_once_its_work_has_ended(vulkan, calls):
    with gpurt.open("vulkan") as rt:
        destroyed, x = calls(rt, "DestroyPipeline"), rt.zeros(1, "int32")
        x.fill(0)  # It starts at once, so the launch is still pending.
        rt.build(COUNT).kernel("count").launch(ONE, x)
        rt._builder.close()
        for count in (0, 1):
            gc.collect()
            rt._logical.sweep()
            assert (len(destroyed), x.read()) == (count, 1)


def test_a_device_that_fell_behind_leaves_few_command_buffers(vulkan, calls, monkeypatch):
    with gpurt.open("vulkan") as rt:
        x = rt.zeros(1, "int32")
        made, freed = calls(rt, "AllocateCommandBuffers"), calls(rt, "FreeCommandBuffers")
        with monkeypatch.context() as patch:
            patch.setattr(rt._logical.vk, "GetSemaphoreCounterValue", lambda *_: 0)
            assert not any(x.fill(value).done for value in range(100))
        rt.finish()
        assert len(made) - 8 <= len(freed) > 90


@pytest.mark.parametrize("function", ["QueueSubmit", "GetSemaphoreCounterValue"])
def test_a_lost_device_is_a_device_error_until_it_is_opened_again(vulkan, monkeypatch, function):
    with gpurt.open("vulkan") as rt:
        x = rt.zeros(4, "int32")
        with monkeypatch.context() as patch:
            patch.setattr(rt._logical.vk, function, lambda *_: api.ERROR_DEVICE_LOST)
            with pytest.raises(gpurt.DeviceError, match="the device is lost"):
                x.fill(1).wait()
        with pytest.raises(gpurt.DeviceError, match="the device is lost"):
            x.fill(2).wait()
    with gpurt.open("vulkan") as rt:
        assert not rt.zeros(4, "int32").read().any()


def test_ctrl_c_at_any_point_runs_no_command_twice_and_loses_no_later_one(without):
    without("mapping")
    with gpurt.open("vulkan") as rt:
        kernel, x = rt.build(COUNT).kernel("count"), rt.zeros(1, "int32")
        kernel.launch(ONE, x)

        def work():
            kernel.launch(ONE, x)
            kernel.launch(ONE, x)
            x.read()

        for point in itertools.count():
            x.fill(0).wait()
            reached = interrupted(work, point)
            assert 0 <= (count := x.read()) <= 2
            kernel.launch(ONE, x)
            assert x.read() == count + 1
            if not reached:
                break
        assert point > 100
