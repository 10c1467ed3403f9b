"""torch.nn.RNN, GRU and LSTM, which are cuDNN, MIOpen or oneDNN where PyTorch can use those."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from reference_ops import GRUCell, LSTMCell, RNNCell, StackedCells

from ..adapting import refuse, unusual_parts


def _rnn(cell: Any, x: Any, state: Any = None, **options: Any) -> tuple[Any, Any]:
    is_stack = isinstance(cell, StackedCells)
    cells = cell.cells if is_stack else [cell]
    states = state if is_stack or state is None else [state]
    outputs, states = _run(cells, x, states, bidirectional=False, **options)
    return _like(x, outputs), tuple(states) if is_stack else states[0]


def _bidirectional_rnn(
    forward: Any, backward: Any, x: Any, state: Any = None, *, merge: Any = "concat", **options: Any
) -> tuple[Any, Any]:
    if merge not in ("concat", None):
        raise NotImplementedError(f"torch.nn's RNNs have no merge={merge!r}")
    outputs, states = _run([forward, backward], x, state, bidirectional=True, **options)
    if merge is None:
        return tuple(_like(x, half) for half in outputs.chunk(2, dim=-1)), tuple(states)
    return _like(x, outputs), tuple(states)


def _like(x: Any, outputs: Any) -> Any:
    return list(outputs.unbind()) if isinstance(x, list) else outputs


def _run(
    cells: Sequence[Any],
    x: Any,
    states: Sequence[Any] | None,
    *,
    bidirectional: bool,
    lengths: Any = None,
    time_major: bool = False,
    **others: Any,
) -> tuple[Any, Sequence[Any]]:
    """One call of a module whose layers, or two directions, are `cells`."""
    refuse("torch.nn", others)
    if isinstance(x, list):
        x, time_major = torch.stack(x), True
    suffixes = ["l0", "l0_reverse"] if bidirectional else [f"l{k}" for k in range(len(cells))]
    parameters = {
        # cuDNN and MIOpen view each weight as a vector, and cuDNN moves it into a buffer of its
        # own. So each is a contiguous copy that shares no memory.
        f"{name}_{suffix}": value.clone(memory_format=torch.contiguous_format)
        for cell, suffix in zip(cells, suffixes, strict=True)
        for name, value in _parameters(cell).items()
    }
    first = cells[0]
    if len({(type(c), c.r.shape, getattr(c, "activation", None)) for c in cells}) > 1:
        raise NotImplementedError("torch.nn's RNNs have one kind and size of cell")
    is_lstm = isinstance(first, LSTMCell)
    module_type = torch.nn.LSTM if is_lstm else torch.nn.GRU
    own = {}
    if isinstance(first, RNNCell):
        module_type, own = torch.nn.RNN, {"nonlinearity": first.activation}
    module = module_type(
        first.w.shape[0],
        first.r.shape[0],
        num_layers=1 if bidirectional else len(cells),
        bias="bias_ih_l0" in parameters,
        batch_first=not time_major,
        bidirectional=bidirectional,
        device="meta",
        **own,
    )
    # Without dropout this changes no result, but it picks the kernels that inference would use.
    module.train(x.requires_grad)

    start: Any = None
    if states is not None:
        start = (
            tuple(map(torch.stack, zip(*states, strict=True))) if is_lstm else torch.stack(states)
        )
    time = x.shape[0 if time_major else 1]
    if lengths is not None:
        x = pack_padded_sequence(x, lengths.cpu(), not time_major, enforce_sorted=False)
    outputs, end = torch.func.functional_call(module, parameters, (x, start))
    if lengths is not None:
        outputs, _ = pad_packed_sequence(outputs, not time_major, total_length=time)
    return outputs, list(zip(*end, strict=True)) if is_lstm else list(end)


def _parameters(cell: Any) -> dict[str, Any]:
    if not isinstance(cell, RNNCell | GRUCell | LSTMCell):
        raise NotImplementedError(f"torch.nn has no {type(cell).__name__} here")
    refuse("torch.nn", unusual_parts(cell))
    parameters = {"weight_ih": cell.w.T, "weight_hh": cell.r.T}
    biases = {"bias_ih": cell.b, "bias_hh": getattr(cell, "recurrent_bias", None)}
    if any(bias is not None for bias in biases.values()):
        zeros = cell.w.new_zeros(cell.w.shape[1])
        parameters |= {name: zeros if bias is None else bias for name, bias in biases.items()}
    if isinstance(cell, GRUCell):
        return {name: _reset_gate_first(value) for name, value in parameters.items()}
    return parameters


def _reset_gate_first(gates: Any) -> Any:
    update, reset, candidate = gates.chunk(3)
    return torch.cat((reset, update, candidate))


KERNELS = {"rnn": _rnn, "gru": _rnn, "lstm": _rnn, "bidirectional_rnn": _bidirectional_rnn}
