"""The custom operator, and exchange with torch, on the CPU. tests/cuda/test_exchange.py has the GPU's."""

import pytest

import gpurt

torch = pytest.importorskip("torch")

from examples.torch_op import swiglu as example  # noqa: E402


def operands(*shape):
    generator = torch.Generator().manual_seed(0)
    return tuple(
        torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_() for _ in range(2)
    )


def test_the_example_agrees_with_torch():
    gate, up = operands(8)
    torch.testing.assert_close(example.swiglu(gate, up), torch.nn.functional.silu(gate) * up)


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_the_gradients_are_those_of_finite_differences(shape):
    assert torch.autograd.gradcheck(lambda gate, up: example.swiglu(gate.t(), up.t()), operands(*shape))


def test_the_registration_passes_torchs_own_checks():
    assert set(torch.library.opcheck(example.swiglu, operands(2, 3)).values()) == {"SUCCESS"}


def test_operands_that_differ_are_refused():
    with pytest.raises(RuntimeError, match="must match"):
        example.swiglu(torch.ones(3), torch.ones(2))
    with pytest.raises(gpurt.ArgumentError, match=r"'up'.*holds float64"):
        example.swiglu(torch.ones(3), torch.ones(3).double())


def test_torch_shares_with_the_reference_and_its_refusals_are_explained():
    with gpurt.open("reference") as rt:
        tensor = torch.zeros(4)
        buffer = rt.from_dlpack(tensor, copy=False)
        buffer.fill(2)
        assert (tensor.tolist(), torch.from_dlpack(buffer).data_ptr()) == ([2] * 4, tensor.data_ptr())
        assert rt.from_dlpack(tensor[:1].expand(3)).read().tolist() == [2] * 3
        for refused, words in ((tensor.to(torch.float8_e5m2), "can't hold"), (operands(1)[0], "detach")):
            with pytest.raises(gpurt.ArgumentError, match=words):
                rt.from_dlpack(refused)


def test_torch_takes_a_copy_from_a_driver():
    with gpurt.open("opencl") as rt:
        assert torch.from_dlpack(rt.from_dlpack(torch.arange(3))).tolist() == [0, 1, 2]
