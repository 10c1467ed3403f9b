"""Pools."""

from functools import partial

from ...cases.spec import FLOATING, INEXACT
from ..family import define
from . import bound, cases, graph

_define = partial(define, quick=cases.quick, more=cases.more, keeps_dtype=True)
OPS = (
    _define("max_pool", dtypes=FLOATING, judge=bound.judge_max_pool, graph=graph.max_pool_graph),
    _define("avg_pool", dtypes=INEXACT, judge=bound.judge_avg_pool, graph=graph.avg_pool_graph),
)
