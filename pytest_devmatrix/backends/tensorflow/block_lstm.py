"""``BlockLSTM``: one fused layer with peepholes, a clipped cell state and a forget bias."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from reference_ops import LSTMCell

from ...core.errors import UnsupportedError

ONLY_THERE = (
    "only BlockLSTM has peepholes, a clip or a forget bias, in one forward layer with no mask"
)


def is_needed(cell: Any) -> bool:
    """Whether it has what Keras's LSTM lacks."""
    return isinstance(cell, LSTMCell) and bool(
        cell.peepholes is not None or cell.cell_clip or cell.forget_bias
    )


def prepared(cells: Sequence[Any], x: Any, **others: Any) -> tuple[Callable[..., Any], list[Any]]:
    """A function of the weights, `x`, the states and the mask; and those weights."""
    cell, *backward = cells
    if others or backward:
        raise UnsupportedError(ONLY_THERE)
    (batch, time, _), units = x.shape, cell.r.shape[0]

    def run(weights: Sequence[Any], x: Any, states: Any, mask: Any) -> tuple[Any, Any]:
        if mask is not None:
            raise UnsupportedError(ONLY_THERE)
        w, b, peepholes = weights
        h, c = states[0] if states else [tf.zeros((batch, units), x.dtype)] * 2
        to_input, to_forget, to_output = tf.unstack(peepholes)
        _, cs, *_, hs = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.constant(time, tf.int64),
            x=tf.transpose(x, (1, 0, 2)),
            cs_prev=c,
            h_prev=h,
            w=w,
            wci=to_input,
            wcf=to_forget,
            wco=to_output,
            b=b,
            forget_bias=cell.forget_bias,
            cell_clip=cell.cell_clip or -1.0,
            use_peephole=cell.peepholes is not None,
        )
        return tf.transpose(hs, (1, 0, 2)), ((hs[-1], cs[-1]),)

    return run, [
        _candidate_second(tf.concat([cell.w, cell.r], axis=0)),
        tf.zeros(4 * units, x.dtype) if cell.b is None else _candidate_second(cell.b),
        tf.zeros((3, units), x.dtype) if cell.peepholes is None else cell.peepholes,
    ]


def _candidate_second(gates: Any) -> Any:
    i, f, g, o = tf.split(gates, 4, axis=-1)
    return tf.concat([i, g, f, o], axis=-1)
