"""A torch operator with autograd, whose kernels (swiglu.cl) run on torch's own tensors, on the CPU or GPU."""

import functools
from pathlib import Path

import torch

import gpurt


@functools.cache
def program(device: torch.device, dtype: torch.dtype) -> gpurt.Program:
    rt = gpurt.open(f"cuda:{device.index}" if device.type == "cuda" else "opencl:cpu")
    real = {torch.float32: "float", torch.float64: "double"}[dtype]
    return rt.build(Path(__file__).with_suffix(".cl"), defines={"REAL": real})


def launch(name: str, results: int, x: torch.Tensor, *others: torch.Tensor) -> list[torch.Tensor]:
    inputs = [each.contiguous() for each in (x, *(other.expand_as(x) for other in others))]
    outputs = [x.new_empty(x.shape) for _ in range(results)]
    grid = gpurt.Grid.covering(x.numel(), local_size=256)
    program(x.device, x.dtype).kernel(name).launch(grid, x.numel(), *inputs, *outputs)
    return outputs


@torch.library.custom_op("gpurt_example::swiglu", mutates_args=())
def swiglu(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    return launch("forward", 1, gate, up)[0]


@torch.library.custom_op("gpurt_example::swiglu_backward", mutates_args=())
def backward(grad: torch.Tensor, gate: torch.Tensor, up: torch.Tensor) -> list[torch.Tensor]:
    return launch("backward", 2, grad, gate, up)


swiglu.register_fake(lambda gate, up: gate.new_empty(gate.shape))  # The results' shapes, for torch.compile.
backward.register_fake(lambda grad, gate, up: [gate.new_empty(gate.shape), gate.new_empty(gate.shape)])
swiglu.register_autograd(
    lambda ctx, grad: tuple(backward(grad, *ctx.saved_tensors)),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)
