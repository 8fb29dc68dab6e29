"""How much of its matrix a product asks for while the launch before it ends."""

_BYTES = 4 << 20
"""About what an H200 reads between two launches. More only delays the first loads of the kernel itself."""


def prefetched(nbytes: int, length: int) -> int:
    """How far into each row of this length, for rows of so many bytes in all."""
    return min(length * _BYTES // max(nbytes, 1), length)
