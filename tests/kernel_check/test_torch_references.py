"""The bounds that follow from references in PyTorch: right kernels pass, and nearby ones fail."""

import numpy as np
import pytest

from pytest_devmatrix import check_kernel

torch = pytest.importorskip("torch")
F, BF16 = torch.nn.functional, torch.bfloat16


def normal(*shape, dtype=torch.float32, grad=True):
    generator = torch.Generator().manual_seed(len(shape) + sum(shape))
    return torch.randn(shape, generator=generator).to(dtype).requires_grad_(grad)


def times(function, factor):
    return lambda *xs: function(*xs) * factor


def in_double(function):
    """The same function with no rounding but that of its result."""
    return lambda *xs: function(*(x.double() for x in xs)).to(xs[0].dtype)


def scan(x, decay):
    out, state = torch.zeros_like(x), torch.zeros_like(x[:, 0])
    for t in range(x.shape[1]):
        state = state * decay[:, t, None].sigmoid() + x[:, t]
        out[:, t] = state
    return out


def through_a_view(x):
    y = x * 3
    y[:, 1::2].add_(y[:, ::2]).tanh_()
    return y


def ragged_mean(x):
    return torch.stack([x[:n].mean(0) for n in torch.tensor([2, 5]).tolist()])


REFERENCES = {
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (24,), w, b), (6, 24), (24,), (24,)),
    "gelu": (lambda x, w: F.gelu(x @ w), (5, 16), (16, 7)),
    "conv": (lambda x, w, b: F.conv2d(x, w, b, padding=1).relu(), (2, 3, 6, 6), (4, 3, 3, 3), (4,)),
    "transposed_conv": (lambda x, w: F.conv_transpose1d(x, w, stride=2), (2, 3, 9), (3, 4, 5)),
    "pools": (lambda x: F.avg_pool2d(F.max_pool2d(x * 3, 2), 2), (2, 3, 8, 8)),
    "padded_average": (lambda x: F.avg_pool1d(x, 8, 1, 4), (2, 30, 16)),
    "attention": (F.scaled_dot_product_attention, (1, 2, 9, 8), (1, 2, 12, 8), (1, 2, 12, 8)),
    "amax": (lambda x, w: (x @ w).amax(-1), (6, 8), (8, 30)),
    "topk": (lambda x: (x * 3).softmax(-1).topk(3).values, (6, 20)),
    "embedding": (lambda w: F.embedding(torch.tensor([1, 1, 3, 1]), w).sin(), (5, 8)),
    "scan": (scan, (2, 5, 4), (2, 5)),
    "through_a_view": (through_a_view, (4, 6)),
    "ragged_mean": (ragged_mean, (6, 4)),
}


@pytest.mark.parametrize("dtype", [torch.float32, BF16])
@pytest.mark.parametrize("name", REFERENCES)
def test_eager_and_exact_kernels_pass_and_a_scaled_one_fails(name, dtype):
    reference, *shapes = REFERENCES[name]
    args = [normal(*shape, dtype=dtype) for shape in shapes]
    check_kernel(reference, reference, args)
    check_kernel(in_double(reference), reference, args)
    with pytest.raises(AssertionError, match="elements are off"):
        check_kernel(times(reference, 1.0625 if dtype == BF16 else 1.0002), reference, args)


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: torch.fft.rfft(x).abs(),
        lambda x: torch.linalg.solve(x + 8 * torch.eye(6), x.cos()),
        lambda x: torch.linalg.eigvalsh(x + x.T),
        lambda x: (usv := torch.linalg.svd(x)).U @ usv.Vh,
    ],
)
def test_an_operator_with_no_decomposition_gets_a_normwise_bound(reference):
    check_kernel(reference, reference, (normal(6, 6),))
    with pytest.raises(AssertionError, match="elements are off"):
        check_kernel(times(reference, 1.001), reference, (normal(6, 6),))


def rms_norm(x, w):
    wide = x.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + 1e-6).rsqrt()).to(x.dtype) * w


def test_a_kernel_may_round_where_the_reference_does_and_nowhere_else():
    def late(x, w):
        return rms_norm(x.float(), w.float()).to(x.dtype)

    args = (normal(32, 64, dtype=BF16), normal(64, dtype=BF16))
    check_kernel(rms_norm, rms_norm, args)
    check_kernel(late, rms_norm, args)
    with pytest.raises(AssertionError, match="half_intermediates"):
        check_kernel(rms_norm, late, args)


def test_a_float32_loss_after_16_bit_logits_is_judged_tightly():
    def loss(x, w):
        return F.cross_entropy((x @ w.T / 4).float(), torch.arange(64) % 50)

    args = (normal(64, 16, dtype=BF16), normal(50, 16, dtype=BF16))
    check_kernel(loss, loss, args)
    with pytest.raises(AssertionError, match="result: 1 of 1"):
        check_kernel(times(loss, 1.005), loss, args)


def test_the_reference_sees_the_real_dtypes():
    x = normal(4, 8, grad=False) * 1e-4

    def with_epsilon(eps):
        return lambda x: x * (x.square().mean(-1, keepdim=True) + eps).rsqrt()

    check_kernel(with_epsilon(2.0**-23), lambda x: F.rms_norm(x, (8,)), (x,))
    with pytest.raises(AssertionError):
        check_kernel(with_epsilon(2.0**-52), lambda x: F.rms_norm(x, (8,)), (x,))
    check_kernel(lambda x: x * 2.0**-7, lambda x: x * torch.finfo(x.dtype).eps, (x.to(BF16),))
    with pytest.raises(AssertionError, match="has dtype float32, but should have bfloat16"):
        check_kernel(lambda x: x.float() * 3, lambda x: x * 3, (x.to(BF16),))


def test_the_reference_runs_on_the_cpu_whatever_device_it_names():
    def reference(x):
        return x.cuda() + torch.arange(4, device="cuda") + torch.ones(4).to("cuda:1", torch.float32)

    check_kernel(lambda x: x + torch.arange(1, 5), reference, (normal(4),))


@pytest.mark.parametrize("dtype", [torch.int8, torch.float8_e4m3fn])
def test_a_cast_to_8_bits_is_part_of_the_meaning(dtype):
    def quantised(x, shift=0.0):
        scale = x.abs().amax(-1, keepdim=True) / 120
        return (x / scale * (1 + shift)).to(dtype), scale

    def restored(x):
        q, scale = quantised(x)
        return q.float() * scale

    args = (normal(16, 32, grad=False),)
    check_kernel(quantised, quantised, args)
    check_kernel(restored, restored, args)
    with pytest.raises(AssertionError, match=r"result\[0\]"):
        check_kernel(lambda x: quantised(x, -0.01), quantised, args)
    with pytest.raises(AssertionError):
        check_kernel(torch.clone, restored, args)


def test_float8_data_goes_with_float32_scales():
    def reference(a, b, scale):
        return torch._scaled_mm(a, b, scale, scale, out_dtype=BF16)

    def kernel(a, b, scale):
        return ((a.float() * scale) @ (b.float() * scale)).to(BF16)

    a = normal(16, 32, grad=False).to(torch.float8_e4m3fn)
    check_kernel(kernel, reference, (a, a.t(), torch.tensor(0.3)))
    with pytest.raises(AssertionError):
        check_kernel(times(kernel, 1.02), reference, (a, a.t(), torch.tensor(0.3)))


def test_a_number_that_leaves_through_item_keeps_its_error():
    def reference(x):
        return x[:1] * 0 + (x - 1000).sum().item()

    def kernel(x):
        return x[:1] * 0 + (x.flip(0) - 1000).cumsum(0, dtype=torch.float32)[-1] + 2e-5

    x = normal(500, grad=False)
    x = x - x.mean() + 1000
    check_kernel(kernel, reference, (x,))
    with pytest.raises(AssertionError):
        check_kernel(lambda x: kernel(x) + 0.1, reference, (x,))


def test_a_sum_of_equal_terms_may_drift():
    def reference(x):
        return (x * 1.1).expand(4000, 4).sum(0)

    def one_by_one(x):
        return torch.from_numpy(np.cumsum((x * 1.1).expand(4000, 4).numpy(), 0)[-1])

    check_kernel(one_by_one, reference, (normal(1, 4, grad=False),))


def test_a_tensor_that_the_reference_brings_with_it_is_not_changed():
    count = torch.ones(3)
    check_kernel(lambda x: x * 2, lambda x: x * count.add_(1), (normal(3, grad=False),))
    assert count.tolist() == [1, 1, 1]


def test_a_compiled_reference_is_followed_and_not_compiled():
    def backend(graph, inputs):
        pytest.fail("the reference was compiled")

    module = torch.nn.Linear(4, 3)
    check_kernel(module, torch.compile(module, backend=backend), (normal(2, 4),))


@torch.library.custom_op("devmatrix_tests::double", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    return x * 2


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: F.dropout(x), r"(?s)bernoulli.*draws random numbers.*dropout's mask"),
        (lambda x: torch.from_numpy(np.sin(x.numpy())), "Tensor.numpy"),
        (lambda x: doubled(x), "devmatrix_tests.double"),
        (lambda x: torch.linalg.eigh(x + x.T)[1], "eigh.*either sign"),
        (lambda x: x[(x * 3 / 3 - x) > 0], "rounding error could change"),
        (lambda x: x if (x * 3 / 3 - x).sum() > 0 else -x, "rounding error could change"),
    ],
)
def test_what_cannot_be_followed_is_refused_with_its_line(reference, words):
    with pytest.raises(ValueError, match=words) as caught:
        check_kernel(reference, reference, (normal(4, 4, grad=False),))
    assert f"{__file__}:{reference.__code__.co_firstlineno}" in str(caught.value)


def test_a_refusal_stands_though_the_reference_catches_it():
    def reference(x):
        try:
            return x + torch.rand(3)
        except ValueError:
            return x

    with pytest.raises(ValueError, match="draws random numbers"):
        check_kernel(torch.clone, reference, (normal(3),))
