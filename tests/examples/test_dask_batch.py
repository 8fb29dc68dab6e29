import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "dask_batch.py"


def test_a_batch_is_spread_over_two_workers_with_a_device_each():
    pytest.importorskip("distributed")
    command = [sys.executable, EXAMPLE, "opencl:cpu", "reference"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=240, check=True).stdout
    places = dict(re.findall(r"4 parts ran on (\w+):\w+ in process (\d+)", output))
    assert places.keys() == {"opencl", "reference"}
    assert places["opencl"] != places["reference"]
    assert "agree with numpy" in output
