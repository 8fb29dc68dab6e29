import pytest

import gpurt


@pytest.fixture(scope="module")
def reference():
    with gpurt.open("reference") as runtime:
        yield runtime
