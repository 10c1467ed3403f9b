"""Recurrent networks."""

from functools import partial

from ...cases.spec import FLOATING
from ..family import define
from . import bound, cases, graph

_define = partial(define, quick=cases.quick, more=cases.more, keeps_dtype=True)
_recurrent = partial(_define, dtypes=FLOATING, judge=bound.judge_rnn)
OPS = (
    *(_recurrent(name, reference="rnn", graph=graph.rnn_graph) for name in ("rnn", "gru", "lstm")),
    _recurrent("bidirectional_rnn", graph=graph.bidirectional_rnn_graph),
)
