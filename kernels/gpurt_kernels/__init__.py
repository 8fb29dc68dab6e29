"""The kernel library. Each operation takes buffers of one runtime, queues its work and returns a buffer."""

from gpurt_kernels._gemm import gemm

__all__ = ["gemm"]
