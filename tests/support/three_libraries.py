"""Ten ops, each in NumPy with a gradient by hand, in PyTorch and in JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations

import jax
import jax.numpy as jnp
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch.nn import functional as F

from pytest_devmatrix import Op
from pytest_devmatrix.cases.instance import make_instance

SIZES = {"rows": 16, "d": 64, "n": 24, "taps": 3}
EPS = 1e-5


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def softmax_vjp(g, x):
    y = softmax(x)
    return y * (g - (g * y).sum(-1, keepdims=True))


def rms_norm(x, w):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPS) * w


def rms_norm_vjp(g, x, w):
    r = 1 / np.sqrt((x * x).mean(-1, keepdims=True) + EPS)
    z, d_z = x * r, g * w
    return r * (d_z - z * (d_z * z).mean(-1, keepdims=True)), (g * z).sum(0)


def layer_norm(x, w):
    return rms_norm(x - x.mean(-1, keepdims=True), w)


def layer_norm_vjp(g, x, w):
    d_x, d_w = rms_norm_vjp(g, x - x.mean(-1, keepdims=True), w)
    return d_x - d_x.mean(-1, keepdims=True), d_w


def gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def gelu_vjp(g, x):
    t = np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))
    slope = np.sqrt(2 / np.pi) * (1 + 3 * 0.044715 * x**2)
    return g * (0.5 * (1 + t) + 0.5 * x * (1 - t * t) * slope)


def swiglu_vjp(g, x, y):
    s = 1 / (1 + np.exp(-x))
    return g * y * s * (1 + x * (1 - s)), g * x * s


def logsumexp(x):
    top = x.max(-1)
    return top + np.log(np.exp(x - top[:, None]).sum(-1))


def attention_vjp(g, q, k, v):
    scores = q @ k.T / 8
    d_scores = softmax_vjp(g @ v.T, scores) / 8
    return d_scores @ k, d_scores.T @ q, softmax(scores).T @ g


def conv(x, w):
    return np.einsum("cit,oct->oi", sliding_window_view(x, w.shape[-1], -1), w)


def conv_vjp(g, x, w):
    taps = w.shape[-1]
    d_x = conv(np.pad(g, ((0, 0), (taps - 1, taps - 1))), w[..., ::-1].swapaxes(0, 1))
    return d_x, np.einsum("oi,cit->oct", g, sliding_window_view(x, taps, -1))


@dataclass(frozen=True)
class Spellings:
    shapes: dict[str, str]
    numpy: Callable
    vjp: Callable
    torch: Callable
    jax: Callable


X, XW = {"x": "rows d"}, {"x": "rows d", "w": "d"}
OPS = {
    "matmul": Spellings(
        {"a": "rows d", "b": "d n"},
        lambda a, b: a @ b,
        lambda g, a, b: (g @ b.T, a.T @ g),
        lambda a, b: torch.matmul(a, b),
        lambda a, b: jnp.dot(a, b),
    ),
    "softmax": Spellings(
        X, softmax, softmax_vjp, lambda x: F.softmax(x, -1), lambda x: jax.nn.softmax(x)
    ),
    "logsumexp": Spellings(
        X,
        logsumexp,
        lambda g, x: g[:, None] * np.exp(x - logsumexp(x)[:, None]),
        lambda x: torch.logsumexp(x, -1),
        lambda x: jax.nn.logsumexp(x, -1),
    ),
    "logsumexp_by_formula": Spellings(
        X,
        logsumexp,
        lambda g, x: g[:, None] * softmax(x),
        lambda x: (top := x.detach().amax(-1)) + (x - top[:, None]).exp().sum(-1).log(),
        lambda x: jax.nn.logsumexp(x, -1),
    ),
    "rms_norm": Spellings(
        XW,
        rms_norm,
        rms_norm_vjp,
        lambda x, w: F.rms_norm(x, w.shape, w, EPS),
        lambda x, w: x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + EPS) * w,
    ),
    "layer_norm": Spellings(
        XW,
        layer_norm,
        layer_norm_vjp,
        lambda x, w: F.layer_norm(x, w.shape, w, eps=EPS),
        lambda x, w: jax.nn.standardize(x, variance=x.var(-1, keepdims=True), epsilon=EPS) * w,
    ),
    "gelu": Spellings(
        X, gelu, gelu_vjp, lambda x: F.gelu(x, approximate="tanh"), lambda x: jax.nn.gelu(x)
    ),
    "swiglu": Spellings(
        {"x": "rows d", "y": "rows d"},
        lambda x, y: x / (1 + np.exp(-x)) * y,
        swiglu_vjp,
        lambda x, y: F.silu(x) * y,
        lambda x, y: jax.nn.silu(x) * y,
    ),
    "cumsum": Spellings(
        X,
        lambda x: np.cumsum(x, -1),
        lambda g, x: np.cumsum(g[:, ::-1], -1)[:, ::-1],
        lambda x: x.cumsum(-1),
        lambda x: jnp.cumsum(x, -1),
    ),
    "attention": Spellings(
        {"q": "rows d", "k": "n d", "v": "n d"},
        lambda q, k, v: softmax(q @ k.T / 8) @ v,
        attention_vjp,
        lambda q, k, v: F.scaled_dot_product_attention(*(x[None, None] for x in (q, k, v)))[0, 0],
        lambda q, k, v: jax.nn.dot_product_attention(*(x[:, None] for x in (q, k, v)))[:, 0],
    ),
    "conv": Spellings(
        {"x": "rows d", "w": "n rows taps"},
        conv,
        conv_vjp,
        lambda x, w: F.conv1d(x, w),
        lambda x, w: jax.lax.conv(x[None], w, (1,), "VALID")[0],
    ),
}


def _judged(name, library, phase):
    written = OPS[name]
    sizes = {size: SIZES[size] for shape in written.shapes.values() for size in shape.split()}
    vjp = written.vjp if library == "numpy" else None
    reference = getattr(written, library)
    op = Op(name, reference, shapes=written.shapes, sizes=sizes, vjp=vjp, library=library)
    return make_instance(op.definition.plainest, "float32", phase, 0).ieee


def disagreement(name, phase):
    """The largest median ratio of two libraries' bounds, over the arrays of the result."""
    ratios = []
    for a, b in permutations([_judged(name, each, phase) for each in ("numpy", "torch", "jax")], 2):
        for ours, theirs in zip(a.expected, b.expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
        ratios += [np.median(x / y) for x, y in zip(a.bounds, b.bounds, strict=True)]
    return float(max(ratios))
