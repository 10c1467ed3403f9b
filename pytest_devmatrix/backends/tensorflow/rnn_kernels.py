"""The recurrent ops: Keras's layers, or the block LSTM for what those lack."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from reference_ops._trees import tree_map

from ...core.errors import UnsupportedError
from . import block_lstm, keras_rnn
from .modes import transformed


def _rnn(cell: Any, x: Any, state: Any = None, **options: Any) -> tuple[Any, Any]:
    outputs, (state,) = _run([cell], x, None if state is None else [state], **options)
    return outputs, state


def _bidirectional_rnn(
    forward: Any, backward: Any, x: Any, state: Any = None, **options: Any
) -> tuple[Any, Any]:
    return _run([forward, backward], x, state, **options)


def _run(
    cells: Sequence[Any],
    x: Any,
    states: Any,
    *,
    on_gpu: bool,
    lengths: Any = None,
    mask: Any = None,
    time_major: bool = False,
    memory: str = "store",
    **options: Any,
) -> tuple[Any, Any]:
    """`cells` has one cell, or stack of cells, for each direction."""
    is_list = isinstance(x, list)
    x = tf.stack(x, axis=1) if is_list else tf.transpose(x, (1, 0, 2)) if time_major else x
    if lengths is not None:
        mask = tf.sequence_mask(lengths, x.shape[1])
    if block_lstm.is_needed(cells[0]):
        if memory == "offload":
            raise UnsupportedError("BlockLSTM is one op, with no loop that could swap memory")
        run, weights = block_lstm.prepared(cells, x, **options)
    else:
        # Keras's own loop over the steps has swap_memory=True; a fused kernel has no such loop.
        fused = on_gpu and memory != "offload"
        run, weights = keras_rnn.prepared(cells, x, fused=fused, **options)
    if memory != "store":
        run = transformed(run, memory)
    outputs, states = run(weights, x, states, mask)

    def as_given(y: Any) -> Any:
        if is_list:
            return tf.unstack(y, axis=1)
        return tf.transpose(y, (1, 0, 2)) if time_major else y

    return tree_map(as_given, outputs), states


KERNELS = {"rnn": _rnn, "gru": _rnn, "lstm": _rnn, "bidirectional_rnn": _bidirectional_rnn}
