"""A kernel may flush a subnormal term that the reference never forms."""

import numpy as np
from support.kernels import failures


def flushed(x):
    return np.where(np.abs(x) < np.finfo(x.dtype).smallest_normal, 0, x)


def test_a_softmax_gradient_may_multiply_out_its_bracket():
    def gradient(cotangent, x, *, axis=-1):
        y = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
        y /= y.sum(axis, keepdims=True)
        weighted = flushed(y * cotangent)
        return (weighted - flushed(y * weighted.sum(axis, keepdims=True)),)

    assert not failures(gradient, "softmax", "float32", "backward", only=[])
