"""The device that a parameter stands for, in a suite whose matrix has ``device_from``."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from types import ModuleType

from ...core.device import DeviceInfo, pattern_matches
from ...devices import Backend, Device
from ...matrix.conditions.vocabulary import PLATFORMS
from ..config.project import Project


class ParamDevices:
    """A parameter may name a device that is not here, or a library that has no backend. That
    device then has a name and no other facts."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._known: dict[object, tuple[object, DeviceInfo]] = {}
        self._devices_of = cache(self._find_devices)
        self._named = cache(lambda b, p: DeviceInfo({"backend": b, "platform": p}))

    def of(self, value: object) -> DeviceInfo:
        """`value` is an array namespace, a library's device object, or the name of either."""
        if isinstance(value, Device):
            return value.info
        key = value if isinstance(value, str) else id(value)
        if key not in self._known:
            # The value is kept, so that no other object gets its id.
            self._known[key] = value, self._find(value)
        return self._known[key][1]

    def _find(self, value: object) -> DeviceInfo:
        if isinstance(value, ModuleType) or hasattr(value, "asarray"):
            name = getattr(value, "__name__", type(value).__module__)
            return self._default_device(_library(name), value)
        if not isinstance(value, str):
            return self._of_object(value)
        # TensorFlow writes "/GPU:0" and "/job:localhost/device:GPU:0".
        text = value.strip().lower().rpartition("/")[2].removeprefix("device:")
        if not text or text.isdecimal():
            return self._project.primary
        if self._backend(_library(text)) is not None:
            return self._default_device(_library(text), None)
        library, _, platform = text.partition(":")[0].rpartition("-")
        return self._on_platform(library or self._likeliest_library(platform), platform)

    def _of_object(self, value: object) -> DeviceInfo:
        library = _library(type(value).__module__)
        devices = self._devices_of(library)
        for device in devices:
            if self._project.device(device).native == value:
                return device
        # Libraries call the kind of device its platform or its type.
        kind = getattr(value, "platform", None) or getattr(value, "type", None)
        if isinstance(kind, str):
            return self._on_platform(library, kind.lower())
        if self._backend(library) is None:
            return self.of(str(getattr(value, "value", value)))
        return self._default_device(library, None)

    def _default_device(self, library: str, namespace: object) -> DeviceInfo:
        """Of several devices, the one on which the namespace puts a new array."""
        devices, backend = self._devices_of(library), self._backend(library)
        if len(devices) > 1 and namespace is not None:
            with suppress(Exception):
                array = namespace.asarray(0.0)  # type: ignore[attr-defined]
                devices = [d for d in devices if self._project.device(d).holds(array)] or devices
        if devices:
            return max(devices, key=lambda device: device.is_accelerator)
        platforms = () if backend is None else backend.platforms
        return self._on_platform(library, platforms[0] if platforms else "cpu")

    def _on_platform(self, library: str, platform: str) -> DeviceInfo:
        backend = self._backend(library)
        name = library if backend is None else backend.name
        # ROCm builds of most libraries call their GPU "cuda".
        for pattern in (platform, "rocm") if platform == "cuda" else (platform,):
            for narrowed in (True, False):
                for device in self._devices_of(library, narrowed):
                    if pattern_matches(pattern, "", device.platform):
                        return device
        return self._named(name, platform)

    def _likeliest_library(self, platform: str) -> str:
        """For a name such as ``cuda:0``: the primary device's library, or one that is in use."""
        primary = self._project.primary.backend
        fitting = [each.backend for each in self._project.present if each.platform == platform]
        fitting += [
            backend.name
            for backend in self._project.backends
            if platform in backend.platforms
            and (backend.name == primary or backend.module in sys.modules)
        ]
        profiled = self._project.matrix.vocabulary.profiled
        if platform not in PLATFORMS:
            fitting += sorted(backend for backend, its_own in profiled if its_own == platform)
        return primary if primary in fitting or not fitting else fitting[0]

    def _backend(self, library: str) -> Backend | None:
        # JAX's device objects come from jaxlib.
        names = (library, library.removesuffix("lib"))
        return next(
            (b for b in self._project.backends if b.name in names or b.module in names), None
        )

    def _find_devices(self, library: str, narrowed: bool = True) -> Sequence[DeviceInfo]:
        """The library's devices in this run, or else all that it has on this machine."""
        project, backend = self._project, self._backend(library)
        if backend is None:
            return ()
        in_run = [device for device in project.present if device.backend == backend.name]
        if (narrowed and in_run) or not project.patterns or project.settings.assume is not None:
            return in_run
        return project.inventory([backend.name]).devices


def _library(module: str) -> str:
    return module.removeprefix("array_api_compat.").partition(".")[0]
