"""A ``vjp`` is checked under each of its options, however large the op's sizes are."""

import warnings

import numpy as np
import pytest
from support.kernels import device_named

from pytest_devmatrix import Case, Op
from pytest_devmatrix.core.errors import BadInputError


def scaled(x, w=None, *, k=1.0):
    return k * x * (1 if w is None else w)


def op_with(mistake, **sizes):
    def vjp(d, x, w=None, *, k=1.0):
        d = d if mistake == "k" and k == 2 else k * d
        return (d,) if w is None else (d if mistake == "w" else d * w, (d * x).sum(0))

    shapes, options = {"x": "rows d", "w": "d"}, {"k": [1.0, 2.0, 3.0]}
    return Op("scaled", scaled, shapes=shapes, options=options, sizes=sizes, vjp=vjp)


def test_a_wide_op_has_its_options_checked_at_collection():
    assert op_with(None, d=[8192]).definition
    with pytest.raises(BadInputError, match="vjp gives a wrong gradient of x"):
        assert op_with("k", d=[8192]).definition


@pytest.mark.parametrize(("mistake", "options"), [("k", {"k": 2.0}), ("w", {"w": True})])
def test_a_large_op_has_an_option_checked_before_it_judges_a_call_with_it(mistake, options):
    op = op_with(mistake, rows=[128], d=[1025]).definition
    case = Case(
        op.plainest.replace(**options), device_named("numpy-cpu"), dtype="float64", phase="backward"
    )
    with pytest.raises(BadInputError, match="vjp gives a wrong gradient of x"):
        case.check(op.functions["backward"])


def test_a_reference_that_meets_a_nan_gives_no_warning_at_collection():
    op = Op("log", lambda x: np.log(x), shapes={"x": "n"}, vjp=lambda d, x: d / x)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert op.definition
