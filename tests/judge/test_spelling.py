"""References that round at the same places give one verdict, however they are spelled."""

import numpy as np
import pytest
from support.coarse import added_up
from support.kernels import device_named

from pytest_devmatrix import Case, Op, check_kernel


def in_place(a, b):
    terms = a * b
    terms *= 3
    return terms.sum(0)


SCALED = {
    "scale last": lambda a, b: (a * b * 3).sum(0),
    "scale first": lambda a, b: np.sum(3 * a * b, axis=0),
    "scale the sum": lambda a, b: (a * b).sum(0) * 3,
    "negated": lambda a, b: (-(a * b) * -3).sum(0),
    "in place": in_place,
    "einsum of a scaled operand": lambda a, b: np.einsum("ij,ij->j", a * 3, b),
    "einsum of three": lambda a, b: np.einsum("ij,ij,->j", a, b, 3.0),
    "scaled einsum": lambda a, b: 3 * np.einsum("ij,ij->j", a, b),
    "matmul": lambda a, b: (a.T[:, None] @ (3 * b).T[..., None])[:, 0, 0],
    "scaled diagonal": lambda a, b: np.diagonal(a.T @ b * 3),
    "scaled vecdot": lambda a, b: np.vecdot(a, b, axis=0) * 3,
}
PLAIN = {
    "sum": lambda a, b: (a * b).sum(0),
    "powers of two": lambda a, b: (a * b * 2).sum(0) / 2,
    "einsum": lambda a, b: np.einsum("ij,ij->j", a, b),
    "matmul": lambda a, b: np.diagonal(a.T @ b),
}


def passes(kernel, reference, dtype):
    op = Op("dots", reference, shapes={"a": "n d", "b": "n d"}, sizes={"n": [600], "d": [16]})
    spec = op.definition.plainest.replace(n=600, d=16)
    try:
        Case(spec, device_named("numpy-cpu"), dtype=dtype).check(kernel)
    except AssertionError:
        return False
    return True


def summed(terms):
    return terms.astype(np.float32).sum(0).astype(terms.dtype)


def rounds_an_operand(a, b):
    scaled = (a * 3).astype(a.dtype).astype(np.float32)
    return (scaled * b.astype(np.float32)).sum(0).astype(a.dtype)


@pytest.mark.parametrize("reference", SCALED.values(), ids=SCALED)
def test_a_scaled_operand_may_be_rounded_but_not_the_running_sum(reference):
    dtype = "bfloat16"
    assert passes(rounds_an_operand, reference, dtype)
    assert not passes(lambda a, b: added_up((a * b * 3).astype(a.dtype), a.dtype), reference, dtype)
    assert not passes(lambda a, b: rounds_an_operand(a[1:], b[1:]), reference, dtype)


@pytest.mark.parametrize("reference", PLAIN.values(), ids=PLAIN)
def test_products_of_16_bit_inputs_may_not_be_rounded(reference):
    def exact(a, b):
        return (a.astype(np.float32) * b.astype(np.float32)).sum(0).astype(a.dtype)

    assert passes(exact, reference, "bfloat16")
    assert not passes(lambda a, b: summed(a * b), reference, "bfloat16")


def test_terms_that_were_changed_in_place_are_no_product():
    def reference(a, b):
        terms = a * b * 3
        terms[:] = a
        return terms.sum(0)

    assert passes(lambda a, b: summed(a), reference, "bfloat16")
    assert not passes(
        lambda a, b: summed((a * 3).astype(a.dtype)) / a.dtype.type(3), reference, "bfloat16"
    )


def test_pytorch_references_that_round_at_the_same_places_agree():
    torch = pytest.importorskip("torch")
    args = tuple(torch.randn(2, 200, 64, generator=torch.Generator().manual_seed(0)).bfloat16())
    dots = [
        lambda a, b: (a * b).sum(0),
        lambda a, b: torch.einsum("ij,ij->j", a, b),
        lambda a, b: (a.T @ b).diagonal(),
    ]

    def rounding(dot):
        return lambda a, b: dot((a * 3).float(), b.float()).bfloat16()

    def exact(dot):
        return lambda a, b: dot(a.float() * 3, b.float()).bfloat16()

    for dot in dots:
        check_kernel(rounding(dots[0]), rounding(dot), args)
        check_kernel(exact(dots[0]), rounding(dot), args)
        check_kernel(exact(dots[0]), exact(dot), args)
        with pytest.raises(AssertionError, match="half_intermediates"):
            check_kernel(rounding(dots[0]), exact(dot), args)
