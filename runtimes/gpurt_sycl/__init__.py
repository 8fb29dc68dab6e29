"""The SYCL runtime, on dpctl, which is loaded only when devices are listed."""

from gpurt_sycl.runtime import SyclRuntime

__all__ = ["SyclRuntime"]
