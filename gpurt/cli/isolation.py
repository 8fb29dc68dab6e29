"""Calls a function in a process of its own, so that a driver's crash or hang ends only that."""

import faulthandler
import pickle
import signal
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from gpurt import Error

T = TypeVar("T")

_LAST_WORDS = 400


class Crash(Exception):
    pass


class Timeout(Exception):
    pass


def isolated(function: Callable[..., T], *arguments: object, timeout: float) -> T:
    """`function(*arguments)`. A `gpurt.Error` that it raises is raised here; what it prints is dropped."""
    with tempfile.TemporaryDirectory(prefix="gpurt-") as folder:
        question, answer, log = (Path(folder, name) for name in ("question", "answer", "log"))
        question.write_bytes(pickle.dumps((function, arguments, timeout)))
        with log.open("wb") as errors:
            try:
                status = subprocess.run(
                    [sys.executable, "-P", "-m", __name__, question, answer],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    timeout=timeout,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                raise Timeout(
                    f"no answer in {timeout:g} s, so it was stopped; --timeout allows more"
                ) from None
        if status != 0 or not answer.exists():
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            said = log.read_text(errors="replace").strip().rpartition("\n")[2][-_LAST_WORDS:]
            raise Crash(f"the process died ({cause})" + (f": {said}" if said else ""))
        result: T | Error = pickle.loads(answer.read_bytes())
    if isinstance(result, Error):
        raise result
    return result


def _answer(question: Path, answer: Path) -> None:
    warnings.simplefilter("ignore")
    function, arguments, timeout = pickle.loads(question.read_bytes())
    # If the parent is killed, nothing else would ever stop a hung kernel.
    faulthandler.dump_traceback_later(timeout + 1, exit=True)
    try:
        result: Any = function(*arguments)
    except Error as error:
        result = error
    answer.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]), Path(sys.argv[2]))
