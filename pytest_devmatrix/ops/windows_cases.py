"""The listed cases that convolutions and pools share. `case` makes one of the family's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, TypeVar

from ..cases.draw import VIEWS
from .windows import DILATIONS, LAST, LAYOUTS, STRIDES, Sliding, paddings

_Spec = TypeVar("_Spec", bound=Sliding)

FORWARD, BACKWARD = ("forward",), ("backward",)
PAIRED: dict[str, list[Any]] = {
    "padding": list(paddings(1)),
    "view": [None, *VIEWS],
    "rank": [1, 2, 3],
}
"""The first attributes of a family's pairwise cases."""


def quick(case: Callable[..., _Spec]) -> Iterator[_Spec]:
    yield case(rank=1, layout=LAST)
    yield case(rank=3)
    yield case(dilation=DILATIONS[2][0])
    yield case(padding="same")
    yield case(padding="same", layout=LAST)
    yield case(padding="same", rank=1)
    yield case(padding="same_lower")
    yield case(label="k3", window=3, stride=2, padding=1)
    yield case(view="transposed", layout=LAST)
    # The stride is longer than the window on one axis, where `same` must not crop.
    yield case(label="sparse", length=(20, 8), window=(2, 5), stride=(5, 3), padding="same")


def all_at_once() -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield all shared options in each rank and layout, after the layout's index."""
    kinds = {1: ("even", "same_lower"), 2: ("uneven", "even"), 3: ("same", "uneven")}
    for rank, (i, layout) in product(kinds, enumerate(LAYOUTS)):
        sliding = {"stride": STRIDES[rank][i], "dilation": DILATIONS[rank][i]}
        padding = paddings(rank)[kinds[rank][i]]
        yield i, {"rank": rank, "layout": layout, "padding": padding, **sliding}


def more(case: Callable[..., _Spec], own: Callable[[int], list[dict[str, Any]]]) -> Iterator[_Spec]:
    """Yield each option alone in each rank and layout. `own` gives the family's for a rank."""
    for rank, layout in product((1, 2, 3), LAYOUTS):
        alone = partial(case, rank=rank, layout=layout)
        yield from (alone(padding=padding) for padding in paddings(rank).values())
        yield from (alone(**options) for options in own(rank))
        yield alone(dilation=DILATIONS[rank][1])
        yield alone(label="batch0", batch=0)
        yield alone(values="non_finite")
    yield case(rank=1, label="large", batch=1, channels=2, length=(70_000,), window=5)
