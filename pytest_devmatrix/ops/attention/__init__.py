"""Scaled dot-product attention."""

import reference_ops

from ..generic import Op

# Queries are multiplied by keys, so these make the scores as wide, and about as far from zero, as
# the usual regimes make a softmax's input.
_FACTORS = {
    "wide": lambda rng, shape, sizes: rng.normal(0, 30**0.5, shape),
    "offset": lambda rng, shape, sizes: rng.normal(4, 1, shape),
    # Scores that are far below zero come from the regime "opposed".
    "negative": "normal",
}

ATTENTION = Op(
    "attention",
    reference_ops.attention,
    shapes={
        "q": "batch heads length width",
        "k": "batch heads key_length width",
        "v": "batch heads key_length width",
    },
    options={"causal": [False, True], "scale": [None, 0.3]},
    values={"q": _FACTORS, "k": _FACTORS, "v": "normal"},
    vjp=reference_ops.attention_vjp,
)
OPS = (ATTENTION.definition,)
