"""Convolutions."""

from functools import partial

from ...cases.spec import INEXACT
from ..family import define
from . import bound, cases, graph

_define = partial(define, quick=cases.quick, more=cases.more)
OPS = tuple(
    _define(name, dtypes=INEXACT, judge=bound.judge_conv, graph=graph.conv_graph)
    for name in ("conv", "depthwise_conv")
)
