"""PyTorch's autodiff."""

from __future__ import annotations

from typing import Any

import torch

from ...devices import Kernel


def vjp(function: Kernel, cotangent: Any, /, *arrays: Any, **options: Any) -> tuple[Any, ...]:
    # An input that requires a gradient belongs to an outer vjp, which differentiates this one.
    is_nested = any(x.requires_grad for x in arrays)
    inputs = [x if x.requires_grad else x.detach().requires_grad_() for x in arrays]
    with torch.enable_grad():
        result = function(*inputs, **options)
    outputs, cotangents = (
        (result, cotangent) if isinstance(result, tuple) else ([result], [cotangent])
    )
    pairs = [(y, g) for y, g in zip(outputs, cotangents, strict=True) if y.requires_grad]
    outputs, cotangents = [y for y, _ in pairs], [g for _, g in pairs]
    return tuple(
        torch.autograd.grad(
            outputs, inputs, cotangents, create_graph=is_nested, materialize_grads=True
        )
    )
