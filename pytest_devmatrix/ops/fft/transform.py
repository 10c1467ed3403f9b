"""The shapes and the scale of one call of an FFT."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Transform:
    """One call of an FFT, with its defaults filled in."""

    op: str
    shape: tuple[int, ...]
    axes: tuple[int, ...]
    lengths: tuple[int, ...]
    """The number of points along each of `axes`."""
    norm: str

    @classmethod
    def of(cls, op: str, shape: tuple[int, ...], options: Mapping[str, Any]) -> Transform:
        if op.endswith("n"):
            lengths, axes = options.get("s"), options.get("axes")
            axes = axes or range(-len(lengths or shape), 0)
        else:
            lengths, axes = options.get("n") and (options["n"],), (options.get("axis", -1),)
        axes = tuple(axis % len(shape) for axis in axes)
        if lengths is None:
            *others, last = (shape[axis] for axis in axes)
            lengths = (*others, 2 * (last - 1) if op.startswith("ir") else last)
        return cls(op, shape, axes, tuple(lengths), options.get("norm", "backward"))

    @property
    def is_inverse(self) -> bool:
        return self.op.startswith("i")

    @property
    def from_real(self) -> bool:
        return self.op.startswith("r")

    @property
    def to_real(self) -> bool:
        return self.op.startswith("ir")

    @property
    def points(self) -> int:
        return math.prod(self.lengths)

    @property
    def scale(self) -> float:
        """What the plain sum is multiplied by."""
        if self.norm == "ortho":
            return 1 / math.sqrt(self.points)
        return 1 / self.points if self.is_inverse == (self.norm == "backward") else 1.0

    @property
    def input_shape(self) -> tuple[int, ...]:
        """What the input is cropped or padded to."""
        return self._resized(halved=self.to_real)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self._resized(halved=self.from_real)

    def _resized(self, *, halved: bool) -> tuple[int, ...]:
        sizes = dict(zip(self.axes, self.lengths, strict=True))
        if halved:
            sizes[self.axes[-1]] = self.lengths[-1] // 2 + 1
        return tuple(sizes.get(axis, size) for axis, size in enumerate(self.shape))
