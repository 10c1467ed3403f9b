"""Typed access to parsed JSON, with messages that name the key."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, TypeVar

from ..core.errors import unknown

_T = TypeVar("_T")
_Choice = TypeVar("_Choice", bound=StrEnum)

Json = Mapping[str, Any]

_TYPE_NAMES: dict[type, str] = {
    str: "text",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_SCALARS = frozenset({str, int, float, bool})
_SHOWN = 60


class FieldError(ValueError):
    """A value of the wrong kind. Whoever reads the file adds the place."""


def wrong(key: str, wanted: str, value: object) -> FieldError:
    shown = json.dumps(value, default=repr)
    if len(shown) > _SHOWN:
        shown = f"{shown[:_SHOWN]}..."
    return FieldError(f"{key!r} must be {wanted}, not {shown}")


def optional(data: Json, key: str, kind: type[_T]) -> _T | None:
    value = data.get(key)
    if value is None or type(value) is kind:
        return value
    raise wrong(key, _TYPE_NAMES[kind], value)


def required(data: Json, key: str, kind: type[_T]) -> _T:
    value = optional(data, key, kind)
    if value is None:
        raise FieldError(f"{key!r} is missing")
    return value


def list_of(data: Json, key: str, kind: type[_T]) -> tuple[_T, ...]:
    values = optional(data, key, list)
    if not values:
        return ()
    for value in values:
        if type(value) is not kind:
            raise wrong(key, f"a list in which each item is {_TYPE_NAMES[kind]}", value)
    return tuple(values)


def scalars(data: Json, key: str) -> dict[str, Any]:
    values = optional(data, key, dict) or {}
    if _SCALARS.issuperset(map(type, values.values())):
        return values
    for name, value in values.items():
        if value is not None and type(value) not in _SCALARS:
            raise wrong(f"{key}.{name}", "text, a number, true or false", value)
    return {name: value for name, value in values.items() if value is not None}


def choice(data: Json, key: str, choices: Mapping[str, _Choice]) -> _Choice | None:
    name = optional(data, key, str)
    if name is None:
        return None
    if name not in choices:
        raise FieldError(unknown(key, name, choices))
    return choices[name]


def seconds(key: str, value: Any) -> float:
    """A time. A clock that was set back gives a negative one, which counts as none."""
    if type(value) not in (float, int) or not abs(value) < 1e12:
        raise wrong(key, "a number of seconds", value)
    return float(value) if value > 0 else 0.0


def number(data: Json, key: str) -> float | None:
    """JSON has no infinity or NaN, so those are written as text."""
    value = data.get(key)
    if value is None:
        return None
    if type(value) is float or value in ("inf", "-inf", "nan"):
        return float(value)
    if type(value) is int and abs(value) <= sys.float_info.max:
        return float(value)
    raise wrong(key, "a number", value)
