"""`Case.empty`, and where guard bands put an input."""

import numpy as np
import pytest
from support.kernels import CPU_DEVICES, device_named

from pytest_devmatrix import Case
from pytest_devmatrix.ops import builtin_op


def product(device="numpy-cpu", dtype="float32"):
    return Case(builtin_op("matmul").plainest, device_named(device), dtype=dtype)


@pytest.mark.parametrize("device", CPU_DEVICES)
def test_it_is_full_of_nan_or_of_a_pattern(device):
    case = product(device)
    floats, integers = (case.device.to_numpy(case.empty((2, 3), d)) for d in (None, "int32"))
    assert floats.shape == (2, 3) and floats.dtype == "float32" and np.isnan(floats).all()
    assert integers.dtype == "int32" and (integers > 2**30).all()
    with pytest.raises(TypeError, match="unknown dtype 'float33'"):
        case.empty(3, "float33")


def test_a_kernel_that_fills_it_passes_and_one_that_adds_to_it_fails():
    case = product()
    case.check(lambda a, b: np.matmul(a, b, out=case.empty((5, 3))))
    with pytest.raises(AssertionError, match="15 of 15 elements are off"):
        case.check(lambda a, b: case.empty((5, 3)) * 0 + a @ b)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "complex128"])
@pytest.mark.parametrize("is_made_before", [False, True])
def test_a_store_with_no_mask_fails_even_if_it_stores_the_nan_that_it_read(dtype, is_made_before):
    case = product(dtype=dtype)
    before = case.empty(35) if is_made_before else None

    def kernel(a, b):
        scratch = case.empty(35) if before is None else before
        source, target = (
            np.lib.stride_tricks.as_strided(x, (40,), (x.itemsize,)) for x in (a, scratch)
        )
        target[:] = source
        return (a @ b).astype(dtype)

    with pytest.raises(
        AssertionError, match=r"outside .*empty\(\(35,\)\): 5 elements past its end"
    ):
        case.check(kernel)


def test_an_input_is_contiguous_and_aligned():
    def kernel(a, b):
        assert a.is_contiguous() and a.storage_offset() * a.element_size() == 512
        return a @ b

    product("torch-cpu").check(kernel)
