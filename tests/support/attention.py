"""Attention as textbooks write it, and as FlashAttention computes it, tile by tile."""

import math

import numpy as np
import torch

TILE = 16


def _masked(scores, causal, first_key=0):
    rows, columns = scores.shape[-2:]
    is_later = torch.arange(first_key, first_key + columns) > torch.arange(rows)[:, None]
    return scores.masked_fill(is_later, -math.inf) if causal else scores


def by_library(q, k, v, causal=False):
    return torch.softmax(_masked(q @ k.mT / math.sqrt(q.shape[-1]), causal), -1) @ v


def by_hand(q, k, v, causal=False):
    scores = _masked(q @ k.mT * q.shape[-1] ** -0.5, causal)
    weights = (scores - scores.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True) @ v


def dividing_last(q, k, v, causal=False):
    scores = _masked(q @ k.mT * q.shape[-1] ** -0.5, causal)
    weights = (scores - scores.amax(-1, keepdim=True).detach()).exp()
    return weights @ v / weights.sum(-1, keepdim=True)


def with_float32_softmax(q, k, v, causal=False):
    scores = _masked(torch.einsum("...qd,...kd->...qk", q.float(), k.float()), causal)
    return torch.softmax(scores * q.shape[-1] ** -0.5, -1).to(q.dtype) @ v


def in_float32(q, k, v, causal=False):
    return by_library(q.float(), k.float(), v.float(), causal).to(q.dtype)


def _weights(q, k, causal):
    scores = q @ k.mT / np.sqrt(q.shape[-1])
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def in_numpy(q, k, v, causal=False):
    return _weights(q, k, causal) @ v


def in_numpy_vjp(cotangent, q, k, v, causal=False):
    weights, d_weights = _weights(q, k, causal), cotangent @ v.mT
    d_scores = weights * (d_weights - (weights * d_weights).sum(-1, keepdims=True))
    d_scores = d_scores / np.sqrt(q.shape[-1])
    return d_scores @ k, d_scores.mT @ q, weights.mT @ cotangent


def fused(q, k, v, causal=False):
    return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)


def flash(q, k, v, causal=False, *, rounds=True, mistake=None):
    """With `rounds`, the operands of its products have the inputs' dtype, as on a matrix unit."""
    return _Flash.apply(q, k, v, causal, q.dtype if rounds else torch.float32, mistake)


def _tiles(k, v):
    for start in range(0, k.shape[-2], TILE):
        yield start, *(x[..., start : start + TILE, :].float() for x in (k, v))


class _Flash(torch.autograd.Function):
    @staticmethod
    def forward(ctx, q, k, v, causal, operands, mistake):
        scale = q.shape[-1] ** -0.5 / math.log(2)
        top = torch.full((*q.shape[:-1], 1), -math.inf)
        total, result = torch.zeros_like(top), 0
        for start, keys, values in _tiles(k, v):
            scores = _masked(q.float() @ keys.mT * scale, causal, start)
            new_top = torch.maximum(top, scores.amax(-1, keepdim=True))
            weights, decay, top = (scores - new_top).exp2(), (top - new_top).exp2(), new_top
            total = total * decay + weights.sum(-1, keepdim=True)
            result = result * decay + weights.to(operands).float() @ values
        result = (result / total).to(q.dtype)
        ctx.save_for_backward(q, k, v, result, top + total.log2())
        ctx.options = causal, operands, mistake
        return result

    @staticmethod
    def backward(ctx, cotangent):
        (q, k, v, result, logsumexp), (causal, operands, mistake) = ctx.saved_tensors, ctx.options
        scale, queries, d_y = q.shape[-1] ** -0.5, q.float(), cotangent.float()
        result = result.half() if mistake == "16-bit result" else result
        logsumexp = logsumexp.half().float() if mistake == "16-bit logsumexp" else logsumexp
        delta = (d_y * result.float()).sum(-1, keepdim=True)
        delta = delta * {"no delta": 0, "delta 10% low": 0.9}.get(mistake, 1)
        d_q, d_k, d_v = 0, [], []
        for start, keys, values in _tiles(k, v):
            # This pass scales the keys first, so it rounds the scores otherwise.
            scaled = keys * (scale / math.log(2))
            scores = _masked(queries @ scaled.mT, causal, start)
            weights = (scores - logsumexp).exp2()
            d_scores = (weights * (d_y @ values.mT - delta)).to(operands).float()
            d_q = d_q + d_scores @ keys * scale
            d_k.append(d_scores.mT @ queries * scale)
            d_v.append(weights.to(operands).float().mT @ d_y)
        gradients = (d_q, torch.cat(d_k, -2), torch.cat(d_v, -2))
        return *(x.to(q.dtype) for x in gradients), None, None, None


# The factor and the offset of the queries and keys, and the offset of the values.
REGIMES = {
    "normal": (1, 0, 0),
    "peaked": (3, 0, 0),
    "one-hot": (10, 0, 0),
    "offset": (1, 3, 0),
    "all offset": (1, 3, 4),
}


def inputs(regime, dtype, seed, shape=(1, 2, 40, 16)):
    factor, offset, of_values = REGIMES[regime]
    q, k, v = torch.randn(3, *shape, generator=torch.Generator().manual_seed(seed))
    arrays = (q * factor + offset, k * factor + offset, v + of_values)
    return tuple(x.to(dtype).requires_grad_() for x in arrays)
