import pytest


@pytest.fixture(scope="package")
def nvrtc():
    """Compiles a translation to machine code. It needs no GPU."""
    module = pytest.importorskip("gpurt_cuda.nvrtc", reason="needs gpurt's extra `cuda`")
    return lambda translation, architecture=90: module.compile_to_cubin(
        translation.text, "the translation", translation.options, architecture
    )
