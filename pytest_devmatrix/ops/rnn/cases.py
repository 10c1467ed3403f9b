"""Cases for recurrent networks."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ...cases.draw import VIEWS
from ...cases.generator.basics import with_basics
from ...cases.generator.pairwise import pairwise
from ...cases.spec import HALF, OpDefinition
from .spec import CELL_OPTIONS, CLIP, FORGET, SIZES, RnnSpec

_BATCH, _TIME, _INPUT, _HIDDEN = SIZES


def _case(op: OpDefinition, sizes: tuple[int, ...] = SIZES, **data: Any) -> RnnSpec:
    batch, time, inputs, hidden = sizes
    return RnnSpec(definition=op, batch=batch, time=time, inputs=inputs, hidden=hidden, **data)


def _sizes_and_values(op: OpDefinition) -> Iterator[RnnSpec]:
    """Yield the cases that have no needs."""
    call = partial(_case, op)
    yield call(repeat=True)
    yield call((17, _TIME, 33, 17), values="tiny")
    yield call((_BATCH, 1, _INPUT, _HIDDEN))
    yield call((_BATCH, 33, _INPUT, _HIDDEN), phases=("forward",))
    yield call((_BATCH, 1, 3000, _HIDDEN), values="positive", phases=("forward",))
    # The weights' gradients are sums over the batch.
    yield call((3000, 1, 1, 1), values="positive", phases=("backward",), dtypes=HALF)


def _one_need(op: OpDefinition) -> Iterator[RnnSpec]:
    """Yield the options of which only some values come alone. The generator adds the others."""
    call = partial(_case, op)
    yield call(state=True, repeat=True)
    yield call(layers=2)
    yield call(lengths="equal")
    yield call(lengths="short", repeat=True)
    yield call(mask="holes")
    yield call(view="mixed")
    yield call(memory="recompute")
    yield call((_BATCH, 0, _INPUT, _HIDDEN), state=True)


def _together(op: OpDefinition) -> Iterator[RnnSpec]:
    call = partial(_case, op, bias=True, state=True)
    back = op.name != "bidirectional_rnn"
    if back:
        yield _case(op, reverse=True, lengths="unsorted")
        yield _case(op, reverse=True, time_major=True)
    yield call(layers=2 if back else 1, lengths="unsorted", time_major=True)
    yield call(lengths="zero", values="nan_padding")
    yield call(lengths="zero", carry=True, reverse=back, memory="offload")
    yield call(layers=2, lengths="short", carry=True)
    yield call(mask="gaps", carry=True, reverse=back, values="nan_padding")
    # As many steps as sequences, so that a mask that is read transposed has the right shape.
    yield call((_BATCH, _BATCH, _INPUT, _HIDDEN), mask="holes", time_major=True)
    yield call(view="broadcast")
    yield call(view="transposed", **CELL_OPTIONS.get(op.name, {}))
    yield call(view="sliced", step_list=True, lengths="short", reverse=back)

    loaded = partial(call, carry=True, **CELL_OPTIONS.get(op.name, {}))
    listed: dict[str, Any] = {"step_list": True, "layers": 2, "mask": "gaps"}
    ragged: dict[str, Any] = {"time_major": True, "indy": True, "lengths": "zero", "reverse": back}
    if not back:
        listed |= {"cell": "lstm", "merge": "sum", **CELL_OPTIONS["lstm"]}
        ragged |= {"cell": "gru", "merge": None, **CELL_OPTIONS["gru"]}
    yield loaded(**listed)
    yield loaded(**ragged)
    yield call(lengths="short", reverse=back, memory="recompute")


def _rnn(op: OpDefinition) -> Iterator[RnnSpec]:
    call = partial(_case, op, bias=True, state=True)
    yield call(relu=True, values="large")
    yield call(relu=True, indy=True, layers=3, mask="holes", reverse=True)
    yield call(layers=2, mixed=True)
    yield _case(op, relu=True, lengths="zero", carry=True)


def _gru(op: OpDefinition) -> Iterator[RnnSpec]:
    call = partial(_case, op, bias=True, recurrent_bias=True, state=True)
    yield call()
    yield call(reset_before=True, layers=2, lengths="unsorted", reverse=True)
    yield call(indy=True, layers=3, mask="holes")
    yield call(indy=True, reset_before=True)
    yield call((_BATCH, 33, _INPUT, _HIDDEN), values="lasting")


def _lstm(op: OpDefinition) -> Iterator[RnnSpec]:
    call = partial(_case, op, bias=True, state=True)
    yield _case(op, peepholes=True, cell_clip=CLIP, state=True)
    yield call(cell_clip=1.25, forget_bias=-0.75, lengths="zero", values="large")
    yield call(**CELL_OPTIONS["lstm"], layers=2, lengths="unsorted", reverse=True)
    yield call(peepholes=True, forget_bias=FORGET, indy=True, layers=3, mask="holes")
    yield call((_BATCH, 33, _INPUT, _HIDDEN), values="lasting")
    yield _case(op, cell="clipped", state=True)
    yield _case(op, cell="clipped", indy=True, state=True, lengths="zero", reverse=True)


def _bidirectional_rnn(op: OpDefinition) -> Iterator[RnnSpec]:
    call = partial(_case, op, bias=True, state=True)
    yield call(cell="gru", recurrent_bias=True, lengths="unsorted", merge=None)
    yield call(cell="lstm", lengths="short")
    yield call(cell="lstm", mixed=True, lengths="unsorted")
    yield call(cell="lstm", **CELL_OPTIONS["lstm"], mask="holes", carry=True, merge="mul")
    yield call(cell="gru", **CELL_OPTIONS["gru"], lengths="short", time_major=True, merge="ave")


# Alone, most of these have no effect. The views come with a bias and a state, to be views too.
@with_basics(*VIEWS, "large", "lasting", "carry", "mixed")
def quick(op: OpDefinition) -> Iterator[RnnSpec]:
    yield from _sizes_and_values(op)
    yield from _one_need(op)
    yield from _together(op)
    own = {"rnn": _rnn, "gru": _gru, "lstm": _lstm, "bidirectional_rnn": _bidirectional_rnn}
    yield from own[op.name](op)


def more(op: OpDefinition) -> Iterator[RnnSpec]:
    both_ways = op.name == "bidirectional_rnn"
    attributes: dict[str, list[Any]] = {
        "sizes": [SIZES, (1, 2, 1, 1), (16, 3, 16, 16), (31, 2, 32, 33), (2, 17, 31, 32)],
        "masking": [
            {},
            *({"lengths": kind} for kind in ("unsorted", "short", "zero")),
            *({"mask": kind} for kind in ("holes", "gaps")),
        ],
        "layout": [{}, {"time_major": True}, {"step_list": True}],
        "layers": [1, 2, 3],
        "view": [None, *VIEWS],
        **{name: [False, True] for name in ("bias", "state", "indy", "carry")},
    }
    if both_ways:
        attributes["merge"] = ["concat", "sum", "mul", "ave", None]
        attributes["own"] = [
            {"cell": cell, **options} for cell, own in CELL_OPTIONS.items() for options in ({}, own)
        ]
    else:
        attributes["reverse"] = [False, True]
        for name, value in CELL_OPTIONS[op.name].items():
            attributes[name] = [getattr(_case(op), name), value]
    for index, row in enumerate(pairwise(attributes)):
        yield _case(op, **row)
        if index % 3 == 0:
            yield _case(op, **row, memory="offload" if index % 2 else "recompute")
    for sizes in ((1, 1, 1, 1), (16, 4, 16, 16), (32, 4, 31, 32), (33, 4, 65, 64)):
        yield _case(op, sizes, repeat=True)
    yield _case(op, (32, 20, 128, 128))
    yield _case(op, (2, 300, _INPUT, _HIDDEN))
    yield _case(op, (5, 100, _INPUT, 16), bias=True, lengths="short", values="lasting")
    if op.name == "lstm":
        yield _case(op, (17, 9, 16, 33), cell="clipped", layers=2, state=True, mask="gaps")
