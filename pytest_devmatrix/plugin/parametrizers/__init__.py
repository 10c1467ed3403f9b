"""The parameters that other projects' parametrizers give a test, which pytest knows nothing of.

Each module holds the private names of one project, and none imports it. Its ``PRIVATE_NAMES`` lists
them under the module that a suite imports to use the parametrizer.
"""

from __future__ import annotations

from typing import Any

import pytest

from ...core.private_names import check_names_if_imported
from . import absl, cupy, torch
from .wrappers import layers


def check_parametrizers() -> None:
    """If one that the suite uses has changed, rules would miss its parameters without a sign."""
    for parametrizer in (absl, cupy, torch):
        for module, names in parametrizer.PRIVATE_NAMES.items():
            check_names_if_imported(module, names)


def params_of(item: pytest.Item) -> dict[str, Any]:
    """pytest's own parameters win over the others of the same name."""
    own: dict[str, Any] = dict(getattr(getattr(item, "callspec", None), "params", ()))
    if not isinstance(item, pytest.Function) or item.cls is None:
        return own
    others = cupy.params(item.cls, own)
    for function in layers(getattr(item.cls, item.originalname, None)):
        others |= absl.params(function) | torch.params(function)
    return others | own
