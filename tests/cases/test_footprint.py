"""The estimate by which sizes that cannot fit in memory are refused."""

import numpy as np
import pytest

from pytest_devmatrix import Op
from pytest_devmatrix.ops import builtin_op


def test_the_estimate_of_memory_counts_the_steps_of_a_reference():
    """Attention's result is small, but its scores are not."""
    n = 40_000
    spec = builtin_op("attention").plainest.replace(batch=1, heads=1, length=n, key_length=n)
    assert n * n <= spec.elements < 1.01 * n * n


@pytest.mark.parametrize(
    "product",
    [
        lambda a, b: a @ b,
        lambda a, b: np.einsum("mk,kn->mn", a, b),
        lambda a, b: np.stack([row @ b for row in a]),
    ],
    ids=["matmul", "einsum", "loop"],
)
def test_the_estimate_of_memory_counts_no_array_that_is_never_made(product):
    op = Op("product", product, shapes={"a": "m k", "b": "k n"}, sizes={n: [4096] for n in "mkn"})
    assert op.definition.plainest.elements == 3 * 4096**2
