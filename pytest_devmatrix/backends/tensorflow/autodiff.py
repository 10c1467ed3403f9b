"""TensorFlow's autodiff. Its complex gradients follow the reference's convention."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from ...core.errors import UnsupportedError
from ...devices import Kernel


def vjp(function: Kernel, cotangent: Any, /, *arrays: Any, **options: Any) -> tuple[Any, ...]:
    # The tape knows a tensor by its identity, and would add up the gradients of one given twice.
    inputs = [tf.identity(x) for x in arrays]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        result = function(*inputs, **options)
    try:
        gradients = tape.gradient(result, inputs, cotangent, unconnected_gradients="zero")
    except LookupError as error:
        if not str(error).startswith("gradient registry has no entry"):
            raise
        raise UnsupportedError(f"TensorFlow's {error}") from None
    # The gradient of a gather comes as indices and rows.
    return tuple(map(tf.convert_to_tensor, gradients))


def saved_activations(function: Kernel, arrays: Sequence[Any]) -> list[Any]:
    """A tape does not tell. But in a graph, they are what the gradient's ops read of the others."""
    saved = {}

    def trace(*inputs: Any) -> None:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            result = function(*inputs)
        forward = set(inputs[0].graph.get_operations())
        tape.gradient(result, inputs)
        for op in set(inputs[0].graph.get_operations()) - forward:
            saved.update({x.name: x for x in op.inputs if x.op in forward and op.type != "Shape"})

    tf.function(trace, autograph=False).get_concrete_function(*arrays)
    return list(saved.values())
