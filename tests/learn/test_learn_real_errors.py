"""How ``learn`` reads the errors that the installed libraries really raise."""

import hashlib
import locale
import pickle
import unittest
from functools import partial

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import scipy.sparse
import torch

from pytest_devmatrix.core.error_kinds import is_refusal, is_wrong_answer, why_not_the_device
from pytest_devmatrix.plugin.run.errors import failure_of

HALF = np.eye(2, dtype="float16")
BRAIN, COMPLEX = HALF.astype(ml_dtypes.bfloat16), HALF.astype("complex64")
TENSOR = torch.eye(2)

REFUSALS = [
    partial(np.linalg.inv, HALF),
    partial(np.floor, COMPLEX),
    partial(np.einsum, "ij,jk", BRAIN, BRAIN),
    partial(np.matmul, BRAIN, BRAIN, dtype=BRAIN.dtype),
    partial(scipy.ndimage.gaussian_filter, HALF, 1),
    partial(scipy.signal.convolve2d, BRAIN, BRAIN),
    partial(scipy.sparse.csr_array, HALF),
    partial(torch.linalg.inv, TENSOR.half()),
    partial(torch.linalg.svd, TENSOR.long()),
    partial(torch.fft.fft, TENSOR.half()),
    partial(torch.quantile, TENSOR.half(), 0.5),
    partial(torch.sort, TENSOR.cfloat()),
    partial(torch.max, TENSOR.cfloat()),
    partial(jnp.linalg.inv, HALF),
    partial(jnp.fft.rfft, COMPLEX),
    partial(jax.lax.fft, HALF, "RFFT", (2,)),
    partial(jax.lax.floor, COMPLEX),
]
SLIPS = [
    lambda: None * 2,
    lambda: TENSOR * None,
    lambda: None < 1,
    lambda: format(None, "d"),
    lambda: np.lnalg,
    lambda: undefined,  # noqa: F821
    partial(np.sin, None),
    partial(jnp.sin, None),
    partial(np.ones, 2, dtpe=1),
    partial(np.dtype, "flaot32"),
    partial(np.loadtxt, "absent.txt"),
    partial(torch.load, "absent.pt"),
    partial(__import__, "absent_package"),
    partial(pickle.loads, b"\x80\x63"),
    partial(hashlib.new, "sha257"),
    partial(locale.setlocale, locale.LC_ALL, "absent"),
    partial(hash, []),
    partial([1].__getitem__, "a"),
    partial(range, 1.5),
    partial(abs, "a"),
    lambda: [1] * 1.5,
    partial(int, "x"),
    partial(float, "x"),
]
WRONG_ANSWERS = [
    partial(np.testing.assert_allclose, HALF, HALF * np.nan),
    partial(np.testing.assert_equal, "unsupported", None),
    partial(torch.testing.assert_close, TENSOR, TENSOR * 2),
    partial(unittest.TestCase().assertEqual, 1, 2),
    partial(torch.autograd.gradcheck, lambda x: x + x.detach(), TENSOR.double().requires_grad_()),
]
OTHERS = [
    partial(np.linalg.inv, np.zeros((2, 2))),
    partial(torch.linalg.cholesky, -TENSOR),
    partial(np.matmul, np.ones(2), np.ones(3)),
]


@pytest.mark.parametrize(
    ("calls", "reading"),
    [
        (REFUSALS, [is_refusal]),
        (SLIPS, [why_not_the_device]),
        (WRONG_ANSWERS, [is_wrong_answer]),
        (OTHERS, []),
    ],
    ids=["refusals", "slips", "wrong answers", "others"],
)
def test_each_error_is_read_as_what_it_is(calls, reading):
    for call in calls:
        with pytest.raises(Exception) as caught:
            call()
        failure = failure_of(caught.value)
        readers = (is_refusal, why_not_the_device, is_wrong_answer)
        assert [reader for reader in readers if reader(failure)] == reading, failure
