"""What PoCL needs done for it."""

import atexit
import os
import re
import secrets
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyopencl as cl

_PLATFORM = "Portable Computing Language"
_COMPILER_SETTINGS = ("POCL_EXTRA_BUILD_FLAGS", "POCL_KERNELLIB_NAME", "POCL_WORK_GROUP_METHOD")
_TALLY = re.compile(rb"^\d+ (warnings?|errors?)( and \d+ errors?)? generated\.\n", re.M)
_ROOM_NEEDED = 32 << 20
_stderr_lock = threading.Lock()


def drives(device: cl.Device) -> bool:
    return device.platform.name == _PLATFORM


def lacks_linker(device: cl.Device) -> bool:
    """PoCL links a kernel for the CPU at its first launch, and aborts the process if `ld` is missing."""
    return drives(device) and bool(device.type & cl.device_type.CPU) and shutil.which("ld") is None


def provide_cache_folder() -> None:
    """Without a folder to compile in, PoCL lists no devices. Must run before PoCL is loaded."""
    folder = _cache_folder()
    with suppress(OSError):
        nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        with tempfile.TemporaryFile(dir=nearest):
            if shutil.disk_usage(nearest).free >= _ROOM_NEEDED:
                return
    with suppress(OSError):
        spare = os.environ["POCL_CACHE_DIR"] = tempfile.mkdtemp(prefix="gpurt-pocl-")
        atexit.register(_remove, spare, os.getpid())


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def cache_identity() -> str | None:
    """Names the present contents of PoCL's own cache, or is None if that keeps nothing.

    Asking PoCL for a binary compiles every kernel, while building from source again is a look-up in its
    cache. So gpurt stores no binary, and counts on that cache for as long as a token left in it survives.
    """
    if os.environ.get("POCL_KERNEL_CACHE") == "0":
        return None
    token = _cache_folder() / "gpurt-token"
    try:
        with suppress(FileExistsError):
            token.symlink_to(secrets.token_hex(16))  # Made and filled in one step.
        return repr([str(token.readlink()), *map(os.environ.get, _COMPILER_SETTINGS)])
    except OSError:
        return None


@contextmanager
def without_tally() -> Iterator[None]:
    """Keeps the compiler's "2 warnings generated." off standard error. All else is passed on."""
    with _stderr_lock:
        try:
            caught, saved = tempfile.TemporaryFile(), os.dup(2)  # noqa: SIM115
        except OSError:
            yield
            return
        with caught, os.fdopen(saved, "wb") as stderr:
            if sys.stderr is not None:
                sys.stderr.flush()
            os.dup2(caught.fileno(), 2)
            try:
                yield
            finally:
                os.dup2(saved, 2)
                caught.seek(0)
                stderr.write(_TALLY.sub(b"", caught.read()))


def _cache_folder() -> Path:
    if chosen := os.environ.get("POCL_CACHE_DIR"):
        return Path(chosen).absolute()
    home = os.environ.get("HOME")
    base = os.environ.get("XDG_CACHE_HOME") or (f"{home}/.cache" if home else "/tmp")
    return Path(base, "pocl", "kcache").absolute()
