"""Runtimes travel between processes as a spec and options, and are opened once in each."""

from __future__ import annotations

import secrets
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpurt.runtime import Runtime

_lock = threading.Lock()
_originals: weakref.WeakValueDictionary[str, Runtime] = weakref.WeakValueDictionary()
_reopened: dict[tuple[str, str], Runtime] = {}
"""They are kept, since a worker drops all that a task was given when the task ends."""


def reduced(runtime: Runtime) -> tuple[Callable[..., Runtime], tuple[Any, ...]]:
    runtime._scheduler.check_usable()
    token = vars(runtime).setdefault("_pickle_token", secrets.token_hex(16))
    _originals[token] = runtime
    return restored, (runtime.device.spec, runtime._opened_with, token)


def restored(spec: str, options: dict[str, Any], token: str) -> Runtime:
    """In the process that pickled it, the runtime itself. Elsewhere, one for each spec and options."""
    from gpurt.discovery import open  # It stands on `Runtime`, which stands on this.

    original = _originals.get(token)
    if original is not None and not original._scheduler.closed:
        return original
    key = spec, repr(sorted(options.items()))
    with _lock:
        if key not in _reopened or _reopened[key]._scheduler.closed:
            _reopened[key] = open(spec, **options)
        return _reopened[key]
