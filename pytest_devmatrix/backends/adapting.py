"""What the adapters to several libraries' kernels share.

An adapter only translates arguments: it never casts or computes its way round a gap.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from reference_ops._geometry import Layout, Sizes, Windows, place_windows, split_shape

from ..core.ops import FAMILIES
from ..devices import Kernel

FFT_OPS = tuple(op.name for op in FAMILIES["fft"])


def refuse(module: str, options: Collection[str]) -> None:
    if options:
        raise NotImplementedError(f"{module} has no {' or '.join(options)}")


def conv_windows(x: Any, w: Any, layout: Layout = "channels_first", **options: Any) -> Windows:
    return place_windows(x.shape, layout, tuple(w.shape[2:]), **options)


def pool_windows(
    x: Any, window: Sizes, layout: Layout = "channels_first", **options: Any
) -> Windows:
    options["stride"] = options.get("stride") or window
    return place_windows(x.shape, layout, window, **options)


def even_padding(module: str, windows: Windows) -> tuple[int, ...]:
    """The padding of each axis, for a `module` that takes one amount for both of its ends."""
    is_even = all(slide.before == slide.after for slide in windows.slides)
    if windows.padding in ("same", "same_lower") or not is_even:
        raise NotImplementedError(f"{module} has no padding={windows.padding!r}")
    return tuple(slide.before for slide in windows.slides)


def conv_kernels(conv: Kernel) -> dict[str, Kernel]:
    """Both convolutions, for a library whose depthwise one is `conv` with a group per channel."""

    def depthwise_conv(x: Any, *weights: Any, **options: Any) -> Any:
        _, channels, _ = split_shape(x.shape, options.get("layout", "channels_first"))
        return conv(x, *weights, groups=channels, **options)

    return {"conv": conv, "depthwise_conv": depthwise_conv}


def fft_kernels(module: Any) -> dict[str, Kernel]:
    """The FFTs of a module like ``numpy.fft``, which wants ``axes`` spelled out beside ``s``."""

    def transform(kernel: Kernel, x: Any, **options: Any) -> Any:
        if "s" in options:
            options.setdefault("axes", tuple(range(-len(options["s"]), 0)))
        return kernel(x, **options)

    return {op: partial(transform, getattr(module, op)) for op in FFT_OPS}


def unusual_parts(cell: Any) -> list[str]:
    """What a recurrent cell has that the common RNN, GRU and LSTM lack."""
    has = {
        "independent recurrence": cell.r.ndim == 1,
        "reset_after=False": not getattr(cell, "reset_after", True),
        "peepholes": getattr(cell, "peepholes", None) is not None,
        "cell_clip": getattr(cell, "cell_clip", None),
        "forget_bias": getattr(cell, "forget_bias", 0),
    }
    return [part for part in has if has[part]]


def permutation(swaps: Any, rows: int, dtype: str) -> np.ndarray:
    """The order of the rows after row i has changed places with row ``swaps[..., i]``, in turn.

    LAPACK reports the rows that it swapped; `reference_ops.lu` reports where they ended up.
    """
    perm = np.empty((*swaps.shape[:-1], rows), dtype)
    perm[...] = np.arange(rows)
    for index in np.ndindex(swaps.shape[:-1]):
        order = perm[index]
        for i, j in enumerate(swaps[index].tolist()):
            order[i], order[j] = order[j], order[i]
    return perm
