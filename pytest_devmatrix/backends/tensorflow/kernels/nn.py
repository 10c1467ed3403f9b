"""TensorFlow's softmax, and Keras's layer norm and attention."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from ....core.errors import UnsupportedError


def keras() -> Any:
    """Keras picks its library once for the process, and on any other it is not TensorFlow's."""
    import keras

    if (library := keras.backend.backend()) != "tensorflow":
        raise UnsupportedError(f"Keras runs on {library} here; set KERAS_BACKEND=tensorflow")
    return keras


def _layer_norm(x: Any, weight: Any = None, bias: Any = None, *, eps: float = 1e-5) -> Any:
    return keras().ops.layer_normalization(x, weight, bias, epsilon=eps)


def _attention(q: Any, k: Any, v: Any, *, causal: bool = False, scale: float | None = None) -> Any:
    swapped = (0, 2, 1, 3)
    heads_inside = (tf.transpose(x, swapped) for x in (q, k, v))
    y = keras().ops.dot_product_attention(*heads_inside, scale=scale, is_causal=causal)
    return tf.transpose(y, swapped)


KERNELS = {"softmax": tf.nn.softmax, "layer_norm": _layer_norm, "attention": _attention}
