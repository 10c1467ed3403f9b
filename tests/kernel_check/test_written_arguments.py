"""An argument that a kernel writes has the guard bands of an output."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from pytest_devmatrix import check_kernel


def copy(x, out):
    out[...] = x


def arguments():
    return np.ones((3, 200), np.float32), np.zeros((3, 200), np.float32)


def test_a_store_a_whole_tile_past_the_end_is_reported():
    def kernel(x, out):
        copy(x, out)
        assert out.base.size > 2 * 64 * 200, "the store would leave the buffer"
        as_strided(out, (64, 200))[-1] = 0

    with pytest.raises(AssertionError, match="wrote outside out"):
        check_kernel(kernel, copy, arguments())


def test_a_copy_of_the_inputs_band_is_reported():
    def kernel(x, out):
        copy(as_strided(x, (4, 200)), as_strided(out, (4, 200)))

    with pytest.raises(AssertionError, match="wrote outside out"):
        check_kernel(kernel, copy, arguments())


X = np.linspace(1, 2, 600, dtype=np.float32).reshape(3, 200)


@pytest.mark.parametrize("function", [np.exp, np.negative])
def test_a_buffer_that_holds_its_answer_does_not_hide_a_missing_store(function):
    def whole(x, out):
        out[...] = function(x)
        return out

    def first_tile(x, out):
        out[:, :128] = function(x)[:, :128]
        return out

    check_kernel(whole, whole, (X, function(X)))
    with pytest.raises(AssertionError, match="216 of 600 elements are off"):
        check_kernel(first_tile, whole, (X, function(X)))


def test_only_the_part_of_a_buffer_that_the_reference_overwrites_is_spoiled():
    def store(x, cache):
        cache[1] = np.exp(x[1])

    check_kernel(store, store, (X, np.exp(X)))
    with pytest.raises(AssertionError, match="200 of 600 elements are off"):
        check_kernel(lambda x, cache: None, store, (X, np.exp(X)))


def test_a_small_update_and_a_filled_buffer_keep_their_values():
    def step(x, weight):
        weight -= 1e-3 * x

    def mask(x, out):
        out[...] = np.where(x > 1.5, 0, 1)

    def clear(x, out):
        out[x > 1.5] = 0

    check_kernel(step, step, (X, X + 1))
    check_kernel(clear, mask, (X, np.ones_like(X)))
