"""mlx.nn.RNN, GRU and LSTM. Each is one layer that runs forward over whole sequences."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
from mlx import nn

from reference_ops import GRUCell, LSTMCell, RNNCell

from ..adapting import refuse, unusual_parts


def _rnn(
    cell: Any, x: Any, state: Any = None, *, time_major: bool = False, **others: Any
) -> tuple[Any, Any]:
    refuse("mlx.nn", others)
    layer = _layer(cell)
    if isinstance(x, list):
        outputs, end = _run(layer, mx.stack(x, axis=1), state)
        return list(mx.unstack(outputs, axis=1)), end
    outputs, end = _run(layer, x.swapaxes(0, 1) if time_major else x, state)
    return outputs.swapaxes(0, 1) if time_major else outputs, end


def _run(layer: Any, x: Any, state: Any) -> tuple[Any, Any]:
    """A layer returns its state at every step."""
    if isinstance(layer, nn.LSTM):
        h, c = layer(x, *(state or ()))
        return h, (h[:, -1], c[:, -1])
    h = layer(x, state)
    return h, h[:, -1]


def _layer(cell: Any) -> Any:
    if not isinstance(cell, RNNCell | GRUCell | LSTMCell):
        raise NotImplementedError(f"mlx.nn has no {type(cell).__name__}")
    refuse("mlx.nn", unusual_parts(cell))
    if getattr(cell, "recurrent_bias", None) is not None:
        raise NotImplementedError("mlx.nn has no recurrent_bias")
    sizes = cell.w.shape[0], cell.r.shape[0]
    weights = cell.w.T, cell.r.T, cell.b
    if isinstance(cell, RNNCell):
        layer = nn.RNN(*sizes, bias=False, nonlinearity=getattr(nn, cell.activation))
        layer.Wxh, layer.Whh, layer.bias = weights
    elif isinstance(cell, GRUCell):
        layer = nn.GRU(*sizes, bias=False)
        layer.Wx, layer.Wh, layer.b = (x if x is None else _reset_gate_first(x) for x in weights)
    else:
        layer = nn.LSTM(*sizes, bias=False)
        layer.Wx, layer.Wh, layer.bias = weights
    return layer


def _reset_gate_first(gates: Any) -> Any:
    update, reset, candidate = mx.split(gates, 3)
    return mx.concat([reset, update, candidate])


KERNELS = {"rnn": _rnn, "gru": _rnn, "lstm": _rnn}
