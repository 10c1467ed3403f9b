"""An `Op` whose reference is written in PyTorch or JAX, and checks with ``autodiff=True``."""

import numpy as np
import pytest
from support.trying_ops import check

from pytest_devmatrix import Op
from pytest_devmatrix.cases.instance import make_instance
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.ops import builtin_op

torch = pytest.importorskip("torch")
ON_TORCH = {"device": "torch-cpu", "autodiff": True}


def op_of(reference, shapes, library="torch", **given):
    return Op("mine", reference, shapes=shapes, library=library, **given).definition


def rms_norm(x, w):
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype) * w


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_a_kernel_may_round_where_the_reference_does(phase):
    spec = op_of(rms_norm, {"x": "n d", "w": "d"}).plainest.replace(n=20, d=40)
    check(spec, rms_norm, "bfloat16", phase, **ON_TORCH)
    with pytest.raises(AssertionError, match="off"):
        check(spec, lambda x, w: rms_norm(x, w) * 1.001, "float32", phase, **ON_TORCH)


def test_the_reference_sees_real_dtypes_and_gives_those_of_the_results():
    def reference(x, scale):
        return (x.float() * scale).bfloat16(), torch.full((), torch.finfo(x.dtype).max)

    dtypes = {"dtypes": "float8", "argument_dtypes": {"scale": "float32"}}
    op = op_of(reference, {"x": "n", "scale": "n"}, **dtypes)
    for dtype, largest in (("float8_e4m3fn", 448), ("float8_e5m2", 57344)):
        answer = make_instance(op.plainest, dtype, "forward", 0).ieee
        assert answer.dtypes == ("bfloat16", "float32") and answer.expected[1] == largest


def test_a_numpy_gradient_is_judged_by_autodiff_with_either_side_of_a_kink():
    def gradient(g, rows, x, at_zero=1):
        d_x = np.zeros_like(x)
        np.add.at(d_x, rows, g * np.where(x == 0, at_zero, x > 0).astype(x.dtype)[rows])
        return None, d_x

    values = {"rows": lambda rng, shape, sizes: rng.integers(sizes["n"], size=shape)}
    op = op_of(lambda rows, x: x[rows].relu(), {"rows": "m", "x": "n d"}, values=values)
    spec = op.plainest.replace(values="zeros", m=9)
    check(spec, gradient, phase="backward")
    with pytest.raises(AssertionError, match="d_x"):
        check(spec, lambda *given: gradient(*given, at_zero=2), phase="backward")


def test_a_reference_that_works_in_place_has_gradients():
    def add_and_square(x, residual):
        residual += x
        x.copy_(residual * residual)

    def detached(x, residual):
        residual += x.detach()
        x.copy_(residual * residual)

    spec = op_of(add_and_square, {"x": "n", "residual": "n"}).plainest
    check(spec, add_and_square, phase="backward", **ON_TORCH)
    check(spec, detached, **ON_TORCH)
    with pytest.raises(AssertionError, match="d_x"):
        check(spec, detached, phase="backward", **ON_TORCH)


@pytest.mark.parametrize("returns_it", [False, True])
def test_a_changed_argument_has_one_cotangent_whatever_is_returned(returns_it):
    def add_and_square(x, residual, leak=0):
        y = (x + residual) ** 2
        residual += x + leak * (x - x.detach())
        return (y, residual) if returns_it else y

    spec = op_of(add_and_square, {"x": "n", "residual": "n"}).plainest
    assert len(make_instance(spec, "float32", "backward", 0).positional["cotangent"]) == 2
    check(spec, add_and_square, phase="backward", **ON_TORCH)
    with pytest.raises(AssertionError, match="d_x"):
        check(spec, lambda *given: add_and_square(*given, leak=1), phase="backward", **ON_TORCH)


def test_a_write_counts_even_if_it_changes_no_value():
    spec = op_of(lambda x: x.clamp_(max=50), {"x": "n"}).plainest.replace(view="broadcast")
    check(spec, lambda x: x.clamp_(max=50), device="torch-cpu")


def test_an_op_with_no_floating_result_has_no_backward_phase():
    assert op_of(lambda x: x.argmax(-1), {"x": "n"}).phases == ("forward",)


def test_a_vjp_in_the_library_is_checked_and_may_be_straight_through():
    with pytest.raises(BadInputError, match="wrong gradient of x"):
        op_of(torch.sin, {"x": "n"}, vjp=lambda g, x: g * x.sin())
    op = op_of(lambda x: x * x.round(), {"x": "n"}, vjp=lambda g, x: g * (x + x.round()))
    check(op.plainest, lambda g, x: g * (x + np.rint(x)), phase="backward")


@pytest.mark.parametrize("reference", [rms_norm, lambda x, w: torch.tensor(x) * torch.tensor(w)])
def test_a_pytorch_function_without_library_is_told_so(reference):
    with pytest.raises(BadInputError, match='library="torch"'):
        op_of(reference, {"x": "n d", "w": "d"}, "numpy")


def test_a_jax_reference_judges_a_pytorch_kernel():
    jnp = pytest.importorskip("jax.numpy")
    with pytest.raises(BadInputError, match='or "jax"'):
        op_of(lambda x: jnp.tanh(x), {"x": "n"}, "numpy")
    spec = op_of(lambda x: jnp.tanh(x), {"x": "n"}, "jax", sizes={"n": 9}).plainest
    check(spec, torch.tanh, phase="backward", **ON_TORCH)
    with pytest.raises(AssertionError, match="d_x"):
        check(spec, torch.sin, phase="backward", **ON_TORCH)


def test_autodiff_serves_a_built_in_op():
    spec = builtin_op("matmul").plainest
    check(spec, torch.matmul, phase="backward", **ON_TORCH)
    with pytest.raises(AssertionError, match="d_b"):
        check(spec, lambda a, b: a @ b.detach(), phase="backward", **ON_TORCH)
