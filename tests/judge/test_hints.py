"""A hint names no method that would merely hide a bug."""

import numpy as np
import pytest
from support.kernels import device_named

from pytest_devmatrix import Case, Op, check_kernel
from pytest_devmatrix.core.arithmetic import remedy_of
from pytest_devmatrix.judge import hints
from pytest_devmatrix.ops import builtin_op

torch = pytest.importorskip("torch")
F = torch.nn.functional


def randn(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def failure(check, *arguments, **options):
    with pytest.raises(AssertionError, match="are off") as raised:
        check(*arguments, **options)
    return raised.value


def assert_no_hint(error):
    assert "hint" not in str(error)
    assert remedy_of(error) is None


def one_pass(x):
    mean = x.mean(-1)[:, None]
    return (x - mean) / ((x * x).mean(-1)[:, None] - mean * mean + 1e-5) ** 0.5


def two_pass(x):
    centred = x - x.mean(-1)[:, None]
    return centred / ((centred * centred).mean(-1)[:, None] + 1e-5) ** 0.5


@pytest.mark.parametrize("offset", [60, 1000])
def test_a_one_pass_variance_gets_no_hint(offset):
    x, w, b, mixing = randn((16, 64), (64,), (64,), (64, 64))
    assert_no_hint(failure(check_kernel, one_pass, two_pass, (x + offset,)))

    def layer(normalise):
        return lambda x, mixing, w, b: normalise(x @ mixing / 8 + offset) * w + b

    assert_no_hint(failure(check_kernel, layer(one_pass), layer(two_pass), (x, mixing, w, b)))

    values = {"x": lambda rng, shape, sizes: rng.standard_normal(shape) + offset}
    op = Op("norm", two_pass, shapes={"x": "n d"}, sizes={"n": [16], "d": [64]}, values=values)
    case = Case(op.definition.plainest, device_named("numpy-cpu"), dtype="float32")
    assert_no_hint(failure(case.check, one_pass))


@pytest.mark.parametrize("factor", [1.04, 0.999, 1.00003])
def test_a_wrong_scale_gets_no_hint(factor):
    args = randn((16, 32), (32, 16))
    assert_no_hint(failure(check_kernel, lambda a, b: a @ b * factor, torch.matmul, args))
    assert_no_hint(failure(check_kernel, lambda a: a.exp() * factor, torch.exp, args[:1]))
    case = Case(builtin_op("matmul").plainest, device_named("numpy-cpu"), dtype="float32")
    assert_no_hint(failure(case.check, lambda a, b: a @ b * np.float32(factor)))


@pytest.mark.parametrize("eps", [1e-3, 1e-2])
def test_a_wrong_epsilon_gets_no_hint(eps):
    def norm(eps):
        return lambda x: F.rms_norm(x, [32], eps=eps)

    assert_no_hint(failure(check_kernel, norm(eps), norm(1e-6), randn((8, 32))))


def test_a_wrong_scale_gets_no_hint_of_16_bit_steps():
    def kernel(x):
        return (x.float().softmax(-1) * 1.03).to(x.dtype)

    args = [x.bfloat16() for x in randn((16, 32))]
    assert_no_hint(failure(check_kernel, kernel, lambda x: x.softmax(-1), args))


def test_a_formula_that_mixes_no_elements_gets_no_hint_of_normwise():
    (x,) = randn((8, 32))
    assert_no_hint(failure(check_kernel, lambda x: x.exp() - 1, torch.expm1, (x**5 / 100,)))


def test_16_bit_steps_in_a_plain_formula_are_not_taken_for_tf32():
    error = failure(check_kernel, lambda x: x.half().exp().float(), torch.exp, randn((8, 32)))
    assert "computed in 16 bits" in str(error)
    assert "TF32" not in str(error)


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (lambda x: F.gelu(x, approximate="tanh"), F.gelu),
        (lambda x: x * (1.002 * x).sigmoid(), F.silu),
        (lambda x: x - x[:, 1:].mean(-1, keepdim=True), lambda x: x - x.mean(-1, keepdim=True)),
    ],
    ids=["tanh_form", "steeper_gate", "short_mean"],
)
def test_another_formula_is_not_taken_for_16_bit_steps(kernel, reference):
    args = randn((8, 256))
    assert_no_hint(failure(check_kernel, kernel, reference, args))
    error = failure(check_kernel, lambda x: reference(x.bfloat16()).float(), reference, args)
    assert "computed in 16 bits" in str(error)


def test_a_gross_error_is_not_searched_for_an_arguments_factor(monkeypatch):
    searches = []
    monkeypatch.setattr(hints, "excess_of_an_argument", lambda *about: searches.append(about))
    args = randn((16, 32), (32, 16))
    failure(check_kernel, lambda a, b: F.relu(a) @ b, lambda a, b: F.silu(a) @ b, args)
    assert not searches
    failure(check_kernel, lambda a, b: a.half().float() @ b, torch.matmul, args)
    assert len(searches) == 1


def test_a_hint_keeps_what_the_check_declares_already():
    def kernel(a, b):
        return a @ b, a.half().float() @ b

    args, declared = randn((16, 32), (32, 16)), {"result[0]": "normwise"}
    error = failure(check_kernel, kernel, lambda a, b: (a @ b, a @ b), args, arithmetic=declared)
    assert ", arithmetic=['tf32', {'result[0]': 'normwise'}])" in str(error)


def test_a_float32_loss_after_16_bit_logits_is_judged_tightly():
    x, w = randn((32, 64), (50, 64))
    args = (x.bfloat16().requires_grad_(), (w / 8).bfloat16().requires_grad_(), torch.arange(32))

    def reference(x, w, labels):
        return F.cross_entropy((x @ w.T).float(), labels)

    def unrounded(x, w, labels):
        return F.cross_entropy(x.float() @ w.float().T, labels)

    for kernel in (reference, unrounded):
        check_kernel(kernel, reference, args)
    error = failure(check_kernel, lambda *args: reference(*args) * 1.01, reference, args)
    assert_no_hint(error)


@pytest.mark.parametrize(
    ("dtype", "factor"),
    [("bfloat16", 1.1), ("float16", 1.03), ("float32", 1.0005), ("float32", 1.1)],
)
def test_a_wrong_scale_inside_attention_gets_no_hint(dtype, factor):
    def kernel(*args):
        return F.scaled_dot_product_attention(*args, scale=factor / 4)

    args = [x.to(getattr(torch, dtype)) for x in randn(*[(1, 2, 33, 16)] * 3)]
    error = failure(check_kernel, kernel, lambda q, k, v: (q @ k.mT / 4).softmax(-1) @ v, args)
    assert_no_hint(error)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_wrong_kernel_fails_though_coarser_arithmetic_would_have_no_bound(dtype):
    def routed(x):
        return x[x.float().exp() > 2.72]

    (x,) = randn((64,))
    x = x.index_fill(0, torch.tensor(0), 1).to(getattr(torch, dtype))
    assert_no_hint(failure(check_kernel, lambda x: routed(x).flip(0), routed, (x,)))
