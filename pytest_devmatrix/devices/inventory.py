"""What a probe found, and what it did not."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from ..core.device import (
    ANY_ACCELERATOR,
    BUILTIN_PLATFORMS,
    EXTENSIBLE_BACKEND,
    EXTENSION,
    DeviceInfo,
    pattern_matches,
)
from ..core.errors import BadInputError, unknown
from .visibility import EXTENSION_LISTS

NOT_INSTALLED = "not installed"
NO_DEVICE = "no device"


@dataclass(frozen=True, slots=True)
class Absent:
    name: str
    """A pattern: a backend, a device, or a backend's accelerators (``torch-gpu``)."""
    why: str
    """``not installed``, ``no device`` or ``broken: <cause>``."""
    remedy: str = ""

    @property
    def with_remedy(self) -> str:
        return f"{self.why} ({self.remedy})" if self.remedy else self.why


@dataclass(frozen=True, slots=True)
class Inventory:
    devices: tuple[DeviceInfo, ...]
    absent: tuple[Absent, ...] = ()
    platforms: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: BUILTIN_PLATFORMS)
    """Every backend, probed or not, with the platforms that it declares (perhaps none).

    A backend whose extension was probed has its platform too, or `EXTENSION` if that is too broken
    to give its name.
    """

    def require(self, patterns: Iterable[str]) -> None:
        """Raise `BadInputError`, with the causes, unless each pattern has a working device."""
        problems = [
            self._explain(pattern)
            for pattern in dict.fromkeys(patterns)
            if not any(device.matches(pattern) for device in self.devices)
        ]
        if problems:
            raise BadInputError("\n".join(problems))

    def causes(self, pattern: str) -> list[Absent]:
        """Why each backend that could have a device for `pattern` has none."""
        return [
            absent
            for backend, platforms in self.platforms.items()
            if could_match(pattern, backend, platforms, self.platforms)
            for absent in self._causes(pattern, backend, platforms)
        ]

    def _explain(self, pattern: str) -> str:
        causes = [f"\n  {absent.name}: {absent.with_remedy}" for absent in self.causes(pattern)]
        names = self._patterns()
        backend, _, platform = pattern.lower().rpartition("-")
        if pattern.lower() in names or self.platforms.get(backend) == ():
            return (
                f"no working device matches {pattern!r}" + (":" if causes else "") + "".join(causes)
            )
        if backend in self.platforms and platform in names:
            return (
                f"no device can match {pattern!r}: "
                f"{backend} runs on {', '.join(self.platforms[backend])}"
            )
        if not causes and (backend == EXTENSIBLE_BACKEND or pattern.lower() in EXTENSION_LISTS):
            causes = [
                f"\n  {EXTENSIBLE_BACKEND}: no extension here adds the platform {platform!r}; if "
                "'import torch' does not load yours, import it in the root conftest.py"
            ]
        # A backend that declares no platforms may have meant this one, had its probe worked.
        return unknown("device", pattern, names) + "".join(causes)

    def _causes(self, pattern: str, backend: str, platforms: Sequence[str]) -> list[Absent]:
        if whole := [absent for absent in self.absent if absent.name == backend]:
            return whole
        if not platforms:
            return []
        matched = named_platforms(pattern, backend, platforms, self.platforms)
        names = {f"{backend}-{name}" for name in matched}
        parts = [absent for absent in self.absent if absent.name in names]
        if not parts and matched != ["cpu"]:
            together = f"{backend}-{ANY_ACCELERATOR}"
            parts = [a for a in self.absent if a.name == together and a.why != NO_DEVICE]
        return parts or [Absent(short_name(backend, matched, platforms), NO_DEVICE)]

    def _patterns(self) -> list[str]:
        pairs = [(name, platform) for name, known in self.platforms.items() for platform in known]
        pairs += [(device.backend, device.platform) for device in self.devices]
        names = [ANY_ACCELERATOR, *self.platforms, *(platform for _, platform in pairs)]
        names += [f"{name}-{platform}" for name, platform in pairs]
        names += [f"{name}-{ANY_ACCELERATOR}" for name, platform in pairs if platform != "cpu"]
        return list(dict.fromkeys(names))

    def to_json(self) -> dict[str, Any]:
        """What ``devmatrix devices --json`` prints."""
        return {
            "devices": [device.to_json() for device in self.devices],
            "absent": [{k: v for k, v in asdict(absent).items() if v} for absent in self.absent],
        }


def could_match(
    pattern: str, backend: str, platforms: Sequence[str], backends: Collection[str]
) -> bool:
    """Whether a probe of `backend` could find a device for `pattern`."""
    if platforms:
        return bool(named_platforms(pattern, backend, platforms, backends))
    owners = [name for name in backends if f"{pattern.lower()}-".startswith(f"{name}-")]
    return not owners or backend in owners


def named_platforms(
    pattern: str, backend: str, platforms: Sequence[str], backends: Collection[str]
) -> list[str]:
    """Return those of the backend's `platforms` that the pattern may mean.

    A name that is none of them may be that of its extension.
    """
    named = [platform for platform in platforms if pattern_matches(pattern, backend, platform)]
    if not named and EXTENSION in platforms and could_match(pattern, backend, (), backends):
        return [EXTENSION]
    return named


def short_name(backend: str, some: Sequence[str], platforms: Sequence[str]) -> str:
    """One pattern for the platforms of `backend` that a pattern matched."""
    if len(some) == len(platforms):
        return backend
    return f"{backend}-{some[0] if len(some) == 1 else ANY_ACCELERATOR}"
