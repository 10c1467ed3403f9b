"""Cases for pooling."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from reference_ops._geometry import Sizes

from ...cases.draw import VIEWS
from ...cases.pairwise import pairwise
from ...cases.spec import OpDefinition
from ..windows import DILATIONS, LAST, LAYOUTS, STRIDES, paddings
from .spec import PoolSpec

_FORWARD, _BACKWARD = ("forward",), ("backward",)


def _dilation(rank: int, which: int, padding: str) -> Sizes:
    """Past 2, ``same`` may pad by a whole window's taps, which ONNX Runtime's pools refuse."""
    if not padding.startswith("same"):
        return DILATIONS[rank][which]
    return 2 if rank == 1 else (2, 1, 2)[:rank]


def quick(op: OpDefinition) -> Iterator[PoolSpec]:
    case, is_mean = partial(PoolSpec, definition=op), op.name == "avg_pool"

    # No options: every rank and layout, at the sizes where kernels change course.
    yield case()
    yield case(channels=17, layout=LAST)
    yield case(label="c16", channels=16, batch=1, length=(6, 8), window=2)
    yield case(label="c17", channels=17, length=(7, 6), window=3, values="tiny")
    yield case(rank=1, label="c33", channels=33, batch=2, length=(131,), window=7)
    yield case(rank=1, layout=LAST)
    yield case(rank=3)
    yield case(rank=3, label="c1", channels=1, layout=LAST, values="tiny")
    whole = partial(case, label="global", channels=2, length=(48, 64), window=(48, 64))
    yield whole(values="large")
    if is_mean:
        yield whole(values="large", layout=LAST, phases=_FORWARD)

    # Each option alone.
    yield case(stride=(2, 1))
    yield case(stride=(1, 3), channels=16, layout=LAST)
    yield case(dilation=DILATIONS[2][0])
    yield case(padding="same")
    yield case(padding="same", layout=LAST)
    yield case(padding="same", rank=1)
    yield case(padding="same_lower")
    yield case(padding=1)
    yield case(padding=1, layout=LAST)
    yield case(padding=((0, 1), (1, 0)))
    yield case(ceil_mode=True, window=2)
    yield case(label="k3", window=3, stride=2, padding=1)

    # All options at once, in every rank and layout, with each kind of padding.
    kinds = {1: ("even", "same_lower"), 2: ("uneven", "even"), 3: ("same", "uneven")}
    for rank in (1, 2, 3):
        for i, layout in enumerate(LAYOUTS):
            yield case(
                rank=rank,
                layout=layout,
                stride=STRIDES[rank][i],
                dilation=_dilation(rank, i, kinds[rank][i]),
                padding=paddings(rank)[kinds[rank][i]],
                ceil_mode=True,
                count_include_pad=is_mean and i == 0,
            )
    # One axis gains a window that overhangs the padding; the other's would start in the padding.
    edge = partial(case, label="edge", length=(8, 5), window=(3, 2), stride=2, ceil_mode=True)
    yield edge(padding=1)
    yield case(rank=3, stride=2, padding=1, ceil_mode=True, count_include_pad=is_mean, layout=LAST)
    if is_mean:
        yield edge(padding=1, count_include_pad=True)
        yield case(ceil_mode=True, count_include_pad=True)
        yield case(padding=1, count_include_pad=True)
    else:
        yield case(values="ties")
        yield case(values="ties", stride=(2, 1), phases=_BACKWARD)
        yield case(values="ties", layout=LAST, phases=_BACKWARD)
        yield case(values="infinite", phases=_BACKWARD)
        yield case(values="non_finite", rank=1)
        yield case(values="non_finite", rank=3)
        yield case(values="non_finite", channels=3, padding=1, layout=LAST)
    yield case(
        rank=1,
        label="long_tail",
        length=(9,),
        window=7,
        stride=3,
        padding=((0, 3),),
        ceil_mode=True,
        count_include_pad=is_mean,
    )
    # The stride is longer than the window on one axis, where `same` must not crop.
    yield case(label="sparse", length=(20, 8), window=(2, 5), stride=(5, 3), padding="same")
    # Ceil mode must not add the window that would start past the input.
    yield case(label="gaps", length=(6, 7), window=1, stride=2, ceil_mode=True)
    yield case(rank=1, label="no_input", padding=((5, 2),), phases=_FORWARD)

    for view in VIEWS:
        yield case(view=view)
    yield case(view="transposed", layout=LAST)
    yield case(
        view="sliced",
        rank=3,
        stride=2,
        dilation=_dilation(3, 0, "same_lower"),
        padding="same_lower",
        count_include_pad=is_mean,
    )
    yield case(values="non_finite")
    yield case(label="batch0", batch=0)


def more(op: OpDefinition) -> Iterator[PoolSpec]:
    case, is_mean = partial(PoolSpec, definition=op), op.name == "avg_pool"
    sizes = {None: (3, 5), "c16": (1, 16), "c33": (2, 33)}
    attributes: dict[str, list[Any]] = {
        "padding": list(paddings(1)),
        "view": [None, *VIEWS],
        "rank": [1, 2, 3],
        "label": list(sizes),
        "stride": [None, 0, 1],
        "layout": list(LAYOUTS),
        "dilation": [None, 1],
        "ceil_mode": [False, True],
        **({"count_include_pad": [False, True]} if is_mean else {"values": [None, "ties"]}),
    }
    for row in pairwise(attributes):
        rank = row["rank"]
        row["dilation"] = 1 if row["dilation"] is None else _dilation(rank, 1, row["padding"])
        row["padding"] = paddings(rank)[row["padding"]]
        row["stride"] = None if row["stride"] is None else STRIDES[rank][row["stride"]]
        batch, channels = sizes[row["label"]]
        yield case(batch=batch, channels=channels, **row)

    for rank in (1, 2, 3):
        for layout in LAYOUTS:
            alone = partial(case, rank=rank, layout=layout)
            for padding in paddings(rank).values():
                yield alone(padding=padding)
                if is_mean and padding != "valid":
                    yield alone(padding=padding, count_include_pad=True)
            yield alone(stride=1)
            yield alone(dilation=DILATIONS[rank][1])
            yield alone(ceil_mode=True)
            yield alone(label="batch0", batch=0)
            yield alone(values="non_finite")

    for channels in (3, 8, 16, 17, 31, 32, 33, 64):
        yield case(label=f"c{channels}-k3", channels=channels, window=3, stride=2, layout=LAST)
    yield case(label="small_input", length=(2, 1), window=5, stride=1, padding="same")
    yield case(label="overlap", channels=2, length=(40, 40), window=20, stride=1, values="positive")
    yield case(label="large", channels=32, length=(56, 56), window=3, stride=2, padding=1)
    yield case(rank=1, label="large", batch=1, channels=2, length=(70_000,), window=5)
    yield case(rank=3, label="large", batch=2, length=(16, 32, 32), window=3, stride=2)
