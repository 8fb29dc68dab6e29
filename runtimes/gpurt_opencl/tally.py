"""PoCL's and NVIDIA's compilers print "2 warnings generated." themselves, past any log."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TALLY = re.compile(rb"^\d+ (warnings?|errors?)( and \d+ errors?)? generated\.\n", re.M)
_stderr_lock = threading.Lock()


@contextmanager
def without_tally() -> Iterator[None]:
    """Keeps that line off standard error. All else is passed on."""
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
