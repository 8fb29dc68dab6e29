"""Runs the `gpurt` command."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from gpurt.cli import main

EXAMPLES = Path(__file__).parent.parent / "examples"


@dataclass(frozen=True)
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def in_process(line, capfd):
    with pytest.raises(SystemExit) as end:
        main(shlex.split(line))
    return Outcome(end.value.code, *capfd.readouterr())


def in_new_process(line, **environment):
    process = subprocess.run(
        [sys.executable, "-m", "gpurt", *shlex.split(line)],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=400,
        check=False,
    )
    return Outcome(process.returncode, process.stdout, process.stderr)
