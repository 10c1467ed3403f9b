"""The small map of where a result's errors lie."""

import itertools
import math

import numpy as np
import pytest

from pytest_devmatrix import check_kernel
from pytest_devmatrix.judge.comparison import Comparison
from pytest_devmatrix.judge.error_map import error_map


def map_of(errors, factor=1.0):
    return error_map(Comparison("y", errors, np.zeros(errors.shape), 1.0), factor)


def test_sixteen_right_rows_show_among_thousands():
    errors = np.zeros((3, 4000, 5))
    errors[:, 16:] = 500
    found = map_of(errors)
    assert (found.axes, found.edges[0][:2]) == ((1, 2), (0, 16))
    assert found.levels[0] == "....." and set(found.levels[1:]) == {"33333"}


def test_the_axes_are_those_on_which_some_of_the_array_is_right():
    errors = np.zeros((2, 20, 6, 6))
    errors[1, 16:] = np.nan
    found = map_of(errors)
    assert found.axes == (0, 1) and found.levels == ("." * 10, "." * 8 + "xx")


def test_a_factor_loosens_the_map_and_a_scalar_has_none():
    assert map_of(np.array([3.0, 30.0]), factor=4).levels == (".1",)
    assert map_of(np.array(5.0)) is None


@pytest.mark.parametrize("shape", [(1,), (1000,), (1, 37), (300, 17), (3, 40, 2, 19)])
def test_each_block_has_the_level_of_its_worst_element(shape):
    rng = np.random.default_rng(0)
    errors = rng.random(shape)
    errors.flat[rng.integers(errors.size, size=5)] = 10 ** rng.uniform(0.1, 12, size=5)
    found = map_of(errors)
    blocks = list(itertools.product(*map(itertools.pairwise, found.edges)))
    assert len(blocks) <= 18 * 18
    for block, level in zip(blocks, "".join(found.levels), strict=True):
        spans = dict(zip(found.axes, block, strict=True))
        worst = errors[tuple(slice(*spans.get(axis, [None])) for axis in range(len(shape)))].max()
        assert level == ("." if worst <= 1 else str(min(9, math.ceil(math.log10(worst)))))


def test_errors_that_spare_a_tile_are_not_put_down_to_a_coarser_format():
    x = np.random.default_rng(0).uniform(1, 2, (16, 64)).astype(np.float32)
    noise = np.random.default_rng(1).choice([0.999, 1.001], x.shape).astype(np.float32)

    def message(factors):
        with pytest.raises(AssertionError) as raised:
            check_kernel(lambda x: np.exp(x) * factors, np.exp, (x,))
        return str(raised.value)

    assert "as accurate as" in message(noise)
    noise[:, :32] = 1
    assert "hint" not in message(noise)
