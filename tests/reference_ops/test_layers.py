"""Softmax, layer norm and attention mean what PyTorch's do, and so do their gradients."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import reference_ops

QKV = [(2, 3, 5, 4), (2, 3, 7, 4), (2, 3, 7, 6)]
TALL = [(1, 2, 6, 4), (1, 2, 3, 4), (1, 2, 3, 4)]


def torch_softmax(x, axis=-1):
    return torch.softmax(x, axis)


def torch_layer_norm(x, weight=None, bias=None, eps=1e-5):
    return functional.layer_norm(x, x.shape[-1:], weight, bias, eps)


def torch_attention(q, k, v, causal=False, scale=None):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale)


@pytest.mark.parametrize(
    ("op", "shapes", "options"),
    [
        ("softmax", [(7,)], {}),
        ("softmax", [(2, 3, 4)], {"axis": 1}),
        ("softmax", [(2, 0)], {}),
        ("layer_norm", [(5,), (5,), (5,)], {}),
        ("layer_norm", [(2, 3, 5)], {"eps": 0.1}),
        ("layer_norm", [(2, 3, 5), None, (5,)], {}),
        ("layer_norm", [(0, 5), (5,)], {}),
        ("attention", QKV, {}),
        ("attention", QKV, {"causal": True, "scale": 0.3}),
        ("attention", TALL, {"causal": True}),
    ],
)
def test_values_and_gradients_are_pytorch_s(op, shapes, options):
    rng = np.random.default_rng(0)
    arrays = [shape and rng.normal(3, 2, shape) for shape in shapes]
    tensors = [None if x is None else torch.tensor(x, requires_grad=True) for x in arrays]
    theirs = globals()[f"torch_{op}"](*tensors, **options)
    np.testing.assert_allclose(getattr(reference_ops, op)(*arrays, **options), theirs.detach())
    cotangent = rng.standard_normal(theirs.shape)
    theirs.backward(torch.tensor(cotangent))
    gradients = getattr(reference_ops, f"{op}_vjp")(cotangent, *arrays, **options)
    for gradient, tensor in zip(gradients, [*tensors, None, None], strict=False):
        if tensor is None:
            assert gradient is None
        else:
            np.testing.assert_allclose(gradient, tensor.grad, atol=1e-12)


def test_softmax_has_pytorch_s_nan():
    x = np.array([[-np.inf, 0], [-np.inf, -np.inf], [np.inf, 0], [np.nan, 0]])
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(reference_ops.softmax(x), torch.softmax(torch.tensor(x), -1))


X = np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: reference_ops.softmax(X, axis=2),
            r"axis 2 is out of range for x of shape \(2, 3\)",
        ),
        (lambda: reference_ops.softmax(X.astype(int)), "x must be real floating-point"),
        (lambda: reference_ops.softmax_vjp(X[0], X), "cotangent must have the result's shape"),
        (lambda: reference_ops.layer_norm(X, X[:, 0]), r"weight must have shape \(3,\)"),
        (lambda: reference_ops.layer_norm(None, X[0]), "x must be an array"),
        (lambda: reference_ops.attention(X, X, X), r"have shapes \(2, 3\), "),
    ],
)
def test_a_bad_call_is_a_clear_error(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.filterwarnings("ignore:Dynamo detected")
def test_torch_compile_can_follow_a_layer():
    x = torch.arange(12.0).view(3, 4)
    compiled = torch.compile(reference_ops.softmax, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(x), x.softmax(-1))
