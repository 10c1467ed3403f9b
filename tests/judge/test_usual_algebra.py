"""Gradients that are computed as fast kernels compute them pass against textbook references."""

from functools import partial

import pytest
from support.kernels import device_named

from pytest_devmatrix import Case, Op, check_kernel

torch = pytest.importorskip("torch")
attention = pytest.importorskip("support.attention")

REGIMES = list(attention.REGIMES)


def check(kernel, reference, regime, dtype):
    seed = REGIMES.index(regime)
    args = attention.inputs(regime, dtype, seed, (1, 1, 24, 16))
    check_kernel(kernel, reference, args, {"causal": seed % 2 == 0})


@pytest.mark.parametrize("regime", ["peaked", "one-hot", "all offset"])
@pytest.mark.parametrize(
    ("kernel", "reference", "dtype"),
    [
        (attention.fused, attention.by_library, torch.float32),
        (attention.flash, attention.by_hand, torch.float32),
        (attention.flash, attention.dividing_last, torch.float32),
        (attention.flash, attention.by_library, torch.float16),
        (attention.flash, attention.with_float32_softmax, torch.bfloat16),
        (partial(attention.flash, rounds=False), attention.in_float32, torch.bfloat16),
    ],
)
def test_flash_gradients_need_no_declaration(kernel, reference, dtype, regime):
    check(kernel, reference, regime, dtype)


@pytest.mark.parametrize("regime", ["normal", "peaked"])
@pytest.mark.parametrize(
    ("mistake", "reference", "dtype"),
    [
        ("16-bit result", attention.by_hand, torch.float32),
        ("16-bit logsumexp", attention.by_library, torch.float32),
        ("delta 10% low", attention.with_float32_softmax, torch.bfloat16),
    ],
)
def test_nearby_mistakes_in_flash_gradients_fail(mistake, reference, dtype, regime):
    with pytest.raises(AssertionError, match=r"d_[qkv]: .* are off"):
        check(partial(attention.flash, mistake=mistake), reference, regime, dtype)


@pytest.mark.parametrize(
    ("dtype", "mistake"), [("float32", "16-bit result"), ("float16", "no delta")]
)
def test_a_textbook_vjp_in_numpy_admits_flash_gradients(dtype, mistake):
    def peaked(rng, shape, sizes):
        return 4 * rng.standard_normal(shape)

    op = Op(
        "textbook",
        attention.in_numpy,
        vjp=attention.in_numpy_vjp,
        shapes=dict.fromkeys("qkv", "n d"),
        sizes={"n": [24], "d": [16]},
        values={"q": peaked, "k": peaked},
    )

    def vjp(cotangent, *arrays, mistake=None):
        args = [torch.tensor(x, requires_grad=True) for x in arrays]
        result = attention.flash(*args, mistake=mistake)
        return tuple(x.numpy() for x in torch.autograd.grad(result, args, torch.tensor(cotangent)))

    case = Case(op.definition.plainest, device_named("numpy-cpu"), dtype=dtype, phase="backward")
    case.check(vjp)
    with pytest.raises(AssertionError, match="are off"):
        case.check(partial(vjp, mistake=mistake))


def test_a_loss_may_take_its_probabilities_from_the_saved_logsumexp():
    def kernel(x, labels):
        return x.logsumexp(-1) - x.gather(1, labels[:, None])[:, 0]

    x = 100 * torch.randn(32, 20, generator=torch.Generator().manual_seed(0)) + 300
    reference = partial(torch.nn.functional.cross_entropy, reduction="none")
    args = (x.requires_grad_(), (x.argmax(-1) + 1) % 20)
    check_kernel(kernel, reference, args)


def test_errors_do_not_compound_in_a_loop_that_normalises():
    def forward_algorithm(state, moves):
        for _ in range(16):
            state = state @ moves
            state = state / state.sum(-1, keepdim=True)
        return state

    generator = torch.Generator().manual_seed(0)
    state, moves = torch.rand(2, 6, 6, generator=generator)
    args = (state, moves.requires_grad_())

    def with_a_higher_gradient(state, moves):
        return forward_algorithm(state, moves + 1e-3 * (moves - moves.detach()))

    check_kernel(forward_algorithm, forward_algorithm, args)
    with pytest.raises(AssertionError, match="d_moves"):
        check_kernel(with_a_higher_gradient, forward_algorithm, args)


def recurrence(q, k, v, g):
    state, outputs = torch.zeros(k.shape[1], v.shape[1]), []
    for step in range(len(q)):
        state = state * g[step].exp() + k[step, :, None] * v[step]
        outputs.append((q[step, :, None] * state).sum(0))
    return torch.stack(outputs)


def chunked(q, k, v, g, size=8):
    state, outputs = torch.zeros(k.shape[1], v.shape[1]), []
    for queries, keys, values, gates in zip(*(x.split(size) for x in (q, k, v, g)), strict=True):
        total = gates.cumsum(0)[:, None]
        outputs.append((queries @ keys.T * (total - total.T).exp()).tril() @ values)
        outputs[-1] = outputs[-1] + queries * total.exp() @ state
        state = state * total[-1].exp() + (keys * (total[-1] - total).exp()).T @ values
    return torch.cat(outputs)


def test_a_chunked_scan_needs_the_one_declaration_that_its_hint_names():
    generator = torch.Generator().manual_seed(0)
    q, k, v = torch.randn(3, 16, 8, generator=generator)
    g = torch.nn.functional.logsigmoid(torch.randn(16, generator=generator))
    args = [x.requires_grad_() for x in (q, k, v, g)]
    with pytest.raises(AssertionError, match=r"arithmetic=\{'d_g': 'normwise'\}\)") as raised:
        check_kernel(chunked, recurrence, args)
    assert "where the reference gives exactly 0" in str(raised.value)
    check_kernel(chunked, recurrence, args, arithmetic={"d_g": "normwise"})

    def with_a_higher_gradient(q, k, v, g):
        return chunked(q, k, v, g + 1e-2 * (g - g.detach()))

    with pytest.raises(AssertionError, match=r"d_g: .* are off"):
        check_kernel(with_a_higher_gradient, recurrence, args, arithmetic={"d_g": "normwise"})
