"""The OpenCL runtime, on pyopencl."""

from gpurt_opencl.runtime import OpenCLRuntime, adopt

__all__ = ["OpenCLRuntime", "adopt"]
