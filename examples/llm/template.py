"""Renders a chat template, which is a stranger's program.

Jinja's sandbox keeps it from files and from Python, but not from looping or filling the memory. So it also
runs in a process of its own: this file, as a script.
"""

import json
import subprocess
import sys
import time
from typing import Any, NoReturn

import jinja2.sandbox

_MOST_SECONDS = 10
_MOST_BYTES = 2**30
_MOST_ADDED_CHARACTERS = 2**20


def render(template: str, message: str, marks: dict[str, Any]) -> str:
    """A user's turn and the start of the answer. Whatever goes wrong is a ValueError."""
    request, command = json.dumps([template, message, marks]), [sys.executable, __file__]
    try:
        child = subprocess.run(command, input=request, capture_output=True, text=True, timeout=_MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise ValueError(f"it ran for more than {_MOST_SECONDS} s") from None
    if child.returncode:
        raise ValueError(child.stderr.strip() or f"it ended with status {child.returncode}")
    return json.loads(child.stdout)


def _render_here(template: str, message: str, marks: dict[str, Any]) -> str:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    text = sandbox.from_string(template).render(
        marks,
        messages=[{"role": "user", "content": message}],
        add_generation_prompt=True,
        raise_exception=_refuse,
        strftime_now=time.strftime,
    )
    if len(text) > len(message) + _MOST_ADDED_CHARACTERS:
        _refuse(f"it adds more than {_MOST_ADDED_CHARACTERS:,} characters")
    return text.encode(errors="replace").decode()  # A tokenizer takes no lone surrogate.


def _refuse(reason: str) -> NoReturn:
    raise jinja2.TemplateError(reason)


if __name__ == "__main__":
    try:
        print(json.dumps(_render_here(*json.load(sys.stdin))))
    except MemoryError:
        sys.exit(f"it needs more than {_MOST_BYTES:,} bytes")
    except Exception as error:
        sys.exit(str(error)[:500])
