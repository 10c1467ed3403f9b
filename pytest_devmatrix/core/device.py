"""What is known of a device without touching it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

FactValue: TypeAlias = str | int | float | bool

ANY_ACCELERATOR = "gpu"

BUILTIN_PLATFORMS: Mapping[str, tuple[str, ...]] = {
    "numpy": ("cpu",),
    "cupy": ("cuda", "rocm"),
    "torch": ("cpu", "cuda", "rocm", "mps", "xpu"),
    "jax": ("cpu", "cuda", "rocm", "tpu"),
    "strict": ("cpu",),
    "tensorflow": ("cpu", "cuda", "rocm"),
    "mlx": ("cpu", "metal", "cuda"),
}
"""Each built-in backend, by the name of its folder in `backends`, with its platforms."""
EXTENSIBLE_BACKEND = "torch"
"""The built-in backend to which an installed package, its *extension*, can add one platform."""
EXTENSION = "extension"
"""The name of that platform until the probe has loaded the extension and learnt the real one."""

TEXT_FACTS = ("backend", "platform", "arch", "os", "machine")
VERSION_FACTS = ("version", "cuda", "hip", "rocm", "compute", "python", "count")


@dataclass(frozen=True, slots=True, eq=False)
class DeviceInfo:
    """A device that was probed, read from a results file or assumed from a profile.

    Instances compare by identity, which makes them cheap keys for caches.
    """

    facts: Mapping[str, FactValue]
    """Always has ``backend`` and ``platform``; a fact that is unset is absent."""
    dtypes: frozenset[str] = frozenset()
    modes: frozenset[str] = frozenset()
    precisions: frozenset[str] = frozenset()

    @property
    def backend(self) -> str:
        return str(self.facts["backend"])

    @property
    def platform(self) -> str:
        return str(self.facts["platform"])

    @property
    def name(self) -> str:
        return f"{self.backend}-{self.platform}"

    @property
    def is_accelerator(self) -> bool:
        return self.platform != "cpu"

    def matches(self, pattern: str) -> bool:
        return pattern_matches(pattern, self.backend, self.platform)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "facts": dict(self.facts),
            "dtypes": sorted(self.dtypes),
            "modes": sorted(self.modes),
            "precisions": sorted(self.precisions),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> DeviceInfo:
        backend, _, platform = data["name"].rpartition("-")
        return cls(
            facts={"backend": backend, "platform": platform, **data.get("facts", {})},
            dtypes=frozenset(data.get("dtypes", ())),
            modes=frozenset(data.get("modes", ())),
            precisions=frozenset(data.get("precisions", ())),
        )


def pattern_matches(pattern: str, backend: str, platform: str) -> bool:
    """Whether a device name, a backend, a platform or ``gpu`` covers this device."""
    pattern = pattern.lower()
    if pattern in (ANY_ACCELERATOR, f"{backend}-{ANY_ACCELERATOR}"):
        return platform != "cpu"
    return pattern in (backend, platform, f"{backend}-{platform}")
