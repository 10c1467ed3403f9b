"""A skip that only asks for a kind of device is no gap, and stays where it is."""

import json
from pathlib import Path

import pytest

NO_GPU = "not torch.cuda.is_available()"
NEEDS_A_GPU = f"@unittest.skipIf({NO_GPU}, 'needs a GPU')\ndef test_it(): ...\n"
ON_EACH_DEVICE = "@pytest.mark.parametrize('device', ['cpu', 'cuda'])\ndef test(device):\n"


@pytest.fixture(autouse=True)
def without_all(project):
    project.always.clear()


def guarded(condition, action="pytest.skip('r')", head="def test():\n"):
    return f"{head}    if {condition}:\n        {action}\n"


@pytest.mark.parametrize(
    "source",
    [
        NEEDS_A_GPU,
        guarded("not torch.accelerator.is_available()"),
        guarded("not (torch.cuda.is_available() or torch.xpu.is_available())"),
        guarded("torch.version.hip is None"),
        guarded(f"{NO_GPU} or (on_npu() and {NO_GPU})"),
        guarded("jax.default_backend() == 'cpu'"),
        guarded("jax.default_backend() != 'neuron'"),
        guarded(f"device == 'cuda' and {NO_GPU}", head=ON_EACH_DEVICE),
        guarded(NO_GPU, head="@pytest.fixture\ndef gpu():\n"),
        guarded("not jtu.test_device_matches([kind])", head="def need(kind):\n")
        + "def test(): need('tpu')",
        "@jtu.run_on_devices('cpu')\ndef test(): ...",
    ],
)
@pytest.mark.parametrize("supported", ["", "supported: {platform: cuda}"])
def test_it_is_a_requirement_whatever_is_supported(project, source, supported):
    assert project.write(source).supporting(supported).only()["verdict"] == "requirement"
    assert project.only("--all")["verdict"] != "requirement"


@pytest.mark.parametrize(
    "source",
    [
        guarded("runtime.is_hip"),
        guarded("torch.cuda.is_available()"),
        guarded("jax.default_backend() == 'neuron'"),
        guarded(f"{NO_GPU} or not SM90OrLater"),
        guarded(f"{NO_GPU} or mystery()"),
        guarded("device == 'cuda' and runtime.is_hip", head=ON_EACH_DEVICE),
        guarded("device == 'cpu' and runtime.is_hip", head=ON_EACH_DEVICE),
        guarded(f"n and {NO_GPU}", head="@pytest.mark.parametrize('n', [0, 1])\ndef test(n):\n"),
        guarded(NO_GPU, "return"),
        guarded(NO_GPU, "pytest.xfail()"),
        guarded(NO_GPU, "pytest.skip('TODO: write a kernel for the CPU')"),
        guarded(NO_GPU, "pytest.skip('segfaults elsewhere')"),
        f"@pytest.mark.xfail({NO_GPU}, reason='r')\ndef test(): ...",
    ],
)
def test_a_gap_is_no_requirement(project, source):
    assert project.write(source).only()["verdict"] in ("convertible", "manual")


def test_asking_for_more_devices_is_a_requirement_and_asking_for_fewer_is_not(project):
    Path("words.yaml").write_text("conditions:\n  has_gpus(n): {count: '>=$n'}")
    project.write(guarded("not has_gpus(2)") + guarded("has_gpus(2)", head="def test_b():\n"))
    verdicts = [each["verdict"] for each in project.checks("--vocabulary", "words.yaml")]
    assert verdicts == ["requirement", "convertible"]


def test_it_gets_no_rule_and_no_patch_unless_all_is_given(project):
    project.write(NEEDS_A_GPU)
    assert (project.rules(), project.run("--diff")) == ([], "")
    assert len(project.rules("--all")) == 1
    assert "\n-@unittest.skipIf" in project.run("--diff", "--all")


def test_it_stays_inside_a_branch_that_no_supported_device_takes(project):
    nested = guarded(NO_GPU, "if not torch.xpu.is_available(): pytest.skip()")
    project.supporting().write(nested + guarded("TEST_WITH_ROCM", head="def test_b():\n"))
    assert project.patched() == f"{nested}def test_b():\n    pass\n"


def test_a_new_requirement_is_no_new_vendor_check(project):
    Path("known.json").write_text(project.run("--json"))
    assert "no new" in project.write(NEEDS_A_GPU).run("--baseline", "known.json")
    assert "1 new" in project.run("--baseline", "known.json", "--all", exits=1)


def test_a_requirement_in_an_older_baseline_hides_no_new_check(project):
    known = project.write(guarded(NO_GPU)).run("--json", "--all")
    assert json.loads(known)["checks"][0]["verdict"] == "convertible"
    Path("known.json").write_text(known)
    project.run("--baseline", "known.json")
    project.write(guarded(NO_GPU, head=guarded(NO_GPU, "pytest.xfail()")))
    assert "test_it.py:3: convertible" in project.run("--baseline", "known.json", exits=1)
