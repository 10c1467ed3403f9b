"""Narrow results whose errors all lean one way, each of them within its bound."""

import ml_dtypes
import numpy as np
import pytest
from support.kernels import device_named

from pytest_devmatrix import Case, Op
from pytest_devmatrix.core.dtypes import GROUPS
from pytest_devmatrix.devices.host import numpy_dtype
from pytest_devmatrix.judge.roundoff import ROUNDOFF
from pytest_devmatrix.ops import Registry

FLOAT8 = ["float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz"]
NARROW = [*FLOAT8, *GROUPS["half"]]
SHAPES = {"a": "m k", "b": "k n"}
OP = Op("product", lambda a, b: a @ b, shapes=SHAPES, dtypes=NARROW)
PRODUCT = Registry([[OP]]).definition("product")


def check(store, dtype, seed=0, **options):
    """`store` takes the sums in float32 to `dtype`."""

    def kernel(a, b):
        return store(a.astype("float32") @ b.astype("float32"), numpy_dtype(dtype))

    spec = PRODUCT.plainest.replace(m=31, k=9, n=33)
    Case(spec, device_named("numpy-cpu"), dtype=dtype, seed=seed).check(kernel, **options)


def neighbours(y, dtype):
    """The numbers of `dtype` just below and above each element."""
    every = np.arange(256**dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype)
    with np.errstate(invalid="ignore"):
        every = np.unique(every.astype("float32"))
    return every[np.searchsorted(every, y, "right") - 1], every[np.searchsorted(every, y)]


MODES = {
    "towards zero": lambda y, below, above: np.where(y > 0, below, above),
    "away from zero": lambda y, below, above: np.where(y > 0, above, below),
    "down": lambda y, below, above: below,
    "up": lambda y, below, above: above,
}


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("way", MODES)
def test_each_directed_mode_of_rounding_fails(dtype, way):
    with pytest.raises(AssertionError, match=f"should not round {way}"):
        check(lambda y, dtype: MODES[way](y, *neighbours(y, dtype)).astype(dtype), dtype)


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize(("roundoffs", "way"), [(0.8, "away from zero"), (-0.85, "towards zero")])
def test_a_scale_that_is_off_by_less_than_a_roundoff_fails(dtype, roundoffs, way):
    """In float8_e5m2 the first is 10% too large."""
    with pytest.raises(AssertionError, match=f"should not round {way}"):
        check(lambda y, to: (y * np.float32(1 + roundoffs * ROUNDOFF[dtype])).astype(to), dtype)


def test_declared_16_bit_steps_do_not_excuse_a_biased_8_bit_result():
    with pytest.raises(AssertionError, match="biased in float8_e5m2"):
        check(lambda y, to: (1.1 * y).astype(to), "float8_e5m2", arithmetic="half_intermediates")


@pytest.mark.parametrize("dtype", NARROW)
def test_rounding_to_nearest_or_at_random_passes(dtype):
    rng = np.random.default_rng(0)

    def at_random(y, dtype):
        below, above = neighbours(y, dtype)
        return np.where(rng.random(y.shape) * (above - below) < y - below, above, below).astype(
            dtype
        )

    for seed in range(3):
        check(lambda y, dtype: y.astype(dtype), dtype, seed)
        check(at_random, dtype, seed)


@pytest.mark.parametrize("dtype", FLOAT8)
def test_a_cast_to_8_bits_may_go_through_16(dtype):
    check(lambda y, dtype: y.astype(ml_dtypes.bfloat16).astype(dtype), dtype)
