"""Completes `stub.c` and `loader.c` from the table of functions, and builds them."""

import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

import gpurt
from gpurt.icd.api import FUNCTIONS, Function
from gpurt.icd.constants import CL

NAME = "gpurt"
VERSION = f"OpenCL 1.2 {NAME} {gpurt.__version__}"
_PLATFORM = {
    CL.PLATFORM_PROFILE: "FULL_PROFILE",
    CL.PLATFORM_VERSION: VERSION,
    CL.PLATFORM_NAME: NAME,
    CL.PLATFORM_VENDOR: NAME,
    CL.PLATFORM_EXTENSIONS: "cl_khr_icd",
    CL.PLATFORM_ICD_SUFFIX_KHR: "GPURT",
}
_NO_LIBPYTHON = (
    "a program that is not Python needs Python's shared library, which can't be loaded (%s); install it "
    "(on Debian, apt install libpython3-dev), or install gpurt in a Python built with --enable-shared"
)
# Importing `signal` takes Ctrl-C from a program that has no handler for it.
_GIVE_BACK_SIGINT = "import signal as s\nif callable(s.getsignal(s.SIGINT)): s.signal(s.SIGINT, s.SIG_DFL)"
# The stub looks these up as it runs, so one build serves every Python, and needs none of its headers.
_PYTHON_FUNCTIONS = """
int, Py_IsInitialized, void
void *, Py_DecodeLocale, char *, void *
void, Py_SetProgramName, void *
void, Py_InitializeEx, int
void *, PyEval_SaveThread, void
int, PyGILState_Ensure, void
void, PyGILState_Release, int
void, PyOS_BeforeFork, void
void, PyOS_AfterFork_Parent, void
void, PyOS_AfterFork_Child, void
void, PyErr_Fetch, void **, void **, void **
void, PyErr_Restore, void *, void *, void *
int, Py_AddPendingCall, int (*)(void *), void *
int, PyRun_SimpleString, char *
void *, Py_CompileString, char *, char *, int
void *, PyImport_ExecCodeModule, char *, void *
void *, PyObject_CallMethod, void *, char *, char *, ...
void *, PyObject_CallObject, void *, void *
void *, Py_VaBuildValue, char *, va_list
word, PyList_Size, void *
void *, PyList_GetItem, void *, word
word, PyLong_AsLongLong, void *
void, Py_DecRef, void *
"""
IN_C = (
    "clGetPlatformIDs",
    "clGetPlatformInfo",
    "clGetExtensionFunctionAddress",
    "clGetExtensionFunctionAddressForPlatform",
)
_CLEANING_UP = ("clRetain", "clRelease", "clWaitForEvents", "clFlush", "clFinish", "clEnqueueUnmapMemObject")


def built(folder: Path) -> Path:
    """The stub's library in `folder`. It is compiled unless it is there."""
    text = source()
    digest = hashlib.sha256(repr((text, platform.machine(), platform.libc_ver())).encode()).hexdigest()
    library = folder / f"libgpurt-{digest[:16]}.so"
    if not library.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _compile(text, Path(scratch, library.name))
            Path(scratch, library.name).replace(library)
    return library


def _compile(text: str, library: Path) -> None:
    compiler = os.environ.get("CC") or "cc"
    cure = "install one (on Debian, apt install gcc libc6-dev), or name it in CC"
    # Loaders unload drivers at exit, while Python still has pointers into this one.
    flags = "-shared -fPIC -O1 -Wl,-z,nodelete,-Bsymbolic -x c - -pthread -ldl -lm -o"
    try:
        command = [*shlex.split(compiler), *flags.split(), str(library)]
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    except (OSError, ValueError) as error:
        raise gpurt.RuntimeUnavailable(
            f"the platform's stub needs a C compiler, and '{compiler}' can't be run ({error}); {cure}"
        ) from None
    if done.returncode or not library.exists():
        raise gpurt.RuntimeUnavailable(
            f"the platform's stub needs a C compiler, and '{compiler}' failed; {cure}\n{done.stderr}".strip()
        )


def source() -> str:
    here = Path(__file__)
    texts = "".join(f"name == {name} ? {_literal(text)} : " for name, text in _PLATFORM.items())
    macros = {
        "SLOTS": len(FUNCTIONS),
        "BOOT": _literal(here.with_name("boot.py").read_text()),
        "AT_EXIT": _literal("import atexit; atexit._run_exitfuncs()"),
        "SETTLE": _literal("import gpurt.icd.session as s; s.settle()"),
        "GIVE_BACK_SIGINT": _literal(_GIVE_BACK_SIGINT),
        "NO_LIBPYTHON": _literal(_NO_LIBPYTHON + "\n"),
        "PYTHON_FUNCTIONS(F)": " ".join(f"F({line})" for line in _PYTHON_FUNCTIONS.strip().splitlines()),
        "PLATFORM_INFO(name)": f"({texts}NULL)",
    }
    for name in ("SUCCESS", "INVALID_VALUE", "INVALID_PLATFORM", "INVALID_OPERATION"):
        macros[f"CL_{name}"] = getattr(CL, name)
    return "\n".join(
        [
            *(f"#define {name} {value}" for name, value in macros.items()),
            here.with_name("stub.c").read_text(),
            *(_forwarder(slot, each) for slot, each in enumerate(FUNCTIONS) if each.name not in IN_C),
            here.with_name("loader.c").read_text(),
            f"static void *dispatch[SLOTS] = {{{', '.join(each.name for each in FUNCTIONS)}}};",
        ]
    )


def _literal(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def _forwarder(slot: int, function: Function) -> str:
    types = function.c_types
    parameters = ", ".join(f"{each} a{i}" for i, each in enumerate(types)) or "void"
    # Sizes, flags and pointers are unsigned.
    codes = "".join("L" if each == "int32_t" else "K" for each in types)
    arguments = "".join(f", (word)a{i}" for i in range(len(types)))
    return (
        f"static word {function.name}({parameters}) {{"
        f' word result = call({slot}, "({codes})"{arguments});'
        f" if (result != FAILED) return result; {_without_python(function, f'a{len(types) - 1}')} }}"
    )


def _without_python(function: Function, last: str) -> str:
    """What a call does if Python could not start, has ended, or was interrupted.

    A Python program's objects are destroyed after its interpreter has begun to shut down. By then all work
    has ended, and an error would abort the program. After an interrupt, an error would be
    raised in its place.
    """
    if function.gives_pointer:
        has_code = "errcode" in function.parameters
        return (f"if ({last}) *(int32_t *){last} = {CL.OUT_OF_RESOURCES}; " if has_code else "") + "return 0;"
    if "order" in function.parameters:
        is_quiet = "1" if function.name.startswith(_CLEANING_UP) else "*escaped"
        event = f"if ({last}) *(void **){last} = &platform;"
        return f"if (!{is_quiet}) return {CL.OUT_OF_RESOURCES}; {event} return 0;"
    if function.name.startswith(_CLEANING_UP):
        return "return 0;"
    if function.name == "clGetDeviceIDs":
        return f"if ({last}) *(uint32_t *){last} = 0; return {CL.DEVICE_NOT_FOUND};"
    return f"return {CL.OUT_OF_RESOURCES};"
