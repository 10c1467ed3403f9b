"""The tensors that stand for an operator's results in a reference, at the least cost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from ..blocks.axes import has_no_sizes, small_lengths
from .operator import is_inexact, map_tensors, name_of, tensor_of, tensors_in

__tracebackhide__ = True

# In 16 bits a CPU can take minutes over these, so PyTorch is asked only for the result's form.
_SLOW = frozenset(("mm", "bmm", "convolution", "convolution_backward"))


def real_result(op: Any, arguments: Mapping[str, Any]) -> tuple[Any, bool]:
    """Return what `op` gives in the real dtypes, and whether that has values or only a form."""
    tensors = list(tensors_in([*arguments.values()]))
    is_narrow = any(x.dtype.is_floating_point and x.element_size() < 4 for x in tensors)
    if name_of(op) not in _SLOW or not is_narrow:
        try:
            return op(**arguments), True
        except (NotImplementedError, RuntimeError):
            # A CPU lacks many operators for narrow dtypes, which an accelerator has.
            if not is_narrow:
                raise
    return op(**{k: map_tensors(lambda x: x.to("meta"), v) for k, v in arguments.items()}), False


def form_of_result(op: Any, arguments: Mapping[str, Any]) -> Any:
    """Return empty tensors like those that `op` gives, if a call on small ones tells their form.

    Otherwise return ``None``, and so for integers, which PyTorch's C++ may read for itself.
    """
    name, tensors = name_of(op), list(tensors_in([*arguments.values()]))
    if name == "cat" and all(x.is_floating_point() for x in tensors):
        return op(**arguments)
    if not has_no_sizes(name) and torch.Tag.pointwise not in op.tags:
        return None
    small = small_lengths(x.shape for x in tensors)
    large = {length: own for own, length in small.items()}

    def like(x: Any, shape: Sequence[int]) -> Any:
        order = sorted(range(x.ndim), key=lambda axis: -x.stride(axis))
        return torch.empty_permuted(shape, order, dtype=x.dtype)

    def shrunk(x: Any) -> Any:
        shape = [small[length] for length in x.shape]
        stored = [n if stride else min(n, 1) for n, stride in zip(shape, x.stride(), strict=True)]
        return like(x, stored).zero_().expand(shape)

    try:
        result = op(**{key: map_tensors(shrunk, value) for key, value in arguments.items()})
    except (RuntimeError, IndexError):
        # The call itself will tell whether that is the reference's mistake.
        return None
    first = next(tensors_in(result), None)
    if (
        first is None
        or not first.is_cpu
        or not (first.is_floating_point() or first.dtype == torch.bool)
    ):
        return None
    return map_tensors(lambda y: like(y, [large[length] for length in y.shape]), result)


def agreeing(has_values: bool, real: Any, exact: np.ndarray) -> Any:
    """Return the tensor for the reference, whose shape and integers are those of the exact run."""
    if has_values and is_inexact(real.dtype) and real.shape == exact.shape:
        return real
    if real.shape != exact.shape:
        return tensor_of(exact).to(real.dtype, copy=True)
    return torch.empty_like(real, device="cpu").copy_(tensor_of(exact))
