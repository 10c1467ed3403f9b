"""Cases for pooling."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from reference_ops._geometry import Sizes

from ...cases.generator.basics import with_basics
from ...cases.generator.pairwise import pairwise
from ...cases.spec import OpDefinition
from .. import windows_cases as shared
from ..windows import DILATIONS, LAST, LAYOUTS, STRIDES, paddings
from .spec import PoolSpec


def _dilation(rank: int, which: int, padding: object) -> Sizes:
    """Return a dilation. Beside ``same`` it stays within 2, or ONNX Runtime refuses the padding."""
    if padding not in ("same", "same_lower"):
        return DILATIONS[rank][which]
    return 2 if rank == 1 else (2, 1, 2)[:rank]


# These tell only with long windows, and with padding.
@with_basics("positive", "count_include_pad")
def quick(op: OpDefinition) -> Iterator[PoolSpec]:
    case, is_mean = partial(PoolSpec, definition=op), op.name == "avg_pool"

    # Every rank and layout, at the sizes where kernels change course, and the shared cases.
    yield case()
    yield case(channels=17, layout=LAST)
    yield case(label="c16", channels=16, batch=1, length=(6, 8), window=2)
    yield case(label="c17", channels=17, length=(7, 6), window=3, values="tiny")
    yield case(rank=1, label="c33", channels=33, batch=2, length=(131,), window=7)
    yield from shared.quick(case)
    yield case(rank=3, label="c1", channels=1, layout=LAST, values="tiny")
    whole = partial(case, label="global", channels=2, length=(48, 64), window=(48, 64))
    yield whole(values="large")
    if is_mean:
        yield whole(values="large", layout=LAST, phases=shared.FORWARD)

    # Each option alone.
    yield case(stride=(2, 1))
    yield case(stride=(1, 3), channels=16, layout=LAST)
    yield case(padding=1)
    yield case(padding=1, layout=LAST)
    yield case(padding=((0, 1), (1, 0)))
    yield case(ceil_mode=True, window=2)

    # All options at once, in every rank and layout, with each kind of padding.
    for i, options in shared.all_at_once():
        options["dilation"] = _dilation(options["rank"], i, options["padding"])
        yield case(ceil_mode=True, count_include_pad=is_mean and i == 0, **options)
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
        yield case(values="ties", stride=(2, 1), phases=shared.BACKWARD)
        yield case(values="ties", layout=LAST, phases=shared.BACKWARD)
        yield case(values="infinite", phases=shared.BACKWARD)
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
    # Ceil mode must not add the window that would start past the input.
    yield case(label="gaps", length=(6, 7), window=1, stride=2, ceil_mode=True)
    yield case(rank=1, label="no_input", padding=((5, 2),), phases=shared.FORWARD)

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
        **shared.PAIRED,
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

    def own(rank: int) -> list[dict[str, Any]]:
        counted = list(paddings(rank).values())[1:] if is_mean else []
        counting = ({"padding": padding, "count_include_pad": True} for padding in counted)
        return [*counting, {"stride": 1}, {"ceil_mode": True}]

    yield from shared.more(case, own)
    for channels in (3, 8, 16, 17, 31, 32, 33, 64):
        yield case(label=f"c{channels}-k3", channels=channels, window=3, stride=2, layout=LAST)
    yield case(label="small_input", length=(2, 1), window=5, stride=1, padding="same")
    yield case(label="overlap", channels=2, length=(40, 40), window=20, stride=1, values="positive")
    yield case(label="large", channels=32, length=(56, 56), window=3, stride=2, padding=1)
    yield case(rank=3, label="large", batch=2, length=(16, 32, 32), window=3, stride=2)
