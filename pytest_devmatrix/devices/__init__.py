"""Backends, their devices, and the probe that finds them.

Importing this package imports no array library.
"""

from .device import Backend, Device, Kernel
from .discovery import Discovery, assume, discover
from .host import to_host
from .inventory import Absent, Inventory
from .library import is_builtin
from .members import rule_files
from .registry import by_name

__all__ = [
    "Absent",
    "Backend",
    "Device",
    "Discovery",
    "Inventory",
    "Kernel",
    "assume",
    "by_name",
    "discover",
    "is_builtin",
    "rule_files",
    "to_host",
]
