"""A sum of whole numbers is exact, so a cast of it to an integer is in no doubt."""

import numpy as np
import pytest
from support.trying_ops import check

from pytest_devmatrix import Op, check_kernel


def quantised(x):
    return np.clip(np.round(x * 3) + 100, -128, 127).astype(np.int8)


def rounded_down(x):
    return np.clip(np.floor(x * 3) + 100, -128, 127).astype(np.int8)


def test_an_op_s_quantiser_with_a_zero_point_must_round_to_nearest():
    spec = Op("mine", quantised, shapes={"x": "n"}).definition.plainest.replace(n=64)
    check(spec, quantised)
    with pytest.raises(AssertionError, match="off"):
        check(spec, rounded_down)


def test_so_must_one_in_check_kernel():
    x = np.random.default_rng(0).standard_normal(64).astype(np.float32)
    check_kernel(quantised, quantised, (x,))
    with pytest.raises(AssertionError, match="off"):
        check_kernel(rounded_down, quantised, (x,))
