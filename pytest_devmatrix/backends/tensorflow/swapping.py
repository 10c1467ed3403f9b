"""Running a function with TensorFlow 1's control flow, the only one that swaps memory.

The gradient of such a loop pushes each step's activations on stacks, and a GPU that is short of
memory moves them to the host. A ``tf.function`` always has TensorFlow 2's loops, which accept
``swap_memory`` and ignore it. So the function is built in a ``tf.Graph``, which is then imported.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import tensorflow as tf

from ...core.errors import UnsupportedError
from ...devices.settings import GlobalSetting, set_to

_v1 = tf.compat.v1
_CONTROL_FLOW_V2 = GlobalSetting(
    _v1.control_flow_v2_enabled,
    lambda on: _v1.enable_control_flow_v2() if on else _v1.disable_control_flow_v2(),
)


def with_swapping_loops(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` takes tensors alone, and returns a list of them."""

    def run(*inputs: Any) -> Any:
        count = len(inputs)

        # The stacks last for one run of a graph, so the gradient's has the forward pass in it too.
        def both_passes(*given: Any) -> list[Any]:
            outputs = [y for y in function(*given[:count]) if has_gradient(y)]
            cotangents = list(given[count:])
            found = tf.gradients(outputs, given[:count], cotangents, unconnected_gradients="zero")
            # The gradient of a gather comes as indices and rows.
            return list(map(tf.convert_to_tensor, found))

        def gradient(*cotangents: Any) -> Any:
            given = map(tf.convert_to_tensor, (c for c in cotangents if c is not None))
            known = [*inputs, *filter(has_gradient, given)]
            return _run_as_graph(both_passes, known, _no_second_gradient)

        return _run_as_graph(function, inputs, gradient)

    return run


def has_gradient(value: Any) -> bool:
    return isinstance(value, tf.Tensor) and (value.dtype.is_floating or value.dtype.is_complex)


def _no_second_gradient(*cotangents: Any) -> NoReturn:
    raise UnsupportedError("a loop that swaps memory has no gradient of its gradient")


def _run_as_graph(
    function: Callable[..., Any], inputs: Sequence[Any], gradient: Callable[..., Any]
) -> Any:
    specs = [tf.TensorSpec(x.shape, x.dtype) for x in inputs]
    with tf.Graph().as_default() as graph, set_to(_CONTROL_FLOW_V2, False):
        placeholders = [_v1.placeholder(spec.dtype, spec.shape) for spec in specs]
        try:
            outputs = list(map(tf.identity, function(*placeholders)))
        except RuntimeError as error:
            if "Attempting to capture an EagerTensor" not in str(error):
                raise
            raise UnsupportedError(
                "to swap memory, a function must take every tensor as an argument, and read no "
                "tf.Variable; for a Keras layer, use stateless_call"
            ) from error

    def imported(*given: Any) -> Any:
        feeds = {x.name: value for x, value in zip(placeholders, given, strict=True)}
        names = [y.name for y in outputs]
        return tf.graph_util.import_graph_def(graph.as_graph_def(), feeds, names)

    def with_gradient(*given: Any) -> tuple[Any, Callable[..., Any]]:
        # A tape that saw the call would try to differentiate the imported loops.
        return _v1.wrap_function(imported, specs)(*map(tf.stop_gradient, given)), gradient

    try:
        return tf.custom_gradient(with_gradient)(*inputs)
    except tf.errors.InvalidArgumentError as error:
        if "it has already been written to" not in str(error):
            raise
        raise UnsupportedError(
            "to swap memory, a loop must write each place of a TensorArray only once; "
            "for a Keras layer, set return_sequences=True"
        ) from error
