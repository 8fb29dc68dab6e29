"""Write an OpenCL C kernel once, run it on any device, and find its faults without a GPU."""

from gpurt.arguments import Local
from gpurt.buffer import Buffer
from gpurt.case import Case, Random
from gpurt.device import DeviceInfo
from gpurt.discovery import devices, open
from gpurt.errors import (
    ArgumentError,
    BuildError,
    DeviceError,
    Error,
    KernelFault,
    LaunchError,
    OutOfMemory,
    RuntimeUnavailable,
    UnsupportedError,
)
from gpurt.files import load, load_metadata, save
from gpurt.graph import Graph
from gpurt.grid import Grid
from gpurt.op import Op
from gpurt.program import Kernel, Program
from gpurt.queue import After, Event, Queue
from gpurt.runtime import Runtime, Stats
from gpurt.signature import Parameter
from gpurt.variant import Variant

__version__ = "0.1.0"

__all__ = [
    "After",
    "ArgumentError",
    "Buffer",
    "BuildError",
    "Case",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "Event",
    "Graph",
    "Grid",
    "Kernel",
    "KernelFault",
    "LaunchError",
    "Local",
    "Op",
    "OutOfMemory",
    "Parameter",
    "Program",
    "Queue",
    "Random",
    "Runtime",
    "RuntimeUnavailable",
    "Stats",
    "UnsupportedError",
    "Variant",
    "devices",
    "load",
    "load_metadata",
    "open",
    "save",
]
