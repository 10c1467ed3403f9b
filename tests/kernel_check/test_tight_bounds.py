"""One part of a call must not widen the bound of another, so that a wrong kernel passes."""

import pytest

from pytest_devmatrix import check_kernel

torch = pytest.importorskip("torch")
F = torch.nn.functional
ROWS = torch.arange(2)


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1)).to(dtype)


def tells_apart(wrong, reference, *args):
    check_kernel(reference, reference, args)
    with pytest.raises(AssertionError, match="elements are off"):
        check_kernel(wrong, reference, args)


def scattered(x, how):
    places = ROWS[:, None, None].expand_as(x)
    return torch.zeros_like(x).scatter_reduce(0, places, x, how, include_self=False)


@pytest.mark.parametrize(
    "reference",
    [
        torch.fft.rfft,
        torch.linalg.inv,
        lambda x: scattered(x, "sum"),
        lambda x: scattered(x, "mean"),
        lambda x: F.embedding_bag(ROWS[:, None], x.flatten(1)),
        lambda x: torch.bincount(ROWS, x[:, 0, 0]),
    ],
)
def test_a_large_item_leaves_the_bound_of_another_alone(reference):
    def wrong(x):
        y = reference(x)
        y[1] *= 1.002
        return y

    x = normal(2, 4, 4) + 4 * torch.eye(4)
    x[0] *= 1e6
    tells_apart(wrong, reference, x)


def test_each_factor_of_a_packed_lu_has_its_own_scale():
    def factors(a):
        return torch.linalg.lu_factor(a).LU

    def solved(lu):
        return torch.linalg.lu_solve(lu, pivots, torch.ones(5, 2))

    lu, pivots = torch.linalg.lu_factor(a := normal(5, 5) * 1e7)
    tells_apart(lambda a: factors(a) + factors(a).tril(-1) / 500, factors, a)
    tells_apart(lambda lu: solved(lu) * 1.01, solved, lu)


def test_a_masked_element_leaves_the_bound_of_a_running_logsumexp_alone():
    x = normal(3, 16)
    x[:, 2] = -1e9
    tells_apart(lambda x: x.logcumsumexp(1) + 1e-3, lambda x: x.logcumsumexp(1), x.requires_grad_())


def test_a_histogram_of_whole_numbers_is_exact():
    def counts(ids):
        return torch.histc(ids, 8, 0, 7)

    tells_apart(lambda ids: counts(ids) + (torch.arange(8) == 7), counts, torch.arange(64.0) % 8)


def test_the_gradient_of_a_long_interpolation_has_the_errors_of_its_coordinates():
    def resized(x):
        return F.interpolate(x, size=777, mode="linear")

    check_kernel(resized, resized, (normal(1, 1, 500).requires_grad_(),))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_zero_point_does_not_put_a_quantiser_s_cast_in_doubt(dtype):
    def quantised(x, zero, rounded=torch.round):
        return (rounded(x * 3) + zero).clamp(-128, 127).to(torch.int8)

    args = normal(8, 16, dtype=dtype), torch.full((8, 1), 100, dtype=torch.int32)
    tells_apart(lambda *xs: quantised(*xs, torch.floor), quantised, *args)


def test_the_least_integer_may_be_a_result():
    def quantised(x):
        return (x * 300).round().clamp(-128, 127).to(torch.int8)

    tells_apart(lambda x: quantised(x).clamp(min=-127), quantised, torch.linspace(-1, 1, 7))


def test_a_whole_quotient_stays_in_doubt_before_a_cast():
    def by_reciprocal(x):
        return (x * (1 / x.amax()) * 127).to(torch.int8)

    check_kernel(by_reciprocal, lambda x: (x * 127 / x.amax()).char(), (torch.full((4,), 41.0),))


def test_a_float64_kernel_may_use_float32_only_where_the_reference_does():
    def reference(x, scale):
        return (x.float() @ x.float().T).softmax(1).double(), x * scale

    def wrong(x, scale):
        return reference(x, scale)[0], (x.float() * scale).double()

    tells_apart(wrong, reference, normal(8, 64, dtype=torch.float64) / 7, normal(64))


def test_a_result_with_no_bound_is_named_though_another_is_judged():
    def reference(x):
        return x + 1, (x.abs() * 100 + 200).square().sum(1) / 1000

    with pytest.raises(ValueError, match=r"no element of result\[1\] has a finite bound"):
        check_kernel(lambda x: (x + 1, x[0] * 0), reference, (normal(8, 8, dtype=torch.float16),))


@pytest.mark.parametrize("by_frequency", [False, True])
@pytest.mark.parametrize(("dtype", "factor"), [(torch.float32, 1.001), (torch.bfloat16, 1.2)])
@pytest.mark.parametrize("width", [64, 3000])
def test_an_embedding_s_gradient_is_judged_column_by_column(width, dtype, factor, by_frequency):
    torch.manual_seed(0)
    given = 1 + torch.rand(2, 90, width).to(dtype), torch.randint(12, (2, 90))

    def gradient(terms, indices):
        return torch.ops.aten.embedding_dense_backward(terms, indices, 100, 3, by_frequency)

    def wrong(*given):
        (y := gradient(*given))[7, -2] *= factor
        return y

    check_kernel(gradient, gradient, given)
    with pytest.raises(AssertionError, match=f"1 of {100 * width} elements"):
        check_kernel(wrong, gradient, given)
