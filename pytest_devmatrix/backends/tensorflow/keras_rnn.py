"""Keras's recurrent layers. On a GPU its LSTM and GRU are cuDNN or MIOpen, where those can run."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import tensorflow as tf

from reference_ops import GRUCell, LSTMCell, RNNCell, StackedCells

from ...core.errors import UnsupportedError
from . import block_lstm


def keras() -> Any:
    """Keras picks its library once for the process, and on any other it is not TensorFlow's."""
    import keras

    if (library := keras.backend.backend()) != "tensorflow":
        raise UnsupportedError(f"Keras runs on {library} here; set KERAS_BACKEND=tensorflow")
    return keras


class _KerasCell(NamedTuple):
    """What Keras must know to build a cell."""

    kind: str
    units: int
    options: tuple[tuple[str, Any], ...]


def prepared(
    cells: Sequence[Any],
    x: Any,
    *,
    fused: bool,
    reverse: bool = False,
    masked_output: str = "zero",
    merge: str | None = "concat",
) -> tuple[Callable[..., Any], list[Any]]:
    """A function of the weights, `x`, the states and the mask; and those weights."""
    stacks = [cell.cells if isinstance(cell, StackedCells) else [cell] for cell in cells]
    described = tuple(tuple(map(_described, stack)) for stack in stacks)
    if len(cells) == 2 and masked_output != "zero":
        raise NotImplementedError("Bidirectional always gives zeros for masked steps")
    with tf.init_scope():
        layer = _layer(described, x.shape[2], x.dtype.name, fused, reverse, masked_output, merge)
    # Only the structure of this matters: that of the reference's states.
    like = tuple(map(_state_structure, cells))

    def run(weights: Sequence[Any], x: Any, states: Any, mask: Any) -> tuple[Any, Any]:
        if states and masked_output == "carry":
            raise UnsupportedError("before its first step Keras carries zeros, not the given state")
        start = states and [part for state in states for part in _as_keras_has_it(state)]
        seeds = [variable.value for variable in layer.non_trainable_variables]
        with warnings.catch_warnings():
            # Bidirectional's own layers say so, though they do apply the mask.
            warnings.filterwarnings("ignore", ".*was passed an input with a mask attached")
            results, _ = layer.stateless_call(weights, seeds, x, initial_state=start, mask=mask)
        count = 2 if merge is None else 1
        outputs = tuple(results[:count]) if merge is None else results[0]
        end = tf.nest.pack_sequence_as(like, tf.nest.flatten(results[count:]))
        return tf.reverse(outputs, [1]) if reverse else outputs, end

    return run, [w for stack in stacks for cell in stack for w in _weights(cell)]


def _state_structure(cell: Any) -> Any:
    if isinstance(cell, StackedCells):
        return tuple(map(_state_structure, cell.cells))
    return ("h", "c") if isinstance(cell, LSTMCell) else "h"


def _as_keras_has_it(state: Any) -> list[Any]:
    parts = state if isinstance(state, tuple) else [state]
    return [list(part) if isinstance(part, tuple) else part for part in parts]


def _described(cell: Any) -> _KerasCell:
    if block_lstm.is_needed(cell):
        raise UnsupportedError(block_lstm.ONLY_THERE)
    if not isinstance(cell, RNNCell | GRUCell | LSTMCell) or cell.r.ndim == 1:
        raise NotImplementedError(f"Keras has no {type(cell).__name__} with these options")
    kind, own = "LSTM", dict[str, Any](unit_forget_bias=False)
    if isinstance(cell, RNNCell):
        kind, own = "SimpleRNN", {"activation": cell.activation}
    elif isinstance(cell, GRUCell):
        kind, own = "GRU", {"reset_after": cell.reset_after}
    # The weights that the layer makes for itself are never used.
    unused = dict.fromkeys(("kernel_initializer", "recurrent_initializer"), "zeros")
    options = {"use_bias": len(_weights(cell)) == 3, **own, **unused}
    return _KerasCell(kind, cell.r.shape[0], tuple(options.items()))


def _weights(cell: Any) -> list[Any]:
    biases = [cell.b]
    if isinstance(cell, GRUCell) and cell.reset_after:
        biases.append(cell.recurrent_bias)
    elif getattr(cell, "recurrent_bias", None) is not None:
        raise UnsupportedError("Keras's GRU has a second bias only with reset_after")
    if all(bias is None for bias in biases):
        return [cell.w, cell.r]
    rows = [tf.zeros(cell.w.shape[1], cell.w.dtype) if bias is None else bias for bias in biases]
    return [cell.w, cell.r, rows[0] if len(rows) == 1 else tf.stack(rows)]


@lru_cache(maxsize=64)
def _layer(
    directions: tuple[tuple[_KerasCell, ...], ...],
    inputs: int,
    dtype: str,
    fused: bool,
    reverse: bool,
    masked_output: str,
    merge: str | None,
) -> Any:
    layers = keras().layers

    def one_way(stack: Sequence[_KerasCell], go_backwards: bool) -> Any:
        options = {"return_sequences": True, "return_state": True, "go_backwards": go_backwards}
        shared = {**options, "zero_output_for_mask": masked_output == "zero", "dtype": dtype}
        if len(stack) > 1:
            cells = [
                getattr(layers, f"{c.kind}Cell")(c.units, dtype=dtype, **dict(c.options))
                for c in stack
            ]
            return layers.RNN(layers.StackedRNNCells(cells, dtype=dtype), **shared)
        (cell,) = stack
        # Keras would try cuDNN for the CPU's cells too, if the machine has a GPU.
        kernel = {} if cell.kind == "SimpleRNN" else {"use_cudnn": "auto" if fused else False}
        return getattr(layers, cell.kind)(cell.units, **dict(cell.options), **kernel, **shared)

    layer = one_way(directions[0], reverse)
    if len(directions) == 2:
        backward = one_way(directions[1], True)
        layer = layers.Bidirectional(layer, merge, backward_layer=backward, dtype=dtype)
    layer.build((None, None, inputs))
    return layer
