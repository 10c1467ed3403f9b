"""What ``audit --fix`` leaves in a matrix: today, after an upgrade, and for a reader."""

import pytest
import yaml
from support.auditing import Scratch
from support.runs import device

from pytest_devmatrix.core.cell import Cell
from pytest_devmatrix.core.device import DeviceInfo
from pytest_devmatrix.matrix import condition_from, loads
from pytest_devmatrix.matrix.writing.device_scope import DeviceScopes

TOKEN = "hf_Zq81xKw0Lm3Tt7Rb"


def rules_in(scratch):
    return {rule["id"]: rule for rule in yaml.safe_load(scratch.text)["rules"] or ()}


def skipped(scratch, *arguments, **variables):
    _, cells = scratch.pytest(*arguments, **variables)
    return {name for name, cell in cells.items() if cell["outcome"] == "skipped"}


def test_a_closed_gap_stays_closed_in_later_versions_and_a_relapse_fails(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.tests('def test_it(): assert os.environ.get("TOY_VERSION") != "3.0"')
    scratch.matrix({"gap": "when: {test: test_it.py}, status: unsupported"})
    scratch.audit("--fix", TOY_VERSION="2.4.6")
    assert skipped(scratch, TOY_VERSION="2.4.5") == {"test_it"}
    status, cells = scratch.pytest(TOY_VERSION="3.0")
    assert (status, cells["test_it"]["outcome"]) == (1, "failed")


def test_a_stale_rule_is_removed_if_it_is_about_this_device_and_these_tests_alone(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.tests("""
        @pytest.mark.parametrize("dtype", ["float16", "float32"])
        def test_a(dtype): pass
        class TestB:
            def test_b(self): pass
        def test_c(): pass
        def test_slow(): pass
        @pytest.mark.parametrize("n", [1, pytest.param(2, marks=pytest.mark.skip)])
        def test_d(n): pass
    """)
    scratch.tests('pytest.importorskip("not_here")\ndef test_e(): pass', "test_optional.py")
    here, a, c = "device: toy-cpu", "test_it.py::test_a", "test_it.py::test_c"
    removed = {
        "by-id": f"{here}, test: {a}",
        "by-source": f"{here}, source: test_it.py::TestB::test_b",
        "by-dtype": "backend: toy, platform: cpu, dtype: half",
        "from-this-version": f"{here}, version: '>=2', test: {c}",
    }
    kept = {
        "other-devices": f"platform: cpu, test: {c}",
        "older-versions": f"{here}, version: '<3', test: {c}",
        "other-chips": f"{here}, arch: [t1, t2], test: {c}",
        "deselected": f"{here}, test: [{c}, test_it.py::test_slow]",
        "unimported": f"{here}, test: [{c}, test_optional.py::test_e]",
        "self-skipped": f"{here}, test: test_it.py::test_d",
    }
    scratch.matrix({n: f"when: {{{w}}}, status: unsupported" for n, w in (removed | kept).items()})
    _, rules = scratch.audit("--fix", "--", "-k", "not slow")
    assert set(rules_in(scratch)) == set(kept)
    assert {name for name, rule in rules.items() if rule["removed"]} == set(removed)
    assert all(rules[name]["note"].startswith("it stays for") for name in kept)
    scratch.write("not_here.py", "")
    assert skipped(scratch) == {"test_slow", "test_e", "test_d[2]"}


@pytest.mark.parametrize(
    ("more", "rest"), [("", None), ("profiles: {lab: {device: cupy-rocm}}", "other devices")]
)
def test_the_devices_of_the_project_are_those_that_its_matrix_names(more, rest):
    rule = "rules: [{id: gap, when: {test: test_it.py}, status: unsupported, reason: r}]"
    matrix = loads(f"devmatrix: 1\ndevices: [numpy]\n{more}\n{rule}\n")
    assert DeviceScopes(matrix).what_else(*matrix.project_rules, [device("numpy-cpu")]) == rest


def test_a_rule_that_a_full_case_needs_is_narrowed_and_not_removed(tmp_path):
    scratch = Scratch(tmp_path, conftest="")
    scratch.tests("""
        @pytest.mark.devmatrix(op="twice", dtype="float32", only=[])
        def test_it(case, request):
            assert case.id in request.path.with_name("quick.txt").read_text().split()
            case.check(lambda x: x + x)
    """)
    scratch.write(
        "conftest.py",
        """
        from pytest_devmatrix import Op
        def pytest_devmatrix_ops():
            return [Op("twice", lambda x: 2 * x, shapes={"x": "n"})]
        """,
    )
    _, cells = scratch.pytest("--dm-device=numpy")
    scratch.write("quick.txt", " ".join(cell["params"]["case"] for cell in cells.values()))
    scratch.matrix({"gap": "when: {device: numpy-cpu, op: twice}, status: broken"})
    scratch.write("devmatrix.yaml", scratch.text.replace("[toy]", "[numpy]"))
    _, rules = scratch.audit("--fix")
    assert rules["gap"]["verdict"] == "too_broad"
    status, full = scratch.pytest("--dm-cases=full")
    assert status == 0
    assert {name for name, cell in full.items() if cell["outcome"] == "passed"} == set(cells)


def test_no_line_of_a_fix_is_long(tmp_path):
    scratch = Scratch(tmp_path)
    names = [f"test_a_rather_long_name_number_{n}" for n in range(30)]
    scratch.tests("".join(f"def {name}(): assert {n % 2}\n" for n, name in enumerate(names)))
    scratch.write(
        "devmatrix.yaml",
        """
        devmatrix: 1
        devices: [toy]
        rules:
          - {id: flow, when: {backend: toy}, status: unsupported, reason: r}
          - id: block
            when: {backend: toy}
            status: unsupported
            reason: r
          - id: has-one
            when: {backend: toy}
            unless: {arch: t9}  # a comment
            status: unsupported
            reason: r
          - id: has-a-list
            when: {backend: toy}
            unless: [{arch: t9}, {arch: t8}]
            status: unsupported
            reason: r
        """,
    )
    scratch.audit("--fix", "--", "-k", "not number_1")
    assert max(map(len, scratch.text.splitlines())) <= 100 and "# a comment" in scratch.text
    assert skipped(scratch) == {*names[::2], *(name for name in names if "number_1" in name)}


def test_a_few_cells_that_still_fail_are_named_in_place_of_the_many_that_pass(tmp_path):
    scratch = Scratch(tmp_path)
    names = [f"test_a_rather_long_name_number_{n}" for n in range(20)]
    scratch.tests("".join(f"def {name}(): assert {n}\n" for n, name in enumerate(names)))
    scratch.write(
        "devmatrix.yaml",
        """
        devmatrix: 1
        devices: [toy]
        rules:
          - id: here
            when:
              device: toy-cpu
              test: test_it.py
            status: unsupported  # a comment
            reason: r
          - id: everywhere
            when: {test: test_it.py}
            unless: {arch: t9}
            status: unsupported
            reason: r
        """,
    )
    scratch.audit("--fix")
    rules = rules_in(scratch)
    failing = {"device": "toy-cpu", "test": f"test_it.py::{names[0]}"}
    assert rules["here"]["when"] == rules["everywhere-toy-cpu"]["when"] == failing
    assert names[1] not in scratch.text and "# a comment" in scratch.text
    assert skipped(scratch) == skipped(scratch, TOY_VERSION="3") == {names[0]}
    assert skipped(scratch, TOY_VERSION="1") == set(names)


def test_no_value_of_a_variable_is_written_or_printed(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.tests("""
        def test_a(): pass
        @pytest.mark.parametrize("key", [os.environ["API_TOKEN"], "other"])
        def test_b(key): assert key != "other", os.environ["API_TOKEN"]
    """)
    a = "test: test_it.py::test_a"
    scratch.matrix(
        {
            "set": f"when: {{env: {{API_TOKEN: '*'}}, {a}}}, status: unsupported",
            "host": f"when: {{env: {{SERVER: [x, 'db.*']}}, {a}}}, status: unsupported",
            "either": f"when: [{{env: {{SERVER: x}}}}, {{{a}}}], tolerance_factor: 2",
            "param": "when: {test: test_it.py::test_b}, status: unsupported",
        }
    )
    variables = {"API_TOKEN": TOKEN, "SERVER": "db.internal.example"}
    for flags in (["--json"], ["--fix"]):
        done = scratch.devmatrix("audit", *flags, **variables)
        for value in variables.values():
            assert value not in done.stdout + done.stderr + scratch.text
    rules = rules_in(scratch)
    assert rules["set"]["unless"]["env"] == {"API_TOKEN": "*"}
    assert rules["host"]["unless"]["env"] == {"SERVER": "db.*"}
    rotated = {"API_TOKEN": TOKEN[::-1], "SERVER": "db.other"}
    assert "test_a" not in skipped(scratch, **rotated)
    assert "unless" not in rules["either"] and "unless" not in rules["param"]


def test_a_gap_that_an_extension_has_closed_stays_open_in_its_older_versions():
    rule = "{id: gap, when: {device: torch-npu}, status: unsupported, reason: r}"
    matrix = loads(f"devmatrix: 1\nprofiles: {{npu: {{device: torch-npu}}}}\nrules: [{rule}]\n")
    facts = {"backend": "torch", "platform": "npu", "version": "2.9.0", "extension": "1.4.0"}
    scope = DeviceScopes(matrix).condition(*matrix.project_rules, DeviceInfo(facts))
    frees = condition_from(scope, matrix).holds
    cells = [Cell("", DeviceInfo(facts | {"extension": each})) for each in ("1.3", "1.4", "2.0")]
    assert list(map(frees, cells)) == [False, True, True]
