"""How a check says that the runtime or the kernel is wrong."""


class Failure(Exception):
    """Its message is all that the cell shows."""
