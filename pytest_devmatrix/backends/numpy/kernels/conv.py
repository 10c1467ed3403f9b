"""SciPy's correlation, called for each filter."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np

from reference_ops._geometry import Layout, Sizes, place_windows, split_shape

from ....devices import Kernel
from ...adapting import refuse


def adapters(xp: Any, module: str) -> dict[str, Kernel]:
    """For a `module` like ``scipy.signal``, on the arrays of `xp`."""

    def conv(
        x: Any,
        w: Any,
        bias: Any = None,
        *,
        stride: Sizes = 1,
        groups: int = 1,
        layout: Layout = "channels_first",
        **options: Any,
    ) -> Any:
        refuse(module, options if bias is None else {"bias": bias})
        correlate = import_module(module).correlate
        windows = place_windows(
            x.shape, layout, w.shape[2:], stride=stride, padding="valid", dilation=1
        )
        wanted = (slice(None), 0, *(slice(None, None, slide.stride) for slide in windows.slides))
        items = x if layout == "channels_first" else xp.moveaxis(x, -1, 1)
        inputs = xp.split(items, groups, axis=1)
        # Its correlation conjugates the filter.
        filters = w[:, None].conj()
        planes = [
            correlate(inputs[o * groups // len(w)], filters[o], "valid", "direct")[wanted]
            for o in range(len(w))
        ]
        return xp.stack(planes, axis=1 if layout == "channels_first" else -1)

    def depthwise_conv(x: Any, *weights: Any, **options: Any) -> Any:
        _, channels, _ = split_shape(x.shape, options.get("layout", "channels_first"))
        return conv(x, *weights, groups=channels, **options)

    return {"conv": conv, "depthwise_conv": depthwise_conv}


KERNELS = adapters(np, "scipy.signal")
