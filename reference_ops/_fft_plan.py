"""Each FFT as a chain of one-dimensional steps, and its gradient as their adjoints, last first."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import (
    Array,
    Operands,
    array_namespace,
    constant,
    is_complex,
    operands,
    require_cotangent,
)
from ._dft import dft, resize

Shape = tuple[int, ...]

# The power of n that the forward transform is divided by; the inverse takes the rest.
_NORMS = {"backward": 0.0, "ortho": 0.5, "forward": 1.0}


class Kind(enum.Enum):
    FFT = enum.auto()
    IFFT = enum.auto()
    RFFT = enum.auto()
    IRFFT = enum.auto()

    @property
    def sign(self) -> int:
        """The sign of the exponent."""
        return -1 if self in (Kind.FFT, Kind.RFFT) else 1


@dataclass(frozen=True, slots=True)
class Step:
    """One transform of `n` points, of an axis that has `length` elements beforehand."""

    kind: Kind
    axis: int
    length: int
    n: int
    scale: float

    @property
    def reads(self) -> int:
        return min(self.length, self.n // 2 + 1 if self.kind is Kind.IRFFT else self.n)

    @property
    def writes(self) -> int:
        return self.n // 2 + 1 if self.kind is Kind.RFFT else self.n

    def apply(self, x: Array) -> Array:
        x = resize(x, self.reads)
        if self.kind is Kind.IRFFT:
            x = _count_mirror_images(x, self.n)
        return dft(x, self.n, self.writes, self.kind.sign, self.scale)

    def adjoint(self, y: Array) -> Array:
        x = dft(y, self.n, self.reads, -self.kind.sign, self.scale)
        if self.kind is Kind.IRFFT:
            x = _count_mirror_images(x, self.n)
        return resize(x, self.length)


def _count_mirror_images(half: Array, n: int) -> Array:
    """Weigh half a spectrum so that the real part of its inverse DFT is the whole signal.

    A bin and its conjugate add up to twice the real part. The first bin, and bin n/2, are their
    own mirror images, so they count once and their imaginary parts are dropped.
    """
    xp = array_namespace(half)
    own_image = constant(2 * np.arange(half.shape[-1]) % n == 0, half)
    return xp.where(own_image, xp.real(half), half + half)


@dataclass(frozen=True, slots=True)
class FftPlan:
    """The checked arguments of one call."""

    kind: Kind
    x: Array
    checked: Operands
    steps: tuple[Step, ...]
    shape: Shape
    """Of the result."""

    def forward(self) -> Array:
        y = _as_complex(self.checked, copy=not self.steps)
        for step in self.steps:
            y = _swap(step.apply(_swap(y, step.axis)), step.axis)
        return self.checked.xp.real(y) if self.kind is Kind.IRFFT else y

    def backward(self, cotangent: Array) -> Array:
        given = operands(cotangent=cotangent, x=self.x)
        require_cotangent(cotangent, self.shape)
        if self.kind is Kind.IRFFT and is_complex(cotangent):
            raise TypeError(f"cotangent of shape {self.shape} must be real, as the result is")
        y = _as_complex(given, copy=not self.steps)
        for step in reversed(self.steps):
            y = _swap(step.adjoint(_swap(y, step.axis)), step.axis)
        return given.gradient(y, self.x)


def _as_complex(given: Operands, *, copy: bool) -> Array:
    """Return the first operand as complex numbers."""
    xp, x = given.xp, given.arrays[0]
    double = x.dtype in (xp.float64, xp.complex128)
    return xp.astype(x, xp.complex128 if double else xp.complex64, copy=copy)


def _swap(x: Array, axis: int) -> Array:
    """Exchange `axis` with the last one."""
    if axis == x.ndim - 1:
        return x
    order = list(range(x.ndim))
    order[axis], order[-1] = order[-1], order[axis]
    return array_namespace(x).permute_dims(x, tuple(order))


def plan_1d(kind: Kind, x: Array, n: int | None, axis: int, norm: str | None) -> FftPlan:
    checked, shape = operands(x=x, real_only=kind is Kind.RFFT), tuple(x.shape)
    axis = _axis("axis", axis, shape)
    return _plan(kind, x, checked, [(kind, axis, _points("n", n, kind, axis, shape))], norm)


def plan_nd(
    kind: Kind,
    x: Array,
    s: Sequence[int | None] | None,
    axes: Sequence[int] | None,
    norm: str | None,
) -> FftPlan:
    checked, shape = operands(x=x, real_only=kind is Kind.RFFT), tuple(x.shape)
    sizes = None if s is None else _sequence("s", s)
    if axes is None:
        if sizes is not None and len(sizes) > len(shape):
            raise ValueError(f"s={sizes} has more entries than x of shape {shape} has axes")
        axes = range(0 if sizes is None else len(shape) - len(sizes), len(shape))
    axes = tuple(_axis("axes", axis, shape) for axis in _sequence("axes", axes))
    if sizes is None:
        sizes = (None,) * len(axes)
    if len(sizes) != len(axes):
        raise ValueError(f"s={sizes} and axes={axes} must be equally long (x has shape {shape})")
    if not axes and kind in (Kind.RFFT, Kind.IRFFT):
        raise ValueError(f"a real transform needs an axis, but axes is empty (x has shape {shape})")

    # Only the last of the axes is halved.
    kinds = [Kind.FFT if kind.sign < 0 else Kind.IFFT] * (len(axes) - 1) + [kind]
    chain = []
    for step_kind, axis, size in zip(kinds, axes, sizes, strict=False):
        whole = size is not None and _integer("s", size) == -1
        chain.append(
            (step_kind, axis, _points("s", shape[axis] if whole else size, step_kind, axis, shape))
        )
    # The real side of a transform is its outer end. The order is NumPy's for repeated axes too.
    return _plan(kind, x, checked, chain if kind is Kind.IRFFT else reversed(chain), norm)


def _plan(
    kind: Kind,
    x: Array,
    checked: Operands,
    chain: Iterable[tuple[Kind, int, int]],
    norm: str | None,
) -> FftPlan:
    norm = "backward" if norm is None else norm
    if not isinstance(norm, str) or norm not in _NORMS:
        raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    power = _NORMS[norm] if kind.sign < 0 else 1 - _NORMS[norm]
    shape, steps = list(x.shape), []
    for step_kind, axis, n in chain:
        steps.append(Step(step_kind, axis, shape[axis], n, n**-power))
        shape[axis] = steps[-1].writes
    return FftPlan(kind, x, checked, tuple(steps), tuple(shape))


def _points(name: str, n: int | None, kind: Kind, axis: int, shape: Shape) -> int:
    if n is None:
        default = 2 * (shape[axis] - 1) if kind is Kind.IRFFT else shape[axis]
        if default < 1:
            raise ValueError(
                f"axis {axis} of x, of shape {shape}, is too short to give the length of the "
                f"transform; pass {name}"
            )
        return default
    n = _integer(name, n)
    if n < 1:
        raise ValueError(f"{name} must be at least 1, but is {n} (x has shape {shape})")
    return n


def _axis(name: str, axis: int, shape: Shape) -> int:
    axis = _integer(name, axis)
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{name}: x of shape {shape} has no axis {axis}")
    return axis % len(shape)


def _integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} takes whole numbers, not {value!r}")
    return operator.index(value)


def _sequence(name: str, values: Any) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a sequence of whole numbers, not {values!r}")
    return tuple(values)
