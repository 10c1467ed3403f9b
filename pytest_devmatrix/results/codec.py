"""Records to and from JSON's values. A record's fields are its keys, and msgspec checks them.

Writing is our own, because msgspec cannot leave out a dataclass's defaults, turns infinity into
``null``, and refuses the lone surrogates that stand for a file name in another encoding.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

import msgspec

from ..core.device import DeviceInfo
from ..core.doubts import Sign
from ..core.records import Ask, CellRecord, Failure, ModuleRecord
from .records import EndRecord, RuleRecord, RunRecord, Shard

_T = TypeVar("_T")

RETIRED_FLAG = " --dm-catalogue="
"""The first release put this flag in its rerun commands, and pytest now refuses it."""

# These keys come first, in this order, and are written even if they hold their default.
_ALWAYS_WRITTEN: dict[type, tuple[str, ...]] = {
    RunRecord: ("job", "shard", "fingerprint", "cases", "seed"),
    RuleRecord: ("id", "reason", "where"),
    CellRecord: ("id", "device", "axes", "needs", "status", "rules", "outcome", "seconds"),
    ModuleRecord: ("id", "outcome", "reason"),
    Ask: ("call", "status", "rules"),
    Failure: ("kind", "message"),
    EndRecord: ("exit_status", "seconds"),
}
# A lone surrogate is spelt out under these keys. In an id it is kept, so that the id still matches.
_FREE_TEXT = frozenset(
    ("message", "reason", "params", "options", "axes", "kernel_call", "notes", "causes", "subtest")
)
_TIMES = ("seconds", "setups")
_MAY_BE_INFINITE = ("bound_used", "tolerance_factor")
# Any other null counts as an absent key. A cell may have no device, and a null time is refused.
_NULL_STAYS = ("device", "seconds")
_LEFT_AS_STORED = ("params", "options", "setups", "tests")


class FormatError(ValueError):
    """A value does not fit the format. Whoever reads the file adds the file's name and the line."""


def encode(value: Any, key: str = "") -> Any:
    """Return a record, or a value that stands under `key`, in types that strict JSON can hold."""
    if isinstance(value, str):
        if value.isascii() or key not in _FREE_TEXT:
            return value
        return value.encode(errors="backslashreplace").decode()
    if value is None or (isinstance(value, int) and key not in _TIMES):
        return value
    if isinstance(value, (list, tuple)):
        return [encode(item, key) for item in value]
    if isinstance(value, (dict, Mapping)):
        return {encode(str(name), key): encode(item, key) for name, item in value.items()}
    if key in _TIMES:
        return round(float(value), 6) if 0 < value < math.inf else 0.0
    if isinstance(value, float) or key in _MAY_BE_INFINITE:
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, DeviceInfo):
        return encode(value.to_json())
    record_type: Any = type(value)
    if record_type is Shard or not is_dataclass(value):
        return encode(str(value), key)
    return {
        name: encode(item, name)
        for name, omitted in _keys_of(record_type)
        if (item := getattr(value, name)) != omitted
    }


@cache
def _keys_of(record_type: Any) -> list[tuple[str, object]]:
    """Return each key in the order of writing, with the value at which it is left out."""
    keys: dict[str, object] = dict.fromkeys(_ALWAYS_WRITTEN.get(record_type, ()), MISSING)
    for field in fields(record_type):
        factory = field.default_factory
        keys.setdefault(field.name, field.default if factory is MISSING else factory())
    return list(keys.items())


def decode(data: Any, wanted: type[_T]) -> _T:
    """Return parsed JSON as the `wanted` type, or raise `FormatError`. Unknown keys are ignored."""
    try:
        return msgspec.convert(_normalised(data), wanted)
    except (ValueError, RecursionError) as error:
        # msgspec says "Expected `str`, got `int` - at `$.failure.type`".
        problem, _, path = str(error).replace("`", "'").partition(" - at '$.")
        place = f"'{path.replace('[...]', '')}: " if path else ""
        raise FormatError(place + problem[0].lower() + problem[1:]) from None


def _normalised(value: Any, key: str = "") -> Any:
    """Rewrite the stored spellings that a record's type does not declare."""
    if isinstance(value, dict) and key not in _LEFT_AS_STORED:
        present = (name for name, item in value.items() if item is not None or name in _NULL_STAYS)
        return {name: _normalised(value[name], name) for name in present}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [_normalised(item) for item in value if not (key == "doubts" and _is_newer(item))]
    if key in _MAY_BE_INFINITE and value in ("inf", "-inf", "nan"):
        return float(value)
    if key == "rerun" and isinstance(value, str):
        return re.sub(rf"{RETIRED_FLAG}\d", "", value)
    return value


def _is_newer(doubt: Any) -> bool:
    """Whether the doubt has a sign that only a later release knows."""
    sign = doubt.get("sign") if isinstance(doubt, dict) else None
    return isinstance(sign, str) and sign not in tuple(Sign)
