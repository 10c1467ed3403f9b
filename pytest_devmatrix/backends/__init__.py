"""The built-in backends. Each imports its library only when a device of it is used.

A backend is a folder that exports `BACKEND`, its class, and a line in `BUILTIN_PLATFORMS`.
"""

from __future__ import annotations

from importlib import import_module

from ..core.device import BUILTIN_PLATFORMS
from ..devices import Backend, is_builtin


def builtin_backends() -> list[Backend]:
    return [import_module(f"{__name__}.{name}").BACKEND() for name in BUILTIN_PLATFORMS]


def worker_environment() -> dict[str, str]:
    """The defaults that the libraries need in a process that shares its GPU."""
    libraries = filter(is_builtin, builtin_backends())
    return dict(item for backend in libraries for item in backend.environment.items())
