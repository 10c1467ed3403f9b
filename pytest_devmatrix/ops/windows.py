"""What the cases of convolutions and pools share: an input, and windows that slide over it."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice
from typing import Any, Final, Self

import numpy as np

from reference_ops._geometry import Layout, Padding, Sizes, Windows, join_shape, place_windows

from ..cases.draw import Draw
from ..cases.ids import case_id
from ..cases.regimes import ALL_ZEROS
from ..cases.spec import CaseSpec, at_least, each_axis, needs

FIRST: Final = "channels_first"
LAST: Final = "channels_last"
LAYOUTS: tuple[Layout, ...] = (FIRST, LAST)
SIZES = {"batch": at_least(0), **dict.fromkeys(("channels", "length", "window"), at_least(1))}
WINDOWS = {"window": "length"}

# By spatial rank. Sizes differ between dimensions, so that an exchange of two of them shows. Cases
# reuse these shapes, since JAX compiles a kernel for each.
SPATIAL: Mapping[int, tuple[int, ...]] = {1: (19,), 2: (11, 9), 3: (7, 8, 9)}
WINDOW: Mapping[int, tuple[int, ...]] = {1: (4,), 2: (3, 2), 3: (2, 4, 3)}
STRIDES: Mapping[int, tuple[Sizes, ...]] = {
    1: (3, 2),
    2: ((2, 3), (3, 2)),
    3: ((3, 1, 2), (2, 3, 1)),
}
DILATIONS: Mapping[int, tuple[Sizes, ...]] = {
    1: (2, 3),
    2: ((2, 3), (3, 2)),
    3: ((3, 2, 1), (2, 1, 3)),
}


def paddings(rank: int) -> dict[str, Padding]:
    """Return a padding of each kind."""
    even: Sequence[Padding] = (2, (1, 0), (0, 2, 1))
    uneven: Sequence[Padding] = (((0, 2),), ((0, 1), (1, 0)), ((1, 0), (1, 2), (0, 1)))
    named: dict[str, Padding] = {"valid": "valid", "same": "same", "same_lower": "same_lower"}
    return {**named, "even": even[rank - 1], "uneven": uneven[rank - 1]}


@dataclass(frozen=True, kw_only=True)
class Sliding(CaseSpec):
    """The part of a call that every op of these families has."""

    rank: int = 2
    """The number of spatial axes."""
    label: str | None = None
    """The word in the id of a listed case that has sizes of its own."""
    batch: int = 3
    channels: int = 6
    length: tuple[int, ...] | None = None
    """``None`` for the usual one of the rank, as with `window`."""
    window: Sizes | None = None
    stride: Sizes | None = None
    """``None`` for the op's default."""
    padding: Padding = "valid"
    dilation: Sizes = 1
    layout: Layout = FIRST

    @property
    @abstractmethod
    def placed(self) -> Windows: ...

    @property
    def spatial(self) -> tuple[int, ...]:
        return self.length or SPATIAL[self.rank]

    @property
    def taps(self) -> Sizes:
        return WINDOW[self.rank] if self.window is None else self.window

    @property
    def sizes(self) -> Mapping[str, Any]:
        window = (self.taps,) * self.rank if isinstance(self.taps, int) else self.taps
        rest = {name: n for name, n in super().sizes.items() if name not in ("length", "window")}
        return {**rest, "length": self.spatial, "window": window}

    @property
    def shape(self) -> tuple[int, ...]:
        return join_shape(self.batch, self.channels, self.spatial, self.layout)

    @property
    def ndim(self) -> int:
        return self.rank + 2

    @property
    def reads(self) -> int:
        """How many elements of one channel the windows read, or how many it has if that is more."""
        taps = math.prod(self.placed.output_shape) * math.prod(self.sizes["window"])
        return max(self.batch, 1) * max(taps, math.prod(self.spatial))

    @cached_property
    def options_for_rules(self) -> Mapping[str, object]:
        slides = self.placed.slides
        return {
            **super().options_for_rules,
            "taps": self.placed.taps,
            "oversized_window": any(slide.taps > slide.size for slide in slides),
            "empty_window": not all(slide.covered(with_padding=False).all() for slide in slides),
        }

    def size_for(self, name: str, axis: int, extent: int) -> int:
        if name != "length":
            return extent
        slide = self.placed.slides[axis]
        return (extent - 1) * slide.stride + slide.taps

    def runs(self, dtype: str, phase: str) -> bool:
        return super().runs(dtype, phase) and (self.values != "non_finite" or phase == "forward")

    def windows(self, default_stride: Sizes, ceil_mode: bool = False) -> Windows:
        return place_windows(
            self.shape,
            self.layout,
            self.taps,
            stride=self.stride or default_stride,
            padding=self.padding,
            dilation=self.dilation,
            ceil_mode=ceil_mode,
        )

    def keywords(self) -> dict[str, Any]:
        stride = {} if self.stride is None else {"stride": self.stride}
        return {**stride, "padding": self.padding, "dilation": self.dilation, "layout": self.layout}

    def shared_options(self) -> dict[str, Sequence[Any]]:
        return {
            "rank": tuple(SPATIAL),
            "layout": LAYOUTS,
            "stride": tuple(dict.fromkeys((None, 2, 3, *STRIDES[self.rank]))),
            "dilation": tuple(dict.fromkeys((1, 2, *DILATIONS[self.rank]))),
            "padding": ("valid", 1, *list(paddings(self.rank).values())[1:]),
        }

    def _changed(self, changes: Mapping[str, Any]) -> Self | None:
        rank = changes.get("rank", self.rank)
        if rank not in SPATIAL:
            return None
        fields: dict[str, Any] = {"length": self.spatial, "window": self.taps}
        fields |= {name: getattr(self, name) for name in ("stride", "padding", "dilation")}
        for name, value in fields.items():
            if isinstance(value, tuple):
                fields[name] = tuple(islice(cycle(value), rank))
        fields |= changes
        if isinstance(fields["length"], int):
            fields["length"] = (fields["length"],) * rank
        if set(each_axis(fields["dilation"])) == {1}:
            fields["dilation"] = 1
        return replace(self, **fields)

    def _holds_together(self) -> bool:
        if len(self.spatial) != self.rank:
            return False
        try:
            has_windows = 0 not in self.placed.output_shape
        except ValueError:
            return False
        # The infinities go to the second item's second channel.
        has_room = self.values != "non_finite" or min(self.batch, self.channels) > 1
        return has_windows and has_room

    def _repeats_by_default(self) -> bool:
        return self.label is None and self.view is None and super()._repeats_by_default()

    @property
    def _padding_kind(self) -> str | None:
        if isinstance(self.padding, str):
            return None if self.padding == "valid" else self.padding
        per_dimension = () if isinstance(self.padding, int) else self.padding
        uneven = any(not isinstance(pad, int) and pad[0] != pad[1] for pad in per_dimension)
        return "uneven" if uneven else "padded"

    def shared_id(self, before: object = None, *after: object) -> str:
        return case_id(
            f"{self.rank}d",
            self.label,
            before,
            self._padding_kind,
            self.stride is not None and "strided",
            self.dilation != 1 and "dilated",
            *after,
            self.values,
            self.view and f"{self.view}_view",
            self.layout == LAST and LAST,
        )

    def shared_needs(self, **more: object) -> frozenset[str]:
        return needs(
            strided=self.stride is not None,
            dilated=self.dilation != 1,
            same_padding=self.padding == "same",
            same_lower_padding=self.padding == "same_lower",
            explicit_padding=not isinstance(self.padding, str),
            uneven_padding=self._padding_kind == "uneven",
            **self.general_needs,
            empty_input=0 in self.shape,
            non_finite=self.values in ("non_finite", "infinite"),
            **more,
        )

    def in_layout(self, x: np.ndarray) -> np.ndarray:
        """Return an array that has its channels first in the case's layout."""
        return np.ascontiguousarray(np.moveaxis(x, 1, -1)) if self.layout == LAST else x

    def summands(self, draw: Draw, shape: tuple[int, ...], dtype: str | None = None) -> np.ndarray:
        """Return terms for sums, with batch and channel first.

        The items of the first axis differ in size, so that an error in a small one cannot hide.
        """
        if self.values == "positive":
            return draw.uniform(shape, 0.5, 1.5, dtype)
        if self.values == ALL_ZEROS:
            return draw.array(np.zeros(shape), dtype)
        if self.values == "large":
            # The mean of thousands fits in float16, but their sum does not.
            return draw.uniform(shape, 16, 48, dtype)
        scales = np.resize([1.0, 0.03, 6.0], shape[0]).reshape(-1, *[1] * (len(shape) - 1))
        return draw.normal(shape, scales * (draw.tiny if self.values == "tiny" else 1), dtype)

    def image(self, draw: Draw, dtype: str | None = None) -> np.ndarray:
        """Draw the input ``x`` of an op that sums its elements."""
        x = self.summands(draw, (self.batch, self.channels, *self.spatial), dtype)
        if self.values == "non_finite":
            x[0, -1].flat[0] = x[-1, 0].flat[x[-1, 0].size // 2] = np.nan
            # What a complex product makes of an infinity depends on how it is multiplied out.
            if not draw.is_complex:
                x[1, 1].flat[0], x[1, 1].flat[-1] = np.inf, -np.inf
        return draw.view(self.view, self.in_layout(x))

    def cotangent(self, draw: Draw, channels: int) -> np.ndarray:
        d_y = self.summands(draw, (self.batch, channels, *self.placed.output_shape))
        return draw.view(self.view, self.in_layout(d_y))
