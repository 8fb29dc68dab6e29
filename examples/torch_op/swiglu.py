"""A torch operator with autograd, whose forward and backward are the kernels of swiglu.cl.

They run on torch's own memory: CUDA tensors on the GPU, in the order of torch's current stream and with no
wait on the host; CPU tensors on the reference runtime, which checks every access.

    python examples/torch_op/swiglu.py
"""

import functools
from pathlib import Path

import torch
from torch import Tensor

import gpurt

C_TYPES = {torch.float32: "float", torch.float64: "double"}


@functools.cache
def runtime_for(device: torch.device) -> gpurt.Runtime:
    return gpurt.open(f"cuda:{device.index}" if device.type == "cuda" else "reference")


@functools.cache
def kernel_for(name: str, device: torch.device, dtype: torch.dtype) -> gpurt.Kernel:
    source = Path(__file__).with_name("swiglu.cl")
    return runtime_for(device).build(source, defines={"REAL": C_TYPES[dtype]}).kernel(name)


def launch(name: str, inputs: list[Tensor], output_count: int) -> list[Tensor]:
    first = inputs[0]
    kinds = {(tuple(each.shape), each.dtype, each.device) for each in inputs}
    if len(kinds) > 1 or first.dtype not in C_TYPES:
        raise ValueError(f"swiglu takes float32 or float64 tensors of one shape, type and device: {kinds}")
    outputs = [first.new_empty(first.shape) for _ in range(output_count)]
    tensors = [each.detach().contiguous() for each in inputs] + outputs

    kernel, size = kernel_for(name, first.device, first.dtype), first.numel()
    rt = kernel.runtime
    with torch.cuda.device(first.device if first.is_cuda else -1):
        # gpurt's queue waits for torch's stream, and then torch's stream for gpurt's queue.
        buffers = [rt.from_dlpack(each, copy=False) for each in tensors]
        kernel.launch(gpurt.Grid.covering(size, local_size=256), size, *buffers)
        rt.default_queue.hand_over(torch.cuda.current_stream().cuda_stream if first.is_cuda else None)
    return outputs


@torch.library.custom_op("gpurt_example::swiglu", mutates_args=(), device_types=("cpu", "cuda"))
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """silu(gate) * up."""
    return launch("forward", [gate, up], 1)[0]


@torch.library.custom_op("gpurt_example::swiglu_backward", mutates_args=(), device_types=("cpu", "cuda"))
def swiglu_backward(grad: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    grad_gate, grad_up = launch("backward", [grad, gate, up], 2)
    return grad_gate, grad_up


# The results' shapes, for torch.compile.
swiglu.register_fake(lambda gate, up: gate.new_empty(gate.shape))
swiglu_backward.register_fake(lambda grad, gate, up: (gate.new_empty(gate.shape), up.new_empty(up.shape)))

swiglu.register_autograd(
    lambda ctx, grad: swiglu_backward(grad, *ctx.saved_tensors),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = [torch.randn(64, 512, device=device, requires_grad=True) for _ in range(2)]
    results = []
    for function in (swiglu, lambda gate, up: torch.nn.functional.silu(gate) * up):
        out = function(*inputs)
        results.append([out, *torch.autograd.grad(out.square().sum(), inputs)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    print(f"the result and both gradients on {device} agree with torch's own")


if __name__ == "__main__":
    main()
