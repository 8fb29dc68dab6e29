"""Exchange with torch and CuPy on a GPU. Each test of order holds one side back."""

import functools
import json

import numpy as np
import pytest

import gpurt
from gpurt_conformance.contract.work import RAMP, add, add_slowly

DELAY_CYCLES = 200_000_000


@pytest.fixture(scope="module")
def rt(cuda):
    spare = cuda.zeros(100, np.int32)
    add(spare, 0, spare)  # Loading a kernel waits for the whole device, which would hide a missing order.
    add_slowly(spare, 0, spare).wait()
    return cuda


@pytest.fixture(scope="module")
def torch(rt):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a build of torch for CUDA")
    torch.cuda._sleep(1)
    torch.zeros(100, dtype=torch.int32, device="cuda").fill_(1).clone()
    return torch


@pytest.fixture(scope="module")
def cupy(rt):
    return pytest.importorskip("cupy")


@pytest.fixture(params=["default", "own"])
def stream(request, torch):
    chosen = torch.cuda.default_stream() if request.param == "default" else torch.cuda.Stream()
    with torch.cuda.stream(chosen):
        torch.zeros(100, dtype=torch.int32, device="cuda").clone()  # Fills torch's cache for this stream.
        torch.cuda.synchronize()
        yield chosen
    torch.cuda.synchronize()


def test_torch_shares_memory_both_ways(rt, torch):
    tensor = torch.arange(100, dtype=torch.int32, device="cuda")
    buffer = rt.from_dlpack(tensor[1:], copy=False)
    add(buffer, 1, buffer)
    assert torch.from_dlpack(buffer).data_ptr() == tensor.data_ptr() + 4
    assert torch.as_tensor(buffer, device="cuda").data_ptr() == tensor.data_ptr() + 4
    assert tensor.tolist() == [0, *range(2, 101)]
    assert buffer.alignment == 4


def test_a_borrowed_tensor_is_used_after_torchs_stream_and_the_host_does_not_wait(rt, torch, stream):
    tensor, result = torch.zeros(100, dtype=torch.int32, device="cuda"), rt.zeros(100, np.int32)
    torch.cuda._sleep(DELAY_CYCLES)
    tensor.fill_(5)
    add(rt.from_dlpack(tensor), 1, result)
    assert not stream.query()
    assert (result.read() == 6).all()


def test_torch_uses_an_export_after_our_queues_and_the_host_does_not_wait(rt, torch, stream):
    source, target = rt.upload(RAMP), rt.zeros(100, np.int32)
    event = add_slowly(source, 1, target, queue=rt.queue())
    copy = torch.from_dlpack(target).clone()
    assert not event.done
    assert copy.tolist() == list(RAMP + 1)


def test_the_array_interface_orders_torchs_default_stream(rt, torch):
    source, target = rt.upload(RAMP), rt.zeros(100, np.int32)
    add_slowly(source, 1, target, queue=rt.queue())
    assert torch.as_tensor(target, device="cuda").clone().tolist() == list(RAMP + 1)


def test_an_export_is_not_reused_while_torchs_stream_still_reads_it(rt, torch, stream):
    rt.trim()
    spares = [rt.empty(100, np.int32) for _ in range(4)]
    tensor = torch.from_dlpack(rt.upload(RAMP))
    del spares
    torch.cuda._sleep(DELAY_CYCLES)
    copy = tensor.clone()
    del tensor
    successors = [rt.empty(100, np.int32) for _ in range(5)]
    for each in successors:
        each.fill(-1).wait()
    assert copy.tolist() == list(RAMP)


def test_torch_does_not_reuse_a_tensor_that_our_queue_still_reads(rt, torch, stream):
    result = rt.zeros(100, np.int32)
    add_slowly(rt.from_dlpack(torch.zeros(100, dtype=torch.int32, device="cuda")), 1, result)
    successors = [torch.empty(100, dtype=torch.int32, device="cuda").fill_(-9) for _ in range(4)]
    assert (result.read() == 1).all()
    assert len(successors) == 4


def test_awkward_tensors_are_copied_or_refused(rt, torch):
    table = torch.arange(12.0, device="cuda").reshape(3, 4)
    for tensor in (table.T, table[:, 1], table[0].expand(2, 4)):
        assert rt.from_dlpack(tensor).read().tolist() == tensor.tolist()
        assert rt.from_dlpack(tensor, copy=False).read().tolist() == tensor.tolist()
    for tensor in (table.cpu(), table.cpu().pin_memory()):
        assert rt.from_dlpack(tensor).read().tolist() == tensor.tolist()
        with pytest.raises(BufferError, match="copy=False"):
            rt.from_dlpack(tensor, copy=False)
    for tensor in (table[0, 0], table[:0], table > 3):
        assert torch.from_dlpack(rt.from_dlpack(tensor, copy=False)).tolist() == tensor.tolist()
    assert torch.equal(torch.from_dlpack(rt.from_dlpack(table.bfloat16())), table.bfloat16())
    with gpurt.open("reference") as elsewhere:
        assert elsewhere.from_dlpack(table).read().tolist() == table.tolist()


@pytest.mark.parametrize("way", ["from_dlpack", "asarray"])
def test_cupy_shares_memory_in_order(rt, cupy, way):
    source, target = rt.upload(RAMP), rt.zeros(100, np.int32)
    with cupy.cuda.Stream(non_blocking=True):
        add_slowly(source, 1, target)
        array = getattr(cupy, way)(target)
        assert array.get().tolist() == list(RAMP + 1)
        assert array.data.ptr == target.__cuda_array_interface__["data"][0]
        again = rt.from_dlpack(array[50:], copy=False)
    assert again.overlaps(target[99:])
    assert again.read().tolist() == list(RAMP[50:] + 1)


def test_the_operator_keeps_torchs_order_without_a_wait(torch, stream):
    from examples.torch_op.swiglu import swiglu

    gate, up = (torch.randn(1 << 24, device="cuda") for _ in range(2))
    expected = torch.nn.functional.silu(gate) * up
    late = torch.zeros_like(gate)
    swiglu(late, up).clone()
    torch.cuda.synchronize()
    torch.cuda._sleep(DELAY_CYCLES)
    result = swiglu(late.copy_(gate), up).clone()
    assert not stream.query()
    torch.testing.assert_close(result, expected)


def test_the_operators_gradients_are_right(torch):
    from examples.torch_op.swiglu import swiglu

    make = functools.partial(torch.randn, 3, 5, dtype=torch.float64, device="cuda", requires_grad=True)
    assert torch.autograd.gradcheck(swiglu, (make(), make()))


def test_a_trace_has_the_devices_times_and_not_the_hosts(rt, tmp_path):
    source, target = rt.upload(RAMP), rt.zeros(100, np.int32)
    with rt.trace(tmp_path / "trace.json"):
        event = add_slowly(source, 1, target)
        add(target, 1, target)
        assert not event.done
    spans = {each["name"]: each for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    assert spans["add"]["ts"] >= spans["add_slowly"]["ts"] + spans["add_slowly"]["dur"] - 1e-3
    assert spans["add_slowly"]["dur"] > 10 * spans["add"]["dur"]


SLOW_SUM = """
kernel void slow_sum(global const int *x, global int *out, int turns)
{
    uint noise = 1;
    for (int i = 0; i < turns; i++)
        noise = noise * noise + 2;
    out[get_global_id(0)] = x[get_global_id(0)] + (noise & 1);
}
"""


def test_a_launch_on_tensors_comes_between_torchs_earlier_and_later_work(rt, torch, stream):
    kernel, grid = rt.build(SLOW_SUM).kernel("slow_sum"), gpurt.Grid(global_size=100)
    x, out = torch.zeros((2, 100), dtype=torch.int32, device="cuda")
    for value in (3, 5, 7):  # Only a kernel's first launch imports its tensors.
        torch.cuda._sleep(DELAY_CYCLES // 4)
        x.fill_(value)
        event = kernel.launch(grid, x, out, 5_000_000)
        copy = out.clone()
        assert value == 3 or not event.done
        assert copy.tolist() == [value + 1] * 100
    for wrong, complaint in (
        (x.float(), "holds float32"),
        (x[::2], "not contiguous"),
        (x.cpu(), "can't share"),
    ):
        with pytest.raises(gpurt.ArgumentError, match=complaint):
            kernel.launch(grid, wrong, out, 0)


def test_a_launch_on_cupys_arrays_comes_between_its_earlier_and_later_work(rt, torch, cupy):
    kernel, stream = rt.build(SLOW_SUM).kernel("slow_sum"), cupy.cuda.Stream(non_blocking=True)
    with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        x, out = cupy.zeros((2, 100), np.int32)
        for value in (3, 5):
            torch.cuda._sleep(DELAY_CYCLES // 4)
            x.fill(value)
            kernel.launch(gpurt.Grid(global_size=100), x, out, 5_000_000)
            assert out.copy().tolist() == [value + 1] * 100
