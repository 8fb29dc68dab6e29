"""The kernel library. Each operation takes buffers of one runtime, queues its work and returns a buffer."""

from gpurt_kernels._attention import attention
from gpurt_kernels._attention.cached import self_attention
from gpurt_kernels._elementwise import add, cast, gelu, multiply, scale, swiglu
from gpurt_kernels._elementwise.everyday import (
    divide,
    exp,
    log,
    maximum,
    relu,
    sigmoid,
    sqrt,
    subtract,
    tanh,
    where,
)
from gpurt_kernels._embedding import embedding
from gpurt_kernels._gemm import gemm
from gpurt_kernels._generators import elementwise, reduction
from gpurt_kernels._matvec import matvec
from gpurt_kernels._movement import concat, transpose, write_rows
from gpurt_kernels._ordered import cumsum, top_k
from gpurt_kernels._qmatmul import qmatmul
from gpurt_kernels._reductions import argmax, dot, mean, sum
from gpurt_kernels._reductions import max as max
from gpurt_kernels._rope import rope
from gpurt_kernels._rows import layernorm, rmsnorm, softmax
from gpurt_kernels._weights import DeviceWeights, QuantizedWeights, load_weights, quantize

# Without `max`, since programs that import * go on calling Python's own.
__all__ = [
    "DeviceWeights",
    "QuantizedWeights",
    "add",
    "argmax",
    "attention",
    "cast",
    "concat",
    "cumsum",
    "divide",
    "dot",
    "elementwise",
    "embedding",
    "exp",
    "gelu",
    "gemm",
    "layernorm",
    "load_weights",
    "log",
    "matvec",
    "maximum",
    "mean",
    "multiply",
    "qmatmul",
    "quantize",
    "reduction",
    "relu",
    "rmsnorm",
    "rope",
    "scale",
    "self_attention",
    "sigmoid",
    "softmax",
    "sqrt",
    "subtract",
    "sum",
    "swiglu",
    "tanh",
    "top_k",
    "transpose",
    "where",
    "write_rows",
]
