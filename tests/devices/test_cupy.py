"""The CuPy backend on fake machines, and the fake against the real wheel."""

import json
import os
import subprocess
import sys
from importlib import import_module
from string import Template

import numpy as np
import pytest
from support.devices import assumed, probed, reasons
from support.fakes import WHEEL, cupy_forgotten, use_fake_cupy
from support.precisions import (
    BATCHES,
    assert_long_half_sums_are_rounded_once,
    assert_tf32_follows_the_cell,
)

import reference_ops as ops
from pytest_devmatrix.backends.scripting import script_source
from pytest_devmatrix.devices.library import settings_restored

needs_wheel = pytest.mark.skipif(
    sys.platform != "linux" or not WHEEL.is_dir(), reason=f"needs Linux, and CuPy in {WHEEL}"
)
on_cuda = pytest.mark.parametrize("gpu", ["cuda"], indirect=True)


@pytest.fixture(params=["cuda", "rocm"])
def gpu(request, monkeypatch):
    use_fake_cupy(monkeypatch, request.param)
    with cupy_forgotten():
        yield assumed(
            f"cupy-{request.param}", arch={"cuda": "sm_90", "rocm": "gfx942"}[request.param]
        )


@pytest.fixture
def cupy(gpu):
    return import_module("cupy")


def uses_tf32(gpu):
    x = gpu.asarray([[1 + 2**-20]], "float32")
    return gpu.to_numpy(x @ x)[0, 0] == 1


def test_cupy_is_loaded_only_when_it_is_needed(gpu):
    assert (gpu.dtype("float32"), gpu.is_loaded) == (np.float32, False)
    gpu.warm_up()
    assert gpu.is_loaded


def test_the_fakes_arrays_refuse_hidden_trips_to_the_host(gpu):
    x = gpu.asarray([1.0])
    for trip in (np.asarray, lambda x: x + np.ones(1), lambda x: np.ones(1) + x):
        with pytest.raises(TypeError):
            trip(x)


def test_a_cell_runs_on_the_first_gpu_whichever_was_current(gpu, cupy):
    cupy.cuda.Device(1).use()
    assert not gpu.holds(cupy.zeros(1))
    assert gpu.holds(gpu.asarray([1.0]))
    with gpu.activated():
        assert gpu.holds(cupy.zeros(1))
    assert cupy.cuda.runtime.getDevice() == 1


@on_cuda
@pytest.mark.parametrize("asked", [False, True])
def test_tf32_follows_the_cell_and_then_the_environment_again(gpu, monkeypatch, asked):
    monkeypatch.setenv("CUPY_TF32", str(int(asked)))
    for precision in ("ieee", "tf32"):
        with gpu.activated(precision):
            assert uses_tf32(gpu) == (precision == "tf32")
        assert uses_tf32(gpu) == asked


@on_cuda
@pytest.mark.parametrize("batch", BATCHES)
def test_tf32_reaches_single_and_batched_products(gpu, batch):
    assert_tf32_follows_the_cell(gpu, batch)


@on_cuda
def test_a_tf32_switch_that_does_nothing_is_noticed(gpu, cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda.cublas, "setMathMode", lambda handle, mode: None)
    with pytest.raises(AssertionError, match="tf32 was asked for"):
        assert_tf32_follows_the_cell(gpu, BATCHES[-1])


def test_16_bit_products_are_added_up_in_float32_and_the_mode_is_put_back(gpu, cupy):
    cupy.fake.math_mode = 2
    assert_long_half_sums_are_rounded_once(gpu)
    assert cupy.fake.math_mode == 2


@on_cuda
def test_a_kernel_that_needs_no_cublas_runs_without_it(gpu, cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda.device, "get_cublas_handle", lambda: import_module("libcublas"))
    with gpu.activated():
        assert gpu.to_numpy(gpu.asarray([1.0]) + 1) == 2


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
def test_a_saved_script_multiplies_as_its_cell_did(gpu, cupy, monkeypatch, precision):
    monkeypatch.setenv("CUPY_TF32", "0")
    exec(Template(script_source("cupy").setup).substitute(tf32=precision == "tf32"), {})
    in_script = uses_tf32(gpu), cupy.fake.math_mode
    if precision in gpu.info.precisions:
        with gpu.activated(precision):
            assert in_script == (uses_tf32(gpu), cupy.fake.math_mode)
    else:
        assert in_script == (False, 0)


def test_tf32_is_offered_only_where_cupy_reads_the_setting(gpu):
    assert ("tf32" in gpu.info.precisions) == (gpu.platform == "cuda")


@on_cuda
@pytest.mark.parametrize("asked", [False, True])
def test_without_its_private_switch_a_cell_never_runs_in_the_wrong_precision(
    gpu, cupy, monkeypatch, asked
):
    monkeypatch.setenv("CUPY_TF32", str(int(asked)))
    monkeypatch.delattr(cupy._core, "set_compute_type")
    right, wrong = ("tf32", "ieee") if asked else ("ieee", "tf32")
    with gpu.activated(right):
        assert uses_tf32(gpu) == asked
    with pytest.raises(RuntimeError, match=f"CUPY_TF32={int(not asked)}"), gpu.activated(wrong):
        pass


def test_cupys_global_settings_are_put_back(gpu, cupy):
    def state():
        return cupy.cuda.get_current_stream(), cupy.cuda.get_allocator(), cupyx.geterr()

    cupyx = import_module("cupyx")
    before = state()
    with settings_restored(gpu):
        cupy.cuda.Stream().use()
        cupy.cuda.set_allocator(print)
        cupyx.seterr(linalg="raise")
    assert state() == before


@on_cuda
def test_a_dead_gpu_fails_the_check_but_not_the_restoring(gpu, cupy):
    with gpu.activated("tf32"):
        cupy.fake.poison()
    assert (
        cupy._core.get_compute_type("float32") == cupy._core._routines_linalg.COMPUTE_TYPE_DEFAULT
    )
    for _ in range(2):
        with pytest.raises(RuntimeError, match="IllegalAddress"):
            gpu.check()


def test_freed_memory_can_be_given_back(gpu, cupy):
    gpu.member("release_memory")()
    assert cupy.fake.releases == 1


def test_an_asynchronous_error_is_raised_once(gpu, cupy):
    cupy.fake.fail_at_sync()
    with pytest.raises(RuntimeError, match="InvalidValue"):
        gpu.synchronize()
    gpu.check()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ops.conv(x, x[..., :2, :2]),
        lambda x: ops.max_pool(x, 2),
        lambda x: ops.irfft(ops.rfft(x)),
        lambda x: ops.lu(x)[0],
        lambda x: ops.logm(ops.expm(x / 4)),
    ],
    ids=["conv", "max_pool", "fft", "lu", "logm"],
)
def test_reference_ops_stay_on_the_gpu(gpu, call):
    host = np.random.default_rng(0).normal(size=(2, 2, 4, 4))
    with gpu.activated():
        result = call(gpu.asarray(host))
    assert gpu.holds(result)
    np.testing.assert_allclose(gpu.to_numpy(result), call(host), atol=1e-12)


def with_the_real_wheel(script, data=None):
    environment = {**os.environ, "PYTHONPATH": str(WHEEL), "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-c", f"import cupy, json, sys\n{script}"]
    return json.loads(
        subprocess.check_output(command, env=environment, input=json.dumps(data), text=True)
    )


@needs_wheel
def test_the_real_wheel_with_no_gpu_is_no_device(monkeypatch):
    monkeypatch.syspath_prepend(WHEEL)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert reasons(probed("cupy")) == {"cupy-cuda": "no device"}
    assert "cupy" not in sys.modules


@needs_wheel
def test_the_fake_has_no_name_that_the_real_wheel_lacks(monkeypatch):
    use_fake_cupy(monkeypatch)
    ours = {"fake", "on_device", "functools", "numpy", "os", "runtime", "import_module", "mocked"}
    parts = ["", ".ndarray", ".cuda", ".cuda.Device", ".cuda.runtime", "._core"]
    with cupy_forgotten():
        scope = {"cupy": import_module("cupy")}
        names = [
            f"cupy{part}.{name}"
            for part in [*parts, "._core._routines_linalg"]
            for name in dir(eval(f"cupy{part}", scope))
            if name not in {*ours, "cublas", "cusolver", "cufft"} and not name.startswith("_")
        ]
    script = """
from operator import attrgetter
def lacks(name):
    owner, _, last = name.rpartition(".")
    return not hasattr(attrgetter(owner)(sys.modules[__name__]), last)
core = cupy._core
core.set_compute_type(cupy.float32, core._routines_linalg.COMPUTE_TYPE_PEDANTIC)
shared = core.get_compute_type(cupy.complex64) == core._routines_linalg.COMPUTE_TYPE_PEDANTIC
print(json.dumps([list(filter(lacks, json.load(sys.stdin))), shared]))
"""
    assert "cupy._core._routines_linalg.COMPUTE_TYPE_TF32" in names
    missing, complex64_follows_float32 = with_the_real_wheel(
        script, [*names, "cupy.cuda.runtime.is_hip", "cupy.invented"]
    )
    assert missing == ["cupy.invented"]
    assert complex64_follows_float32
