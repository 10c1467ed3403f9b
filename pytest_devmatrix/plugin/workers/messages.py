"""What a worker has collected, as the plain data that can travel to the controller."""

from __future__ import annotations

from dataclasses import asdict, fields
from typing import Any

from ...core.device import DeviceInfo
from ...matrix.analysis.idle_rules import RuleWarning
from ...results import decode_module, encode_module
from ..events import Collected


def encode_collected(collected: Collected) -> dict[str, Any]:
    return {
        **{field.name: getattr(collected, field.name) for field in fields(collected)},
        "devices": [device.to_json() for device in collected.devices],
        "modules": [encode_module(module) for module in collected.modules],
        "rule_warnings": [asdict(warning) for warning in collected.rule_warnings],
    }


def decode_collected(data: dict[str, Any]) -> Collected:
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in data.items()
    }
    values["devices"] = tuple(map(DeviceInfo.from_json, data["devices"]))
    values["modules"] = tuple(map(decode_module, data["modules"]))
    values["rule_warnings"] = tuple(RuleWarning(**each) for each in data["rule_warnings"])
    return Collected(**values)
