"""Scaled dot-product attention."""

from __future__ import annotations

import math

import numpy as np

from ._arrays import Array, Namespace, constant, operands, require_cotangent
from ._softmax import probabilities


def attention(
    q: Array, k: Array, v: Array, *, causal: bool = False, scale: float | None = None
) -> Array:
    """``softmax(scale * q @ kᵀ) @ v`` for each head.

    Parameters
    ----------
    q : array, shape (batch, heads, length, width)
    k : array, shape (batch, heads, key_length, width)
    v : array, shape (batch, heads, key_length, value_width)
    causal : bool
        Query ``i`` sees only keys ``0`` to ``i``, whatever the two lengths.
    scale : float, optional
        By default ``1 / sqrt(width)``.

    Returns
    -------
    array, shape (batch, heads, length, value_width)

    Examples
    --------
    >>> import numpy as np
    >>> q = np.zeros((1, 1, 2, 1))
    >>> attention(q, q, np.reshape([2.0, 4.0], q.shape), causal=True).ravel()
    array([2., 3.])
    """
    ops = operands(real_only=True, q=q, k=k, v=v)
    _require_shapes(q, k, v)
    queries, keys, values = ops.arrays
    return ops.result(_weights(ops.xp, queries * _scale(q, scale), keys, causal) @ values)


def attention_vjp(
    cotangent: Array,
    q: Array,
    k: Array,
    v: Array,
    *,
    causal: bool = False,
    scale: float | None = None,
) -> tuple[Array, Array, Array]:
    """The gradients of `attention` with respect to `q`, `k` and `v`.

    Examples
    --------
    >>> import numpy as np
    >>> q = np.zeros((1, 1, 2, 1))
    >>> attention_vjp(q + 1, q, q, q, causal=True)[2].ravel()
    array([1.5, 0.5])
    """
    ops = operands(real_only=True, q=q, k=k, v=v, cotangent=cotangent)
    _require_shapes(q, k, v)
    require_cotangent(cotangent, (*q.shape[:-1], v.shape[-1]))
    xp, (queries, keys, values, d_y), scale = ops.xp, ops.arrays, _scale(q, scale)
    queries = queries * scale
    # FlashAttention keeps the result and computes the weights again, with other rounding errors.
    # The error bound is derived from these steps, so they must not share their weights either.
    result = _weights(xp, queries, keys, causal) @ values
    weights = _weights(xp, queries, keys, causal)
    mean = xp.sum(d_y * result, axis=-1, keepdims=True)
    d_scores = weights * (d_y @ values.mT - mean)
    return (
        ops.gradient((d_scores @ keys) * scale, q),
        ops.gradient(d_scores.mT @ queries, k),
        ops.gradient(weights.mT @ d_y, v),
    )


def _scale(q: Array, scale: float | None) -> float:
    return 1 / math.sqrt(max(q.shape[-1], 1)) if scale is None else float(scale)


def _weights(xp: Namespace, scaled_queries: Array, keys: Array, causal: bool) -> Array:
    scores = scaled_queries @ keys.mT
    if causal:
        is_seen = constant(np.tri(*scores.shape[-2:], dtype=bool), scores)
        scores = xp.where(is_seen, scores, -math.inf)
    return probabilities(xp, scores, -1)


def _require_shapes(q: Array, k: Array, v: Array) -> None:
    of_q, of_k, of_v = (tuple(x.shape) for x in (q, k, v))
    is_4d = len(of_q) == len(of_k) == len(of_v) == 4
    if not is_4d or (*of_q[:2], of_q[3]) != (*of_k[:2], of_k[3]) or of_k[:3] != of_v[:3]:
        raise ValueError(
            "q, k and v must be (batch, heads, length, width) with one batch and heads, one width "
            f"for q and k, and one length for k and v, but have shapes {of_q}, {of_k} and {of_v}"
        )
