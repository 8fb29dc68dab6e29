"""The reference runtime: executes a kernel's own source in numpy, and reports its faults.

runtime -> program (expressions, places, primitives, flow: the tree to closures)
        -> launch (batch, frame: who runs) -> regions (storage, races: checked memory) -> reports
"""

from gpurt_reference.runtime import ReferenceRuntime

__all__ = ["ReferenceRuntime"]
