import numpy as np
import pytest
from support.kernels import CPU_DEVICES, device_named

import reference_ops
from pytest_devmatrix import assert_close
from pytest_devmatrix.core.arithmetic import VacuousBoundError
from pytest_devmatrix.core.dtypes import GROUPS
from pytest_devmatrix.core.running_cell import Gauge, using
from pytest_devmatrix.devices.host import numpy_dtype
from pytest_devmatrix.judge.roundoff import ROUNDOFF

VALUES = np.random.default_rng(0).normal(size=(20, 30))


def message(*arguments, **options):
    with pytest.raises(AssertionError) as raised:
        assert_close(*arguments, **options)
    return str(raised.value)


@pytest.mark.parametrize("dtype", GROUPS["inexact"])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_the_default_bound_follows_the_dtype_and_the_magnitude(dtype, scale):
    expected = VALUES * scale
    assert_close(expected.astype(numpy_dtype(dtype)), expected)
    roundoffs = 20 if dtype in GROUPS["half"] else 400
    wrong = expected * (1 + roundoffs * ROUNDOFF[dtype])
    assert "times the bound" in message(wrong.astype(numpy_dtype(dtype)), expected)


def test_a_long_sum_that_cancels_passes_and_the_same_in_half_precision_fails():
    a, b = np.random.default_rng(1).normal(size=(2, 30, 3000)).astype("float32")
    expected = a.astype("float64") @ b.T.astype("float64")
    assert_close(np.cumsum(a[:, None] * b, axis=-1)[..., -1], expected)
    assert message(a.astype("float16").astype("float32") @ b.T, expected)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ([-1e9, 0], [-1e9, 1000]),
        ([-1e9, 1000], [-1e9, 0]),
        ([1, 0], [1, 1e-6]),
        ([3e38, 1], [3e38, 2]),
        ([1e9, 1e6, 0, 1], [1e9, 1e6, 1, 1]),
        ([-1e9] * 99 + [1.01, 2], [-1e9] * 99 + [1, 2]),
        ([-10_001, -9999, -10_002, 0.51, 2], [-10_001, -9999, -10_002, 0.5, 2]),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_huge_elements_do_not_widen_the_bounds_of_the_others(actual, expected, dtype):
    assert_close(np.float32(expected), np.array(expected, dtype))
    assert "1 of " in message(np.float32(actual), np.array(expected, dtype))


@pytest.mark.parametrize("dtype", GROUPS["half"])
def test_a_mask_does_not_hide_narrow_scores(dtype):
    assert message(np.array([-6e4, 0]).astype(numpy_dtype(dtype)), [-6e4, 10])


@pytest.mark.parametrize("scales", [[1], [1e6], [1, 1e6], np.geomspace(1e-3, 1e3, 7)])
def test_sums_that_cancel_by_chance_pass_in_rows_of_any_scale(scales):
    rng = np.random.default_rng(2)
    for columns in [3, 50] * 150:
        a = np.float32(rng.normal(size=(len(scales), 64)) * np.c_[scales])
        b = np.float32(rng.normal(size=(64, columns)))
        assert_close(a @ b, a.astype(float) @ b.astype(float))


@pytest.mark.parametrize("amplitude", [1e-3, 1, 100])
@pytest.mark.parametrize("noise", [0, 1e-4])
def test_sums_that_cancel_by_design_pass(amplitude, noise):
    tone = np.sin(np.arange(256) * np.pi / 16) + noise * VALUES.ravel()[:256]
    x = np.float32(amplitude * tone)
    assert_close(np.fft.fft(x), np.fft.fft(x.astype(float)))
    q = np.float32(amplitude**0.5 * np.linalg.qr(VALUES)[0])
    assert_close(q @ q.T, q.astype(float) @ q.T.astype(float))
    assert_close(q @ q.T, amplitude * np.eye(20))


@pytest.mark.parametrize("narrow", ["float32", "bfloat16", "float16"])
def test_the_coarser_dtype_sets_the_bound_on_either_side(narrow):
    third = np.full(3, 1 / 3)
    assert_close(third, third.astype(numpy_dtype(narrow)))
    assert message(third * (1 + 400 * ROUNDOFF[narrow]), third.astype(numpy_dtype(narrow)))


def test_a_factor_that_alone_admits_zeros_gives_no_pass():
    expected = np.array([1.0, 2.0, np.nan])
    narrow = expected.astype(numpy_dtype("bfloat16"))
    with using(Gauge(factor=128)):
        with pytest.raises(VacuousBoundError, match="under 'tolerance_factor: 128', for actual"):
            assert_close(narrow * 0, expected)
        assert message(narrow * 100, expected)
        assert_close(np.zeros_like(narrow), np.zeros(3))
        assert_close(np.float32(expected), expected)
        assert_close(np.zeros(2), np.ones(2), atol=1)
        assert_close(2**100, 2**100)


def test_tiny_values_are_not_all_alike():
    assert message(np.zeros(3, "float32"), np.full(3, 1e-30))
    assert message(np.full(3, 1e-30, "float32"), np.zeros(3))
    assert_close(np.array([1e-9, 3e-7]).astype("float16"), np.array([1e-9, 3e-7]))


@pytest.mark.parametrize("name", CPU_DEVICES)
def test_arrays_of_any_backend_compare_with_any_other(name):
    x = device_named(name).asarray(VALUES, "float32")
    assert_close(x, VALUES)
    assert_close(x, device_named("torch-cpu").asarray(VALUES))
    assert message(x, -VALUES)
    assert_close(VALUES, x)


@pytest.mark.parametrize("name", ["numpy-cpu", "torch-cpu", "jax-cpu"])
def test_bfloat16_keeps_its_own_bound(name):
    assert_close(device_named(name).asarray(VALUES, "bfloat16"), VALUES)


def test_a_tensor_that_requires_a_gradient_compares():
    assert_close(device_named("torch-cpu").asarray(VALUES).requires_grad_() * 2, 2 * VALUES)


def test_numbers_and_written_out_lists_compare():
    assert_close(0.1 + 0.2, 0.3)
    assert_close(np.float32(0.1), 0.1)
    assert_close(1j, np.asarray(1j))
    assert_close(True, np.True_)
    assert_close(np.eye(2), [[1, 0], [0, 1]])
    assert message(0.3001, 0.3)
    assert message(np.eye(2), [[1, 0], [0, 2]])
    assert message(1.0, 1 + 1j)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.array([2**62 + 1]), np.array([2**62])),
        (np.array([2**62 + 1]), np.array([2.0**62])),
        (np.array([2**64 - 1], "uint64"), np.array([-1])),
        (np.array([-128], "int8"), np.array([127], "int8")),
        (2**100 + 1, 2**100),
        (np.array([True]), np.array([False])),
        (np.array([3]), np.array([3.000001])),
        (np.array([3]), np.array([np.nan])),
    ],
)
def test_integers_must_be_equal(actual, expected):
    assert_close(actual, actual)
    assert "1 of 1 elements are off" in message(actual, expected)


def test_integers_may_be_given_a_bound():
    assert_close(2.0**70, 2**70 + 1)
    assert_close(np.array([0, 255], "uint8"), np.array([1, 254], "uint8"), atol=1)
    assert message(np.array([0], "uint8"), np.array([255], "uint8"), atol=1)


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_nan_and_infinities_must_be_in_the_same_places(odd):
    x = np.array([1.0, odd])
    assert_close(x, x)
    for other in ([1.0, 2.0], [odd, 1.0], [1.0, np.inf if odd != np.inf else -np.inf]):
        assert "same places" in message(x, np.array(other), atol=1e300)
        assert "same places" in message(np.array(other), x, rtol=1)
    assert "times the bound" in message(np.array([1.1, odd]), x)


def test_shapes_do_not_broadcast():
    assert "has shape (3,), but should have (1, 3)" in message(np.ones(3), np.ones((1, 3)))
    assert "shape" in message(np.ones(3), 1.0)
    assert "shape" in message(np.ones((0, 2)), np.ones((0, 3)))
    assert_close(np.ones((0, 2)), np.ones((0, 2)))


def test_nested_structures_name_the_array_that_is_off():
    expected = {"state": (VALUES, [1.0, None]), "steps": 3}
    assert_close({"steps": 3, "state": [VALUES, (1.0, None)]}, expected)
    wrong = {"state": (VALUES, [2.0, None]), "steps": 3}
    assert message(wrong, expected).startswith("actual['state'][1][0]:")


def test_cells_compare_by_their_weights():
    w, r = VALUES[:2, :3], VALUES[:3, :3]
    assert_close(reference_ops.RNNCell(w, r), reference_ops.RNNCell(w, r))
    assert "actual.r:" in message(reference_ops.RNNCell(w, -r), reference_ops.RNNCell(w, r))


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ((VALUES,), (VALUES, VALUES)),
        ((VALUES,), (VALUES, None)),
        (VALUES, (VALUES,)),
        (VALUES, list(VALUES)),
        ((VALUES,), VALUES),
        ({"a": 1}, {"b": 1}),
        ({0: 1}, [1]),
        (None, VALUES),
        (VALUES, None),
        ("1", 1),
        ("a", "b"),
        (VALUES, [[1], [1, 2]]),
        (object(), object()),
        (np.array(["a"]), np.array(["a"])),
    ],
)
def test_any_mismatch_of_structure_is_an_assertion_error(actual, expected):
    assert "actual" in message(actual, expected)


def test_explicit_tolerances_replace_the_default():
    assert_close(101.0, 100.0, rtol=0.011)
    assert_close(101.0, 100.0, atol=1)
    assert_close(101.0, 100.0, rtol=0.005, atol=0.5)
    assert message(101.0, 100.0, rtol=0.009)
    assert message(101.0, 100.0, atol=0.9)
    assert "exact" in message(0.1 + 0.2, 0.3, rtol=0)


@pytest.mark.parametrize("tolerance", [-1, float("nan"), float("inf"), "1e-3"])
def test_a_tolerance_that_cannot_be_meant_is_refused(tolerance):
    with pytest.raises(ValueError, match="rtol must be"):
        assert_close(1.0, 1.0, rtol=tolerance)


def test_a_tolerance_factor_scales_either_bound_and_the_worst_multiple_is_kept():
    with using(Gauge(factor=4)) as gauge:
        assert_close(103.0, 100.0, atol=1)
        assert gauge.worst == 0.75
        assert_close(1 + 600 * ROUNDOFF["float64"], 1.0)
        assert "1.25 times the bound of 4" in message(105.0, 100.0, atol=1)
        assert message(3, 4)
    assert message(1 + 600 * ROUNDOFF["float64"], 1.0)


def test_the_message_says_where_by_how_much_and_how_many():
    wrong = np.ones((4, 5))
    wrong[1:3, 4] = 1.5, 3.0
    assert message(wrong, np.ones((4, 5)), atol=0.25).splitlines() == [
        "actual: 2 of 20 elements are off",
        "  worst at (2, 4): got 3.0, expected 1.0",
        "  error 2 is 8 times the bound of 0.25",
        "  all that are off lie in [1:3, 4] of shape (4, 5)",
    ]


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "complex64", "int64"])
@pytest.mark.parametrize("place", [(0, 0), (299, 128), (299, 299)])
def test_one_wrong_element_is_found_anywhere_in_a_large_array_of_any_layout(dtype, place):
    expected = np.random.default_rng(0).integers(1, 9, (300, 300)).astype(numpy_dtype(dtype))
    actual = np.array(expected, order="F")
    assert_close(actual, expected)
    actual[place] += 1
    with pytest.raises(
        AssertionError, match=rf"1 of 90000 .*\n  worst at \({place[0]}, {place[1]}"
    ):
        assert_close(actual, expected)


def test_a_long_number_is_written_with_an_exponent():
    with pytest.raises(AssertionError, match=r"got 2\.37e\+14, expected 1\.0\n"):
        assert_close(np.array([2.37e14]), np.array([1.0]))
