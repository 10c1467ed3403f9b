"""Mistakes in the built-in ops that only zeros, or a NaN in a later operand, can show."""

import numpy as np
import pytest
from support.kernels import caught

from pytest_devmatrix.ops import builtin_op


@pytest.mark.parametrize("op", ["matmul", "conv", "avg_pool", "fft", "irfftn"])
def test_the_input_is_scaled_by_its_largest_magnitude_with_no_floor(op):
    @np.errstate(all="ignore")
    def kernel(x, *rest, **options):
        scale = np.abs(x).max()
        return builtin_op(op).functions["forward"](x / scale, *rest, **options) * scale

    assert caught(kernel, op, "float32", only=[]).id.endswith("all_zeros")


def test_a_product_drops_a_nan_in_its_second_operand():
    assert caught(lambda a, b: a @ np.nan_to_num(b), "matmul", "float32", only=["non_finite"])
