import array_api_strict
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from pytest_devmatrix.core.dtypes import DTYPES, ML_DTYPES, dtype_name, expand_dtype
from pytest_devmatrix.devices.host import numpy_dtype


@pytest.mark.parametrize("name", DTYPES)
def test_every_spelling_of_a_dtype_has_one_name(name):
    dtype = numpy_dtype(name)
    spellings = [name, name.upper(), f"np.{name}", dtype, dtype.type, getattr(torch, name)]
    spellings += [getattr(jnp, name), getattr(array_api_strict, name, name)]
    if name not in ML_DTYPES:
        spellings += [dtype.str, dtype.char]
    assert [dtype_name(spelling) for spelling in spellings] == [name] * len(spellings)


@pytest.mark.parametrize("other", [None, 3, "float", "floating", str, np.ones(2), np.float32(1)])
def test_what_is_not_a_dtype_has_no_name(other):
    assert dtype_name(other) is None


def test_half_is_a_group_as_text_and_one_dtype_as_an_object():
    assert expand_dtype("Half") == ("float16", "bfloat16")
    assert expand_dtype(np.half) == expand_dtype(torch.half) == ("float16",)
