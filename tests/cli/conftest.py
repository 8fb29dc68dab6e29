import shutil

import pytest

from tests.command import EXAMPLES, in_process


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command line in a folder that holds the examples."""
    for name in ("a.npy", "b.npy", "blur.cl", "reverse.cl"):
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return lambda line: in_process(line, capfd)
