"""A loss with several terms is judged tightly enough to see a mistake in its smallest."""

from functools import partial

import pytest

from pytest_devmatrix import check_kernel

torch = pytest.importorskip("torch")


def loss(logits, labels, *, halves_z_gradient=False):
    lse = logits.logsumexp(-1)
    z_loss = 1e-4 * lse * (lse.detach() if halves_z_gradient else lse)
    return torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1) + z_loss.mean()


def test_label_smoothing_does_not_hide_a_wrong_gradient_of_the_z_loss():
    logits = torch.randn(3, 500, generator=torch.Generator().manual_seed(0), requires_grad=True)
    args = logits, torch.tensor([0, 17, 499])
    check_kernel(loss, loss, args)
    with pytest.raises(AssertionError, match="d_logits"):
        check_kernel(partial(loss, halves_z_gradient=True), loss, args)


def confident(classes, lead, spread):
    logits = spread * torch.randn(2, classes, generator=torch.Generator().manual_seed(0))
    logits[:, 13] = lead
    return logits


def softmax(logits):
    return logits.softmax(-1)


def softmax_by_a_plain_loop(logits, *, terms=None):
    weights = (logits - logits.amax(-1, keepdim=True)).exp()
    # NumPy's running sum stays in float32, and PyTorch's does not.
    return weights / torch.from_numpy(weights.numpy()[:, :terms].cumsum(-1)[:, -1:])


@pytest.mark.parametrize("kernel", [softmax, softmax_by_a_plain_loop])
@pytest.mark.parametrize(("lead", "spread"), [(16.7, 0.02), (16.5, 0.02), (18, 1), (20, 2)])
def test_a_confident_softmax_may_round_its_smallest_terms_away(kernel, lead, spread):
    check_kernel(kernel, softmax, (confident(8000, lead, spread),))


@pytest.mark.parametrize("lead", [0, 10, 13])
def test_a_softmax_may_not_drop_terms_that_a_sum_would_keep(lead):
    with pytest.raises(AssertionError, match="times the bound"):
        kernel = partial(softmax_by_a_plain_loop, terms=7168)
        check_kernel(kernel, softmax, (confident(8000, lead, 1),))


def running(terms):
    return torch.from_numpy(terms.numpy().cumsum(-1))


def scattered(terms):
    return terms.new_zeros(2, 1).index_add(1, torch.zeros(terms.shape[1], dtype=torch.long), terms)


VALUES = torch.linspace(1, 2, 8000)
SUMS_OF_WEIGHTS = {
    "product": (lambda p: running(p * VALUES)[:, -1], lambda p: p @ VALUES),
    "cumsum": (running, lambda p: p.cumsum(-1)),
    "index_add": (lambda p: running(p)[:, -1:], scattered),
}


@pytest.mark.parametrize("name", SUMS_OF_WEIGHTS)
def test_any_sum_of_confident_weights_may_lose_the_smallest_and_no_more(name):
    loop, reference = SUMS_OF_WEIGHTS[name]
    weights = softmax(confident(8000, 18, 1))
    check_kernel(loop, reference, (weights,))
    with pytest.raises(AssertionError, match="times the bound"):
        check_kernel(lambda p: reference(p) * 0.999, reference, (weights,))


def test_a_row_that_is_small_throughout_keeps_its_bound():
    rows = (1 + torch.rand(2, 8000, generator=torch.Generator().manual_seed(0))) * torch.tensor(
        [[1.0], [1e-9]]
    )
    off = torch.tensor([1, 1 + 5e-5])
    with pytest.raises(AssertionError, match="1 of 2 elements"):
        check_kernel(lambda x: x @ VALUES * off, lambda x: x @ VALUES, (rows,))


def test_a_confident_row_is_judged_alike_beside_any_others():
    loop, _ = SUMS_OF_WEIGHTS["product"]
    weights = softmax(confident(8000, 16.7, 0.02))[:1] * 1e-9
    others = torch.rand(7, 8000, generator=torch.Generator().manual_seed(0))
    rows = torch.cat([weights, others])
    check_kernel(lambda p: loop(p)[:, None], lambda p: p @ VALUES[:, None], (rows,))


@pytest.mark.parametrize(("outliers", "size"), [(1, 1000), (1, 3000), (30, 300)])
def test_a_gram_matrix_of_rows_with_outliers_may_lose_its_smallest_terms(outliers, size):
    rows = torch.randn(3, 32_000, generator=torch.Generator().manual_seed(0))
    rows[:, :outliers] = size

    def gram(h):
        return h @ h.T

    check_kernel(lambda h: running(h[:, None] * h)[..., -1], gram, (rows,))
    with pytest.raises(AssertionError, match="times the bound"):
        check_kernel(lambda h: gram(h) * 1.01, gram, (rows,))


def test_outliers_that_never_meet_in_a_product_excuse_no_error():
    x, w = torch.randn(2, 4, 4096, generator=torch.Generator().manual_seed(0))
    x[:, :4], w[:, 4:8], x[:, -1], w[:, -1] = 1000, 1000, 0.6, 0.6

    def product(x, w):
        return x @ w.T

    check_kernel(lambda x, w: running(x[:, None] * w)[..., -1], product, (x, w))
    with pytest.raises(AssertionError, match="16 of 16 elements are off"):
        check_kernel(lambda x, w: product(x[:, :-1], w[:, :-1]), product, (x, w))
