"""The MLX backend. Its GPUs are faked: the real library is told that its CPU is one."""

import json
import re

import numpy as np
import pytest
import yaml

import reference_ops
from pytest_devmatrix import Device, assert_close
from pytest_devmatrix.backends.mlx import BACKEND
from pytest_devmatrix.devices import assume, rule_files
from pytest_devmatrix.devices.host import numpy_dtype, plain_host_array
from pytest_devmatrix.devices.probe_child import examine

mx = pytest.importorskip("mlx.core")

# The keys are those of MLX's device_info.cpp for each platform.
GPUS = {
    "metal": {"device_name": "Apple M2", "architecture": "applegpu_g14g", "memory_size": 2**34},
    "cuda": {
        "device_name": "NVIDIA H100",
        "architecture": "sm_90",
        "compute_capability_major": 9,
        "compute_capability_minor": 0,
    },
}


@pytest.fixture
def fake_gpu(monkeypatch):
    def install(platform, count=1, neural=False):
        for name in GPUS:
            monkeypatch.setattr(getattr(mx, name), "is_available", lambda n=name: n == platform)
        monkeypatch.setattr(mx.metal, "is_nax_available", lambda: neural)
        monkeypatch.setattr(mx, "gpu", mx.cpu)
        monkeypatch.setattr(mx, "device_count", lambda kind: count)
        monkeypatch.setattr(mx, "device_info", lambda device: GPUS[platform])

    return install


def probed():
    return {found.platform: found for found in examine(BACKEND(), BACKEND().platforms)}


def device_on(platform):
    backend = BACKEND()
    return Device(backend, assume([backend], {"backend": "mlx", **probed()[platform].facts}))


def test_a_cuda_gpu_has_its_facts_and_no_doubles(fake_gpu):
    fake_gpu("cuda", count=2)
    device = device_on("cuda")
    expected = {"count": 2, "model": "NVIDIA H100", "arch": "sm_90", "compute": "9.0"}
    assert device.facts.items() >= expected.items()
    assert device.info.precisions == {"ieee", "tf32"}
    assert device_on("cpu").info.dtypes - device.info.dtypes == {"float64"}
    assert (probed()["metal"].facts, probed()["metal"].why) == (None, None)


@pytest.mark.parametrize("neural", [False, True])
def test_an_apple_gpu_has_tf32_only_with_neural_accelerators(fake_gpu, neural):
    fake_gpu("metal", neural=neural)
    device = device_on("metal")
    assert (device.facts["model"], device.facts["arch"]) == ("Apple M2", "applegpu_g14g")
    assert ("tf32" in device.info.precisions) == neural


@pytest.mark.parametrize("platform", GPUS)
def test_a_gpu_build_with_no_gpu_keeps_its_cpu(fake_gpu, platform):
    fake_gpu(platform, count=0)
    assert probed()[platform].why == "no device"
    assert probed()["cpu"].facts["version"] == mx.__version__


def test_a_release_with_no_tf32_switch_says_so(fake_gpu, monkeypatch):
    fake_gpu("cuda")
    monkeypatch.delattr(mx, "config")
    assert "cannot switch TF32 off" in probed()["cuda"].why


def test_tf32_is_off_in_a_cell_unless_it_is_asked_for(fake_gpu):
    fake_gpu("cuda")
    device, seen = device_on("cuda"), []
    for precision in ("tf32", "ieee"):
        with device.activated(precision):
            seen.append(mx.config.get("MLX_ENABLE_TF32", 1))
    assert [*seen, mx.config.get("MLX_ENABLE_TF32", 1)] == [1, 0, 1]


@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_dtype_comes_back_with_the_same_bits(shape):
    device = device_on("cpu")
    for name in device.info.dtypes:
        host = np.full(shape, 7 / 3).astype(numpy_dtype(name))
        with device.activated():
            back = device.to_numpy(device.asarray(host))
        assert (back.dtype, back.shape, back.tobytes()) == (host.dtype, shape, host.tobytes())


def test_assert_close_reads_bfloat16():
    device = device_on("cpu")
    assert_close(device.asarray([1.0, 2.0], "bfloat16"), np.array([1.0, 2.0]))
    with pytest.raises(AssertionError, match="1 of 2"):
        assert_close(device.asarray([1.0, 3.0], "bfloat16"), np.array([1.0, 2.0]))


def test_an_error_that_waits_for_the_result_is_raised_when_it_is_read():
    device = device_on("cpu")
    with device.activated():
        x = mx.linalg.solve_triangular(mx.zeros((2, 2)), mx.ones((2, 2)))
        with pytest.raises(RuntimeError, match="inversion failed"):
            device.to_numpy(x)


@pytest.mark.parametrize(("mode", "calls"), [("eager", 3), ("jit", 2), ("recompute", 4)])
def test_jit_reuses_its_trace_and_recompute_runs_again_for_the_gradient(mode, calls):
    device, seen = device_on("cpu"), []

    def square(x):
        seen.append(x)
        return x @ x

    with device.activated():
        wrapped = device.wrap(square, mode)
        x, one = device.asarray([[3.0]], "float32"), device.asarray([[1.0]], "float32")
        assert [wrapped(x).item(), wrapped(one).item()] == [9, 1]
        assert device.member("vjp")(wrapped)(one, x)[0].item() == 6
    assert len(seen) == calls


def test_a_reference_op_says_why_it_cannot_take_these_arrays():
    with pytest.raises(TypeError, match="convert them to NumPy"):
        reference_ops.conv(mx.ones((1, 1, 4)), mx.ones((1, 1, 2)))


def test_a_run_uses_it_only_where_it_is_named(pytester):
    pytester.makepyfile(
        """
        import pytest

        @pytest.mark.devmatrix(device="cpu")
        def test_any(device): pass

        @pytest.mark.devmatrix(device="mlx-cpu", dtype="bfloat16")
        def test_named(device, xp, dtype):
            assert xp.sum(device.asarray([1, 2], dtype)).dtype == xp.bfloat16
        """
    )
    pytester.makeconftest(
        """
        from pytest_devmatrix import Backend

        def pytest_devmatrix_backends():
            absent = lambda name: type("Absent", (Backend,), dict(name=name, probe=list))()
            return [absent(name) for name in ("torch", "jax", "cupy", "strict")]
        """
    )
    result = pytester.runpytest("-p", "devmatrix", "-v")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["*test_any?numpy-cpu? P*", "*test_named?mlx-cpu-bfloat16? P*"])


def test_a_gpu_skips_what_mlx_does_only_on_the_cpu(pytester):
    pytester.makefile(".yaml", devmatrix="devmatrix: 1\nprofiles: {mac: {device: mlx-metal}}")
    suite = ["--pyargs", "pytest_devmatrix.conformance.test_linalg", "--dm-assume=mac"]
    chosen = ["-k", "lu-native-forward-float32", "--dm-results=out.jsonl"]
    pytester.runpytest("-p", "devmatrix", *suite, *chosen)
    lines = map(json.loads, (pytester.path / "out.jsonl").read_text().splitlines())
    cells = [line for line in lines if line["kind"] == "cell"]
    assert cells
    assert all("builtin:mlx-gpu-linalg" in cell["rules"] for cell in cells)


@pytest.mark.parametrize(
    ("misses", "excused"),
    [
        (["is 69.6 times the bound", "is 1e+08 times the bound"], True),
        (["is 69.6 times the bound", "is 2.1e+14 times the bound"], False),
        (["is 69.6 times the bound", "NaN and infinities must be in the same places"], False),
    ],
)
def test_the_float64_rules_excuse_only_the_errors_of_float32(misses, excused):
    [path] = (path for path in rule_files(BACKEND()) if path.name == "rules.yaml")
    rules = yaml.safe_load(path.read_text(encoding="utf-8"))["rules"]
    single = [rule for rule in rules if re.search("float64-(attention|layer)", rule["id"])]
    report = "".join(f"d_x: 4 of 4 elements are off\n  {miss}\n" for miss in misses)
    assert [bool(re.search(rule["match"], report)) for rule in single] == [excused] * 3


def test_bfloat16_is_read_where_no_device_is_in_use():
    host = plain_host_array(mx.array([1 / 3, 2.0**-130], mx.bfloat16))
    assert host.dtype.name == "bfloat16" and host.tolist() == [171 / 512, 2.0**-130]


@pytest.mark.parametrize("mode", ["jit", "recompute"])
def test_a_wrapped_modules_parameters_are_not_constants(mode):
    from mlx import nn

    layer, x = nn.Linear(2, 1, bias=False), mx.array([[1.0, 2.0]])
    wrapped = device_on("cpu").wrap(layer, mode)
    wrapped(x)
    layer.weight = mx.array([[3.0, 4.0]])
    assert_close(wrapped(x), [[11]])
    _, gradients = nn.value_and_grad(layer, lambda: wrapped(x).sum())()
    assert_close(gradients, {"weight": [[1, 2]]})
