"""What PyTorch's autodiff saves for the backward pass."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ...devices import Kernel


def saved_activations(function: Kernel, arrays: Sequence[Any]) -> list[Any]:
    saved = []

    def pack(x: Any) -> Any:
        saved.append(x.detach())
        return saved[-1]

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(pack, lambda x: x):
        function(*(x.detach().requires_grad_() for x in arrays))
    return saved
