"""A row's offset that is computed in 32 bits shows on a view whose rows lie far apart."""

import mmap
import runpy
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support.catalogue import cases_of
from support.kernels import device_named

from pytest_devmatrix import Case
from pytest_devmatrix.cases.instance import make_instance
from pytest_devmatrix.cases.limits import Limits
from pytest_devmatrix.cases.search import drawn_cases
from pytest_devmatrix.core.errors import UnsupportedError
from pytest_devmatrix.judge import trees
from pytest_devmatrix.ops import builtin_op

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a mapping of many gigabytes")


def huge_cases(op, dtype="float32", size="full", **filters):
    specs = cases_of(builtin_op(op), dtype=dtype, size=size, **filters)
    return [spec for spec in specs if "huge_stride" in spec.needs]


def check(kernel, op="matmul", dtype="float32", device="numpy-cpu", **filters):
    Case(huge_cases(op, dtype, **filters)[0], device_named(device), dtype=dtype).check(kernel)


def gathered(x, axis, index_type):
    """`x`, read through the address of each slice along `axis`, as a kernel does."""
    rows = np.moveaxis(x, axis, 0)
    offsets = (np.arange(len(rows)) * (rows.strides[0] // x.itemsize)).astype(index_type)
    shape = (2, *rows.shape[1:])
    found = [as_strided(rows, shape, (int(n) * x.itemsize, *rows.strides[1:]))[1] for n in offsets]
    return np.moveaxis(np.stack(found), 0, axis)


def reading(op, operand, axis, index_type):
    def kernel(*arguments):
        arguments = list(arguments)
        arguments[operand] = gathered(arguments[operand], axis, index_type)
        return builtin_op(op).functions["forward"](*arguments)

    return kernel


@pytest.mark.parametrize(
    ("op", "operand", "axis"),
    [
        ("matmul", 0, 0),
        ("matmul", 1, 0),
        ("softmax", 0, 0),
        ("conv", 0, 0),
        ("conv", 0, 1),
        ("attention", 1, 0),
        ("attention", 2, 2),
    ],
)
def test_a_signed_offset_wraps_and_fails_without_a_crash(op, operand, axis):
    check(reading(op, operand, axis, "int64"), op)
    with pytest.raises(AssertionError, match=f"on axis {axis}. Is an offset computed in 32 bits"):
        check(reading(op, operand, axis, "int32"), op)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "complex128"])
def test_an_unsigned_offset_wraps_too(dtype):
    check(reading("matmul", 0, 0, "int64"), dtype=dtype)
    with pytest.raises(AssertionError, match="elements are off"):
        check(reading("matmul", 0, 0, "uint32"), dtype=dtype)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_tensor_s_stride_fits_in_32_bits_though_its_offsets_do_not(dtype):
    strides = []
    check(lambda a, b: strides.append(a.stride(0)) or a @ b, dtype=dtype, device="torch-cpu")
    assert max(strides) < 2**31
    assert 4 * max(strides) >= 2**32


@pytest.mark.parametrize("device", ["jax-cpu", "mlx-cpu"])
def test_a_library_whose_slices_are_copies_skips_it(device):
    pytest.importorskip(device.partition("-")[0])
    with pytest.raises(UnsupportedError, match="has no views"):
        check(lambda a, b: a @ b, device=device)


def test_a_device_without_the_memory_skips_it(monkeypatch):
    def refuse(*arguments):
        raise OSError(12, "Cannot allocate memory")

    monkeypatch.setattr(mmap, "mmap", refuse)
    with pytest.raises(UnsupportedError, match="numpy-cpu lacks the memory"):
        check(np.matmul)


def test_it_is_only_in_the_full_set_and_is_small_on_the_host():
    assert not huge_cases("matmul", size="quick")
    drawn = drawn_cases(builtin_op("matmul"), "float32", "forward", 200, 0, Limits())
    assert not any("huge_stride" in spec.needs for spec in drawn)
    (spec,) = huge_cases("conv", ndims=[3], layouts=["channels_last"])
    arrays = trees.flat(make_instance(spec, "float32", "backward", 0).arguments)
    assert sum(x.nbytes for x in arrays) < 2**20


WRAPPING_TEST = """
import numpy as np
import pytest

def kernel(a, b):
    return a @ b * np.float32(a.strides[0] // a.itemsize * (len(a) - 1) < 2**31)

@pytest.mark.devmatrix(op="matmul", device="numpy", dtype="float32", ndim=2)
def test_product(case):
    case.check(kernel)
"""


def test_a_saved_script_repeats_the_layout_from_small_files(pytester):
    pytester.makepyfile(WRAPPING_TEST)
    options = ("--dm-cases=full", "-k", "huge_stride", "--dm-no-shrink", "--dm-save=out")
    pytester.runpytest_inprocess("-p", "devmatrix", *options).assert_outcomes(failed=1)
    (script,) = pytester.path.glob("out/*.py")
    assert script.with_suffix(".npz").stat().st_size < 100_000
    with pytest.raises(SystemExit, match="1"):
        runpy.run_path(str(script), run_name="__main__")
