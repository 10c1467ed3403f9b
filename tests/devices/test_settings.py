import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from unittest import mock

import array_api_strict
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from support.devices import assumed

from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.backends.torch.precision import float32_precision
from pytest_devmatrix.devices import Device, by_name
from pytest_devmatrix.devices.library import settings_restored

flags = torch.backends
NEW = [flags.cuda.matmul, flags.cudnn.conv, flags.cudnn.rnn]
OLD = [flags.cuda.matmul, flags.cudnn]


def with_tf32(name):
    device = assumed(name)
    info = replace(device.info, precisions=frozenset({"ieee", "tf32"}))
    return Device(by_name(builtin_backends())[device.backend], info)


def torch_state():
    def read(function):
        try:
            return function()
        except RuntimeError:
            return "mixed"

    new = [flag.fp32_precision for flag in (flags, flags.cudnn, flags.mkldnn.matmul, *NEW)]
    old = [read(lambda flag=flag: flag.allow_tf32) for flag in OLD]
    return new, old, read(torch.get_float32_matmul_precision)


@pytest.fixture(autouse=True)
def _torch_flags_do_not_leak():
    before = torch_state()
    with float32_precision(torch, "ieee"):
        flags.cudnn.allow_tf32 = True
        flags.cuda.matmul.fp32_precision = flags.mkldnn.matmul.fp32_precision = "none"
        yield
    assert torch_state() == before


CHOICES = {
    "nothing": lambda: None,
    "old-on": lambda: setattr(flags.cuda.matmul, "allow_tf32", True),
    "old-off": lambda: setattr(flags.cudnn, "allow_tf32", False),
    "medium": lambda: torch.set_float32_matmul_precision("medium"),
    "new-all": lambda: setattr(flags, "fp32_precision", "tf32"),
    "new-conv": lambda: setattr(flags.cudnn.conv, "fp32_precision", "ieee"),
    "new-matmul": lambda: setattr(flags.cuda.matmul, "fp32_precision", "tf32"),
}


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
@pytest.mark.parametrize("choices", list(itertools.combinations(CHOICES, 2)), ids="+".join)
def test_both_of_torchs_apis_agree_in_a_cell_and_are_put_back(choices, precision):
    for choice in choices:
        CHOICES[choice]()
    before = torch_state()
    with pytest.raises(KeyError), with_tf32("torch-cpu").activated(precision):
        assert [flag.fp32_precision for flag in NEW] == [precision] * 3
        assert [flag.allow_tf32 for flag in OLD] == [precision == "tf32"] * 2
        assert flags.mkldnn.matmul.fp32_precision == "ieee"
        assert (
            torch.get_float32_matmul_precision() == {"ieee": "highest", "tf32": "high"}[precision]
        )
        flags.cudnn.rnn.fp32_precision = "none"
        raise KeyError
    assert torch_state() == before


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
def test_torch_sums_16_bit_products_in_single_precision_inside_a_cell(request, precision):
    def state():
        names = [f"allow_{kind}_reduced_precision_reduction" for kind in ("fp16", "bf16")]
        return [getattr(flags.cuda.matmul, name) for name in (*names, "allow_fp16_accumulation")]

    flags.cuda.matmul.allow_fp16_accumulation = True
    request.addfinalizer(partial(setattr, flags.cuda.matmul, "allow_fp16_accumulation", False))
    with with_tf32("torch-cpu").activated(precision):
        assert state() == [False] * 3
    assert state() == [True] * 3


def test_a_default_device_set_under_the_cells_own_is_put_back():
    with torch.device("cpu"), settings_restored(assumed("torch-cpu")):
        torch.set_default_device("meta")
    assert torch.zeros(1).device.type == "cpu"


def test_a_torch_flag_that_was_inherited_still_is():
    flags.fp32_precision = "tf32"
    with assumed("torch-cpu").activated():
        pass
    flags.fp32_precision = "ieee"
    assert flags.cuda.matmul.fp32_precision == "ieee"


def test_torch_makes_new_tensors_on_the_cells_device():
    with torch.device("meta"):
        with assumed("torch-cpu").activated():
            assert torch.zeros(1).device.type == "cpu"
        assert torch.zeros(1).device.type == "meta"


def test_torch_selects_its_gpu_and_restores_what_it_can_when_that_dies(monkeypatch):
    select = mock.Mock(side_effect=[None, RuntimeError("illegal memory access")])
    monkeypatch.setattr(torch.cuda, "set_device", select)
    monkeypatch.setattr(torch.cuda, "current_device", mock.Mock(side_effect=[3, 0]))
    before = torch_state()
    with assumed("torch-rocm", arch="gfx942").activated("tf32"):
        assert torch.get_default_device() == torch.device("cuda:0")
    assert select.mock_calls == [mock.call(0), mock.call(3)]
    assert (torch_state(), torch.get_default_device().type) == (before, "cpu")


@pytest.mark.parametrize(("platform", "api"), [("rocm", "cuda"), ("xpu", "xpu"), ("mps", "mps")])
def test_torch_synchronises_through_the_platforms_api(monkeypatch, platform, api):
    wait = mock.Mock(side_effect=RuntimeError("device-side assert"))
    monkeypatch.setattr(getattr(torch, api), "synchronize", wait)
    with pytest.raises(RuntimeError, match="device-side assert"):
        assumed(f"torch-{platform}").check()


def jax_state():
    config = jax.config
    return jnp.zeros(1).dtype, config.jax_default_matmul_precision, config.jax_default_device


@pytest.mark.parametrize(("precision", "matmul"), [("ieee", "highest"), ("tf32", "tensorfloat32")])
def test_jax_has_a_cells_settings_in_every_thread_and_not_after(precision, matmul):
    device = with_tf32("jax-cpu")
    before = jax_state()
    with (
        pytest.raises(KeyError),
        device.activated(precision),
        device.with_64_bits(),
        ThreadPoolExecutor(1) as pool,
    ):
        assert jax_state() == pool.submit(jax_state).result() == ("float64", matmul, device.native)
        raise KeyError
    assert jax_state() == before == ("float32", None, None)


def test_a_jax_context_around_the_cell_is_overridden_and_kept():
    with jax.default_matmul_precision("bfloat16"):
        with assumed("jax-cpu").activated():
            assert jax_state()[1] == "highest"
        assert jax_state()[1] == "bfloat16"
    assert jax_state()[1] is None


def test_jax_waits_for_queued_work():
    device = assumed("jax-cpu")
    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 200, lambda _, y: jnp.sin(y @ y), x))
    result = slow(device.asarray([[0.5] * 128] * 128, "float32"))
    device.synchronize()
    assert result.is_ready()


@pytest.mark.parametrize(
    ("backend", "read", "write", "value"),
    [
        ("torch", torch.get_default_dtype, torch.set_default_dtype, torch.float64),
        ("torch", torch.get_default_device, torch.set_default_device, "meta"),
        ("torch", torch.is_grad_enabled, torch.set_grad_enabled, False),
        ("torch", torch.is_anomaly_enabled, torch.set_anomaly_enabled, True),
        ("torch", lambda: flags.cudnn.benchmark, partial(setattr, flags.cudnn, "benchmark"), True),
        ("torch", np.geterr, np.seterr, "raise"),
        ("numpy", np.geterr, np.seterr, "raise"),
        (
            "jax",
            lambda: jax.config.jax_numpy_rank_promotion,
            partial(jax.config.update, "jax_numpy_rank_promotion"),
            "raise",
        ),
        (
            "strict",
            array_api_strict.get_array_api_strict_flags,
            lambda on: array_api_strict.set_array_api_strict_flags(boolean_indexing=on),
            False,
        ),
    ],
)
def test_a_global_setting_is_put_back(backend, read, write, value):
    before = read()
    with pytest.raises(KeyError), settings_restored(assumed(f"{backend}-cpu")):
        write(value)
        assert read() != before
        raise KeyError
    assert read() == before


def test_a_precision_that_the_device_lacks_is_refused():
    with pytest.raises(ValueError, match="jax-cpu has no precision tf32; it has ieee"):
        assumed("jax-cpu").activated("tf32")
