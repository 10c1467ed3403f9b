"""Cases for convolutions."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ...cases.generator.basics import with_basics
from ...cases.generator.pairwise import pairwise
from ...cases.spec import OpDefinition
from .. import windows_cases as shared
from ..windows import DILATIONS, LAST, LAYOUTS, STRIDES, paddings
from .spec import ConvSpec


@with_basics()
def quick(op: OpDefinition) -> Iterator[ConvSpec]:
    case = partial(ConvSpec, definition=op)

    # Every rank and layout, at the sizes where kernels change course, and the shared cases.
    yield case()
    yield case(channels=17, out_channels=18, layout=LAST)
    yield case(label="c16", channels=16, out_channels=17, batch=1, length=(5, 6), window=3)
    yield case(label="c17", channels=17, out_channels=16, length=(3, 5), window=1, values="tiny")
    yield case(rank=1, label="c33", channels=33, out_channels=31, batch=2, length=(67,), window=7)
    yield from shared.quick(case)
    yield case(rank=3, label="c1", channels=1, out_channels=1, layout=LAST, values="tiny")
    yield from _long_sums(op)

    # Each option alone.
    yield case(groups=2)
    if op.name == "conv":
        yield case(groups=6, out_channels=12, window=3)
    yield case(stride=STRIDES[2][0])
    yield case(stride=STRIDES[2][1], channels=16, out_channels=16, layout=LAST)
    yield case(padding=1, window=3)
    yield case(padding=((4, 0), (0, 1)))

    # The sizes that get a path of their own, with the options that its guard may forget.
    yield case(label="k3", window=3, dilation=2)
    if op.name == "conv":
        yield case(label="k1", window=1, stride=2)
        yield case(label="k1", window=1, padding=1, bias=True)
        yield case(label="k1", window=1, groups=2)

    # All options at once, in every rank and layout, with each kind of padding.
    for i, options in shared.all_at_once():
        yield case(groups=2 + i, out_channels=6, bias=True, **options)
    yield case(rank=3, stride=2, padding=1, bias=True)
    yield case(rank=1, padding=((6, 0),), dilation=2)
    yield case(groups=2, padding="same", dilation=DILATIONS[2][1])

    yield case(view="sliced", bias=True)
    yield case(view="sliced", rank=3, groups=2, stride=2, dilation=2, padding="same_lower")
    yield case(values="non_finite", padding="same")
    yield case(label="batch0", batch=0, padding="same", bias=True)
    yield case(real="x", bias=True)


def _long_sums(op: OpDefinition) -> Iterator[ConvSpec]:
    """Yield sums of about 3,000 terms of one sign, which a 16-bit accumulator cannot hold."""
    case = partial(ConvSpec, definition=op, values="positive", label="long")
    for layout in LAYOUTS:
        forward = partial(case, layout=layout, phases=shared.FORWARD)
        if op.name == "conv":
            yield forward(channels=512, out_channels=2, length=(3, 3))
        else:
            yield forward(channels=2, length=(48, 65), window=(48, 64))
    yield case(label="wide", channels=2, out_channels=2, length=(34, 33), phases=shared.BACKWARD)


def more(op: OpDefinition) -> Iterator[ConvSpec]:
    case = partial(ConvSpec, definition=op)
    sizes = {None: (3, 6, 12), "c18": (1, 18, 6), "c30": (2, 30, 66)}
    attributes: dict[str, list[Any]] = {
        **shared.PAIRED,
        "label": list(sizes),
        "groups": [1, 2, 3],
        "layout": list(LAYOUTS),
        "stride": [None, 0],
        "dilation": [None, 1],
        "bias": [False, True],
    }
    for row in pairwise(attributes):
        rank = row["rank"]
        row["padding"] = paddings(rank)[row["padding"]]
        row["stride"] = None if row["stride"] is None else STRIDES[rank][0]
        row["dilation"] = 1 if row["dilation"] is None else DILATIONS[rank][1]
        batch, channels, outputs = sizes[row["label"]]
        yield case(batch=batch, channels=channels, out_channels=outputs, **row)

    yield from shared.more(
        case, lambda rank: [{"groups": 2}, {"bias": True}, {"stride": STRIDES[rank][1]}]
    )
    for channels in (3, 8, 16, 17, 31, 32, 33, 64):
        label = f"c{channels}-k3"
        yield case(label=label, channels=channels, out_channels=channels, window=3, layout=LAST)
    yield case(label="past_the_kernel", padding=(4, 3))
    yield case(label="small_input", length=(2, 1), window=5, padding="same")
    yield case(label="patches", length=(16, 16), window=4, stride=4)
    yield case(
        label="stem", channels=3, out_channels=16, length=(64, 64), window=7, stride=2, padding=3
    )
    yield case(
        label="large", batch=2, channels=64, out_channels=64, length=(28, 28), window=3, padding=1
    )
    yield case(rank=3, label="large", batch=1, channels=8, length=(16, 17, 18), window=3)
    if op.name == "conv":
        yield case(
            label="many_outputs", channels=2, out_channels=512, length=(5, 4), values="positive"
        )
