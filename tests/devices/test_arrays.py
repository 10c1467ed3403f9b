from fractions import Fraction

import array_api_compat
import ml_dtypes
import numpy as np
import pytest
import torch
from support.devices import assumed
from support.fakes import cupy_forgotten, use_fake_cupy

from pytest_devmatrix.core.dtypes import DTYPES
from pytest_devmatrix.devices import to_host

DEVICES = ["numpy-cpu", "torch-cpu", "jax-cpu", "strict-cpu", "cupy-cuda"]


@pytest.fixture(autouse=True)
def _fake_gpu(monkeypatch):
    use_fake_cupy(monkeypatch)
    with cupy_forgotten():
        yield


@pytest.fixture(params=DEVICES, name="on")
def _on(request):
    return assumed(request.param)


def test_every_dtype_of_a_device_makes_the_round_trip(on):
    for name in on.info.dtypes:
        x = on.asarray([[1, 0], [0, 1]], name)
        assert x.dtype == on.dtype(name)
        assert str(on.dtype(name)).rpartition(".")[2] == name
        assert on.asarray([1], on.dtype(name)).dtype == x.dtype
        for back in (on.to_numpy(x), to_host(x)):
            assert (type(back), back.dtype.name) == (np.ndarray, name)
            assert back.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "host",
    [
        np.arange(6.0).reshape(2, 3)[::-1, ::-1],
        np.broadcast_to(np.float32(2), (2, 2)),
        np.arange(3, dtype=">f8"),
        np.zeros((0, 3), "complex64"),
        np.array(1 + 2**-40),
        np.float32(1.5),
        [[1, 2], [3, 2**40]],
        2.5j,
    ],
    ids=["reversed", "broadcast", "big-endian", "empty", "0-d", "scalar", "list", "number"],
)
def test_any_host_value_arrives_with_its_shape_and_dtype(on, host):
    expected = np.asarray(host)
    with on.with_64_bits():
        back = on.to_numpy(on.asarray(host))
    assert (back.shape, back.dtype.name) == (expected.shape, expected.dtype.name)
    assert back.tolist() == expected.tolist()


def test_neither_direction_shares_memory(on):
    host = np.ones(1024)
    x = on.asarray(host)
    host[:] = 2
    on.to_numpy(x)[:] = 3
    assert set(on.to_numpy(x)) == {1}


def test_a_device_holds_its_own_arrays_and_can_copy_the_others(on):
    for other in map(assumed, DEVICES):
        x = other.asarray([1.0, 2.0])
        assert on.holds(x) == (other.name == on.name)
        assert on.to_numpy(on.asarray(x, "float32")).tolist() == [1, 2]
    assert not on.holds([1.0])


def test_xp_and_native_are_what_array_api_compat_finds(on):
    x = on.asarray([1.0])
    assert on.xp is array_api_compat.array_namespace(x)
    assert on.native == array_api_compat.device(x)
    assert on.holds(on.xp.zeros(2, device=on.native))


def test_strict_refuses_hidden_trips_to_the_host():
    strict = assumed("strict-cpu")
    x = strict.asarray([1.0])
    with pytest.raises((RuntimeError, TypeError, BufferError)):
        np.asarray(x)
    assert not strict.holds(strict.xp.asarray([1.0]))
    assert strict.xp.zeros(1, device=strict.native).dtype == strict.xp.float64


@pytest.mark.parametrize(("name", "bits"), [("bfloat16", 8), ("float16", 11), ("float32", 24)])
@pytest.mark.parametrize("where", ["numpy-cpu", "torch-cpu", "jax-cpu"])
def test_doubles_are_rounded_once_to_the_nearest(where, name, bits):
    step = 2.0 ** (1 - bits)
    ties = 1 + (np.arange(40) + 0.5) * step
    values = np.concatenate([ties, ties + 2**-45, ties - 2**-45, -ties - 2**-45, -ties + 2**-45])
    nearest = [float(round(Fraction(value) / Fraction(step))) * step for value in values]
    on = assumed(where)
    assert on.to_numpy(on.asarray(values, name)).astype(float).tolist() == nearest


def test_bfloat16_keeps_the_special_values():
    values = [np.inf, -np.inf, np.nan, 1e300, -1e300, 1e-300, -0.0, 2.0**-133]
    back = assumed("numpy-cpu").asarray(values, "bfloat16").astype(float)
    np.testing.assert_equal(
        list(back), [np.inf, -np.inf, np.nan, np.inf, -np.inf, 0.0, -0.0, 2.0**-133]
    )
    assert assumed("numpy-cpu").asarray(1 + 2**-8 + 2**-40, "bfloat16") == 1 + 2**-7


def test_bfloat16_widens_to_any_dtype(on):
    host = np.array([1.5, -3], ml_dtypes.bfloat16)
    assert on.to_numpy(on.asarray(host, "complex64")).tolist() == [1.5, -3]


def test_another_librarys_dtype_will_do():
    assert assumed("torch-cpu").asarray([1], np.dtype(ml_dtypes.bfloat16)).dtype == torch.bfloat16
    assert assumed("numpy-cpu").asarray([1], torch.bfloat16).dtype == ml_dtypes.bfloat16


def test_tensors_with_lazy_bits_or_gradients_are_read():
    z = torch.tensor([1 + 2j], requires_grad=True)
    assert to_host(z.conj()).tolist() == [1 - 2j]
    assert z.conj().imag.is_neg()
    assert to_host(z.conj().imag).tolist() == [-2]
    half = torch.arange(4, dtype=torch.bfloat16, requires_grad=True).reshape(2, 2).T
    assert to_host(half).tolist() == [[0, 2], [1, 3]]
    assert to_host(torch.eye(2).to_sparse()).tolist() == [[1, 0], [0, 1]]


def test_a_tensor_owns_its_memory():
    assert assumed("torch-cpu").asarray([1.0]).resize_(100).shape == (100,)


def test_an_array_that_refuses_an_implicit_copy_is_read_through_dlpack():
    class Guarded:
        def __array__(self, dtype=None, copy=None):
            raise TypeError("no implicit copies")

        def __dlpack__(self, **options):
            return np.arange(2).__dlpack__(**options)

    assert to_host(Guarded()).tolist() == [0, 1]


def test_an_unreadable_array_says_what_it_needs():
    class Opaque:
        shape = (2,)

    with pytest.raises(TypeError, match=r"cannot read a Opaque back.*to_numpy\(\)"):
        to_host(Opaque())


@pytest.mark.parametrize(
    ("host", "dtype", "message"),
    [
        ([1.0], "bfloat16", "strict-cpu has no dtype bfloat16; it has bool, int8"),
        (np.ones(1, "float16"), None, "strict-cpu has no dtype float16"),
        ([1.0], "flaot32", "unknown dtype 'flaot32'; did you mean 'float32'"),
        (["a"], None, "cannot make an array of numbers from a list"),
    ],
)
def test_a_dtype_that_cannot_be_had_is_named(host, dtype, message):
    with pytest.raises(TypeError, match=message):
        assumed("strict-cpu").asarray(host, dtype)


def test_without_doubles_python_floats_are_single_but_arrays_are_never_narrowed():
    on = assumed("torch-cpu", has_fp64=False)
    assert on.asarray([1.0]).dtype == torch.float32
    with pytest.raises(TypeError, match="has no dtype float64"):
        on.asarray(np.ones(1))


def test_numpy_has_every_dtype():
    assert assumed("numpy-cpu").info.dtypes == set(DTYPES)
