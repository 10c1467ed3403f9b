"""A value that takes a way round the recorded operators is followed or refused, and never lost."""

import numpy as np
import pytest

from pytest_devmatrix import check_kernel

torch = pytest.importorskip("torch")
F = torch.nn.functional


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1)).to(dtype)


def excess(x):
    """A number whose error is many times its own roundoff."""
    return (x * x).sum() - x.numel()


@pytest.mark.parametrize(
    "made",
    [
        lambda y: torch.tensor([y]),
        lambda y: torch.as_tensor(data=(y,)),
        lambda y: y.new_tensor([[y]])[0],
        lambda y: torch.Tensor([y]),
    ],
)
def test_a_tensor_that_is_made_from_a_list_of_tensors_keeps_their_errors(made):
    x = normal(2048)
    check_kernel(lambda x: excess(x)[None] + 5e-4, lambda x: made(excess(x)), (x,))
    with pytest.raises(AssertionError):
        check_kernel(lambda x: excess(x)[None] + 0.1, lambda x: made(excess(x)), (x,))


@pytest.mark.parametrize("is_rounded", [True, False])
def test_a_kernel_need_not_round_a_16_bit_constant(is_rounded):
    def reference(x):
        return x.float() * torch.tensor(0.3, dtype=x.dtype)

    kernel = reference if is_rounded else lambda x: x.float() * 0.3
    check_kernel(kernel, reference, (normal(8, dtype=torch.bfloat16),))


@pytest.mark.parametrize(
    ("reference", "dtype"),
    [
        (lambda x: x * torch.from_numpy(np.arange(32, dtype=np.float32)), torch.float32),
        (lambda x: x * torch.tensor(np.ones(32, np.float32)).add_(1), torch.float32),
        (lambda x: x[x.argmax(0).numpy()], torch.float32),
        (lambda x: torch.func.jacrev(torch.sin)(x[0, :3]), torch.float32),
        (lambda x: x * 1j, torch.complex64),
        (lambda x: x.sum(1, dtype=torch.bfloat16), torch.float32),
        (lambda x: (x + torch.tensor(0.3)).float(), torch.bfloat16),
        (lambda x: F.ctc_loss(x.log_softmax(-1), torch.tensor([1, 2]), (30,), (2,)), torch.float32),
    ],
)
def test_eager_passes_and_a_scaled_kernel_fails(reference, dtype):
    x = normal(32, 32, dtype=dtype).requires_grad_()
    check_kernel(reference, reference, (x,))
    with pytest.raises(AssertionError):
        check_kernel(lambda x: reference(x) * 1.1, reference, (x,))


def test_a_reference_s_own_backward_is_watched_and_kept_on_the_cpu():
    class Reference(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, g):
            return torch.tensor(g.tolist(), device="cuda") * 2

    check_kernel(lambda x: x + x, Reference.apply, (normal(4).requires_grad_(),))


def indices_through_numpy(x):
    indices = torch.zeros(2, dtype=torch.int64)
    indices.numpy()[:] = [1, 2]
    return x[indices]


def table_filled_later(x):
    table = torch.from_numpy(array := np.zeros(4, np.float32))
    array[:] = 2
    return x * table


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (indices_through_numpy, "changed through NumPy"),
        (table_filled_later, "changed through NumPy"),
        (lambda x: torch.from_numpy(np.ones(4)).add_(x[0]), "shares memory with NumPy"),
        (lambda x: x[(x * 3 / 3 > x).sum(1).numpy() % 4], "rounding error could change"),
        (lambda x: x if torch.equal(x * 3 / 3, x) else -x, "rounding error could change"),
    ],
)
def test_what_pytorch_does_unseen_is_refused(reference, words):
    with pytest.raises(ValueError, match=words):
        check_kernel(reference, reference, (normal(4, 4),))


@pytest.mark.parametrize(
    "write", [lambda y: np.clip(y, 0, 1, y), lambda y: np.nan_to_num(y, copy=False)]
)
def test_a_numpy_function_that_changes_its_argument_unseen_is_refused(write):
    with pytest.raises(ValueError, match="changes an argument"):
        check_kernel(np.copy, lambda x: write(x * 3), (normal(4).numpy(),))


@pytest.mark.parametrize(
    "part",
    [
        lambda y: np.ascontiguousarray(y),
        lambda y: np.asarray(y),
        lambda y: y.reshape(-1),
        lambda y: y.T.reshape(-1),
        lambda y: y.ravel("K"),
    ],
)
@pytest.mark.parametrize("is_copied", [True, False])
def test_a_numpy_reference_gets_a_view_where_numpy_gives_one(part, is_copied):
    def reference(x):
        y = (x.T * 3).copy() if is_copied else x.T * 3
        part(y)[1] = 7
        return y

    check_kernel(reference, reference, (normal(3, 4).numpy(),))
