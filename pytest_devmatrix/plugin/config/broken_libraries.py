"""Libraries that are installed but do not work, and the devices that they would have had.

Marked tests get cells on such a stand-in as on any device. So pytest's own selection, by ``-k``,
``-m``, node ids or a plugin, tells whether the run would have used the library.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...core.device import (
    ANY_ACCELERATOR,
    BUILTIN_PLATFORMS,
    EXTENSION,
    DeviceInfo,
    pattern_matches,
)
from ...core.errors import BadInputError
from ...devices import Absent, Inventory
from ...devices.drivers import may_have


class BrokenLibraries:
    def __init__(self) -> None:
        self.devices: dict[DeviceInfo, Absent] = {}
        """Each stand-in that has been asked for, with the cause."""

    def stand_ins(
        self, found: Inventory, of_run: Sequence[str], of_marker: Sequence[str] = ()
    ) -> Iterator[DeviceInfo]:
        """What the run's patterns would have got from the broken libraries in `found`."""
        for absent in found.absent:
            if not absent.why.startswith("broken"):
                continue
            backend = absent.name if absent.name in found.platforms else _backend_of(absent.name)
            for platform in _platforms(found, absent, backend, (*of_run, *of_marker)):
                if not of_run or any(pattern_matches(p, backend, platform) for p in of_run):
                    yield self._stand_in(backend, platform, absent)

    def _stand_in(self, backend: str, platform: str, cause: Absent) -> DeviceInfo:
        facts = {"backend": backend, "platform": platform}
        device = next((known for known in self.devices if known.facts == facts), DeviceInfo(facts))
        self.devices[device] = cause
        return device

    def error(self, tests: dict[DeviceInfo, str], working: Sequence[DeviceInfo]) -> BadInputError:
        """`tests` has, for some stand-ins, a test that would have run there."""
        lines = {
            self.devices[device]: f"{test} would run on {self.devices[device].name}, which is "
            f"{self.devices[device].why}"
            for device, test in tests.items()
        }
        others = ",".join(device.name for device in working) or "numpy"
        return BadInputError(
            "\n".join(lines.values()) + f"\nMend or uninstall it, or leave it out with "
            f"--dm-device {others}, or by listing only the others under 'devices' in the matrix"
        )


def _backend_of(name: str) -> str:
    return name.rpartition("-")[0]


def _platforms(
    found: Inventory, absent: Absent, backend: str, patterns: Sequence[str]
) -> list[str]:
    if absent.name not in (backend, f"{backend}-{ANY_ACCELERATOR}", f"{backend}-{EXTENSION}"):
        # The library did look at this platform, and would have said so if it had no device there.
        return [absent.name.removeprefix(f"{backend}-")]
    declared = found.platforms[backend]
    lost = [p for p in declared if pattern_matches(absent.name, backend, p) and may_have(p)]
    if declared and EXTENSION not in lost:
        return lost
    # Only its probe knew its platforms, so any unfamiliar one that a pattern names may be its own.
    familiar = {ANY_ACCELERATOR, *found.platforms}.union(*BUILTIN_PLATFORMS.values())
    familiar |= {f"{backend}-{platform}" for platform in (*declared, ANY_ACCELERATOR)}
    names = [pattern.lower() for pattern in patterns if pattern.lower() not in familiar]
    own = (name for name in names if _backend_of(name) in ("", backend))
    return [*(lost or ["unknown"]), *dict.fromkeys(name.rpartition("-")[2] for name in own)]
