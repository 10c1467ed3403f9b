"""A pool as data."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from reference_ops._geometry import Windows

from ...cases.draw import Draw
from ...cases.regimes import ALL_ZEROS, CANCELLING, LATE_PEAK, NEAR_LIMIT
from ...cases.spec import Space
from ...devices.host import float_info
from ..windows import SIZES, WINDOWS, Sliding


@dataclass(frozen=True, kw_only=True)
class PoolSpec(Sliding):
    channels: int = 5
    ceil_mode: bool = False
    count_include_pad: bool = False

    free_arguments = ("x",)

    @cached_property
    def placed(self) -> Windows:
        return self.windows(default_stride=self.taps, ceil_mode=self.ceil_mode)

    @cached_property
    def space(self) -> Space:
        options = {**self.shared_options(), "ceil_mode": (False, True)}
        options["stride"] = (None, 1, *options["stride"][1:])
        values = (None, "tiny", "positive", "large", "non_finite", NEAR_LIMIT, LATE_PEAK)
        own = ("ties", "infinite") if self.op == "max_pool" else (CANCELLING, ALL_ZEROS)
        if self.op == "avg_pool":
            options["count_include_pad"] = (False, True)
        return Space(sizes=SIZES, options=options, values=(*values, *own), windows=WINDOWS)

    @cached_property
    def needs(self) -> frozenset[str]:
        is_wide = any(2 * max(s.before, s.after) > s.taps for s in self.placed.slides)
        return self.shared_needs(
            ceil_mode=self.ceil_mode,
            count_include_pad=self.count_include_pad,
            wide_padding=is_wide and not isinstance(self.padding, str),
        )

    @property
    def cost(self) -> int:
        return self.reads * self.channels

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def make(self, draw: Draw) -> dict[str, Any]:
        is_max = self.op == "max_pool"
        return {
            "x": self._contestants(draw) if is_max else self.image(draw),
            "window": self.taps,
            "ceil_mode": self.ceil_mode,
            "cotangent": self.cotangent(draw, self.channels),
            **self.keywords(),
            **({} if is_max else {"count_include_pad": self.count_include_pad}),
        }

    def _contestants(self, draw: Draw) -> np.ndarray:
        """Draw an ``x`` for maxima. Two channels are negative throughout, one of them hugely so."""
        shape = (self.batch, self.channels, *self.placed.input_shape)
        if self.values == "ties":
            x = draw.rng.integers(-1, 2, shape).astype(float)
            x[:, 0] = 0
        else:
            x = draw.rng.standard_normal(shape) * (draw.tiny if self.values == "tiny" else 1)
            x[:, 1:2] = -np.abs(x[:, 1:2])
            lowest = float(float_info(draw.dtype).min)
            x[:, 2:3] = lowest * draw.rng.uniform(0.5, 1, x[:, 2:3].shape)
        if self.values == "infinite":
            every_third = np.s_[:, ::3, ::3] if self.rank > 1 else np.s_[:, ::3]
            x[:, 0], x[:, -1][every_third] = -np.inf, np.inf
        if self.values == "non_finite":
            self._plant_non_finite(x.reshape(self.batch, self.channels, -1))
        return draw.view(self.view, self.in_layout(draw.array(x)))

    def _plant_non_finite(self, x: np.ndarray) -> None:
        """Item 0 gets a NaN under another tap of each window, in every channel."""
        table = self.placed.table(slice(None))
        taps, count = table.shape
        for channel in range(self.channels):
            places = table[(np.arange(count) + channel) % taps, np.arange(count)]
            x[0, channel, places[places < self.placed.size]] = np.nan
        x[1, 0] = x[1, -1] = -np.inf
        x[2, :, ::5], x[2, :, 1::7] = -np.inf, np.inf

    def _holds_together(self) -> bool:
        has_room = self.values != "non_finite" or self.op != "max_pool" or self.batch > 2
        return has_room and super()._holds_together()

    def _listed_id(self) -> str:
        counts = self.count_include_pad and "count_pads"
        return self.shared_id(None, self.ceil_mode and "ceil", counts)
