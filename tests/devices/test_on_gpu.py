"""Checks of real accelerators. They are skipped where there is none."""

import functools
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support.devices import probed
from support.precisions import (
    BATCHES,
    assert_long_half_sums_are_rounded_once,
    assert_tf32_follows_the_cell,
)

import reference_ops as ops
from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.core.device import BUILTIN_PLATFORMS
from pytest_devmatrix.devices import Device, by_name

DRIVERS = ["/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/dri", "/dev/accel0", "/dev/vfio/0"]
pytestmark = pytest.mark.skipif(
    not (
        sys.platform == "darwin"
        or shutil.which("nvidia-smi")
        or any(Path(driver).exists() for driver in DRIVERS)
    ),
    reason="no accelerator's driver is installed",
)


@functools.cache
def inventory():
    return probed("gpu")


@pytest.fixture(params=[name for name, where in BUILTIN_PLATFORMS.items() if where != ("cpu",)])
def gpu(request):
    for info in inventory().devices:
        if info.backend == request.param:
            return Device(by_name(builtin_backends())[info.backend], info)
    pytest.skip(f"{request.param} has no working accelerator")


def test_no_installed_library_is_broken():
    assert [absent for absent in inventory().absent if absent.why.startswith("broken")] == []


def test_the_vendors_facts_are_set(gpu):
    expected = {"cuda": {"arch", "compute", "cuda"}, "rocm": {"arch", "rocm"}}
    assert {"version", "count", *expected.get(gpu.platform, ())} <= set(gpu.facts)


def test_every_dtype_makes_the_round_trip(gpu):
    for name in gpu.info.dtypes:
        x = gpu.asarray([1, 0], name)
        back = gpu.to_numpy(x)
        assert (gpu.holds(x), back.dtype.name, back.tolist()) == (True, name, [1, 0])


def test_new_arrays_land_on_the_gpu_which_stays_healthy(gpu):
    with gpu.activated():
        assert gpu.holds(gpu.xp.zeros(3))
    gpu.check()


@pytest.mark.parametrize("batch", BATCHES)
def test_tf32_is_used_when_it_is_asked_for_and_only_then(gpu, batch):
    if os.environ.get("NVIDIA_TF32_OVERRIDE") == "0":
        pytest.skip("NVIDIA_TF32_OVERRIDE switches TF32 off")
    assert_tf32_follows_the_cell(gpu, batch)


def test_16_bit_products_are_added_up_in_float32(gpu):
    if gpu.platform != "cuda" or gpu.backend not in ("cupy", "torch"):
        pytest.skip("the library has no such switch")
    assert_long_half_sums_are_rounded_once(gpu)


def test_a_reference_op_gives_numpys_result_in_every_mode(gpu):
    host = np.random.default_rng(0).normal(size=(2, 3, 6, 6)).astype("float32")
    for mode in gpu.info.modes:
        with gpu.activated():
            result = gpu.wrap(lambda x: x * 2, mode)(ops.max_pool(gpu.asarray(host), 2))
        np.testing.assert_array_equal(gpu.to_numpy(result), ops.max_pool(host, 2) * 2)
