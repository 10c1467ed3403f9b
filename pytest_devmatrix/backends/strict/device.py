"""array-api-strict on a device that, like a GPU, refuses hidden trips to the host."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...core.dtypes import COMMON_DTYPES, GROUPS
from ...core.facts import installed_version
from ...devices.library import Library
from ...devices.settings import GlobalSetting

if TYPE_CHECKING:
    from ...devices.device import Device


class Strict(Library):
    name = "strict"
    module = "array_api_strict"
    isolated = False

    def probe_platform(self, platform: str) -> Mapping[str, Any]:
        return {"platform": platform, "version": installed_version("array-api-strict"), "count": 1}

    def dtypes(self, facts: Mapping[str, Any]) -> Collection[str]:
        return set(COMMON_DTYPES).difference(GROUPS["half"])

    def namespace(self, device: Device) -> Any:
        import array_api_strict

        return array_api_strict

    def native(self, device: Device) -> Any:
        # Of the non-default devices, this one both has float64 and defaults to it.
        return device.xp.Device("device1")

    def global_settings(self) -> Sequence[GlobalSetting]:
        from array_api_strict import get_array_api_strict_flags, set_array_api_strict_flags

        flags = GlobalSetting(
            get_array_api_strict_flags, lambda values: set_array_api_strict_flags(**values)
        )
        return [*super().global_settings(), flags]

    def holds(self, device: Device, array: Any) -> bool:
        return super().holds(device, array) and bool(array.device == device.native)
