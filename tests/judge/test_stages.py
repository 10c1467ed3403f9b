"""A large result is judged in blocks and in stages, and gets the verdict of its whole bound."""

import gc
import random
import tracemalloc

import numpy as np
import pytest

import reference_ops
from pytest_devmatrix import Op, check_kernel
from pytest_devmatrix.cases.instance import make_instance
from pytest_devmatrix.core.arithmetic import Declaration
from pytest_devmatrix.judge import in_blocks, stages
from pytest_devmatrix.judge.front_ends import Reference, block_bounds, tape
from pytest_devmatrix.judge.front_ends.blocks import parts
from pytest_devmatrix.kernel_check import check
from pytest_devmatrix.ops import builtin_op
from pytest_devmatrix.ops.generic import judging, references

torch = pytest.importorskip("torch")
F = torch.nn.functional


def shrink_limits(patch):
    """Make small arrays count as large, so that they have several blocks."""
    patch.setattr(tape, "LARGE", 64)
    patch.setattr("pytest_devmatrix.judge.front_ends.torch.recorder.LARGE", 64)
    patch.setattr(references, "_FEWEST_TO_TRACE", 64)
    patch.setattr(references, "LARGE", 512)
    patch.setattr(parts, "BLOCK", 256)
    patch.setattr(block_bounds, "BLOCK", 256)
    patch.setattr(in_blocks, "WIDE", 4096)


@pytest.fixture
def small_blocks(monkeypatch):
    shrink_limits(monkeypatch)


@pytest.fixture
def no_whole_bound(monkeypatch):
    def refuse(*_):
        raise RuntimeError("the whole bound was asked for")

    monkeypatch.setattr(judging, "derive_in_blocks", refuse)


def rms_norm(x, w):
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * w


def in_halves(x, w):
    y = torch.zeros_like(x)
    y[..., :12] = x[..., 12:] * w[:12]
    y[..., 12:] -= x[..., :12].exp()
    return y.mul_(3)


def by_heads(x, w):
    q = (x * w).view(4, 10, 3, 8).transpose(1, 2)
    y = F.scaled_dot_product_attention(q, q.flip(-1), q * 2, is_causal=True)
    return y.transpose(1, 2).reshape(40, 24)


REFERENCES = {
    "rms_norm": rms_norm,
    "swiglu": lambda x, w: F.silu(x) * w,
    "softmax_of_columns": lambda x, w: (x * w).softmax(1),
    "loss": lambda x, w: F.cross_entropy((x * w).float().flatten(0, 1), torch.arange(40) % 24),
    "centred_on_all": lambda x, w: (x - x.mean()) * w,
    "running_sum": lambda x, w: (x.float() * w).cumsum(0),
    "far_triangle": lambda x, w: (x * w).tril(12) + x.roll(5, 1),
    "product": lambda x, w: F.linear(x, w[:, None] * w).relu(),
    "maximum": lambda x, w: x * w - (x * w).max(-1, keepdim=True).values.detach(),
    "every_other_row": lambda x, w: (x * w)[:, 1::2] + x[:, ::2],
    "batch_norm": lambda x, w: F.batch_norm(x.float() * w, None, None, training=True),
    "pooled": lambda x, w: F.max_pool2d(x * w, 2) + F.avg_pool2d(x, 2),
    "in_halves": in_halves,
    "by_heads": by_heads,
}


def drawn(dtype, seed=0):
    torch.manual_seed(seed)
    return torch.randn(4, 10, 24).to(dtype), torch.randn(24).to(dtype)


@pytest.mark.parametrize("name", REFERENCES)
def test_blocks_give_the_values_and_gradients_of_the_whole(name, monkeypatch):
    def function(*arrays):
        y = REFERENCES[name](*(leaves := [x.requires_grad_() * 1 for x in arrays]))
        return y, *torch.autograd.grad(y.square().sum(), leaves)

    reference = Reference("torch", function, ("float32",) * 2)
    arrays = [x.double().numpy() for x in drawn(torch.float32)]
    whole = reference.followed(arrays)
    shrink_limits(monkeypatch)
    found = reference.followed(arrays)
    assert found.tape.traced and not whole.tape.traced and found.dtypes == whole.dtypes
    for actual, expected in zip(found.values, whole.values, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("rms_norm", (0,)),
        ("softmax_of_columns", (0,)),
        ("running_sum", (1,)),
        ("centred_on_all", (0,)),
        ("far_triangle", ()),
        ("pooled", (0,)),
    ],
)
def test_the_independent_axes_follow_from_the_computation(name, axes, small_blocks):
    reference = Reference("torch", lambda *xs: [REFERENCES[name](*xs)], ("float32",) * 2)
    (view,) = reference.followed([x.double().numpy() for x in drawn(torch.float32)]).tape.traced
    assert tuple(block_bounds.complete_split(view).axes) == axes


def overwritten(x, y, axis):
    x = x * 1.5
    x.narrow(axis, 0, 5).add_(y.narrow(axis, 7, 5))
    x.transpose(0, axis)[::2].mul_(3)
    return x


PLACES = torch.arange(12**3).mul(7).remainder(11).view(12, 12, 12)
# All axes are equally long, so that no shape tells them apart.
STEPS = [
    lambda x, y, axis: x.softmax(axis) * y,
    lambda x, y, axis: x.float().cumsum(axis).to(x.dtype),
    lambda x, y, axis: x.flip(axis) - y.roll(5, axis),
    lambda x, y, axis: x.gather(axis, PLACES) * y,
    lambda x, y, axis: x.scatter_add(axis, PLACES, y),
    lambda x, y, axis: x * y.sum(axis),
    lambda x, y, axis: x.transpose(axis, axis - 1) + y,
    lambda x, y, axis: (x + y.select(axis, 1).unsqueeze(axis) * 99) - y.narrow(axis, 1, 1) * 99,
    lambda x, y, axis: x.masked_fill(PLACES == 1, -torch.inf).softmax(axis),
    lambda x, y, axis: x.reshape(3, -1, 2).log_softmax(axis).view(x.shape),
    lambda x, y, axis: x.movedim(axis, 0) @ y.mT,
    overwritten,
]


@pytest.mark.parametrize("seed", range(len(STEPS)))
def test_blocks_and_estimates_keep_to_the_whole_bound_of_a_drawn_program(seed, monkeypatch):
    rng = random.Random(seed)
    program = [(step, rng.randrange(3)) for step in (rng.choice(STEPS), STEPS[seed])]
    dtype = rng.choice([torch.float32, torch.bfloat16])
    args = tuple(torch.randn(2, 12, 12, 12, generator=torch.manual_seed(seed)).to(dtype))

    def reference(x, y):
        for step, axis in program:
            x = step(x * y, y, axis)
        return x

    results = []
    monkeypatch.setattr(check, "judge", lambda found, *_: results.extend(found))
    check_kernel(reference, reference, args)
    whole = results.pop().expectation
    (exact,), (bound,) = whole.expected, whole.bounds
    shrink_limits(monkeypatch)
    check_kernel(reference, reference, args)
    found = results.pop().expectation
    np.testing.assert_allclose(found.expected[0], exact, rtol=1e-9, atol=1e-9)
    # Other random runs give another bound, but seldom by a factor of 2.
    assert found.problem.traced and np.mean(np.abs(np.log2(found.bounds[0] / bound)) < 1) > 0.95
    for multiple, most in ((1.001, 0.05 * exact.size), (2, 2)):
        array = stages._Array(found, 0, exact + multiple * found.bounds[0])
        for rows in stages._growing(array._split):
            array._estimate(rows, array.doubt, array._estimates())
        assert np.count_nonzero(~array.doubt & (bound > 0)) <= most


@pytest.mark.parametrize(
    "reference",
    [lambda x, w: (x * w * 7).round(), lambda x, w: (x * w * 3).to(torch.float8_e5m2).float()],
    ids=["integers", "float8"],
)
def test_an_estimate_doubts_no_jump_that_the_bound_is_sure_of(reference, small_blocks, monkeypatch):
    results = []
    monkeypatch.setattr(check, "judge", lambda found, *_: results.extend(found))
    check_kernel(reference, reference, drawn(torch.bfloat16))
    found = results.pop().expectation
    array = stages._Array(found, 0, found.expected[0] + 4 * found.bounds[0])
    for rows in stages._growing(array._split):
        array._estimate(rows, array.doubt, array._estimates())
    assert np.count_nonzero(~array.doubt) <= 2


def one_element(change):
    def mistake(y, rng, eps):
        y = y.clone(memory_format=torch.contiguous_format)
        place = rng.randrange(y.numel())
        y.view(-1)[place] = change(y.view(-1)[place], y.detach().abs().max())
        return y

    return mistake


MISTAKES = {
    "none": lambda y, rng, eps: y,
    "one_off": one_element(lambda x, top: x + top / 4),
    "one_nan": one_element(lambda x, top: x * torch.nan),
    "one_infinite": one_element(lambda x, top: x + torch.inf),
    "scaled": lambda y, rng, eps: y * (1 + 32 * eps**0.8),
    "wrong_gradient": lambda y, rng, eps: y + (y - y.detach()) / 4,
}


def verdict(kernel, reference, args, **options):
    try:
        check_kernel(kernel, reference, args, **options)
    except (AssertionError, ValueError) as error:
        return type(error), str(error).split()[0]
    return None


@pytest.mark.parametrize("seed", range(len(REFERENCES) + 5))
def test_the_stages_give_the_verdict_of_the_whole_bound(seed, monkeypatch):
    rng = random.Random(seed)
    reference = [*REFERENCES.values()][seed % len(REFERENCES)]
    mistake = MISTAKES["none" if seed % 5 == 0 else rng.choice([*MISTAKES])]
    args = drawn(rng.choice([torch.float32, torch.bfloat16, torch.float16]), seed)
    gradients = mistake in (MISTAKES["wrong_gradient"], MISTAKES["none"])

    def kernel(*given):
        return mistake(reference(*given), random.Random(seed), torch.finfo(args[0].dtype).eps)

    whole = verdict(kernel, reference, args, gradients=gradients)
    assert (whole is None) == (mistake is MISTAKES["none"])
    shrink_limits(monkeypatch)
    assert verdict(kernel, reference, args, gradients=gradients) == whole


def truncated(x, w):
    bits = (x.float() * w.float()).view(torch.int32)
    return (bits & -(2**16)).view(torch.float32).bfloat16()


def relu_with_a_slope_at_zero(x, w):
    return torch.maximum(x.round() * w + (x - x.detach()), torch.zeros(()))


@pytest.mark.parametrize(
    ("kernel", "reference", "dtype", "options", "kind"),
    [
        (truncated, torch.mul, torch.bfloat16, {}, AssertionError),
        (lambda x, w: x.mul_(w), torch.mul, torch.float32, {}, AssertionError),
        (*[lambda x, w: (x * w * 1e30 * 1e30) * 1e-30 * 1e-30] * 2, torch.float32, {}, ValueError),
        (*[lambda x, w: x * w * 1e-30 * 1e-30] * 2, torch.float32, {}, ValueError),
        (
            *[lambda x, w: (x * w).abs().flatten().expand(3, -1).sum(-1)] * 2,
            torch.bfloat16,
            {"arithmetic": "half_sums"},
            ValueError,
        ),
        (
            relu_with_a_slope_at_zero,
            lambda x, w: (x.round() * w + (x - x.detach())).relu(),
            torch.float32,
            {"gradients": True},
            None,
        ),
        (
            lambda x, w: x * w + 2e-7,
            torch.mul,
            torch.float32,
            {"arithmetic": "normwise"},
            None,
        ),
    ],
    ids=["biased", "overwrites", "overflow", "underflow", "admits_zeros", "kink", "normwise"],
)
def test_the_checks_that_are_not_of_one_element_keep_their_verdicts(
    kernel, reference, dtype, options, kind, monkeypatch
):
    whole = verdict(kernel, reference, drawn(dtype), **options)
    assert (whole and whole[0]) is kind
    shrink_limits(monkeypatch)
    assert verdict(kernel, reference, drawn(dtype), **options) == whole


def test_a_bias_is_found_in_the_only_rows_that_have_no_choice():
    def mixed(x, w, first=torch.mul):
        return torch.cat([first(x[:64], w), x[64:] * w * w * w])

    torch.manual_seed(0)
    args = torch.randn(1024, 512).bfloat16(), torch.randn(512).bfloat16()
    check_kernel(mixed, mixed, args)
    with pytest.raises(AssertionError, match="truncated to bfloat16"):
        check_kernel(lambda x, w: mixed(x, w, truncated), mixed, args)


def test_a_bias_is_found_where_few_elements_of_each_row_can_show_it():
    torch.manual_seed(0)
    x = F.pad(torch.randn(256, 4), (0, 1021)).bfloat16()
    with pytest.raises(AssertionError, match="truncated to bfloat16"):
        check_kernel(truncated, torch.mul, (x, torch.randn(1025).bfloat16()))


@pytest.mark.parametrize("seed", range(2))
def test_a_bias_is_found_in_a_few_scattered_elements_among_many_that_have_a_choice(seed):
    torch.manual_seed(seed)
    x, w = torch.randn(2, 520, 512).to(torch.bfloat16)
    is_plain = torch.rand(520, 512) < 0.002 if seed % 2 else torch.arange(512) == seed

    def mixed(x, w, plain=torch.mul):
        return torch.where(is_plain, plain(x, w), x.exp() * w)

    check_kernel(mixed, mixed, (x, w))
    with pytest.raises(AssertionError, match="truncated to bfloat16"):
        check_kernel(lambda x, w: mixed(x, w, truncated), mixed, (x, w))


def rounded_at_random(x):
    bits = x.view(torch.int32) + torch.randint(2**16, x.shape, dtype=torch.int32)
    return (bits & -(2**16)).view(torch.float32).bfloat16()


@pytest.mark.parametrize(
    "kernel",
    [lambda x, w: x * w * w, lambda x, w: rounded_at_random(x.float() * w * w)],
    ids=["twice", "at_random"],
)
def test_a_result_that_is_misrounded_both_ways_needs_no_whole_bound(kernel, no_whole_bound):
    x, w = torch.randn(2, 600, 512, generator=torch.manual_seed(0)).bfloat16()
    check_kernel(kernel, lambda x, w: (x.float() * w * w).bfloat16(), (x, w))


@pytest.mark.parametrize("seed", range(12))
def test_the_stages_find_a_bias_just_where_the_whole_bound_does(seed, monkeypatch):
    rng = random.Random(seed)
    x, w = torch.randn(2, 64, 48, generator=torch.manual_seed(seed)).bfloat16()
    # The rows before `first` are unbiased, which must not be taken for proof about the others.
    first, share = rng.choice([0, 2, 4, 8, 32]), rng.choice([0.85, 0.97, 1])
    is_cut = (torch.arange(64)[:, None] >= first) & (torch.rand(64, 48) < share)

    def kernel(x, w):
        return torch.where(is_cut, truncated(x, w), x * w)

    whole = verdict(kernel, torch.mul, (x, w))
    shrink_limits(monkeypatch)
    assert verdict(kernel, torch.mul, (x, w)) == whole


def test_float32_errors_that_lean_one_way_need_no_whole_bound(no_whole_bound):
    x, w = torch.randn(2, 600, 512, generator=torch.manual_seed(0))

    def product(x, w, factor=1.0):
        return (x * w * factor).bfloat16()

    check_kernel(lambda x, w: product(x, w, 1 - 2**-16), product, (x, w))


def test_a_kernel_that_only_an_infinite_bound_admits_does_not_pass(small_blocks):
    def overflowing(x):
        return x + (x * 1e30 * 1e30 * 1e-30 * 1e-30).mean()

    with pytest.raises(ValueError, match="nothing can be judged"):
        check_kernel(torch.ones_like, overflowing, (torch.randn(80, 80),))


@pytest.mark.parametrize("length", range(2, 9))
def test_a_plain_array_of_any_length_keeps_it_in_a_large_result(length, small_blocks):
    table = np.arange(length, dtype=np.float32)

    def outer(x):
        return x[..., None] * table

    check_kernel(outer, outer, (drawn(torch.float32)[0].numpy(),))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("op", ["softmax", "layer_norm", "attention"])
def test_no_stage_passes_twice_the_bound_of_a_built_in_op(op, dtype, small_blocks):
    case = builtin_op(op).plainest
    case = case.replace(**{name: 20 for name in case.sizes if name not in ("batch", "heads")})
    expectation = make_instance(case, dtype, "forward", 0).ieee
    (exact,), (bound,) = expectation.expected, expectation.bounds

    def passes(result):
        return stages.Stages(expectation, Declaration.of(None), [result]).pass_all()

    assert expectation.problem.traced and passes(exact + bound / 8)
    for place in np.random.default_rng(0).integers(exact.size, size=3):
        result = exact.copy()
        result.flat[place] += 2 * bound.flat[place]
        assert not passes(result)


def test_a_right_kernel_needs_no_whole_bound_in_any_library(small_blocks, no_whole_bound):
    jnp = pytest.importorskip("jax.numpy")
    x, w = drawn(torch.float32)
    check_kernel(lambda x, w: F.rms_norm(x, (24,), w, 1e-6), rms_norm, (x, w), gradients=True)
    for xp in (np, jnp):

        def reference(x, w, xp=xp):
            return x / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True)) * w

        check_kernel(reference, reference, (xp.asarray(x.numpy()), xp.asarray(w.numpy())))


def test_a_wrong_gradient_needs_no_bound_for_the_others(small_blocks, monkeypatch):
    monkeypatch.setattr(judging, "derive", None)
    x, w = torch.randn(400, 24), torch.randn(24)

    def kernel(x, w):
        return rms_norm(x + (x - x.detach()) / 4, w)

    with pytest.raises(AssertionError, match=r"^d_x: \d+ of 9600"):
        check_kernel(kernel, rms_norm, (x, w), gradients=True)


@pytest.mark.parametrize("name", ["gather", "scatter", "convolution"])
def test_rows_that_only_a_small_trial_keeps_apart_are_not_split(name, small_blocks):
    jax = pytest.importorskip("jax")
    x, order = jax.numpy.linspace(1, 2, 1500)[None], np.arange(1500)[::-1].copy()
    steps = {
        "gather": lambda x: x.at[0, order].get(mode="fill"),
        "scatter": lambda x: x.at[0, order].set(x[0]),
        "convolution": lambda x: jax.lax.conv_general_dilated(
            *(x.T[..., None], x[0, :2, None, None], (1,), [(16, 0)]),
            rhs_dilation=(16,),
            dimension_numbers=("WNC", "WIO", "WNC"),
        ),
    }
    check_kernel(*[lambda x: steps[name](x * 3) * 3] * 2, (x,))


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_an_op_s_results_are_traced(library, small_blocks):
    def softmax(x):
        return x.softmax(-1) if library == "torch" else reference_ops.softmax(x)

    op = Op("traced", softmax, shapes={"x": "rows columns"}, library=library)
    case = op.definition.plainest.replace(rows=30, columns=30)
    problem = make_instance(case, "float32", "forward", 0).ieee.problem
    assert block_bounds.complete_split(*problem.traced).axes == (0,)
    truth = torch.tensor(problem.arguments["x"]).softmax(-1)
    np.testing.assert_allclose(problem.expected, truth, rtol=1e-12)


@pytest.mark.parametrize("is_large", [False, True])
def test_a_reference_that_does_not_repeat_itself_is_refused(is_large, monkeypatch):
    if is_large:
        shrink_limits(monkeypatch)
    factors = iter(range(1, 99))

    def reference(x, w):
        return x * w * next(factors)

    with pytest.raises(ValueError, match="gave another result"):
        check_kernel(reference, reference, drawn(torch.float32))


def test_a_large_failure_keeps_its_hint(small_blocks):
    def scaled(x, w):
        return (x.float() * w * x * 1.7).bfloat16()

    with pytest.raises(AssertionError, match="arithmetic='half_intermediates'"):
        check_kernel(lambda x, w: x * w * x * 1.7, scaled, drawn(torch.bfloat16))


@pytest.mark.parametrize("gradients", [False, True])
def test_a_large_check_leaves_no_arrays_to_the_garbage_collector(gradients):
    args = torch.randn(520, 512), torch.randn(512)
    check_kernel(rms_norm, rms_norm, args, gradients=gradients)
    gc.disable()
    tracemalloc.start()
    try:
        check_kernel(rms_norm, rms_norm, args, gradients=gradients)
        left, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert left < args[0].nbytes / 2


def test_one_wrong_element_of_4096_by_4096_is_caught():
    x = torch.arange(2**24).remainder(251).bfloat16().view(4096, 4096)
    row, column = random.Random(0).sample(range(4096), 2)

    def kernel(x):
        y = x * 3
        y[row, column] += 16
        return y

    with pytest.raises(AssertionError, match=rf"1 of 16777216 .*\n  worst at \({row}, {column}\)"):
        check_kernel(kernel, lambda x: x * 3, (x,))
