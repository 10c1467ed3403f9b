import json
import platform
import subprocess
import sys
from importlib.metadata import version

import pytest
from support.devices import assumed, names, probed, reasons
from support.fakes import FAKES, use_fake_cupy

from pytest_devmatrix.core.dtypes import DTYPES, GROUPS
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.core.facts import LIBRARY_FACTS
from pytest_devmatrix.devices import Inventory
from pytest_devmatrix.results.codec import decode, encode


@pytest.fixture
def machine(monkeypatch):
    """Fake libraries, which only ``sys.path`` leads to."""

    def become(torch="cpu", jax="cpu", cupy="no-driver"):
        use_fake_cupy(monkeypatch, cupy)
        monkeypatch.delenv("PYTHONPATH")
        monkeypatch.delenv("JAX_PLATFORMS", raising=False)
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "true")
        monkeypatch.setenv("FAKE_TORCH", torch)
        monkeypatch.setenv("FAKE_JAX", jax)
        monkeypatch.syspath_prepend(FAKES / "other_libraries")

    return become


def own_facts(device):
    common = ("backend", "platform", "version", "os", "machine", "python", "model")
    common += LIBRARY_FACTS
    return {name: value for name, value in device.facts.items() if name not in common}


def test_the_real_libraries_are_found_and_none_is_imported():
    script = """
import json, sys
from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.devices import assume, discover
found = discover([b for b in builtin_backends() if not b.only_if_named], ["cpu"])
assume(builtin_backends(), {"backend": "cupy", "platform": "rocm"})
loaded = {"numpy", "torch", "jax", "cupy", "array_api_strict", "pytest"} & set(sys.modules)
loaded |= {b.module for b in builtin_backends()} & set(sys.modules)
print(json.dumps([found.to_json(), sorted(loaded)]))
"""
    data, loaded = json.loads(subprocess.check_output([sys.executable, "-Werror", "-c", script]))
    found = decode(data, Inventory)
    assert loaded == []
    assert names(found) == ["numpy-cpu", "torch-cpu", "jax-cpu", "strict-cpu"]
    libraries = ["numpy", "torch", "jax", "array-api-strict"]
    for device, library in zip(found.devices, libraries, strict=True):
        assert device.facts["version"].startswith(version(library))
        assert device.facts["python"] == platform.python_version()


@pytest.mark.parametrize(
    ("system", "processor", "expected"),
    [
        ("Darwin", "arm64", ("macos", "arm64")),
        ("Windows", "AMD64", ("windows", "x86_64")),
        ("Linux", "aarch64", ("linux", "arm64")),
    ],
)
def test_each_machine_has_one_spelling(monkeypatch, system, processor, expected):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: processor)
    facts = probed("numpy").devices[0].facts
    assert (facts["os"], facts["machine"]) == expected


HIP = {"hip": "7.1.25421", "rocm": "7.1.25421"}


@pytest.mark.parametrize(
    ("kind", "name", "facts", "tf32"),
    [
        (
            "cuda",
            "cupy-cuda",
            {"count": 2, "arch": "sm_90", "compute": "9.0", "cuda": "13.0"},
            True,
        ),
        ("t4", "cupy-cuda", {"count": 2, "arch": "sm_75", "compute": "7.5", "cuda": "13.0"}, False),
        ("rocm", "cupy-rocm", dict(count=2, arch="gfx942", **HIP), False),
        ("mi100", "cupy-rocm", dict(count=2, arch="gfx908", **HIP), False),
        (
            "cuda",
            "torch-cuda",
            {"count": 4, "arch": "sm_80", "compute": "8.0", "cuda": "12.8"},
            True,
        ),
        (
            "rocm",
            "torch-rocm",
            {"count": 4, "arch": "gfx90a", "hip": "7.16.26332", "rocm": "10.1.0"},
            False,
        ),
        (
            "old-rocm",
            "torch-rocm",
            {"count": 4, "arch": "gfx90a", "hip": "6.2.41133", "rocm": "6.2.41133"},
            False,
        ),
        ("mps", "torch-mps", {"count": 1}, False),
        ("xpu", "torch-xpu", {"count": 1, "has_fp64": False}, False),
        (
            "cuda",
            "jax-cuda",
            {"count": 8, "arch": "sm_100", "compute": "10.0", "cuda": "12.9"},
            True,
        ),
        ("rocm", "jax-rocm", dict(count=8, arch="gfx950", **HIP), True),
        ("tpu", "jax-tpu", {"count": 8}, False),
    ],
)
def test_an_accelerator_has_its_vendors_facts_and_no_others(machine, kind, name, facts, tf32):
    backend = name.partition("-")[0]
    machine(**{backend: kind})
    found = probed(backend)
    assert [device.name for device in found.devices if device.is_accelerator] == [name]
    assert found.absent == ()
    assert own_facts(found.devices[-1]) == facts
    assert ("tf32" in found.devices[-1].precisions) == tf32


@pytest.mark.parametrize("folder", [".info", "core/.info"])
def test_the_rocm_release_is_read_from_its_installation(machine, monkeypatch, tmp_path, folder):
    machine(cupy="rocm")
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "version").write_text("10.1.0-47\n")
    monkeypatch.setenv("ROCM_HOME", str(tmp_path))
    facts = probed("cupy").devices[0].facts
    assert (facts["rocm"], facts["hip"]) == ("10.1.0", "7.1.25421")


@pytest.mark.parametrize(
    ("kind", "name", "why"),
    [
        ("no-driver", "cupy-cuda", "no device"),
        ("old-driver", "cupy-cuda", "broken: CUDARuntimeError: cudaErrorInsufficientDriver"),
        ("no-nvrtc", "cupy-cuda", 'broken: RuntimeError: Failure finding "libnvrtc.so"'),
        ("wrong-sums", "cupy-cuda", "broken: RuntimeError: a small sum came back as [3.0,"),
        ("no-rocm", "cupy", "broken: ImportError: libamdhip64.so.7: cannot open"),
        ("segfault", "cupy", "broken: the probe was killed by SIGSEGV"),
        ("cuda-no-gpu", "torch-cuda", "no device"),
        ("cuda-old-driver", "torch-cuda", "broken: RuntimeError: CUDA initialization: The NVIDIA"),
        ("cuda-no-kernel", "torch-cuda", "broken: RuntimeError: CUDA error: no kernel image is"),
        ("cuda-segfault", "torch-cuda", "broken: the probe was killed by SIGSEGV: driver: bad"),
        ("cuda-no-gpu", "jax-cuda", "no device"),
        ("cuda-broken", "jax-gpu", "broken: RuntimeError: Unable to initialize backend 'cuda'"),
        ("cuda-segfault", "jax-gpu", "broken: the probe was killed by SIGSEGV"),
    ],
)
def test_a_gpu_that_does_not_work_gives_its_cause_and_spares_the_cpu(machine, kind, name, why):
    backend = name.partition("-")[0]
    machine(**{backend: kind})
    found = probed(backend)
    assert names(found) == {"cupy": [], "torch": ["torch-cpu"], "jax": ["jax-cpu"]}[backend]
    [absent] = found.absent
    assert (absent.name, absent.why[: len(why)]) == (name, why)
    assert absent.why.isprintable()
    with pytest.raises(BadInputError) as error:
        found.require([f"{backend}-cuda"])
    assert (
        str(error.value) == f"no working device matches '{backend}-cuda':\n  {name}: {absent.why}"
    )


def test_jax_is_kept_from_a_gpu_plugin_that_broke_its_probe(machine, monkeypatch):
    import jax

    machine(jax="cuda-broken")
    facts = probed("jax").devices[0].facts
    updates = []
    monkeypatch.setattr(type(jax.config), "update", lambda self, *update: updates.append(update))
    assert assumed("jax-cpu", **facts).native.platform == "cpu"
    assert updates == [("jax_platforms", "cpu")]


def test_a_hung_gpu_runs_out_of_time_and_spares_the_cpu(machine, monkeypatch):
    machine(torch="cuda-hang", cupy="hang")
    monkeypatch.setenv("DEVMATRIX_PROBE_TIMEOUT", "4")
    found = probed("torch", "cupy")
    assert names(found) == ["torch-cpu"]
    why = "broken: the probe gave no answer in 4 s (see DEVMATRIX_PROBE_TIMEOUT)"
    assert reasons(found) == {"cupy": why, "torch-cuda": why}


@pytest.mark.parametrize("text", ["soon", "0", "-1", "nan"])
def test_a_bad_time_limit_is_refused(monkeypatch, text):
    monkeypatch.setenv("DEVMATRIX_PROBE_TIMEOUT", text)
    with pytest.raises(BadInputError, match=f"DEVMATRIX_PROBE_TIMEOUT is '{text}'; give a number"):
        probed("numpy")


def test_hidden_gpus_are_no_device(machine, monkeypatch):
    machine(cupy="rocm")
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "")
    assert reasons(probed("cupy")) == {"cupy-rocm": "no device"}


def test_only_what_a_pattern_can_match_is_probed(machine, monkeypatch, tmp_path):
    machine(torch="cuda-segfault", cupy="cuda")
    monkeypatch.setenv("FAKE_CUPY_LOG", str(tmp_path / "log"))
    found = probed("Torch-CPU", "numpy")
    assert (names(found), found.absent) == (["numpy-cpu", "torch-cpu"], ())
    assert not (tmp_path / "log").exists()


def test_numpy_strict_and_missing_libraries_need_no_process(monkeypatch, tmp_path):
    monkeypatch.setattr(subprocess, "Popen", None)
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "cupy", raising=False)
    # A folder of tests that is named after the library.
    (tmp_path / "cupy").mkdir()
    with monkeypatch.context() as patch:
        probed("numpy", "strict")
        patch.setattr(sys, "path", [str(tmp_path)])
        missing = probed("cupy", "torch")
    assert reasons(missing) == {"cupy": "not installed", "torch": "not installed"}


def test_a_probe_that_cannot_start_is_broken(machine, monkeypatch, tmp_path):
    machine()
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    assert reasons(probed("torch"))["torch"].startswith("broken: cannot start the probe: ")


def test_requiring_a_gpu_names_the_cause_for_each_backend_even_after_json(machine):
    machine()
    found = probed("gpu", "numpy")
    copy = decode(json.loads(json.dumps(encode(found))), Inventory)
    assert copy.to_json() == found.to_json()
    assert copy.platforms == found.platforms
    copy.require(["numpy", "CPU"])
    with pytest.raises(BadInputError) as error:
        copy.require(["numpy", "gpu"])
    assert str(error.value).splitlines()[:4] == [
        "no working device matches 'gpu':",
        "  cupy-cuda: no device",
        "  torch-gpu: no device",
        "  jax-gpu: no device",
    ]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("rcom", "unknown device 'rcom'; did you mean 'rocm'?"),
        ("cupy-cdua", "unknown device 'cupy-cdua'; did you mean 'cupy-cuda'?"),
        ("cupy-cpu", "no device can match 'cupy-cpu': cupy runs on cuda, rocm"),
    ],
)
def test_a_pattern_that_can_never_match_says_so(pattern, message):
    with pytest.raises(BadInputError) as error:
        probed(pattern).require([pattern])
    assert str(error.value) == message


@pytest.mark.parametrize(
    ("name", "stated", "expected"),
    [
        ("cupy-rocm", {"rocm": "2.6"}, {"hip": "2.6", "os": "linux", "version": None}),
        ("cupy-rocm", {"hip": "6.2"}, {"rocm": "6.2", "compute": None, "count": 1}),
        ("cupy-rocm", {"rocm": "10.1"}, {"hip": None}),
        ("cupy-rocm", {"hip": "7.16.26332"}, {"rocm": "10.1"}),
        ("cupy-rocm", {"hip": "7.19"}, {"rocm": None}),
        ("mlx-metal", {}, {"os": "macos", "machine": "arm64"}),
        ("cupy-rocm", {"rocm": "10.1", "hip": "7.16"}, {"rocm": "10.1", "hip": "7.16"}),
        ("cupy-cuda", {"arch": "sm_120"}, {"compute": "12.0", "hip": None, "rocm": None}),
        ("cupy-cuda", {"compute": 7.5, "machine": "arm64"}, {"arch": "sm_75", "machine": "arm64"}),
        ("torch-mps", {}, {"os": "macos", "machine": "arm64", "python": platform.python_version()}),
    ],
)
def test_a_profile_is_filled_in_as_its_machine_would_be(name, stated, expected):
    facts = assumed(name, **stated).facts
    assert {fact: facts.get(fact) for fact in expected} == expected


@pytest.mark.parametrize(
    ("name", "facts", "lacks"),
    [
        ("torch-mps", {}, {"float64", "complex128", *GROUPS["float8"]}),
        ("torch-xpu", {"has_fp64": "false"}, {"float64", "complex128"}),
        ("torch-xpu", {"has_fp64": True}, set()),
        (
            "jax-tpu",
            {},
            {"float64", "complex128", "int64", "uint64", "float8_e4m3fnuz", "float8_e5m2fnuz"},
        ),
        ("strict-cpu", {}, {"float16", "bfloat16", *GROUPS["float8"]}),
        ("cupy-cuda", {"version": "13.6.0"}, {"bfloat16", *GROUPS["float8"]}),
        ("cupy-cuda", {}, {*GROUPS["float8"]}),
    ],
)
def test_dtypes_follow_from_the_facts(name, facts, lacks):
    assert set(DTYPES) - assumed(name, **facts).info.dtypes == lacks


@pytest.mark.parametrize(
    ("name", "message"),
    [("cuppy-cuda", "did you mean 'cupy'"), ("numpy-rocm", "numpy: unknown platform 'rocm'")],
)
def test_a_profile_of_an_impossible_device_is_refused(name, message):
    with pytest.raises(BadInputError, match=message):
        assumed(name)
