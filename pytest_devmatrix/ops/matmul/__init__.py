"""Matrix products."""

from functools import partial

from ...cases.spec import INEXACT
from ..family import define
from . import bound, cases, graph

_define = partial(define, quick=cases.quick, more=cases.more)
OPS = (_define("matmul", dtypes=INEXACT, judge=bound.judge_matmul, graph=graph.matmul_graph),)
