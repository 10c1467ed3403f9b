"""What ``audit --fix`` does to the lists that rules name under ``listed_in``."""

import json

import pytest
from support.auditing import Scratch
from support.matrices import device, matrix_of

from pytest_devmatrix.matrix.writing.device_scope import DeviceScopes

HERE = "when: {listed_in: skips, device: toy-cpu}, status: unsupported"
TESTS = """
    def test_passes(): pass
    def test_fails(): assert False
    @pytest.mark.parametrize("n", [1, 2])
    def test_half(n): assert n == 1
    class TestOpsCPU:
        def test_add_cpu_int8(self): pass
        def test_add_cpu_bool(self): pass
        def test_mul_cpu_int8(self): pass
"""


def project(path, lines, rules=None, tests=TESTS):
    scratch = Scratch(path)
    scratch.tests(tests)
    scratch.matrix(rules or {"listed": HERE})
    (path / "skips").write_bytes(lines.encode())
    return scratch


def skipped(scratch):
    status, cells = scratch.pytest()
    return status, {name for name, cell in cells.items() if cell["outcome"] == "skipped"}


@pytest.mark.parametrize("status", ["unsupported", "broken"])
def test_the_lines_that_pass_go_and_all_else_stays(tmp_path, status):
    kept = "\ufeff# Gaps\r\n\r\ntest_it.py::test_fails # 1\r\ntest_it.py::test_half[2]\r\nx.py\r\n"
    gone = "test_it.py::test_passes\r\ntest_it.py::test_half[1] # 2\r\ntest_it.py::TestOpsCPU"
    scratch = project(tmp_path, kept + gone, {"listed": HERE.replace("unsupported", status)})
    matrix = scratch.text
    done = scratch.devmatrix("audit", "--fix")
    assert "deleted 3 lines:\n             skips:6: test_it.py::test_passes\n" in done.stdout
    assert (tmp_path / "skips").read_bytes() == kept.encode()
    assert scratch.text == matrix
    assert scratch.pytest()[0] == 0


def test_a_line_stays_if_one_of_its_tests_fails_or_did_not_run(tmp_path):
    lines = "test_it.py::test_half\ntest_it.py::TestOpsCPU\ntest_it.py::test_fails\n"
    scratch = project(tmp_path, lines + "test_it.py::test_passes\n")
    scratch.audit("--fix", "--", "-k", "not mul")
    assert (tmp_path / "skips").read_text() == lines
    left = {"test_fails", "test_half[2]", "TestOpsCPU::test_mul_cpu_int8"}
    assert skipped(scratch) == (0, left)


@pytest.mark.parametrize(
    ("rules", "note"),
    [
        ({"listed": HERE.replace("}", ", version: '<3'}")}, "also about other values of 'version'"),
        ({"listed": HERE, "gpu": HERE.replace("toy-cpu", "cupy-rocm")}, "another condition reads"),
    ],
)
def test_a_list_that_others_need_is_left_alone_and_the_rule_gets_an_unless(tmp_path, rules, note):
    scratch = project(tmp_path, "test_it.py::test_passes\n", rules)
    _, audited = scratch.audit("--fix")
    assert note in audited["listed"]["note"]
    assert (tmp_path / "skips").read_text() == "test_it.py::test_passes\n"
    assert skipped(scratch)[1] == set()


def test_a_shared_list_gets_no_unless_that_is_as_long_as_a_list(tmp_path):
    names = [f"test_a_rather_long_name_number_{n}" for n in range(60)]
    tests = "".join(f"def {name}(): assert {n % 2}\n" for n, name in enumerate(names))
    rules = {"listed": "when: {listed_in: skips}, status: unsupported"}
    status, audited = project(tmp_path, "test_it.py", rules, tests).audit()
    assert (status, audited["listed"]["verdict"]) == (0, "too_broad")
    assert "give this device a rule and a list of its own" in audited["listed"]["note"]


@pytest.mark.parametrize("devices", ["", "devices: [npu]", "devices: [torch-npu, torch-cpu]"])
def test_a_rule_on_a_platform_that_one_backend_has_is_about_that_device_alone(devices):
    matrix = matrix_of(
        "when: {platform: npu}, status: broken",
        "when: {platform: cpu}, status: broken",
        head=devices,
        devices=[("torch", "npu")],
    )
    on_npu, on_cpu = matrix.project_rules
    assert DeviceScopes(matrix).what_else(on_npu, [device("torch-npu")]) is None
    assert DeviceScopes(matrix).what_else(on_cpu, [device("torch-cpu")]) == "other devices"


def test_json_loses_the_keys_that_are_for_this_platform_alone(tmp_path):
    kept = {"test_mul (__main__.TestOps)": ["", ["A2"]], "test_x (__main__.T)": ["", []]}
    text = json.dumps({**kept, "test_add (__main__.TestOps)": ["", [""]]}, indent=2)
    scratch = project(tmp_path, text)
    status, rules = scratch.audit()
    assert (status, (tmp_path / "skips").read_text()) == (1, text)
    assert rules["listed"]["deleted"] == ["skips:12: test_add (__main__.TestOps)"]
    assert rules["listed"]["note"] == "skips:2 stays, since it names other platforms too"
    scratch.audit("--fix")
    assert (tmp_path / "skips").read_text() == json.dumps(kept, indent=2)
    assert skipped(scratch)[1] == {"TestOpsCPU::test_mul_cpu_int8"}


def test_a_key_stays_if_it_may_name_a_test_of_a_file_that_was_not_audited(tmp_path):
    kept = {"test_add (__main__.TestOps)": ["", []]}
    scratch = project(tmp_path, json.dumps({**kept, "test_mul (__main__.TestOps)": ["", []]}))
    scratch.tests("class TestOpsMore:\n    def test_add(self): assert False", "test_more.py")
    _, rules = scratch.audit("--fix", "--", "test_it.py")
    assert rules["listed"]["note"] == "skips:1 stays, since it may name a test of test_more.py too"
    assert json.loads((tmp_path / "skips").read_text()) == kept
    assert [name for name in skipped(scratch)[1] if "TestOps" in name] == ["TestOpsMore::test_add"]


def test_a_star_between_brackets_is_literal_in_a_line_that_has_a_wildcard_too(tmp_path):
    tests = '@pytest.mark.parametrize("x", ["a*b", "a+b"])\ndef test_it(x): pass'
    assert skipped(project(tmp_path, "*::test_it[a*b]", tests=tests)) == (0, {"test_it[a*b]"})


def test_a_test_that_fails_only_among_the_others_keeps_its_line(tmp_path):
    tests = """
        def test_first(): os.environ["TAKEN"] = "1"
        def test_second(): assert "TAKEN" not in os.environ
        def test_third(): pass
    """
    scratch = project(tmp_path, "test_it.py::test_second\ntest_it.py::test_third\n", tests=tests)
    scratch.audit("--fix")
    assert (tmp_path / "skips").read_text() == "test_it.py::test_second\n"


def test_a_list_that_changed_during_the_audit_is_not_written(tmp_path):
    tests = 'def test_a():\n    with open("skips", "a") as file: file.write("# new\\n")'
    scratch = project(tmp_path, "test_it.py::test_a\n", tests=tests)
    done = scratch.devmatrix("audit", "--fix")
    assert "skips changed during the audit" in done.stderr
    assert (tmp_path / "skips").read_text().startswith("test_it.py::test_a\n# new\n")
