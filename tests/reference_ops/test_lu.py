import array_api_strict as strict
import numpy as np
import pytest
import scipy.linalg
import torch
from support.linalg import assert_matches_differences, assert_near, normal, torch_gradients

from reference_ops import lu, lu_vjp

SHAPES = [(1, 1), (5, 5), (7, 3), (3, 7), (4, 1), (1, 4), (2, 3, 4, 4), (3, 31, 31), (32, 33)]


def assert_rebuilds(a, tolerance=1e-13):
    packed, perm = lu(a)
    m, n = a.shape[-2:]
    lower = (np.tril(packed, -1) + np.eye(m, n))[..., : min(m, n)]
    assert np.isfinite(packed).all()
    assert np.abs(lower).max() <= np.sqrt(2) * 1.001
    assert (np.sort(perm) == np.arange(m)).all()
    product = lower @ np.triu(packed)[..., : min(m, n), :]
    assert_near(product, np.take_along_axis(a, perm[..., None], axis=-2), tolerance)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_factors_and_pivots_match_scipy(shape, is_complex):
    for seed in range(3):
        a = normal(seed, shape, is_complex)
        packed, perm = lu(a)
        assert_near(packed, scipy.linalg.lu_factor(a)[0])
        assert (perm == np.argsort(scipy.linalg.lu(a, p_indices=True)[0])).all()
        assert_rebuilds(a)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_gradient_matches_pytorch_and_differences(shape, is_complex):
    a, cotangent = normal(0, shape, is_complex), normal(1, shape, is_complex)
    (expected,) = torch_gradients(lambda x: torch.linalg.lu_factor(x)[0], cotangent, a)
    assert_near(lu_vjp(cotangent, a)[0], expected)
    assert_matches_differences(lambda x: lu(x)[0], lu_vjp, a, step=1e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(5, 5), (7, 3), (3, 7)], ids=str)
def test_numpy_and_other_libraries_take_the_same_steps(shape, dtype):
    a, info = normal(0, (6, *shape), "complex" in dtype), np.finfo(dtype)
    ties, equal_rows, zero_column = a.round(), a[:, :1] + 0 * a, a * (np.arange(shape[1]) != 1)
    extremes = (a / np.abs(a) * size for size in (info.max * 0.9, info.smallest_normal / 64))
    not_finite = (np.where(np.eye(*shape, k=-1), odd, a) for odd in (np.nan, np.inf))
    for kind in (a, ties, equal_rows, zero_column, *extremes, *not_finite):
        for batch in (kind.astype(dtype, order="F"), kind[0].astype(dtype)):
            (packed, perm), (other_packed, other_perm) = lu(batch), lu(strict.asarray(batch))
            np.testing.assert_array_equal(perm, np.asarray(other_perm))
            np.testing.assert_array_equal(packed, np.asarray(other_packed))


def test_a_tiny_leading_entry_is_not_the_pivot():
    packed, perm = lu(np.array([[1e-20, 1], [1, 1]]))
    assert (packed.tolist(), perm.tolist()) == ([[1, 1], [1e-20, 1]], [1, 0])


def test_a_zero_column_is_passed_over():
    packed, perm = lu(np.array([[0.0, 1], [0, 0]]))
    assert (packed.tolist(), perm.tolist()) == ([[0, 1], [0, 0]], [0, 1])


def test_pivots_maximise_the_sum_of_the_parts_not_the_modulus():
    assert lu(np.array([[1.2], [0.7 + 0.7j]]))[1].tolist() == [1, 0]


def test_a_tie_goes_to_the_first_row_after_the_swaps_so_far():
    a = np.array([[0.0, 1, 0], [0, 1, 1], [1, 0, 0]])
    assert lu(a)[1].tolist() == [2, 1, 0]


def test_singular_and_regular_matrices_share_a_batch():
    regular = normal(0, (4, 4))
    batch = np.stack([regular * [1, 0, 1, 1], regular, np.zeros((4, 4)), np.ones((4, 4))])
    assert_rebuilds(batch)
    assert (lu(batch)[0][1] == lu(regular)[0]).all()


def test_equal_complex_rows_cancel_exactly():
    assert not lu(normal(0, (50, 1, 2), True) * np.ones((2, 1)))[0][:, 1, 1].any()


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_pivots_may_dwindle_to_subnormal_numbers(dtype):
    assert_rebuilds((normal(0, (20, 24, 1), True) * np.ones(24)).astype(dtype), 1e-5)
    tiny = np.finfo(dtype).smallest_normal / 64
    assert lu(np.array([[2j * tiny], [tiny]], dtype))[0][1, 0] == -0.5j


@pytest.mark.parametrize("shape", [(0, 0), (3, 0), (0, 3), (0, 2, 2), (2, 3, 0)], ids=str)
def test_empty_input_keeps_its_rows_in_order(shape):
    packed, perm = lu(np.ones(shape))
    assert (packed.shape, perm.shape) == (shape, shape[:-1])
    assert (perm == np.arange(shape[-2])).all()
    assert lu_vjp(packed, packed)[0].shape == shape


@pytest.mark.parametrize("spelling", ["int64", np.int64, np.dtype("int64"), torch.int64], ids=repr)
def test_index_dtype_is_honoured_however_it_is_spelt(spelling):
    assert lu(np.eye(2))[1].dtype == np.int32
    assert lu(np.eye(2), index_dtype=spelling)[1].dtype == np.int64


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"index_dtype must be .* not 'float32'"):
        lu(np.eye(2), index_dtype="float32")
    with pytest.raises(ValueError, match=r"a must have shape \(..., m, n\), but has shape \(3,\)"):
        lu(np.ones(3))


@pytest.mark.parametrize(("dtype", "huge"), [(np.complex128, 1e308), (np.complex64, 2e38)])
def test_complex_entries_near_the_largest_number_factor_as_small_ones_do(dtype, huge):
    a = np.array([[1 + 1j, 0.5], [1.25 + 1j, 0.25j], [0.5, -0.5]])
    (factors, perm), (small, small_perm) = lu((a * huge).astype(dtype)), lu(a)
    assert perm.tolist() == small_perm.tolist() == [1, 0, 2]
    expected = np.tril(small, -1) + np.triu(small) * huge
    np.testing.assert_allclose(factors, expected, rtol=20 * np.finfo(dtype).eps)


def test_the_size_of_numpy_s_buffer_is_put_back():
    size = np.getbufsize()
    lu(np.eye(3))
    assert np.getbufsize() == size
