"""Noticing an operator that writes to a view, and also to the memory around its elements."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..judge.front_ends.torch.operator import tensors_in
from .copies import MOST_ELEMENTS, Copy
from .references import written

_MARGIN = 64
"""How many elements are watched on each side. A kernel that overruns starts with the nearest."""


class Surroundings:
    """The memory in and near the view that a call writes to, as it was before the call."""

    def __init__(self, name: str, view: Any, start: int, stop: int) -> None:
        self._name, self._view = name, view
        self._layout = view.shape, view.stride(), view.storage_offset() - start
        self._memory = view.as_strided((stop - start,), (1,), start)
        self._before = Copy.of(self._memory).values

    @classmethod
    def of(cls, op: Any, arguments: Mapping[str, Any]) -> Self | None:
        """Return them if the call writes to the values of one tensor, and that is a view."""
        targets = [(k, x) for k, x in written(op, arguments).items() if [*tensors_in(x)]]
        if len(targets) != 1 or torch.Tag.inplace_view in op.tags:
            return None
        ((name, x),) = targets
        if not torch.is_tensor(x) or not x.numel():
            return None
        first, size = x.storage_offset(), x.untyped_storage().nbytes() // x.element_size()
        last = first + sum((n - 1) * step for n, step in zip(x.shape, x.stride(), strict=True))
        # A start at a multiple of the margin keeps the view's alignment in a copy.
        start, stop = max(first // _MARGIN - 1, 0) * _MARGIN, min(last + 1 + _MARGIN, size)
        is_watched = last < size and x.numel() < stop - start <= MOST_ELEMENTS
        return cls(name, x, start, stop) if is_watched else None

    def damage(self, op: Any, arguments: Mapping[str, Any]) -> str | None:
        """Say what the call, which has now run, has changed outside its view."""
        is_resized = (self._view.shape, self._view.stride()) != self._layout[:2]
        if is_resized or not self._changed_in(self._memory):
            return None
        # Another stream or thread may own that memory, so the call is repeated on a copy.
        with _disable_current_modes():
            spare = self._before.to(self._memory.device, copy=True)
            view = spare.as_strided(*self._layout)
        op(**{**arguments, self._name: view})
        count = self._changed_in(spare)
        return f"it also changed {count:,} of the elements around {self._name}" if count else None

    def _changed_in(self, memory: Any) -> int:
        with _disable_current_modes():
            before, after = self._before, Copy.of(memory).values
            # A trip to the device and back need not keep the bits of a NaN.
            is_changed = (before != after) & ((before == before) | (after == after))
            is_changed.as_strided(*self._layout).fill_(False)
            return int(is_changed.sum())
