"""An `Op`'s own dtypes, integers, formulas in shapes, and arguments that change in place."""

import numpy as np
import pytest
from support.catalogue import cases_of
from support.trying_ops import check, failure

from pytest_devmatrix import Op
from pytest_devmatrix.cases.instance import gradient_owners, make_instance


def op_of(reference, shapes, **given):
    return Op("mine", reference, shapes=shapes, **given).definition


def arguments(spec, dtype="float32"):
    return make_instance(spec, dtype, "forward", 0).arguments


def test_formulas_give_lengths_and_never_an_empty_axis_by_accident():
    op = op_of(lambda x, s, t: x * 2, {"x": "in k", "s": "in - 1 k // 4", "t": "(k+3)//4*2 in+1"})
    for spec in op.cases():
        n, k = spec.sizes["in"], spec.sizes["k"]
        assert n > 1 and k >= 4
        assert spec.shapes == {"x": (n, k), "s": (n - 1, k // 4), "t": (-(-k // 4) * 2, n + 1)}


def test_an_argument_and_its_gradient_keep_their_own_dtype():
    op = op_of(
        lambda x, scale: x * scale,
        {"x": "n", "scale": ""},
        vjp=lambda g, x, scale: (g * scale, (g * x).sum()),
        argument_dtypes={"scale": "float32"},
    )
    instance = make_instance(op.plainest, "float16", "backward", 0)
    assert [x.dtype for x in instance.arrays.values()] == ["float16", "float16", "float32"]
    assert instance.ieee.dtypes == ("float16", "float32")


def test_an_int8_product_is_exact_and_needs_32_bits():
    op = op_of(lambda a, b: a @ b, {"a": "m k", "b": "k n"}, dtypes="int8", result_dtype="int32")
    assert not failure(op, lambda a, b: a.astype("i4") @ b.astype("i4"), "int8")
    assert failure(op, lambda a, b: (a.astype("i2") @ b.astype("i2")).astype("i4"), "int8")
    assert failure(op, lambda a, b: (a.astype("i4") @ b.astype("i4")) | 1, "int8")


def test_integers_shrink_until_nothing_overflows_but_may_exceed_float32():
    op = op_of(lambda x, y: x + y, {"x": "n", "y": "n"}, dtypes=["int8", "int32"])
    assert not failure(op, lambda x, y: np.clip(x.astype("i2") + y, -128, 127).astype("i1"), "int8")
    assert failure(op, lambda x, y: (x.astype("f4") + y.astype("f4")).astype("i4"), "int32")


def test_integers_from_a_function_may_wrap_around():
    values = {"x": lambda rng, shape, sizes: rng.integers(100, 128, shape)}
    op = op_of(lambda x: x * 3, {"x": "n"}, dtypes="int8", values=values)
    assert not failure(op, lambda x: x * np.int8(3), "int8")
    assert failure(op, lambda x: np.full_like(x, 127), "int8")


def test_a_function_gets_the_other_arrays_and_its_own_in_the_regime():
    def cache(rng, shape, sizes, arrays):
        regimes.append(arrays.regime)
        return np.where(np.arange(shape[1]) < arrays["lengths"][:, None], arrays["cache"], np.nan)

    def total(cache, lengths):
        return np.where(np.arange(cache.shape[1]) < lengths[:, None], cache, 0).sum(1)

    regimes = []
    values = {"cache": cache, "lengths": lambda rng, n, sizes: rng.integers(1, sizes["n"] + 1, n)}
    op = op_of(total, {"cache": "b n", "lengths": "b"}, values=values)
    given = arguments(op.plainest.replace(values="offset"))
    assert "offset" in regimes and np.nanmin(given["cache"]) > 90
    assert np.array_equal(np.isfinite(given["cache"]).sum(1), given["lengths"])
    assert not failure(op, total)
    assert failure(op, lambda x, n: (x * (np.arange(x.shape[1]) < n[:, None])).sum(1))


def add_and_scale(x, residual, w):
    residual += x
    x[...] = residual * w


@pytest.fixture(scope="module")
def in_place():
    return op_of(add_and_scale, {"x": "n d", "residual": "n d", "w": "d"})


def test_a_changed_argument_is_a_result_in_every_case(in_place):
    assert not failure(in_place, add_and_scale)
    zeros = make_instance(in_place.plainest.replace(values="all_zeros"), "float32", "forward", 0)
    assert zeros.ieee.names == ("x", "residual")

    def forgets_the_residual(x, residual, w):
        x[...] = (residual + x) * w

    with pytest.raises(AssertionError, match=r"^residual"):
        check(in_place.plainest, forgets_the_residual)


def test_a_write_counts_even_if_it_changes_no_value():
    def clamp(x):
        np.minimum(x, 50, out=x)

    assert not failure(op_of(clamp, {"x": "n d"}), clamp)


def test_a_write_between_the_elements_of_a_changed_view_is_found(in_place):
    def past_the_row(x, residual, w):
        add_and_scale(x, residual, w)
        if not x.flags.c_contiguous:
            np.lib.stride_tricks.as_strided(x, (x.shape[1] + 1,), x.strides[1:])[-1] = 0

    with pytest.raises(AssertionError, match="wrote outside x: between its elements"):
        check(in_place.plainest.replace(view="wide_rows"), past_the_row)


@pytest.mark.parametrize("overwrites", [[0], "x"])
def test_scratch_space_must_be_named(overwrites):
    def kernel(x, y):
        x *= y
        return x + y

    op = op_of(lambda x, y: x * y + y, {"x": "n d", "y": "n d"})
    assert {"aliased", "broadcast"} <= {spec.view for spec in cases_of(op, dtype="float32")}
    assert not failure(op, kernel, overwrites=overwrites)
    with pytest.raises(AssertionError, match=r"(?s)x was overwritten.*overwrites="):
        check(op.plainest, kernel, overwrites=["y"])
    for wrong, message in (("z", "unknown argument 'z'"), (2, "no position 2")):
        with pytest.raises(ValueError, match=message):
            check(op.plainest, kernel, overwrites=[wrong])


def test_a_gradient_may_overwrite_its_cotangent():
    def kernel(g, x):
        g *= 2 * x
        return g

    op = op_of(lambda x: x * x, {"x": "n"}, vjp=lambda g, x: 2 * g * x)
    assert not failure(op, kernel, phase="backward", overwrites=["cotangent"])
    assert failure(op, kernel, phase="backward")


def test_gradients_are_matched_to_arguments_only_where_that_is_clear():
    row, table = np.ones(3), np.ones((2, 3))
    assert gradient_owners((row,), {"table": table, "x": row}) == ["x"]
    assert gradient_owners((None, row), {"mask": row, "x": row}) == ["x"]
    assert gradient_owners((row,), {"mask": row, "x": row}) is None
