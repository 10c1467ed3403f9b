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


def test_an_empty_out_may_be_resized():
    torch = pytest.importorskip("torch")

    def exp(x, out):
        return torch.exp(x, out=out)

    check_kernel(exp, exp, (torch.ones(3, 4), torch.empty(0)))
    with pytest.raises(AssertionError, match="12 of 12 elements are off"):
        check_kernel(lambda x, out: exp(-x, out), exp, (torch.ones(3, 4), torch.empty(0)))
