"""JAX's autodiff."""

from __future__ import annotations

from typing import Any

import jax

from ...devices import Kernel


def vjp(function: Kernel, cotangent: Any, /, *arrays: Any, **options: Any) -> tuple[Any, ...]:
    _, pull_back = jax.vjp(lambda *xs: function(*xs, **options), *arrays)
    # JAX's complex gradients are the conjugates of the reference's.
    return tuple(_conjugated(pull_back(_conjugated(cotangent))))


def _conjugated(arrays: Any) -> Any:
    return jax.tree.map(lambda x: x.conj() if x.dtype.kind == "c" else x, arrays)
