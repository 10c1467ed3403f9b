"""Recurrent networks in ONNX: a node for each layer, time first as every runtime has it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from reference_ops import GRUCell, LSTMCell, RNNCell, StackedCells

from ...cases.graph import Graph, InexpressibleError

_Pick: TypeAlias = Callable[[Any], Any]

_OP_TYPES: Mapping[type, str] = {RNNCell: "RNN", GRUCell: "GRU", LSTMCell: "LSTM"}
# Where each of ONNX's gates is among ours: its LSTM has i, o, f, g.
_GATE_ORDERS = {"RNN": [0], "GRU": [0, 1, 2], "LSTM": [0, 3, 1, 2]}


@dataclass(frozen=True, slots=True)
class _Layer:
    """How to find a layer's cell among the arguments, and its part of a state."""

    cell: _Pick
    state: _Pick


def _layers(graph: Graph, name: str, state: _Pick) -> list[_Layer]:
    def layer(index: int) -> _Layer:
        return _Layer(lambda given: given[name].cells[index], lambda whole: state(whole)[index])

    cell = graph.arguments[name]
    if not isinstance(cell, StackedCells):
        return [_Layer(lambda given: given[name], state)]
    return [layer(index) for index in range(len(cell.cells))]


def _start(graph: Graph) -> _Pick:
    """Declare X and the lengths. Return a function that puts time first in ``x`` or an output."""
    given = graph.arguments
    if given["mask"] is not None:
        raise InexpressibleError("ONNX's recurrent ops take lengths, but no mask")
    if given["masked_output"] != "zero":
        raise InexpressibleError("ONNX's recurrent ops cannot carry an output over padding")

    def time_first(x: Any) -> Any:
        return (
            np.stack(x) if isinstance(x, list) else x if given["time_major"] else x.swapaxes(0, 1)
        )

    if not time_first(given["x"]).size:
        raise InexpressibleError("ONNX does not say what its recurrent ops do with empty input")
    graph.input("X", lambda given: time_first(given["x"]))
    if given["lengths"] is not None:
        if given["state"] is not None and not given["lengths"].all():
            raise InexpressibleError("ONNX does not say what state a sequence of length 0 ends in")
        graph.input("sequence_lens", lambda given: given["lengths"].astype(np.int32))
    return time_first


def _attributes(cell: Any) -> dict[str, Any]:
    """The op type and attributes of a cell's node; two cells that agree can share one."""
    if type(cell) not in _OP_TYPES or getattr(cell, "cell_clip", None) is not None:
        raise InexpressibleError("ONNX's LSTM clips the gates' inputs, and cannot clip its state")
    op_type = _OP_TYPES[type(cell)]
    found = {"op_type": op_type, "hidden_size": cell.w.shape[1] // len(_GATE_ORDERS[op_type])}
    if isinstance(cell, GRUCell):
        found["linear_before_reset"] = int(cell.reset_after)
    if isinstance(cell, RNNCell) and cell.activation == "relu":
        found["activations"] = ["Relu"]
    return found


def _node(
    graph: Graph, x: str, layers: Sequence[_Layer], direction: str, suffix: str
) -> tuple[str, list[tuple[str, _Pick]]]:
    """Add a node with a layer for each direction, and return its Y and its final states."""
    cell = layers[0].cell(graph.arguments)
    attributes = _attributes(cell)
    op_type, hidden = attributes.pop("op_type"), attributes["hidden_size"]
    if "activations" in attributes:
        attributes["activations"] *= len(layers)
    order, dtype = _GATE_ORDERS[op_type], cell.w.dtype

    def gates(a: np.ndarray) -> np.ndarray:
        return np.concatenate([a[..., k * hidden : (k + 1) * hidden] for k in order], axis=-1).T

    def weight(name: str, attribute: str, arrange: _Pick = gates) -> str:
        def pick(given: Mapping[str, Any]) -> np.ndarray:
            return np.stack([arrange(getattr(layer.cell(given), attribute)) for layer in layers])

        return "" if getattr(cell, attribute, None) is None else graph.input(name + suffix, pick)

    # What is no argument of ours is a constant, so that each input's gradient is ours too.
    w, r = weight("W", "w"), weight("R", "r")
    if cell.r.ndim == 1:
        diagonals = graph.constant(np.tile(np.eye(hidden), (len(order), 1)), dtype)
        r = graph.node("Mul", graph.node("Unsqueeze", r, graph.constant([2])), diagonals)
    b, biases = "", [weight("Wb", "b"), weight("Rb", "recurrent_bias")]
    fixed = np.zeros((2, len(layers), len(order), hidden))
    if op_type == "LSTM":
        fixed[1, :, 2] = cell.forget_bias
    if any(biases) or fixed.any():
        halves = zip(biases, fixed.reshape(2, len(layers), -1), strict=True)
        b = graph.node("Concat", *(name or graph.constant(a, dtype) for name, a in halves), axis=1)

    def part(index: int, key: str | int) -> _Pick:
        def pick(whole: Any) -> np.ndarray:
            states = [layer.state(whole[key]) for layer in layers]
            return np.stack([state[index] if op_type == "LSTM" else state for state in states])

        return pick

    names = ["initial_h", "initial_c"][: 2 if op_type == "LSTM" else 1]
    initial = [
        "" if graph.arguments["state"] is None else graph.input(name + suffix, part(index, "state"))
        for index, name in enumerate(names)
    ]
    lengths = "sequence_lens" if "sequence_lens" in graph.inputs else ""
    inputs = [
        x,
        w,
        r,
        b,
        lengths,
        *initial,
        weight("P", "peepholes", lambda p: p[[0, 2, 1]].ravel()),
    ]
    while not inputs[-1]:
        inputs.pop()
    y, *finals = graph.node_with_outputs(
        1 + len(names), op_type, *inputs, direction=direction, **attributes
    )
    return y, [(final, part(index, 1)) for index, final in enumerate(finals)]


def _chain(
    graph: Graph, layers: Sequence[_Layer], direction: str, suffix: str = ""
) -> tuple[str, list[tuple[str, _Pick]]]:
    """Add one direction's layers, and return the top one's output and all the final states."""
    x, finals = "X", []
    for index, layer in enumerate(layers):
        y, states = _node(graph, x, [layer], direction, f"{suffix}_{index}" if index else suffix)
        x = graph.node("Squeeze", y, graph.constant([1]))
        finals += states
    return x, finals


def rnn_graph(graph: Graph) -> None:
    time_first = _start(graph)
    direction = "reverse" if graph.arguments["reverse"] else "forward"
    y, finals = _chain(graph, _layers(graph, "cell", lambda state: state), direction)
    for value, pick in [(y, lambda result: time_first(result[0])), *finals]:
        graph.output(value, pick)


def bidirectional_rnn_graph(graph: Graph) -> None:
    time_first, merge = _start(graph), graph.arguments["merge"]
    ahead = _layers(graph, "forward", lambda state: state[0])
    back = _layers(graph, "backward", lambda state: state[1])
    layers = [*ahead, *back]
    cells = [layer.cell(graph.arguments) for layer in layers]
    if len(layers) == 2 and _attributes(cells[0]) == _attributes(cells[1]):
        y, finals = _node(graph, "X", layers, "bidirectional", "")
        pair = [graph.node("Gather", y, graph.constant(way), axis=1) for way in (0, 1)]
    else:
        y_ahead, finals = _chain(graph, ahead, "forward")
        y_back, back_finals = _chain(graph, back, "reverse", "_reverse")
        pair, finals = [y_ahead, y_back], finals + back_finals

    if merge is None:
        graph.output(pair[0], lambda result: time_first(result[0][0]))
        graph.output(pair[1], lambda result: time_first(result[0][1]))
    else:
        op_type = {"concat": "Concat", "sum": "Add", "mul": "Mul", "ave": "Mean"}[merge]
        merged = graph.node(op_type, *pair, **({"axis": 2} if merge == "concat" else {}))
        graph.output(merged, lambda result: time_first(result[0]))
    for value, pick in finals:
        graph.output(value, pick)
