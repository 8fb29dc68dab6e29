import pytest

import gpurt


@pytest.fixture(scope="module")
def cuda():
    """An open CUDA runtime, or a skip that says why there is none."""
    try:
        runtime = gpurt.open("cuda")
    except gpurt.RuntimeUnavailable as error:
        pytest.skip(" ".join(str(error).split()))
    with runtime:
        yield runtime
