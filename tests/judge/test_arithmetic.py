"""A kernel that declares coarser arithmetic is held to that, and a failure says what it needs."""

import numpy as np
import pytest
from support import coarse
from support.kernels import device_named

import reference_ops
from pytest_devmatrix import Case, Op
from pytest_devmatrix.core.arithmetic import ARITHMETICS, VacuousBoundError, remedy_of
from pytest_devmatrix.core.ops import FAMILIES
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op

HALF = ["float16", "bfloat16"]
EVERY_OP = [op.name for family in FAMILIES.values() for op in family]


def check(kernel, spec, dtype, arithmetic=None, phase="forward"):
    case = Case(spec, device_named("numpy-cpu"), dtype=dtype, phase=phase)
    with np.errstate(all="ignore"):
        case.check(kernel, arithmetic=arithmetic)


def message(*arguments, **options):
    with pytest.raises(AssertionError) as raised:
        check(*arguments, **options)
    return "\n".join([str(raised.value), *raised.value.__notes__])


def plain(op, **changes):
    return builtin_op(op).plainest.replace(**changes)


def image(**changes):
    return plain("conv", rank=2).replace(**{"window": 3, "length": 20, "channels": 1} | changes)


def zeroed(function):
    def kernel(*arguments, **options):
        return trees.map_arrays(np.zeros_like, function(*arguments, **options))

    return kernel


@pytest.mark.parametrize("dtype", HALF)
@pytest.mark.parametrize(
    ("op", "changes"),
    [
        ("matmul", {"k": 100, "m": 16}),
        ("conv", {"channels": 20}),
        ("avg_pool", {"window": 4}),
        ("fft", {}),
        ("lu", {"n": 24}),
        ("solve_triangular", {"n": 24}),
        ("expm", {}),
    ],
)
def test_16_bit_sums_pass_only_where_they_are_declared(op, changes, dtype):
    kernel, spec = getattr(coarse, f"half_sum_{op}"), plain(op, **changes)
    assert "it would pass under 'arithmetic: half_" in message(kernel, spec, dtype)
    check(kernel, spec, dtype, "half_sums")
    assert "hint" not in message(zeroed(kernel), spec, dtype, "half_sums")


@pytest.mark.parametrize("dtype", HALF)
def test_half_intermediates_admit_rounded_products_but_no_rounded_sums(dtype):
    spec = plain("matmul", k=100, values="positive")
    assert "'arithmetic: half_intermediates'" in message(
        coarse.half_product_matmul, plain("matmul", m=32, n=32), dtype
    )
    check(coarse.half_product_matmul, plain("matmul", m=32, n=32), dtype, "half_intermediates")
    text = message(coarse.half_sum_matmul, spec.replace(k=300), dtype, "half_intermediates")
    assert "'arithmetic: half_sums'. Is a sum kept in 16 bits?" in text
    assert "by design, declare it: case.check(kernel, arithmetic='half_sums')" in text


def test_gradients_may_be_summed_in_16_bits():
    spec = plain("matmul", m=40, n=40)
    assert message(coarse.half_sum_matmul_vjp, spec, "float16", phase="backward")
    check(coarse.half_sum_matmul_vjp, spec, "float16", "half_sums", "backward")


def test_half_declarations_give_wider_dtypes_nothing():
    def kernel(a, b):
        return a @ b * np.float32(1.0001)

    assert message(kernel, plain("matmul"), "float32", ["half_sums", "half_intermediates"])


def test_a_sum_that_may_stall_is_no_pass_and_gets_no_hint():
    spec = plain("matmul", m=1, n=1, k=3000, values="positive")
    for kernel in (coarse.half_sum_matmul, reference_ops.matmul, zeroed(reference_ops.matmul)):
        with pytest.raises(VacuousBoundError, match="all zeros under 'arithmetic: half_sums'"):
            check(kernel, spec, "bfloat16", "half_sums")
    assert message(lambda a, b: -reference_ops.matmul(a, b), spec, "bfloat16", "half_sums")
    with pytest.raises(AssertionError) as raised:
        check(zeroed(reference_ops.matmul), spec, "bfloat16")
    assert "hint" not in str(raised.value)
    assert remedy_of(raised.value).skips


def test_one_gradient_that_could_be_zeros_is_enough_for_a_skip():
    spec = plain("matmul", m=20000, k=1, n=1)
    with pytest.raises(VacuousBoundError, match="for d_b"):
        check(reference_ops.matmul_vjp, spec, "bfloat16", "half_sums", "backward")


def test_a_right_answer_of_zeros_is_no_reason_to_skip():
    check(reference_ops.matmul, plain("matmul", k=0), "bfloat16", ARITHMETICS)


@pytest.mark.parametrize("op", EVERY_OP)
def test_every_op_takes_every_declaration_and_none_lets_zeros_pass(op):
    spec = builtin_op(op).plainest
    dtype = "float16" if "float16" in spec.definition.dtypes else "float64"
    for phase in ("forward", "backward"):
        for declared in ("half_sums", "normwise"):
            check(spec.functions[phase], spec, dtype, declared, phase)
        with pytest.raises((AssertionError, VacuousBoundError)):
            check(zeroed(spec.functions[phase]), spec, dtype, ARITHMETICS, phase)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_winograd_is_normwise(dtype):
    assert "would pass under 'arithmetic: normwise'" in message(
        coarse.winograd_conv, image(), dtype
    )
    for channels in (1, 3, 64):
        check(coarse.winograd_conv, image(channels=channels), dtype, "normwise")
    flipped = lambda x, w: coarse.winograd_conv(x, w[..., ::-1])  # noqa: E731
    assert "hint" not in message(flipped, image(), dtype, "normwise")


@pytest.mark.parametrize("kernel", [coarse.winograd_conv, coarse.fft_conv])
def test_a_nan_may_spread_but_not_vanish(kernel):
    spec = image(values="non_finite", channels=3)
    assert "'arithmetic: normwise'" in message(kernel, spec, "float32")
    check(kernel, spec, "float32", "normwise")
    assert "NaN" in message(lambda x, w: np.nan_to_num(kernel(x, w)), spec, "float32", "normwise")


def scaled_rows(rng, shape, sizes):
    x = rng.standard_normal(shape)
    x[0] *= 1e4
    return x


def first_is_nan(rng, shape, sizes):
    x = rng.standard_normal(shape)
    x[0, 0] = np.nan
    return x


@pytest.mark.parametrize(
    ("values", "spread"),
    [(scaled_rows, lambda y: 1e-7 * np.abs(y).max()), (first_is_nan, lambda y: 0 * y.sum())],
)
def test_neither_error_nor_nan_may_leave_its_batch_item(values, spread):
    def spec(rows):
        sizes = {rows: [3], "d": [8]}
        op = Op(
            "triple", lambda x: 3 * x, shapes={"x": f"{rows} d"}, sizes=sizes, values={"x": values}
        )
        return op.definition.plainest

    def by_item(x):
        return np.stack([3 * row + spread(row) for row in x])

    def as_a_whole(x):
        return 3 * x + spread(x)

    check(by_item, spec("batch"), "float32", "normwise")
    assert message(as_a_whole, spec("batch"), "float32", "normwise")
    check(as_a_whole, spec("rows"), "float32", "normwise")


def test_an_op_of_ones_own_takes_the_half_declarations():
    op = Op("row_sums", lambda x: x.sum(-1), shapes={"x": "rows d"}, values={"x": "positive"})
    spec = op.definition.plainest.replace(d=300)

    def kernel(x):
        return coarse.added_up(x.T, x.dtype)

    assert "hint: it would pass" in message(kernel, spec, "float16")
    check(kernel, spec, "float16", "half_sums")


def on_call(number, change):
    calls = []

    def kernel(a, b):
        calls.append(a)
        return change(a @ b, np.abs(a) @ np.abs(b)) if len(calls) == number else a @ b

    return kernel


@pytest.mark.parametrize("call", [1, 2, 3])
def test_a_near_miss_asks_about_neither_tf32_nor_state(call):
    kernel = on_call(call, lambda y, sizes: y + 24 * 2.0**-24 * sizes)
    text = message(kernel, plain("matmul"), "float32")
    assert "TF32" not in text
    assert "state" not in text


def test_a_later_call_that_is_far_off_asks_about_state_alone():
    text = message(on_call(2, lambda y, sizes: y + 1e-3 * sizes), plain("matmul"), "float32")
    assert "state" in text
    assert "hint" not in text


def test_one_wrong_element_is_no_sign_of_tf32():
    def kernel(a, b):
        y = a @ b
        y[3, 4] += 1e-2
        return y

    assert "hint" not in message(kernel, plain("matmul", m=32, k=32, n=32), "float32")


def test_a_hint_must_hold_for_the_later_calls_too():
    calls = []

    def kernel(a, b):
        calls.append(a)
        return coarse.half_product_matmul(a, b) * a.dtype.type(len(calls))

    assert "hint" not in message(kernel, plain("matmul", m=32, n=32), "float16")


@pytest.mark.parametrize("returned", ["float64", "float16"])
def test_a_wrong_dtype_is_reported_only_if_the_values_are_right(returned):
    right = message(lambda a, b: (a @ b).astype(returned), plain("matmul"), "float32")
    assert f"has dtype {returned}" in right
    for call in (1, 2):
        kernel = on_call(call, lambda y, sizes: y + 1)
        text = message(lambda a, b, f=kernel: f(a, b).astype(returned), plain("matmul"), "float32")
        assert "elements are off" in text
        assert "has dtype" not in text


@pytest.mark.parametrize("given", ["half_sum", ["normwise", 3], 2.0, {"half"}, [["normwise"]]])
def test_a_wrong_name_is_refused_before_the_kernel_is_called(given):
    with pytest.raises(ValueError, match="unknown arithmetic"):
        check(lambda a, b: 1 / 0, plain("matmul"), "float32", given)
