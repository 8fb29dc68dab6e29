"""The OpenCL runtime, on pyopencl."""

from gpurt_opencl.runtime import OpenCLRuntime

__all__ = ["OpenCLRuntime"]
