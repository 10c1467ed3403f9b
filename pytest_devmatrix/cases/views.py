"""The views that suit any op, which are made from finished arguments."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..core.dtypes import GROUPS
from ..judge import trees
from ..judge.roundoff import is_inexact
from .bands import filler
from .draw import Draw, View

SINGLE_VIEWS = ("wide_rows", "channels_last", "unaligned", "lazy")
"""The views that each array has by itself."""
ALIASED_VIEWS = ("aliased", "aliased_transposed")
"""Views whose operands start at one address. In the second, later operands are transposed."""
HUGE_STRIDE = "huge_stride"
"""The host's arrays are plain. Each call spreads one of them over a huge buffer on the device."""

_NEEDS = {
    None: (),
    "unaligned": ("unaligned",),
    "lazy": ("lazy_view",),
    "aliased": ("aliased",),
    "aliased_transposed": ("aliased", "strided_view"),
    HUGE_STRIDE: ("huge_stride", "strided_view"),
}
LEAST_NDIM = {"transposed": 2, "wide_rows": 2, "channels_last": 3, "aliased_transposed": 2}
"""With fewer axes, such a view is laid out as any other array is."""
_ROW_MULTIPLE = 16


def view_needs(view: str | None) -> dict[str, bool]:
    return dict.fromkeys(_NEEDS.get(view, ("strided_view",)), True)


def as_views(
    kind: str, arguments: Mapping[str, Any], draw: Draw, free: Collection[str]
) -> dict[str, Any]:
    """Return the arguments as views. Aliasing changes the values of those named in `free`."""
    if kind in ALIASED_VIEWS:
        return _aliased(arguments, draw, free, swapped=kind == "aliased_transposed")

    def view(x: np.ndarray) -> np.ndarray:
        if x.ndim < LEAST_NDIM.get(kind, 1) or not x.size:
            return x
        if kind == "channels_last":
            return draw.transposed(x, (0, *range(2, x.ndim), 1))
        if kind == "lazy":
            return draw.with_view(x, _lazy(x)) if x.dtype.name in GROUPS["inexact"] else x
        if make := {"wide_rows": _wide_rows, "unaligned": _unaligned}.get(kind):
            return draw.with_view(x, make(x))
        return draw.view(kind, x)

    return dict(trees.map_arrays(view, arguments))


def _wide_rows(x: np.ndarray) -> View:
    """Return ``base[..., :n]``, with each row aligned, as after an allocation with a pitch."""
    n = x.shape[-1]
    shape = (*x.shape[:-1], (n // _ROW_MULTIPLE + 1) * _ROW_MULTIPLE)
    base = np.full(shape, filler(x.dtype), x.dtype)
    base[..., :n] = x
    return View(base, lambda xp, base: base[..., :n])


def _unaligned(x: np.ndarray) -> View:
    base = np.full(x.size + 1, filler(x.dtype), x.dtype)
    base[1:] = x.ravel()
    return View(base, lambda xp, base: xp.reshape(base[1:], x.shape))


def _lazy(x: np.ndarray) -> View:
    if x.dtype.kind == "c":
        return View(x.conj(), lambda xp, base: xp.conj(base), is_lazy=True)
    return View(-x, lambda xp, base: xp.negative(base), is_lazy=True)


def _aliased(
    arguments: Mapping[str, Any], draw: Draw, free: Collection[str], *, swapped: bool
) -> dict[str, Any]:
    found = [(name, x) for name, value in arguments.items() for _, x in trees.arrays(value)]
    first = next((x for _, x in found if is_inexact(x)), None)
    if first is None:
        return dict(arguments)
    others = [x for name, x in found if name in free and x is not first and x.dtype == first.dtype]
    base = first.ravel()
    for x in others:
        base = np.concatenate([base, x.ravel()[base.size :]])
    layouts = {
        id(x): (x.shape, swapped and x is not first and x.ndim > 1) for x in (first, *others)
    }
    # Operands that are laid out alike share a view, and so are one object on the device.
    views = {layout: View(base, partial(_from_start, *layout)) for layout in layouts.values()}

    def alias(x: np.ndarray) -> np.ndarray:
        if id(x) not in layouts:
            return x
        view = views[layouts[id(x)]]
        return draw.with_view(view.take(np, base), view)

    return dict(trees.map_arrays(alias, arguments))


def _from_start(shape: tuple[int, ...], is_swapped: bool, xp: Any, base: Any) -> Any:
    start, ndim = base[: int(np.prod(shape))], len(shape)
    if not is_swapped:
        return xp.reshape(start, shape)
    order = (*range(ndim - 2), ndim - 1, ndim - 2)
    return xp.permute_dims(xp.reshape(start, tuple(shape[axis] for axis in order)), order)
