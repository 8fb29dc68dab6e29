"""How a check says that the runtime or the kernel is wrong."""


class Failure(Exception):
    """Its message is all that the cell shows."""


class Overrun(Failure):
    """A write outside a buffer. It may have damaged the process, which must not run another cell."""
