"""A call of an FFT as data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...cases.draw import Draw
from ...cases.ids import case_id, word
from ...cases.regimes import ALL_ZEROS, LATE_PEAK
from ...cases.spec import COMPLEX, CaseSpec, Size, Space, at_least, each_axis, needs
from .transform import Transform

NORMS = ("backward", "ortho", "forward")


@dataclass(frozen=True, kw_only=True)
class FftSpec(CaseSpec):
    """A call of an FFT, whose ``length`` sizes the transformed axes and ``batch`` the others.

    The option ``resized`` passes the lengths, and the op crops or pads ``input_length`` to fit.
    """

    # Shared by most cases, since JAX compiles each new shape. No two axes are equally long.
    shape: tuple[int, ...] = (3, 5, 8)
    lengths: Size | None = None
    """The op's ``n`` or ``s``."""
    axes: Size | None = None
    """The op's ``axis`` or ``axes``."""
    norm: str = "backward"

    @property
    def space(self) -> Space:
        many = (None, (-1,), (0,), (0, 1), (-1, 0), (2, 0), (-3, -1), (1, 2, 0))
        stray = ["non_hermitian"] * self.op.startswith("ir")
        return Space(
            sizes={"length": at_least(1), "input_length": at_least(1), "batch": at_least(0)},
            options={
                "ndim": (1, 2, 3, 4),
                "axes": many if self._takes_many else (None, 0, 1, -2, -3),
                "resized": (False, True),
                "norm": NORMS,
            },
            values=(None, "offset", "scaled", "nan", *stray, LATE_PEAK, ALL_ZEROS),
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def free_arguments(self) -> tuple[str, ...]:
        """The input is free, unless it is the spectrum of a real signal and must stay symmetric."""
        return () if self.transform.to_real else ("x",)

    @property
    def resized(self) -> bool:
        return self.lengths is not None

    @property
    def length(self) -> tuple[int, ...]:
        return self.transform.lengths

    @property
    def input_length(self) -> tuple[int, ...] | None:
        return tuple(self.shape[axis] for axis in self.transform.axes) if self.resized else None

    @property
    def batch(self) -> tuple[int, ...] | None:
        return tuple(self.shape[axis] for axis in self._batch_axes) or None

    @cached_property
    def transform(self) -> Transform:
        return Transform.of(self.op, self.shape, {**self._given, "norm": self.norm})

    @cached_property
    def options_for_rules(self) -> Mapping[str, object]:
        kept = zip(self.transform.input_shape, self.shape, strict=True)
        is_cropped = any(read < given for read, given in kept)
        return {**super().options_for_rules, "cropped": is_cropped}

    @cached_property
    def needs(self) -> frozenset[str]:
        return needs(
            fft_length=self.resized,
            fft_axis=self.axes is not None,
            fft_norm=self.norm != "backward",
            **self.general_needs,
            empty_input=0 in self.shape,
            non_finite=self.values == "nan",
            non_hermitian_irfft=self._is_stray,
        )

    @property
    def cost(self) -> int:
        points = self.transform.points
        transforms = math.prod(max(n, 1) for n in self.batch or ())
        return math.prod(self.shape) + transforms * points * points.bit_length()

    def size_for(self, name: str, axis: int, extent: int) -> int:
        is_halved = "rfft" in self.op and name == "length" and axis == len(self.length) - 1
        return 2 * extent - 2 if is_halved else extent

    @property
    def elements(self) -> int:
        return math.prod(self.shape) + math.prod(self.transform.output_shape)

    @property
    def work(self) -> int:
        # A library may pad one axis before it crops another.
        widest = map(max, self.length, self.input_length or self.length)
        return self.cost + math.prod(widest) * math.prod(max(n, 1) for n in self.batch or ())

    def runs(self, dtype: str, phase: str) -> bool:
        if self._is_stray:
            # Real bins along one axis are always those of some real signal.
            can_stray = dtype in COMPLEX or len(self.transform.axes) > 1
            return can_stray and phase == "forward" and super().runs(dtype, phase)
        return super().runs(dtype, phase)

    def make(self, draw: Draw) -> dict[str, Any]:
        transform = self.transform
        x = _signal(draw, self.shape, draw.dtype, self.values, transform)
        if self.view == "broadcast":
            x = np.broadcast_to(x[:1], self.shape)
        if transform.to_real and not self._is_stray:
            x = draw.array(_hermitian(x, transform))
        double = draw.real_dtype == "float64"
        dtypes = ("float32", "float64") if transform.to_real else COMPLEX
        cotangent = _signal(draw, transform.output_shape, dtypes[double], self.values, transform)
        arrays = {"x": draw.view(self.view, x), "cotangent": draw.view(self.view, cotangent)}
        return {**arrays, **self._given, "norm": self.norm}

    @property
    def _takes_many(self) -> bool:
        return self.op.endswith("n")

    @property
    def _is_stray(self) -> bool:
        return self.values == "non_hermitian"

    @property
    def _given(self) -> dict[str, Size]:
        names = ("s", "axes") if self._takes_many else ("n", "axis")
        pairs = zip(names, (self.lengths, self.axes), strict=True)
        return {name: value for name, value in pairs if value is not None}

    @property
    def _batch_axes(self) -> list[int]:
        return [axis for axis in range(self.ndim) if axis not in self.transform.axes]

    def _changed(self, changes: Mapping[str, Any]) -> Self | None:
        case = self._with_axes(changes.get("ndim", self.ndim), changes.get("axes", self.axes))
        if case is None:
            return None
        transform, shape = case.transform, list(case.shape)
        resized = changes.get("resized", self.resized)

        def spread(name: str, old: tuple[int, ...]) -> tuple[int, ...]:
            new = changes.get(name, old)
            return (new,) * len(old) if isinstance(new, int) else new

        lengths, batch = spread("length", transform.lengths), spread("batch", case.batch or ())
        inputs = spread("input_length", tuple(shape[axis] for axis in transform.axes))
        if {len(lengths), len(inputs)} != {len(transform.axes)} or len(batch) != len(
            case._batch_axes
        ):
            return None
        if not resized:
            if transform.to_real and lengths[-1] % 2 and "length" in changes:
                # Half a spectrum does not tell that its signal's length is odd.
                return None
            inputs = replace(transform, lengths=lengths).input_shape
            inputs = tuple(inputs[axis] for axis in transform.axes)
        for axis, n in zip((*transform.axes, *case._batch_axes), (*inputs, *batch), strict=True):
            shape[axis] = n
        given = (lengths if self._takes_many else lengths[0]) if resized else None
        if min(lengths) < 1:
            return None
        rest = {name: changes[name] for name in ("norm", "values", "view") if name in changes}
        return replace(case, shape=tuple(shape), lengths=given, **rest)

    def _with_axes(self, ndim: int, axes: Size | None) -> Self | None:
        """Return the case with leading axes added or taken away, and other axes transformed."""
        if (ndim, axes) == (self.ndim, self.axes):
            return self
        named = () if axes is None else each_axis(axes)
        if ndim < 1 or not all(-ndim <= axis < ndim for axis in named):
            return None
        if len({axis % ndim for axis in named}) < len(named):
            return None
        return replace(self, shape=((2,) * ndim + self.shape)[-ndim:], axes=axes, lengths=None)

    def _holds_together(self) -> bool:
        transform = self.transform
        if self.view == "transposed" and self.ndim < 2:
            return False
        if self.view == "broadcast" and 0 in transform.axes:
            # Equal values followed by zeros are not conjugate-symmetric.
            is_padded = transform.input_shape[0] > self.shape[0]
            if transform.to_real and len(transform.axes) > 1 and is_padded:
                return False
        return 0 not in self.shape or self.values != "nan"

    def _repeats_by_default(self) -> bool:
        # A stale plan shows in a plain call, or in one with a length of its own.
        return not (self.view or self.values) and self.needs <= {"fft_length"}

    def _listed_id(self) -> str:
        return case_id(
            self.shape,
            *(name + word(value) for name, value in self._given.items()),
            self.norm != "backward" and f"norm_{self.norm}",
            self.view and f"{self.view}_view",
            self.values,
        )


def _signal(
    draw: Draw, shape: tuple[int, ...], dtype: str, values: str | None, transform: Transform
) -> np.ndarray:
    if values == "offset":
        return draw.uniform(shape, 0.5, 1.5, dtype)
    if values == "scaled":
        # Small enough to show an absolute threshold, and a batch's rows are of unlike size.
        smallest = 1e-3 if draw.dtype == "float16" else 1e-12
        rows = np.geomspace(1, 1 if 0 in transform.axes else 1e4, shape[0])
        return draw.normal(shape, smallest * rows.reshape(-1, *[1] * (len(shape) - 1)), dtype)
    x = draw.normal(shape, values != ALL_ZEROS, dtype)
    if values == "nan":
        # Only the first element of a transform reaches every result whatever the algorithm.
        x[tuple(0 if axis in transform.axes else -1 for axis in range(x.ndim))] = np.nan
    return x


def _hermitian(x: np.ndarray, transform: Transform) -> np.ndarray:
    """Change `x` so that it is the spectrum of a real signal once it is cropped or padded.

    Vendor libraries define no result for any other. Bins 0 and n/2 of the halved axis are their
    own mirror images, so they must be conjugate-symmetric along the other axes.
    """
    *others, halved = transform.axes
    read = tuple(slice(min(pair)) for pair in zip(x.shape, transform.input_shape, strict=True))
    spectrum = np.zeros(transform.input_shape, complex)
    spectrum[read] = x[read]
    mirrored = spectrum.conj()
    for axis in others:
        mirrored = np.roll(np.flip(mirrored, axis), 1, axis)
    symmetric = np.where((spectrum != 0) & (mirrored != 0), (spectrum + mirrored) / 2, 0)
    bins = np.indices(spectrum.shape, sparse=True)[halved]
    result = x.astype(complex)
    result[read] = np.where(2 * bins % transform.lengths[-1] == 0, symmetric, spectrum)[read]
    return result if np.iscomplexobj(x) else result.real
