"""Runs `gpurt conformance` in a process of its own, and looks cells up in its report."""

import os
from pathlib import Path

from tests.command import EXAMPLES, in_new_process

BROKEN = Path(__file__).with_name("broken")
SAXPY = EXAMPLES / "saxpy" / "saxpy.py"


class Run:
    def __init__(self, line, **environment):
        outcome = in_new_process(f"conformance --json {line}", **environment)
        self.status, self.text, self.stored = outcome.status, outcome.err, outcome.out
        assert outcome.out, outcome.err
        self.report = outcome.json

    @property
    def problems(self):
        return "\n".join(self.report["verdict"]["problems"])

    @property
    def gaps(self):
        return "\n".join(self.report["verdict"]["gaps"])

    def cells(self, column="", check=""):
        return [c for c in self.report["cells"] if column in c["column"] and c["check"].startswith(check)]

    def statuses(self, column="", check=""):
        return [cell["status"] for cell in self.cells(column, check)]


def installed(folder, group, points, *paths):
    """The environment in which a package with these entry points is installed, in `folder`."""
    metadata = folder / "mine-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join(map(str, [folder, *paths, *inherited]))}
