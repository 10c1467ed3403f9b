"""One model of rounding serves every library, so the library of a reference does not decide."""

import pytest

pytest.importorskip("torch")
pytest.importorskip("jax")

from support.three_libraries import disagreement


@pytest.mark.parametrize("phase", ["forward", "backward"])
@pytest.mark.parametrize("op", ["matmul", "layer_norm", "swiglu"])
def test_an_op_has_about_the_same_bounds_in_numpy_pytorch_and_jax(op, phase):
    assert disagreement(op, phase) <= 2
