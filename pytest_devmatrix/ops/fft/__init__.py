"""The eight FFTs."""

from functools import partial

from ...cases.spec import FLOATING, INEXACT
from ...core.ops import FAMILIES
from ..family import define
from . import bound, cases, graph

_define = partial(define, quick=cases.quick, more=cases.more, judge=bound.judge_fft)
OPS = tuple(
    _define(
        op.name,
        dtypes=FLOATING if op.name.startswith("r") else INEXACT,
        graph=partial(graph.fft_graph, op.name),
    )
    for op in FAMILIES["fft"]
)
