"""What the built-in backends share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, ClassVar, TypeGuard

from ..core.device import BUILTIN_PLATFORMS
from ..core.private_names import PrivateNames, check_names
from .device import Backend, Device
from .settings import GlobalSetting, restored

SAMPLE = (1.0, 2.0, 3.0)


class NoDeviceError(Exception):
    """The library was built for the platform, but sees no such device."""


class Library(Backend):
    """A backend whose platforms are probed one by one, so that each has its own cause."""

    module: str
    isolated: ClassVar[bool] = True
    """Whether the probe imports the library, and so needs a process of its own."""
    survives_fork: ClassVar[bool] = False
    """Whether the library, once imported, can be probed in a fork of the process."""
    cpu_only_environment: ClassVar[Mapping[str, str]] = {}
    """For a library that starts all its platforms at once: how to hide the accelerators."""
    environment: ClassVar[Mapping[str, str]] = {}
    """Variables for the processes that share a device with others: probes and workers."""
    private_names: ClassVar[PrivateNames] = {}
    """Those of the library without which no cell can run as it should."""

    def __init__(self) -> None:
        self.platforms = BUILTIN_PLATFORMS[self.name]

    def how_to_install(self) -> str:
        return f"pip install 'pytest-devmatrix[{self.name}]'"

    def probe(self) -> Sequence[Mapping[str, Any]]:
        found = []
        for platform in self.platforms:
            with suppress(NoDeviceError):
                found.append(self.probe_platform(platform))
        return [facts for facts in found if facts is not None]

    def probe_platform(self, platform: str) -> Mapping[str, Any] | None:
        """The platform's facts, or ``None`` if the library was not built for it."""
        raise NotImplementedError

    def may_have_extension(self) -> bool:
        """Whether a package here may add a platform to the library. It imports neither."""
        return False

    def load_extension(self) -> str | None:
        """Load that package, and return the platform that it adds, if any."""
        return None

    def global_settings(self) -> Sequence[GlobalSetting]:
        """What a test may change for the whole process. Every library's tests use NumPy."""
        import numpy as np

        return [GlobalSetting(np.geterr, lambda handling: np.seterr(**handling))]


def is_builtin(backend: Backend) -> TypeGuard[Library]:
    """Not true of a user's subclass, which a fresh interpreter might be unable to import."""
    return type(backend).__module__.startswith("pytest_devmatrix.backends.")


def settings_restored(device: Device) -> AbstractContextManager[object]:
    """Put back the global settings of a built-in backend's library that the block changes."""
    backend = device._backend
    return restored(backend.global_settings() if isinstance(backend, Library) else ())


def check_library(device: Device) -> None:
    """Raise `MovedNameError` if a built-in backend's library lacks a private name that we use."""
    if isinstance(device._backend, Library):
        check_names(device._backend.private_names)


def verify_doubled(values: Sequence[float]) -> None:
    """Check the sum of `SAMPLE` and itself, as it came back from a device."""
    expected = [2 * value for value in SAMPLE]
    if list(values) != expected:
        raise RuntimeError(f"a small sum came back as {list(values)}, not {expected}")
