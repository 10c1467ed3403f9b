"""Defining a built-in op that has its references in `reference_ops`."""

from __future__ import annotations

from typing import Any

import reference_ops

from ..cases.spec import OpDefinition


def define(name: str, *, reference: str | None = None, **fields: Any) -> OpDefinition:
    """Define an op by the function of its name, or else that named `reference`, and its vjp."""
    forward = reference or name
    names = {"forward": forward, "backward": f"{forward}_vjp"}
    functions = {phase: getattr(reference_ops, each) for phase, each in names.items()}
    return OpDefinition(name=name, functions=functions, **fields)
