"""Looking through the functions that decorators put around a test."""

from __future__ import annotations

from contextlib import suppress
from types import FunctionType
from typing import Any

_MOST_LAYERS = 50


def layers(function: object) -> list[FunctionType]:
    """The function and each one that it says it wraps, outermost first."""
    found: list[object] = []
    while function is not None and len(found) < _MOST_LAYERS:
        found.append(function)
        function = getattr(function, "__wrapped__", None)
    return [layer for layer in found if isinstance(layer, FunctionType)]


def captured(function: FunctionType) -> dict[str, Any]:
    """The variables of enclosing functions that this one uses."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has no value yet.
            found[name] = cell.cell_contents
    return found
