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
