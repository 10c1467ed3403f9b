"""TensorFlow's transformations, for functions that take options as well as tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, TypeAlias

import tensorflow as tf
from tensorflow.python.eager.record import could_possibly_record

from .swapping import has_gradient, with_swapping_loops

Function: TypeAlias = Callable[..., Any]


def transformed(function: Function, mode: str) -> Function:
    if mode == "recompute":
        return _on_tensors(_recomputed, function, has_gradient)
    if mode == "offload":
        return _on_tensors(with_swapping_loops, function, tf.is_tensor)
    # Without AutoGraph, which rewrites Python's `if` and `for`, the code runs as it is written.
    traced: Function = tf.function(function, jit_compile=mode == "jit", autograph=False)
    return traced


def _recomputed(function: Function) -> Function:
    # `tf.recompute_grad` stops every tape, even one that the function starts to take a gradient of
    # its own. Where no tape is recording, no backward pass will come, and it has nothing to do.
    if tf.executing_eagerly() and not could_possibly_record():
        return function
    recomputed: Function = tf.recompute_grad(function)
    return recomputed


def _on_tensors(
    transform: Callable[[Function], Function], function: Function, takes: Callable[[Any], bool]
) -> Function:
    """`transform` is for functions from the tensors that it `takes` to a list of tensors.

    Other arguments and results go round it. A sparse or ragged tensor goes through in its parts.
    """

    @wraps(function, updated=())
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        result = None

        def on_tensors(*tensors: Any) -> list[Any]:
            nonlocal result
            inner_args, inner_kwargs = _refilled((args, kwargs), takes, tensors)
            result = function(*inner_args, **inner_kwargs)
            return _leaves(result, tf.is_tensor)

        outputs = transform(on_tensors)(*_leaves((args, kwargs), takes))
        # The gradient keeps `on_tensors`, which must not keep the activations that are outputs.
        whole, result = _refilled(result, tf.is_tensor, outputs), None
        return whole

    return wrapped


def _leaves(tree: Any, wanted: Callable[[Any], bool]) -> list[Any]:
    return list(filter(wanted, tf.nest.flatten(tree, expand_composites=True)))


def _refilled(tree: Any, wanted: Callable[[Any], bool], values: Iterable[Any]) -> Any:
    """`tree` with `values` in place of its `_leaves`."""
    given = iter(values)
    leaves = [next(given) if wanted(x) else x for x in tf.nest.flatten(tree, True)]
    return tf.nest.pack_sequence_as(tree, leaves, expand_composites=True)
