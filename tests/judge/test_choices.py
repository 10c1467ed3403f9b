"""Where an own op has several right results, or none: kinks, ties, NaN, and values out of range."""

import numpy as np
import pytest
from scipy import special
from support.catalogue import cases_of
from support.kernels import device_named

from pytest_devmatrix import Case, Op
from pytest_devmatrix.cases.instance import make_instance
from pytest_devmatrix.core.arithmetic import VacuousBoundError
from pytest_devmatrix.core.errors import BadInputError


def op_of(reference, **given):
    return Op("mine", reference, **{"shapes": {"x": "rows d"}, **given}).definition


@np.errstate(all="ignore")
def check(op, kernel, values, dtype="float32", phase="forward", seed=0, arithmetic=None):
    """Judge the kernel on the first quick case of this regime."""
    spec = next(s for s in cases_of(op, dtype=dtype, phase=phase) if s.values == values)
    case = Case(spec, device_named("numpy-cpu"), dtype=dtype, phase=phase, seed=seed)
    case.check(kernel, arithmetic=arithmetic)


def passes(*arguments, **options):
    try:
        check(*arguments, **options)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16"])
def test_the_gradient_at_a_kink_may_be_anything_between_its_two_sides(dtype):
    op = op_of(lambda x: np.maximum(x, 0), vjp=lambda g, x: g * (x > 0))

    def with_slope(slope):
        def kernel(g, x):
            return np.where(x == 0, slope * g, g * (x > 0)).astype(dtype)

        return passes(op, kernel, "zeros", dtype, "backward")

    assert all(map(with_slope, (0, 0.5, 1)))
    assert not any(map(with_slope, (-0.5, 1.5, np.nan)))
    assert not passes(op, lambda g, x: g * (x > 0.5).astype(dtype), "zeros", dtype, "backward")


def is_first_top(x):
    return np.arange(x.shape[1]) == x.argmax(-1)[:, None]


def is_top(x):
    return x == x.max(-1, keepdims=True)


@pytest.mark.parametrize("values", ["ties", "all_zeros"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tied_maxima_may_share_the_cotangent_in_any_way_but_not_each_get_it(dtype, values):
    op = op_of(lambda x: x.max(-1), vjp=lambda g, x: g[:, None] * is_first_top(x))

    def shared(shares):
        def kernel(g, x):
            return (g[:, None].astype(float) * shares(x)).astype(dtype)

        return all(passes(op, kernel, values, dtype, "backward", seed) for seed in range(3))

    assert shared(lambda x: is_first_top(x[:, ::-1])[:, ::-1])
    assert shared(lambda x: is_top(x) / is_top(x).sum(-1, keepdims=True))
    assert not shared(is_top)
    assert not shared(lambda x: is_top(x) & (is_top(x).sum(-1, keepdims=True) == 1))


def test_a_mask_of_floats_is_no_kink():
    op = op_of(
        lambda x, mask: x * (mask > 0),
        shapes={"x": "n", "mask": "n"},
        values={"mask": lambda rng, shape, sizes: rng.integers(0, 2, shape) * 1.0},
        vjp=lambda g, x, mask: (g * (mask > 0),),
    )
    assert passes(op, lambda g, x, mask: (g * mask,), "wide", phase="backward")
    assert not passes(op, lambda g, x, mask: (g,), "wide", phase="backward")


def norms(x):
    return np.sqrt((x * x).sum(-1, keepdims=True))


def test_only_the_elements_for_which_the_reference_has_no_answer_are_free():
    op = op_of(lambda x: x / norms(x))
    assert passes(op, lambda x: x / norms(x), "zeros")
    assert passes(op, lambda x: x / np.maximum(norms(x), 1e-12), "zeros")
    assert not passes(op, lambda x: np.where(x == 0, 1, x / norms(x)), "zeros")
    with pytest.raises(VacuousBoundError, match="the reference has no answer"):
        check(op, lambda x: x, "all_zeros")


def test_an_integer_that_rounding_decides_is_near_and_one_made_of_nan_is_free():
    def quantised(x, floor=0.0):
        return np.round(x / np.maximum(abs(x).max(-1, keepdims=True), floor) * 95).astype(np.int8)

    op = op_of(lambda x: quantised(x))
    assert passes(op, lambda x: quantised(x, 1e-9) + ~x.any(-1, keepdims=True), "zeros")
    halves = op_of(lambda x: np.floor(x / 0.7).astype(np.int32))

    def floors(at_step):
        return lambda x: np.where(x == np.float64(0.7), at_step, x // 0.7).astype(np.int32)

    assert passes(halves, floors(0), "ties", "float64")
    assert not passes(halves, floors(1_000_000), "ties", "float64")


def top_by_partition(x):
    at = np.argpartition(-x, 1)[:, :2]
    return np.take_along_axis(at, np.argsort(-np.take_along_axis(x, at, -1)), -1)


def test_indices_that_several_sorts_decide_are_in_range_and_distinct():
    op = op_of(top_by_partition, sizes={"d": range(2, 2000)})

    def best(x):
        return np.argsort(x, stable=True)[:, :-3:-1]

    assert passes(op, best, "all_zeros")
    assert not passes(op, lambda x: best(x) + 1, "all_zeros")
    assert not passes(op, lambda x: best(x)[:, [0, 0]], "all_zeros")


def test_any_of_many_tied_elements_may_be_the_one_that_is_marked():
    def marked(x):
        return 1.0 * (np.arange(x.shape[1]) == np.argsort(-x)[:, :1])

    op = op_of(marked, sizes={"d": [100]})
    for column in range(0, 100, 9):
        chosen = np.float32(np.arange(100) == column)
        assert passes(op, lambda x, chosen=chosen: x + chosen, "all_zeros")


def lower_ones(x):
    return np.tri(x.shape[1], dtype=x.dtype)


def test_a_nan_that_comes_through_a_product_with_zero_may_be_there_or_not():
    def summed(x):
        return np.cumsum(x, -1)

    def multiplied(x):
        return x @ lower_ones(x).T

    for reference in (summed, multiplied):
        op = op_of(reference, sizes={"d": range(1, 200)})
        assert passes(op, summed, "nan_in_x") and passes(op, multiplied, "nan_in_x")
        assert not passes(op, lambda x: np.nancumsum(x, -1), "nan_in_x")
        spoilt = lambda x: summed(x) + np.isnan(x).any(-1, keepdims=True)  # noqa: E731
        assert not passes(op, spoilt, "nan_in_x")


def test_a_nan_that_the_reference_drops_may_come_out_unless_it_is_dropped_on_purpose():
    op = op_of(lambda x: np.where(x > 0, x, 0))
    assert passes(op, lambda x: np.maximum(x, 0), "nan_in_x")
    assert passes(op, lambda x: np.fmax(x, 0), "nan_in_x")
    assert not passes(op, lambda x: np.nan_to_num(np.maximum(x, 0), nan=-1), "nan_in_x")
    op = op_of(lambda x: np.nansum(x, -1))
    assert passes(op, lambda x: np.nansum(x, -1), "nan_in_x")
    assert not passes(op, lambda x: x.sum(-1), "nan_in_x")


def test_a_nan_may_sort_first_or_last():
    def gates(x):
        return special.softmax(-np.sort(-x)[:, :2], axis=-1)

    op = op_of(gates, sizes={"d": range(2, 2000)})
    assert passes(op, gates, "nan_in_x")
    assert passes(op, lambda x: special.softmax(np.sort(x)[:, :-3:-1], axis=-1), "nan_in_x")


def test_a_gradient_must_pass_on_a_nan_in_the_cotangent():
    op = op_of(lambda x: x * x, vjp=lambda g, x: 2 * g * x)
    assert passes(op, lambda g, x: 2 * g * x, "nan_in_cotangent", phase="backward")
    dropped = lambda g, x: 2 * np.nan_to_num(g) * x  # noqa: E731
    assert not passes(op, dropped, "nan_in_cotangent", phase="backward")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("pinned", [None, "offset"])
def test_zeros_never_pass_for_exp(pinned, dtype):
    op = op_of(np.exp, shapes={"x": "n"}, values=pinned and {"x": pinned})
    for spec in cases_of(op, dtype=dtype):
        with pytest.raises((AssertionError, VacuousBoundError)):
            Case(spec, device_named("numpy-cpu"), dtype=dtype).check(np.zeros_like)


def test_a_result_that_overflows_may_not_be_small_though_that_proves_too_little_for_a_pass():
    op = op_of(np.exp, shapes={"x": "n"})
    assert not passes(op, np.zeros_like, "offset")
    for right in (np.exp, lambda x: np.exp(np.minimum(x, 88))):
        with pytest.raises(VacuousBoundError, match="no element of the result has a finite bound"):
            check(op, right, "offset")


def test_a_result_that_underflows_is_no_pass_and_one_that_is_truly_zero_is():
    fourth, sigmoid = op_of(lambda x: x**4), op_of(lambda x: 1 / (1 + np.exp(-x)))
    for op, values, dtype in ((fourth, "tiny", "float16"), (sigmoid, "negative", "float32")):
        with pytest.raises(VacuousBoundError, match="so would zeros be"):
            check(op, np.zeros_like, values, dtype)
    assert not passes(sigmoid, lambda x: np.exp(-x) / (1 + np.exp(-x)) * np.exp(x), "negative")
    assert passes(op_of(lambda x: np.maximum(x, 0)), np.zeros_like, "negative")


def test_declared_float16_products_may_overflow_on_values_at_the_limit():
    op = op_of(lambda a, b: a / 1000 * b, shapes={"a": "n", "b": "n"})

    def kernel(a, b):
        return a * b / 1000

    assert not passes(op, kernel, "negative", "float16")
    with pytest.raises(VacuousBoundError):
        check(op, kernel, "negative", "float16", arithmetic="half_intermediates")


def test_a_reference_that_cannot_take_such_values_loses_only_that_case():
    def strict(x):
        if not np.isfinite(x).all():
            raise ValueError("x must be finite")
        return x * 3

    op = op_of(strict)
    assert passes(op, strict, "zeros")
    with pytest.raises(VacuousBoundError, match="nan_in_x values, the reference raised ValueError"):
        check(op, strict, "nan_in_x")


def test_arrays_whose_values_are_set_keep_them_in_every_case():
    op = op_of(
        lambda a, b, c, d: a * b * c * d,
        shapes=dict.fromkeys("abcd", "n"),
        values={
            "a": "positive",
            "b": lambda rng, shape, sizes: rng.uniform(2, 3, shape),
            "c": "offset",
            "d": {"negative": "normal"},
        },
    )
    extremes = [spec for spec in op.cases("full") if spec.is_extreme]
    regimes = {"zeros", "all_zeros", "ties", "nan_in_c", "nan_in_d"}
    assert {spec.values for spec in extremes} == regimes
    for spec in extremes:
        a, b, c, _ = make_instance(spec, "float32", "forward", 0).arguments.values()
        assert a.min() > 0 and 2 <= b.min() <= b.max() <= 3 and np.nanmin(c) > 90


@pytest.mark.parametrize(
    ("size", "dtype", "limit"),
    [
        (1e-4, "float8_e4m3fn", "smallest normal number is 0.0156"),
        (1e3, "float8_e4m3fn", "largest number is 448"),
        (-1e9, "float16", "largest number is 65504"),
    ],
)
def test_values_that_the_dtype_cannot_hold_are_an_error_in_that_dtype(size, dtype, limit):
    op = op_of(
        lambda x, scale: x * scale,
        shapes={"x": "rows d", "scale": "rows 1"},
        values={"scale": lambda rng, shape, sizes: np.full(shape, size, np.float32)},
        dtypes=["float32", dtype],
    )
    assert passes(op, np.multiply, None)
    with pytest.raises(
        BadInputError, match=rf"values\['scale'\].*{dtype} cannot hold: its {limit}"
    ):
        check(op, np.multiply, None, dtype)


def test_values_that_underflow_only_at_a_size_of_our_choosing_skip_that_case():
    shares = {"x": lambda rng, shape, sizes: np.full(shape, 1 / sizes["d"])}
    op = op_of(lambda x: x.sum(-1), values=shares)
    assert passes(op, lambda x: x.sum(-1), None, "float16")
    with pytest.raises(VacuousBoundError, match="float16 cannot hold"):
        make_instance(op.plainest.replace(d=40_000), "float16", "forward", 0)


def test_a_value_that_underflows_by_chance_is_no_error():
    normal = {"x": lambda rng, shape, sizes: rng.normal(0, 0.1, shape)}
    op = op_of(lambda x: -x, shapes={"x": "1"}, values=normal, dtypes="float8_e4m3fn")
    made = [make_instance(op.plainest, op.dtypes[0], "forward", seed) for seed in range(40)]
    assert any(not each.arguments["x"].any() for each in made)
