"""The checks of PyTorch's suite and of those built on it, and the entries that describe them."""

import re
from fnmatch import filter as matching
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

import pytest_devmatrix.scan

EXAMPLES = Path(__file__).parents[2] / "examples" / "vocabularies"
VLLM = "from vllm.platforms import current_platform as p"
CUDA_ALONE = "supported: {platform: cuda}"


def decorated(decorator):
    return f"class TestIt(TestCase):\n    @{decorator}\n    def test_it(self, device): ...\n"


def guarded(condition, before=""):
    return f"def test_it():\n    {before}\n    if {condition}:\n        pytest.skip('no')\n"


def with_vocabulary(text):
    Path("words.yaml").write_text(f"vocabulary: 1\n{text}\n")
    return "--vocabulary", "words.yaml"


@pytest.mark.parametrize("supported", ["", CUDA_ALONE])
@pytest.mark.parametrize(
    "decorator",
    [
        "onlyCUDA",
        "onlyCPU",
        "onlyNativeDeviceTypes",
        "onlyOn(['cuda', 'xpu'])",
        "skipCUDAIf(True, 'r')",
        "skipCUDAIfNoMagma",
        "skipCPUIf(TEST_CUDA, 'r')",
        "expectedFailureCUDA",
    ],
)
def test_a_check_on_the_tests_copy_stays_since_a_gpu_machine_runs_cpu_copies_too(
    project, decorator, supported
):
    check = project.supporting(supported).write(decorated(decorator)).only()
    assert check["verdict"] == "manual"
    assert "the test's copy" in check["why"]


@pytest.mark.parametrize("decorator", ["skipIfMPS", "expectedFailureMPS", "skipCUDAIfRocm"])
def test_a_check_on_a_copy_is_dead_only_without_its_platform(project, decorator):
    assert project.write(decorated(decorator)).only()["verdict"] == "manual"
    assert project.supporting(CUDA_ALONE).only()["verdict"] == "dead"


def test_a_copy_for_cuda_runs_on_rocm_too(project):
    project.supporting("supported: {platform: rocm}").write(decorated("skipCUDAIf(True, 'r')"))
    assert project.only()["verdict"] == "manual"


@pytest.mark.parametrize(
    ("decorator", "verdict"),
    [
        ("onlyCUDA", "requirement"),
        ("onlyCPU", "requirement"),
        ("unittest.skipIf(not TEST_MULTIGPU, 'r')", "requirement"),
        ("unittest.skipIf(torch.cuda.device_count() < 2, 'r')", "requirement"),
        ("skipIfMPS", "manual"),
        ("expectedFailureCPU", "manual"),
        ("unittest.skipIf(not PLATFORM_SUPPORTS_FP8, 'r')", "manual"),
    ],
)
def test_asking_for_a_kind_of_device_is_a_requirement(project, decorator, verdict):
    project.always.clear()
    assert project.write(decorated(decorator)).only()["verdict"] == verdict


def test_entries_of_opinfo_for_a_device_are_found_and_never_removed(project):
    project.supporting(CUDA_ALONE).write("""
        op_db = [OpInfo("add", decorators=[onlyCUDA], skips=(
            DecorateInfo(unittest.skip("r"), "TestCommon", "test_out"),
            DecorateInfo(unittest.skip("r"), "TestCommon", device_type="mps"),
            DecorateInfo(unittest.expectedFailure, active_if=TEST_WITH_ROCM),
            DecorateInfo(toleranceOverride({}), device_type="cpu"),
            DecorateInfo(unittest.skip("r"), device_type=None, active_if=IS_WINDOWS),
        ))]
    """)
    found = [(c["line"], c["verdict"], c["why"].split("use ")[1][:6]) for c in project.checks()]
    advice = {2: "requir", 4: "requir", 5: "with e", 6: "tolera"}
    assert found == [(line, "manual", call) for line, call in advice.items()]


@pytest.mark.parametrize(
    "condition",
    [
        "self.device_type == 'cuda'",
        "dev in ('cpu', 'meta')",
        "x.is_cuda",
        "x.at == torch.device('cpu')",
    ],
)
def test_a_question_about_the_tests_own_device_is_manual(project, condition):
    assert project.write(guarded(condition, "self, dev, x = given")).only()["verdict"] == "manual"


def test_a_word_such_as_cuda_need_not_be_a_device(project):
    assert project.write(guarded("kernel == 'cuda'", "kernel = pick()")).checks() == []


@pytest.mark.parametrize(
    ("condition", "before", "expected"),
    [
        ("p.is_rocm()", VLLM, [({"platform": "rocm"}, None)]),
        ("p.is_cuda() and p.has_device_capability(100)", VLLM, [({"compute": ">=10.0"}, None)]),
        ("p.is_cuda() and p.is_device_capability((8, 9))", VLLM, [({"compute": "==8.9"}, None)]),
        (
            "p.is_cuda() and p.is_device_capability_family(121)",
            VLLM,
            [({"compute": "==12.*"}, None)],
        ),
        ("not p.has_device_capability(90)", VLLM, []),
        ("p.is_fp8_fnuz()", VLLM, []),
        (
            "not (torch.cuda.is_available() and torch.version.cuda and at >= (9, 0))",
            "at = torch.cuda.get_device_capability()",
            [({}, {"compute": ">=9"})],
        ),
        ("not hasattr(torch.cuda, '_sleep')", "", []),
        ("not hasattr(torch.linalg, 'solve')", "", None),
        (
            "old",
            "it = torch.cuda.get_device_capability()[0]; old = it < 8",
            [({"compute": "<8"}, None)],
        ),
        ("major < 8", "major, _ = torch.cuda.get_device_capability()", [({"compute": "<8"}, None)]),
        ("last < 8", "*_, last = torch.cuda.get_device_capability()", None),
    ],
)
def test_a_condition_becomes_the_rule_that_says_the_same_or_none(
    project, condition, before, expected
):
    project.write(guarded(condition, before))
    if before == VLLM:
        assert project.only()["verdict"] == "manual"  # vLLM may see a GPU that PyTorch does not.
        project.supporting("supported: {platform: [cuda, rocm]}")
    assert len(project.checks()) == (expected is not None)
    assert project.conditions() == (expected or [])


def test_a_count_of_gpus_is_zero_on_other_platforms(project):
    project.supporting("supported: {platform: [cuda, xpu]}")
    project.write(guarded("torch.cuda.device_count() < 2"))
    found = project.conditions()
    assert ({"platform": "cuda", "count": "<2"}, None) in found
    assert [when for when, unless in found if unless] == [{}]


def test_a_call_on_a_calls_result_is_shown_as_unknown_and_can_be_taught(project):
    project.write(guarded("not get_accelerator().is_fp16_supported()"))
    assert "get_accelerator().is_fp16_supported(*args): {platform: rocm}" in project.run()
    taught = with_vocabulary("conditions:\n  get_accelerator().is_fp16_supported(*args): {arch: x}")
    assert project.conditions(*taught) == [({}, {"arch": "x"})]


def test_deepspeeds_vocabulary_follows_its_accelerator_through_a_variable(project):
    project.write(guarded("not it.is_bf16_supported()", "it = get_accelerator()"))
    assert project.only("--vocabulary", str(EXAMPLES / "deepspeed.yaml"))["verdict"] == "manual"


def test_kerass_vocabulary_reads_its_backend_from_a_fact_on_any_platform(project):
    project.write(guarded("backend.backend() != 'torch'"))
    found = project.conditions("--vocabulary", str(EXAMPLES / "keras.yaml"))
    assert found == [({}, {"facts": {"keras": "torch"}})]


def test_a_vocabularys_xfail_becomes_a_broken_rule(project):
    project.write("@fails_if(runtime.is_hip)\ndef test_it(): ...")
    (rule,) = project.rules(*with_vocabulary("xfails:\n  fails_if(c): {if: $c}"))
    assert (rule["status"], rule["when"]["platform"]) == ("broken", "rocm")


def test_a_skip_from_a_vocabulary_is_found_whatever_its_name(project):
    project.write("class TestIt(TestCase):\n    def test_it(self):\n        self.no_amd()")
    assert project.only(*with_vocabulary("skips:\n  no_amd(): {platform: rocm}"))["line"] == 4


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("a(c): {if: true}", "'if' takes an argument"),
        ("a(c): {copy: $d}", "unknown argument 'd'"),
        ("a(c).b(): unknown", "bad name"),
        ("a*.b: unknown", "bad name"),
    ],
)
def test_a_bad_entry_is_named_with_its_line(project, entry, complaint):
    project.run(*with_vocabulary(f"skips:\n  {entry}"), exits=4)
    assert "words.yaml:3" in project.errors
    assert complaint in project.errors


def test_each_name_in_pytorchs_vocabulary_is_defined_by_pytorch():
    if (torch := find_spec("torch")) is None:
        pytest.skip("PyTorch is not installed")
    internal = Path(torch.origin).parent / "testing" / "_internal"
    files = [*internal.glob("*_utils.py"), *internal.glob("common_[cdx]*.py")]
    text = "".join(file.read_text() for file in (*files, internal / "opinfo" / "core.py"))
    defined = re.findall(r"(?m)^(?:def |class )?(\w+)", text)
    file = Path(pytest_devmatrix.scan.__file__).parent / "meaning" / "vocabularies" / "torch.yaml"
    sections = yaml.safe_load(file.read_text())
    names = [
        key.partition("(")[0] for s in ("conditions", "skips", "xfails") for key in sections[s]
    ]
    own = [name.rpartition(".")[2] for name in names if not name.startswith("torch.")]
    assert [name for name in own if not matching(defined, name)] == []
