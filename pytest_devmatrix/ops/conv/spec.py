"""A convolution as data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from reference_ops._geometry import Windows

from ...cases.draw import Draw
from ...cases.regimes import ALL_ZEROS, GENERAL_REGIMES
from ...cases.spec import ALL_VIEWS, Space, at_least, each_axis
from ..windows import SIZES, WINDOWS, Sliding


@dataclass(frozen=True, kw_only=True)
class ConvSpec(Sliding):
    out_channels: int = 4
    """The output channels of conv. Those of depthwise_conv follow from its `multiplier`."""
    groups: int = 1
    """The groups of conv, or the outputs for each input channel of depthwise_conv."""
    bias: bool = False

    free_arguments = ("x", "w")

    @property
    def is_depthwise(self) -> bool:
        return self.op == "depthwise_conv"

    @property
    def multiplier(self) -> int:
        return self.groups

    @cached_property
    def space(self) -> Space:
        return Space(
            sizes=SIZES if self.is_depthwise else {**SIZES, "out_channels": at_least(1)},
            options={
                **self.shared_options(),
                "multiplier" if self.is_depthwise else "groups": (1, 2, 3, 4),
                "bias": (False, True),
                "real": (None, "x", "w"),
            },
            values=(None, "tiny", "positive", "non_finite", *GENERAL_REGIMES, ALL_ZEROS),
            views=ALL_VIEWS,
            windows=WINDOWS,
        )

    @cached_property
    def placed(self) -> Windows:
        return self.windows(default_stride=1)

    @cached_property
    def needs(self) -> frozenset[str]:
        return self.shared_needs(
            grouped=self.groups > 1 and not self.is_depthwise,
            channel_multiplier=self.groups > 1 and self.is_depthwise,
            conv_bias=self.bias,
        )

    @property
    def cost(self) -> int:
        each = self.multiplier if self.is_depthwise else self.out_channels // self.groups
        return self.reads * self.channels * each

    @property
    def elements(self) -> int:
        result = self.batch * self._outputs * math.prod(self.placed.output_shape)
        return math.prod(self.shape) + self._weights + result

    @property
    def work(self) -> int:
        return self.reads * max(self.channels, self._outputs) + self._weights + self.cost // 50

    @property
    def _outputs(self) -> int:
        return self.channels * self.multiplier if self.is_depthwise else self.out_channels

    @property
    def _weights(self) -> int:
        return self.cost // self.reads * math.prod(self.sizes["window"])

    def make(self, draw: Draw) -> dict[str, Any]:
        outputs, inputs = self._outputs, 1 if self.is_depthwise else self.channels // self.groups
        x_dtype, w_dtype = (self.dtype_of(name, draw) for name in "xw")
        w = self.summands(draw, (outputs, inputs, *self.sizes["window"]), w_dtype)
        bias = None
        if self.bias:
            # One axis cannot be transposed.
            bias = draw.view(
                "sliced" if self.view == "transposed" else self.view, draw.normal(outputs)
            )
        return {
            "x": self.image(draw, x_dtype),
            "w": draw.view(self.view, w),
            "bias": bias,
            "cotangent": self.cotangent(draw, outputs),
            **self.keywords(),
            **({} if self.is_depthwise else {"groups": self.groups}),
        }

    def _changed(self, changes: Mapping[str, Any]) -> Self | None:
        fields = {"groups" if name == "multiplier" else name: x for name, x in changes.items()}
        return super()._changed(fields)

    def _holds_together(self) -> bool:
        divides = self.is_depthwise or not (
            self.channels % self.groups or self.out_channels % self.groups
        )
        # A stride of 1 is the default, which is no option.
        is_option = self.stride is None or set(each_axis(self.stride)) != {1}
        return divides and is_option and super()._holds_together()

    def _listed_id(self) -> str:
        groups = self.groups > 1 and f"{'times' if self.is_depthwise else 'groups'}{self.groups}"
        return self.shared_id(groups, self.bias and "bias", self.real and f"real_{self.real}")
