"""What JAX's autodiff saves for the backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from ...devices import Kernel


def saved_activations(function: Kernel, arrays: Sequence[Any]) -> list[Any]:
    return list(jax.tree.leaves(jax.vjp(function, *arrays)[1]))
