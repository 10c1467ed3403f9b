"""`check_kernel` on NumPy's and CuPy's arrays, whose references see the real dtypes too."""

import numpy as np
import pytest
from scipy import special
from support.fakes import cupy_forgotten, use_fake_cupy

from pytest_devmatrix import check_kernel


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def rms_norm(x, w):
    wide = np.asarray(x, np.float32)
    return (wide / np.sqrt(np.mean(wide**2, -1, keepdims=True) + 1e-6)).astype(x.dtype) * w


def scan(x, w):
    out, state = np.empty(x.shape, x.dtype), 0
    for t in range(len(x)):
        state += x[t] * w
        state *= 0.9
        out[t] = state
    return out


def scattered(x, w):
    out = np.zeros((3, x.shape[1]), np.float32)
    np.add.at(out, np.arange(len(x)) % 3, x)
    out[:, ::2] *= w[::2]
    out[out > 1e3] = 0
    return out.T.reshape(-1), x.argmax(-1)


def rotary(x, w):
    angles = np.outer(np.arange(len(x), dtype=np.float32), w)
    return np.concatenate([x * np.cos(angles), x * np.sin(angles)], -1).astype(x.dtype)


def by_numbers(x, w):
    return x[: (w > 0).sum()] / float(np.abs(x).max()) if x.max() > 0 else w


REFERENCES = [
    *(rms_norm, scan, scattered, rotary, by_numbers),
    lambda x, w: special.softmax(x * w, axis=-1),
    lambda x, w: np.einsum("ij,kj->ik", x, np.tanh(x * w)),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("reference", REFERENCES)
def test_a_reference_passes_as_its_own_kernel_and_fails_on_other_input(reference, dtype):
    def wrong(x, w):
        x = x.copy()
        x[0, 0] *= 1.05 if dtype == np.float16 else 1.001
        return reference(x, w)

    args = (normal(8, 16, dtype=dtype), normal(16, dtype=dtype))
    check_kernel(reference, reference, args)
    with pytest.raises(AssertionError, match="elements are off"):
        check_kernel(wrong, reference, args)


def test_a_kernel_may_round_where_the_reference_does_and_nowhere_else():
    def late(x, w):
        return rms_norm(x.astype(np.float32), w).astype(x.dtype) + w

    def early(x, w):
        return rms_norm(x, w) + w

    args = (normal(64, 64, dtype=np.float16), normal(64, dtype=np.float16))
    check_kernel(late, early, args)
    with pytest.raises(AssertionError, match="half_intermediates"):
        check_kernel(
            lambda x, w: x * w + w, lambda x, w: (x * w.astype("f4") + w).astype("f2"), args
        )


def test_the_reference_sees_the_real_dtype_and_computes_in_double():
    x = normal(50, dtype=np.float16)
    check_kernel(lambda x: x * 2.0**-10, lambda x: x * np.finfo(x.dtype).eps, (x,))
    # In float16 the reference itself would give multiples of 0.5.
    check_kernel(lambda x: x, lambda x: (x + 1000) - 1000, (x * 64,))


def test_a_quantiser_is_followed_exactly():
    def quantised(x, rounded=np.rint):
        return rounded(x / (np.abs(x).max() / 127)).astype(np.int8)

    check_kernel(quantised, quantised, (normal(99),))
    with pytest.raises(AssertionError, match="must be exact"):
        check_kernel(lambda x: quantised(x, np.floor), quantised, (normal(99),))


def test_strides_scalars_and_changes_in_place():
    def axpy(a, x, y):
        assert np.isscalar(a) or a.ndim == 0
        y += a * x

    def kernel(a, x, y):
        assert x.strides == (-4,) and y.strides == (8,) and isinstance(a, np.float32)
        axpy(a, x, y)

    args = (np.float32(0.3), normal(9)[::-1], normal(18)[::2])
    check_kernel(kernel, axpy, args)
    np.testing.assert_array_equal(args[2], normal(18)[::2])
    with pytest.raises(AssertionError, match=r"^y: 9 of 9"):
        check_kernel(lambda a, x, y: None, axpy, args)


@pytest.mark.parametrize(
    ("reference", "options", "words"),
    [
        (lambda x: x * (np.random.rand(4) > 0.5) + np.random.rand(), {}, "dropout's mask"),
        (lambda x: np.fft.fft(x), {}, r"(?s)np.fft.fft.*test_numpy_references.py:\d+"),
        (lambda x: x.view(np.int32), {}, r"(?s)ndarray.view.*test_numpy_references.py:\d+"),
        (lambda x: x, {"gradients": True}, "needs autodiff, which numpy does not have"),
    ],
)
def test_refusals(reference, options, words):
    with pytest.raises(ValueError, match=words):
        check_kernel(reference, reference, (normal(4),), **options)


def test_cupys_arrays_and_functions_count_as_numpys(monkeypatch):
    use_fake_cupy(monkeypatch)
    with cupy_forgotten():
        import cupy

        def reference(x):
            return cupy.tanh(x) + cupy.arange(x.shape[-1], dtype=x.dtype)

        x = cupy.asarray(normal(3, 4))
        check_kernel(reference, reference, (x,))
        with pytest.raises(AssertionError, match="elements are off"):
            check_kernel(lambda x: reference(x * 1.001), reference, (x,))
        with pytest.raises(AssertionError, match="should be on cupy-cuda"):
            check_kernel(lambda x: reference(x).get(), reference, (x,))
