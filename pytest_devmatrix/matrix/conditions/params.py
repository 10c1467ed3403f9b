"""Finding a parameter by its name, or a part of one by a dotted name such as ``cfg.shape.0``."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

ABSENT: Any = object()
"""This stands in place of a fact, axis or parameter that a cell lacks."""


def root_of(name: str, params: Collection[str]) -> str | None:
    """Return the parameter that a dotted name starts with. Its own name may have dots too."""
    while name and name not in params:
        name = name.rpartition(".")[0]
    return name or None


def look_up(name: str, params: Mapping[str, object]) -> Any:
    root = root_of(name, params)
    if root is None:
        return ABSENT
    value = params[root]
    for step in name[len(root) :].split(".")[1:]:
        try:
            value = _part(value, step)
        except Exception:
            # A parameter may be any object, and its properties may raise anything.
            return ABSENT
    return value


def _part(value: Any, step: str) -> Any:
    is_index = step.removeprefix("-").isdecimal()
    if isinstance(value, Mapping):
        # The test with `in` comes first, since a look-up would add the key to a defaultdict.
        for key in (step, int(step)) if is_index else (step,):
            if key in value:
                return value[key]
    elif is_index:
        return value[int(step)]
    if step == "len" and not hasattr(value, step):
        return len(value)
    return getattr(value, step)
