"""Accelerators that an extension adds to PyTorch. None of this has run on real hardware."""

import sys
from types import SimpleNamespace

import pytest
from support.fakes import FAKES, use_fake_accelerator
from support.matrices import cell, device

from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.backends.torch import extension
from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.devices import Absent, assume, discover
from pytest_devmatrix.devices.visibility import gpu_slices
from pytest_devmatrix.matrix import MatrixError, loads
from pytest_devmatrix.plugin.config.broken_libraries import BrokenLibraries

PLUGIN = ("-p", "pytest_devmatrix.plugin")


@pytest.fixture
def probe(monkeypatch, tmp_path):
    """Probe a fake PyTorch, which starts at once, beside a package that has an entry point."""

    def probed(machine, *patterns, has_entry_point=True):
        if has_entry_point:
            (info := tmp_path / "vendor-1.dist-info").mkdir(exist_ok=True)
            (info / "entry_points.txt").write_text("[torch.backends]\nvendor = vendor:load\n")
        monkeypatch.setenv("FAKE_TORCH", machine)
        monkeypatch.syspath_prepend(FAKES / "other_libraries")
        monkeypatch.syspath_prepend(tmp_path)
        return discover([b for b in builtin_backends() if b.name in ("torch", "numpy")], patterns)

    return probed


def names(devices):
    return [each.name for each in devices]


@pytest.mark.parametrize("pattern", ["npu", "torch-npu", "gpu", "Torch-GPU"])
def test_each_kind_of_pattern_finds_it(probe, pattern):
    found = probe("extension", pattern)
    found.require([pattern])
    assert names(found.devices) == ["torch-npu"]


def test_it_lacks_doubles_that_it_stores_as_floats_and_recompute_without_autocast(probe):
    (found,) = probe("extension", "npu").devices
    assert found.facts["lacks"] == "float64,complex128"
    assert "float64" not in found.dtypes and "complex64" in found.dtypes
    assert found.modes == {"eager", "jit", "offload"}


def test_a_run_that_cannot_mean_it_does_not_load_it(probe):
    found = probe("extension-segfault", "cpu")
    assert (names(found.devices), found.absent) == (["numpy-cpu", "torch-cpu"], ())
    assert probe("extension-unloadable", "npu", "numpy-gpu").absent[0].name == "torch"
    assert probe("extension-unloadable", "numpy-npu").absent == ()


def test_a_vendors_package_is_imported_if_pytorch_does_not(probe, monkeypatch, tmp_path):
    (tmp_path / "torch_mlu.py").write_text(
        "import sys, torch\n__version__ = '1.25'\n"
        "torch._register_device_module('mlu', sys.modules[__name__])\n"
    )
    (found,) = probe("cpu", "gpu", has_entry_point=False).devices
    assert (found.name, found.facts["extension"]) == ("torch-mlu", "1.25")
    monkeypatch.setenv("TORCH_DEVICE_BACKEND_AUTOLOAD", "0")
    assert probe("cpu", "gpu", has_entry_point=False).devices == ()


def test_an_entry_point_that_adds_no_device_changes_nothing(probe):
    found = probe("cpu", "torch")
    assert (names(found.devices), found.absent) == (["torch-cpu"], ())
    with pytest.raises(BadInputError, match="no extension here adds the platform 'npu'"):
        found.require(["torch-npu"])
    with pytest.raises(BadInputError, match="no extension here adds the platform 'musa'"):
        found.require(["musa"])


def test_an_extension_without_its_card_is_no_device_and_stops_nothing(probe):
    found = probe("extension-no-device", "torch")
    assert found.absent == (Absent("torch-npu", "no device"),)
    assert not list(BrokenLibraries().stand_ins(found, ()))
    with pytest.raises(BadInputError, match="matches 'npu':\n  torch-npu: no device"):
        found.require(["npu"])


@pytest.mark.parametrize(
    ("machine", "cause"),
    [("extension-segfault", "SIGSEGV"), ("extension-unloadable", "Failed to load")],
)
@pytest.mark.parametrize("pattern", ["gpu", "npu", "torch-npu"])
def test_no_test_is_lost_to_an_extension_too_broken_to_give_its_name(
    probe, machine, cause, pattern
):
    found = probe(machine, pattern)
    assert any(each.matches(pattern) for each in BrokenLibraries().stand_ins(found, [pattern]))
    with pytest.raises(BadInputError, match=cause):
        found.require([pattern])


def test_ops_that_need_complex_numbers_are_skipped_where_there_are_none():
    matrix = loads("devmatrix: 1\ninclude: builtin:cpu")

    def status(op, lacks):
        on = device("torch-npu", lacks=lacks)
        return matrix.verdict(cell(on=on, op=op, dtype="float32", impl="native")).status

    assert status("rfft", "float64,complex64,complex128") == "unsupported"
    assert status("rfft", "float64,complex128") == status("matmul", "complex64") != "unsupported"


def test_a_profile_describes_it_on_a_machine_that_lacks_it():
    facts = {"backend": "torch", "platform": "npu", "lacks": "float64, complex64"}
    assumed = assume(builtin_backends(), facts)
    assert assumed.dtypes & {"float32", "float64", "complex64"} == {"float32"}
    with pytest.raises(BadInputError, match="'lacks' has an unknown dtype 'flaot64'; did you"):
        assume(builtin_backends(), facts | {"lacks": "flaot64"})


@pytest.mark.parametrize(
    ("profile", "named", "message"),
    [
        ("torch-cpu", "torch-npu", "give it a profile"),
        ("torch-cpu", "torch-cdua", "did you mean 'torch-cuda'"),
        ("torch-musa", "msua", "did you mean 'musa'"),
        ("torch-musa", "torch-msua", "did you mean 'torch-musa'"),
        ("torch-rcom", "cpu", "did you mean 'rocm'"),
    ],
)
def test_a_rule_needs_a_profile_and_a_slip_is_still_caught(profile, named, message):
    rule = f"{{id: a, when: {{device: {named}}}, status: skip, reason: b}}"
    with pytest.raises(MatrixError, match=message):
        loads(f"devmatrix: 1\nprofiles: {{a: {{device: {profile}}}}}\nrules: [{rule}]")


def test_workers_split_the_vendors_list():
    cards = [device("torch-npu", count=4)]
    name = "ASCEND_RT_VISIBLE_DEVICES"
    assert gpu_slices({}, 2, 2, present=cards) == [{name: "0,1"}, {name: "2,3"}]
    assert gpu_slices({name: "5,7"}, 1, 2, present=cards) == [{name: "5"}, {name: "7"}]
    with pytest.raises(BadInputError, match="needs 6 GPUs, but torch-npu has 4"):
        gpu_slices({}, 2, 3, present=cards)


def test_the_vendors_tf32_is_off_in_a_cell_and_put_back(monkeypatch):
    import torch

    conv, matmul = SimpleNamespace(allow_hf32=True), SimpleNamespace(allow_hf32=False)
    monkeypatch.setattr(torch, "npu", SimpleNamespace(conv=conv, matmul=matmul), raising=False)
    with pytest.raises(KeyError), extension.without_tf32(torch, "npu"):
        assert (conv.allow_hf32, matmul.allow_hf32) == (False, False)
        raise KeyError
    assert (conv.allow_hf32, matmul.allow_hf32) == (True, False)


def test_a_project_uses_an_extension_that_only_its_conftest_loads(pytester):
    pytester.makeconftest(f"""
        import os, sys
        os.environ.update(FAKE_ACCELERATOR_NAME="sdaa", FAKE_ACCELERATOR_LACKS="float64")
        os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"
        sys.path.append({str(FAKES / "accelerator")!r})
        import fake_accelerator
        fake_accelerator.load()
    """)
    pytester.makefile(
        ".yaml",
        devmatrix="""
        devmatrix: 1
        rules: [{id: a, when: {platform: sdaa, test: "*test_ruled"}, status: skip, reason: b}]
        """,
    )
    pytester.makepyfile("""
        import pytest, torch

        @pytest.mark.devmatrix(device="sdaa", dtype=["float32", "float64"])
        def test_marked(device, dtype):
            x = device.asarray([[1, 2], [3, 4]], dtype)
            assert (device.name, x.device.type) == ("torch-sdaa", "sdaa")
            assert device.facts["has_autocast"]
            x.T[1].add_(torch.ones(2))
            assert device.to_numpy(x).tolist() == [[1, 3], [3, 5]]

        def test_ruled():
            raise AssertionError
    """)
    result = pytester.runpytest_subprocess(*PLUGIN, "--dm-device", "torch-gpu")
    result.assert_outcomes(passed=1, skipped=2)


def test_the_suite_finds_a_planted_fault_and_learn_writes_rules(pytester, monkeypatch):
    use_fake_accelerator(monkeypatch, lacks="native_layer_norm", faults="_softmax")
    ran = pytester.runpytest_subprocess(
        *(*PLUGIN, "--pyargs", "pytest_devmatrix.conformance.test_ops", "--dm-device=npu"),
        *("-k", "native and forward and float32 and (rows1-columns5 or rows15-width17)"),
        *("--dm-results=r.jsonl", "--dm-no-shrink"),
    )
    ran.stdout.fnmatch_lines(["*elements are off*"])
    failed = " ".join(line for line in ran.outlines if line.startswith("FAILED"))
    assert "torch-npu-softmax" in failed and "torch-npu-layer_norm" in failed

    # The rules load by themselves in this process, which has no such device.
    learning = pytester.run(sys.executable, "-m", "pytest_devmatrix", "learn", "r.jsonl")
    learnt = loads(learning.stdout.str())
    statuses = {rule.status.value: rule.reason for rule in learnt.project_rules}
    assert statuses.keys() == {"unsupported", "broken"}
    assert "native_layer_norm" in statuses["unsupported"]
