"""A ``tolerance_factor`` gives no pass where it alone lets a result of zeros through."""

import numpy as np
import pytest
from support.kernels import device_named

from pytest_devmatrix import Case
from pytest_devmatrix.core.arithmetic import VacuousBoundError
from pytest_devmatrix.core.running_cell import Gauge, using
from pytest_devmatrix.ops import builtin_op

MATMUL = builtin_op("matmul")


def check(kernel, factor, dtype="bfloat16", **changes):
    case = Case(MATMUL.plainest.replace(**changes), device_named("numpy-cpu"), dtype=dtype)
    with using(Gauge(factor=factor)) as gauge, np.errstate(invalid="ignore"):
        case.check(kernel)
    return gauge


def zeroed(a, b):
    return (0 * (a @ b)).astype(a.dtype)


@pytest.mark.parametrize("values", [None, "nan"])
def test_zeros_do_not_pass_under_a_factor_that_admits_them(values):
    with pytest.raises(VacuousBoundError, match="under 'tolerance_factor: 128', for result"):
        check(zeroed, 128, values=values)


def test_a_miss_of_even_that_bound_fails():
    with pytest.raises(AssertionError, match="are off"):
        check(lambda a, b: (-(a @ b)).astype(a.dtype), 128)


def test_a_factor_that_leaves_something_to_judge_gives_a_pass():
    assert check(MATMUL.functions["forward"], 64).only_zeros is False
    assert check(np.matmul, 128, "float32").only_zeros is False


def test_a_result_that_truly_is_zero_is_judged_as_usual():
    assert check(zeroed, 128, k=0).only_zeros
    with pytest.raises(AssertionError, match="are off"):
        check(lambda a, b: np.ones((5, 3), a.dtype), 128, k=0)
