import pytest

import gpurt


@pytest.fixture(scope="module")
def rt():
    """A modelled GPU, with every check on."""
    with gpurt.open("reference:nvidia") as runtime:
        yield runtime
