"""TensorFlow's GPU paths, on fakes. None of this has run on a GPU."""

import ctypes
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.devices import assumed, names, probed, reasons
from support.fakes import FAKES
from support.matrices import cell, device, ids

from pytest_devmatrix.backends.tensorflow import gpu_facts
from pytest_devmatrix.core.facts import LIBRARY_FACTS
from pytest_devmatrix.devices import versions
from pytest_devmatrix.matrix import load


@pytest.fixture
def probe(monkeypatch):
    def on(machine):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setenv("TF_FORCE_GPU_ALLOW_GROWTH", "false")
        monkeypatch.setenv("FAKE_TENSORFLOW", machine)
        monkeypatch.syspath_prepend(FAKES / "other_libraries")
        return probed("tensorflow")

    return on


def test_a_cuda_build_has_its_facts_and_tf32(probe):
    cpu, gpu = probe("cuda").devices
    expected = {"arch": "sm_90", "compute": "9.0", "cuda": "12.5", "count": 2}
    assert gpu.name == "tensorflow-cuda" and gpu.facts.items() >= expected.items()
    assert ("tf32" in cpu.precisions, "tf32" in gpu.precisions) == (False, True)


@pytest.mark.parametrize("is_on", [False, True])
def test_onednn_is_a_fact_of_the_cpu_alone(probe, monkeypatch, is_on):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", str(int(is_on)))
    cpu, gpu = probe("cuda").devices
    assert cpu.facts["onednn"] is is_on and "onednn" not in gpu.facts


def test_a_rocm_build_is_not_taken_for_cuda(probe):
    found = probe("rocm")
    assert names(found) == ["tensorflow-cpu", "tensorflow-rocm"]
    assert found.devices[1].facts["model"] == "AMD Instinct MI300X"
    assert "compute" not in found.devices[1].facts


@pytest.mark.parametrize(
    ("machine", "name", "why"),
    [
        ("cuda-no-gpu", "tensorflow-cuda", "no device"),
        ("cuda-soft", "tensorflow-cuda", "not on /device:GPU:0"),
        ("cuda-full", "tensorflow-gpu", "out of memory"),
    ],
)
def test_a_gpu_that_cannot_be_used_leaves_the_cpu(probe, machine, name, why):
    found = probe(machine)
    assert names(found) == ["tensorflow-cpu"]
    assert why in reasons(found)[name]


def fills(*values):
    """A C function that writes `values` through its last arguments, and succeeds."""

    def function(*arguments):
        for pointer, value in zip(arguments[-len(values) :], values, strict=True):
            pointer.contents.value = value
        return 0

    return function


def writes(text):
    return lambda buffer, size: setattr(buffer, "value", text) or 0


LIBRARIES = {
    "libcudnn.so.9": {"cudnnGetVersion": lambda: 91002},
    "libcufft.so.11": {"cufftGetProperty": lambda which, out: fills((11, 4, 1)[which])(out)},
    "libcublas.so.12": {"cublasGetProperty": lambda which, out: 7},
    "libcublasLt.so.12": {},
    "libamdhip64.so.7.1.70100": {"hipRuntimeGetVersion": fills(70125424)},
    "libMIOpen.so.1.0": {"miopenGetVersion": fills(3, 5, 1)},
    "librocblas.so.5": {"rocblas_get_version_string": writes(b"5.1.0.2b1f3a-dirty")},
    "libhipsparse.so.4": {"hipsparseCreate": fills(1), "hipsparseGetVersion": fills(400100)},
}


@pytest.fixture
def facts_of(monkeypatch, tmp_path):
    lines = (f"7f00-7f10 r-xp 0 08:01 12    /my libs/{name}\n" for name in LIBRARIES)
    (tmp_path / "maps").write_text("".join(lines))
    monkeypatch.setattr(versions, "_MEMORY_MAP", tmp_path / "maps")
    monkeypatch.setattr(gpu_facts, "_AMD_NODES", tmp_path)
    monkeypatch.setattr(gpu_facts, "driver_version", lambda platform: "1.0")
    monkeypatch.setattr(ctypes, "CDLL", lambda path: SimpleNamespace(**LIBRARIES[Path(path).name]))
    monkeypatch.setenv("ROCM_HOME", str(tmp_path))
    tf = SimpleNamespace(
        config=SimpleNamespace(experimental=SimpleNamespace(get_device_details=lambda gpu: {})),
        sysconfig=SimpleNamespace(get_build_info=dict),
    )

    def facts(platform, targets=()):
        for node, target in enumerate(targets):
            (tmp_path / str(node)).mkdir()
            (tmp_path / f"{node}/properties").write_text(f"x 1\ngfx_target_version {target}\n")
        found = gpu_facts.gpu_facts(tf, platform, ["GPU:0"])
        return {name: value for name, value in found.items() if value and name != "count"}

    return facts


def test_the_loaded_libraries_tell_their_versions_and_one_that_fails_has_none(facts_of):
    assert facts_of("cuda") == {"driver": "1.0", "cudnn": "9.10.2", "cufft": "11.4.1"}
    assert facts_of("rocm") == {
        **dict.fromkeys(("hip", "rocm"), "7.1.25424"),
        "driver": "1.0",
        "miopen": "3.5.1",
        "rocblas": "5.1.0",
        "hipsparse": "4.1.0",
    }


@pytest.mark.parametrize(
    ("has_wheel", "status", "expected"),
    [
        (True, 0, "has not loaded libcusolver, libcusparse"),
        (True, 100, "NoDeviceError"),
        (False, 0, "NoDeviceError"),
    ],
)
def test_a_gpu_that_tensorflow_was_installed_for_but_passes_over_is_broken(
    facts_of, monkeypatch, has_wheel, status, expected
):
    monkeypatch.setitem(LIBRARIES, "libcuda.so.1", {"cuInit": lambda flags: status})
    monkeypatch.setattr(gpu_facts, "installed_version", {"nvidia-cudnn-cu12": has_wheel}.get)
    tf = SimpleNamespace(sysconfig=SimpleNamespace(get_build_info=lambda: {"cuda_version": "12.5"}))
    assert expected in repr(gpu_facts.why_no_gpu(tf, "cuda"))


def test_a_current_rocm_is_read_though_tensorflow_has_loaded_only_hip(
    facts_of, monkeypatch, tmp_path
):
    home, hip = tmp_path / "core-10.1", "libamdhip64.so.7.16.26332-83e9908b71"
    monkeypatch.setitem(LIBRARIES, hip, {"hipRuntimeGetVersion": fills(71626332)})
    for path in (home / "lib" / hip, home / "lib/librocblas.so.5", home / ".info/version"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("10.1.2\n")
    (tmp_path / "maps").write_text(f"7f00-7f10 r-xp 0 08:01 12    {home}/lib/{hip}\n")
    expected = {"driver": "1.0", "hip": "7.16.26332", "rocm": "10.1.2", "rocblas": "5.1.0"}
    assert facts_of("rocm") == expected


def test_a_rocm_that_pip_installed_has_the_version_of_its_wheel(facts_of, monkeypatch, tmp_path):
    line = "7f00-7f10 r-xp 0 08:01 12    /env/_rocm_sdk_core/lib/libamdhip64.so.7.1.70100\n"
    (tmp_path / "maps").write_text(line)
    (tmp_path / "rocm_sdk_core-1.dist-info").mkdir()
    (tmp_path / "rocm_sdk_core-1.dist-info/METADATA").write_text("Version: 10.2.0a20261201\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert facts_of("rocm")["rocm"] == "10.2.0"


@pytest.mark.parametrize(
    ("targets", "arch"),
    [([0, 90402, 90402], "gfx942"), ([0, 90010], "gfx90a"), ([90402, 110000], None), ([0], None)],
)
def test_an_amd_architecture_is_known_if_the_gpus_are_alike(facts_of, targets, arch):
    assert facts_of("rocm", targets).get("arch") == arch


@pytest.fixture(scope="module")
def matrix():
    return load(["builtin:rocm"], root=Path())


@pytest.mark.parametrize("backend", ["torch", "jax", "tensorflow"])
@pytest.mark.parametrize(("card", "library"), [("h100", "cudnn"), ("mi300", "miopen")])
def test_each_library_has_a_profile_for_each_card(matrix, backend, card, library):
    profile, cupys = matrix.profiles[f"{card}-{backend}"], matrix.profiles[card]
    assert profile.device == cupys.device.replace("cupy", backend)
    assert profile.facts["arch"] == cupys.facts["arch"]
    assert profile.facts.keys() & LIBRARY_FACTS == cupys.facts.keys() & LIBRARY_FACTS | {library}
    assert "tf32" in assumed(profile.device, **profile.facts).info.precisions


@pytest.mark.parametrize(
    ("rule", "is_closed", "subject"),
    [
        ("complex-blas", True, {"op": "matmul", "dtype": "complex64"}),
        ("pool-5d", True, {"op": "max_pool", "ndim": 5}),
        ("rnn-masking", True, {"op": "lstm", "needs": ["rnn_masking"]}),
        ("float64-conv", False, {"op": "conv", "dtype": "float64"}),
        ("float64-rnn", False, {"op": "gru", "dtype": "float64"}),
        ("non-hermitian-irfft", False, {"op": "irfft", "needs": ["non_hermitian_irfft"]}),
    ],
)
def test_the_rocm_gaps_hold_for_tensorflow(matrix, rule, is_closed, subject):
    def holds(rocm):
        on = device("tensorflow-rocm", rocm=rocm)
        return f"builtin:rocm-{rule}" in ids(matrix.verdict(cell(on=on, impl="native", **subject)))

    assert holds("2.6")
    assert holds("7.1") is not is_closed
