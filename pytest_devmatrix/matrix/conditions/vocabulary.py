"""The names that a matrix may use, and the message for one that it may not."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ...core.axes import AxisValue
from ...core.device import ANY_ACCELERATOR, BUILTIN_PLATFORMS, EXTENSIBLE_BACKEND
from ...core.errors import unknown
from .clauses import Environment
from .patterns import glob_matches

PLATFORMS = tuple(dict.fromkeys(p for each in BUILTIN_PLATFORMS.values() for p in each))
SYSTEMS = ("linux", "macos", "windows")
MACHINES = ("x86_64", "arm64")

_AFTER_FORMAT_1 = ("tensorflow", "mlx", "metal")
"""A stored matrix may have a name near one of these, such as ``meta``, so that is no slip."""
_OTHER_NAMES = {
    "backend": {"pytorch": "torch", "np": "numpy", "array_api_strict": "strict"},
    "platform": {"hip": "rocm", "amd": "rocm", "nvidia": "cuda"},
    "os": {"darwin": "macos", "mac": "macos", "osx": "macos", "win32": "windows"},
    "machine": {"aarch64": "arm64", "amd64": "x86_64", "x64": "x86_64"},
}
"""For each key, what people often write, with the name that a matrix uses for it."""


@dataclass(frozen=True)
class Vocabulary:
    axes: Mapping[str, tuple[AxisValue, ...]]
    """The project's values and the built-in ones together: a rule may name either."""
    capabilities: Collection[str]
    registered: frozenset[str]
    """The third-party backends. Their platforms are not known until they find a device."""
    profiled: frozenset[tuple[str, str]]
    """The backend and platform of each profile."""
    environment: Environment = field(default_factory=Environment)

    @cached_property
    def devices(self) -> list[tuple[str, str]]:
        builtin = [(name, p) for name, each in BUILTIN_PLATFORMS.items() for p in each]
        return list(dict.fromkeys([*builtin, *sorted(self.profiled)]))

    @cached_property
    def backends(self) -> list[str]:
        return list(dict.fromkeys([*(name for name, _ in self.devices), *sorted(self.registered)]))

    @cached_property
    def platforms(self) -> list[str]:
        return list(dict.fromkeys([*(p for _, p in self.devices), ANY_ACCELERATOR]))

    def mistake(self, key: str, name: str) -> str | None:
        """Say what is wrong with a lower-case value of a key such as ``platform``, if anything."""
        if key == "device":
            return self._device_mistake(name)
        if key == "arch":
            return None
        lists = {"backend": self.backends, "platform": self.platforms}
        known = lists.get(key) or (SYSTEMS if key == "os" else MACHINES)
        if any(glob_matches(name, candidate) for candidate in known):
            return None
        if name in _OTHER_NAMES[key]:
            return f"unknown {key} {name!r}; did you mean {_OTHER_NAMES[key][name]!r}?"
        is_open = key == "machine" or (key == "platform" and self.registered)
        if is_open and not _looks_mistyped(name, known):
            return None
        message = unknown(key, name, known)
        if key in lists and not is_slip(name, known):
            message += f" (a third-party {key} needs its backend registered, or a profile)"
        return message

    def _device_mistake(self, name: str) -> str | None:
        names = [f"{backend}-{platform}" for backend, platform in self.devices]
        if "*" in name:
            fits = self.registered or any(glob_matches(name, device) for device in names)
            return None if fits else unknown("device", name, names)
        if name in names or name in self.backends or name in self.platforms:
            return None
        backend, _, platform = name.rpartition("-")
        if not backend:
            if _looks_mistyped(name, self.backends) or name in _OTHER_NAMES["backend"]:
                return self.mistake("backend", name)
            if self.registered or name in _OTHER_NAMES["platform"]:
                return self.mistake("platform", name)
            return unknown("device", name, [*self.backends, *self.platforms, *names])
        if backend in self.registered:
            return self.mistake("platform", platform)
        if backend in self.backends and platform in self.platforms:
            own = [p for b, p in self.devices if b == backend]
            if platform == ANY_ACCELERATOR and own != ["cpu"]:
                return None
            return f"unknown device {name!r}; {backend} runs on {', '.join(own)}"
        is_misspelt = is_slip(platform, self.platforms) or platform in _OTHER_NAMES["platform"]
        if backend == EXTENSIBLE_BACKEND and not is_misspelt:
            return (
                f"unknown device {name!r}; if an extension of {backend} that is not installed here "
                f"adds it, give it a profile, as in 'profiles: {{{platform}: {{device: {name}}}}}'"
            )
        return unknown("device", name, names)


def profile_mistake(backend: str, platform: str, registered: Collection[str]) -> str | None:
    """Say what is wrong with a profile's device. It may be a new one, so only a slip is wrong."""
    if backend in registered:
        return None
    own = None if backend in _AFTER_FORMAT_1 else BUILTIN_PLATFORMS.get(backend)
    if own is None:
        if backend in _OTHER_NAMES["backend"] or _looks_mistyped(backend, BUILTIN_PLATFORMS):
            return unknown("backend", backend, BUILTIN_PLATFORMS)
    elif platform not in own:
        # PyTorch reaches a TPU through an extension.
        if (backend, platform) == (EXTENSIBLE_BACKEND, "tpu"):
            return None
        if is_slip(platform, own):
            return unknown("platform", platform, own)
        if platform in (*PLATFORMS, ANY_ACCELERATOR, *_OTHER_NAMES["platform"]):
            return f"unknown device '{backend}-{platform}'; {backend} runs on {', '.join(own)}"
    return None


def _looks_mistyped(name: str, known: Iterable[str]) -> bool:
    """Whether a name that could be a third party's is too near a known one for that."""
    return is_slip(name, (word for word in known if word not in _AFTER_FORMAT_1))


def is_slip(name: str, known: Iterable[str]) -> bool:
    """Whether one letter added, dropped, changed or swapped turns `name` into a known name.

    A changed letter does not count in a name of three, since ``npu`` is no slip for ``cpu``.
    """
    for candidate in known:
        short, long = sorted((name, candidate), key=len)
        if len(short) == len(long):
            changed = [at for at in range(len(name)) if short[at] != long[at]]
            swapped = len(changed) == 2 and changed[1] == changed[0] + 1
            if (swapped and sorted(short) == sorted(long)) or (len(changed) == 1 and len(name) > 3):
                return True
        elif len(long) == len(short) + 1 and any(
            long[:at] + long[at + 1 :] == short for at in range(len(long))
        ):
            return True
    return False
