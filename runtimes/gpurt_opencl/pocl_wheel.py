"""Makes PoCL 3.0's wheel work on processors that are newer than its compiler, LLVM 14.

It picks its built-ins by the processor's features, but compiles for the model that LLVM knows. On Zen 4
those are AVX-512 and `znver3`, which pass 64-byte vectors differently, so such a call hangs or crashes.
On Zen 5 the model is `generic`, for which every build fails. No variable changes either choice, so the
device is given the name of the first model that has the processor's widest vectors.
"""

import ctypes
import re
import warnings
from pathlib import Path

import pyopencl as cl

from gpurt_opencl import pocl

_DATA = Path(cl.__file__).parents[1] / "pocl_binary_distribution"
_AVX512_MODEL = re.compile("avx512|(cascade|cooper|cannon|ice|tiger|rocket)lake|sapphirerapids|kn[lm]")
_MODEL_OFFSET = 640  # Where `llvm_cpu` is in this build's `struct _cl_device_id`.


def repair(device: cl.Device) -> str | None:
    """Says why the device is unusable, if it still is."""
    if model := _better_model(device):
        strdup = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(("strdup", ctypes.CDLL(None)))
        ctypes.c_void_p.from_address(device.int_ptr + _MODEL_OFFSET).value = strdup(model.encode())
    elif _model(device) == "generic":
        return 'it does not know this processor; pip install "gpurt[intel]", or use a newer PoCL'
    return None


def build_options(device: cl.Device) -> list[str]:
    """PoCL's cache may hold code that was made without the repair. Only an option changes its key."""
    model = _better_model(device)
    if not model:
        return []
    if model == "haswell" or not pocl.was_loaded_by_another():
        return [f"-DGPURT_POCL_MODEL={model}"]
    # PoCL keeps the code generator of its first launch, which aborts on an instruction that its model lacks.
    message = (
        "on this processor, PoCL 3.0 may crash in built-ins on 64-byte vectors unless gpurt loads it; "
        "call gpurt.devices() before pyopencl lists its platforms"
    )
    warnings.warn(message, RuntimeWarning, stacklevel=1)
    return ["-DGPURT_POCL_MAY_LACK_AVX512"]


def _model(device: cl.Device) -> str | None:
    """LLVM's name for the processor, if the device is the wheel's."""
    if pocl.drives_cpu(device) and device.driver_version == "3.0-rc2" and _DATA.is_dir():
        return device.version.partition("-linux-gnu-")[2]
    return None


def _better_model(device: cl.Device) -> str | None:
    model = _model(device)
    if not model or _AVX512_MODEL.search(model):
        return None
    features = Path("/proc/cpuinfo").read_text()
    if "avx512f" in features:
        return "skylake-avx512"
    return "haswell" if model == "generic" and "avx2" in features else None
