"""Turns the driver's codes into gpurt's errors."""

from typing import Any

from gpurt import DeviceError, Error, LaunchError, OutOfMemory

POISONS = {
    "ILLEGAL_ADDRESS": "a kernel reached outside its memory",
    "MISALIGNED_ADDRESS": "a kernel used a misaligned pointer",
    "INVALID_ADDRESS_SPACE": "a kernel used a pointer in the wrong address space",
    "ILLEGAL_INSTRUCTION": "a kernel ran an illegal instruction",
    "INVALID_PC": "a kernel jumped outside its code",
    "HARDWARE_STACK_ERROR": "a kernel damaged its stack",
    "LAUNCH_FAILED": "a kernel crashed",
    "LAUNCH_TIMEOUT": "a kernel ran for longer than the display's watchdog allows",
    "ASSERT": "a kernel's assertion failed",
    "ECC_UNCORRECTABLE": "the device's memory has a fault",
}
"""After any of these, the driver fails every call on the device until the process ends."""

_MEANINGS: dict[str, tuple[type[Error], str]] = {
    "OUT_OF_MEMORY": (OutOfMemory, "the device's memory is full; free some buffers"),
    "LAUNCH_OUT_OF_RESOURCES": (LaunchError, "a group needs more registers than there are; make it smaller"),
    "UNSUPPORTED_PTX_VERSION": (DeviceError, "the driver is older than NVRTC; update the driver"),
    "NO_BINARY_FOR_GPU": (DeviceError, "the driver can't run NVRTC's code; update both"),
}


def name_of(status: Any) -> str:
    return str(status.name).removeprefix("CUDA_ERROR_")


def failure(name: str, doing: str) -> Error:
    if name in POISONS:
        return DeviceError(
            f"{doing}: {POISONS[name]} earlier, and that poisoned the context: CUDA can't use this device "
            f"again until the process is restarted. Find the fault with `gpurt check` (CUDA: {name})"
        )
    kind, meaning = _MEANINGS.get(name, (DeviceError, "the driver refused"))
    return kind(f"{doing}: {meaning} (CUDA: {name})")
