"""`learn` writes rules for wrong operators, and `audit` decides when they are stale."""

import multiprocessing

import pytest
import yaml
from support import forking
from support.auditing import Scratch
from support.suite import BACKENDS
from support.wrong_operators import IMPORTS, planted

FLAG = "--dm-check-operators"
TESTS = f"""
    {IMPORTS}
    def test_model():
        F.softplus(F.silu(X))

    def test_zeros():
        F.silu(X * 0)

    def test_own_assertion():
        torch.testing.assert_close(F.silu(X), X * X.sigmoid())

    def test_elsewhere():
        pytest.skip("needs two devices")
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    # A fork of this process has PyTorch imported already, and the planted faults.
    monkeypatch.setattr(forking, "_CONTEXT", multiprocessing.get_context("fork"))
    project = Scratch(tmp_path, BACKENDS)
    project.tests(TESTS)
    return project


def test_learnt_rules_name_the_operators_and_make_the_run_green(project):
    with planted("silu", 1.1), planted("softplus", 1.1):
        assert project.pytest(FLAG)[0] == 1
        learnt = project.devmatrix("learn", "results.jsonl")
        project.write("devmatrix.yaml", learnt.stdout)
        assert project.pytest(FLAG)[0] == project.pytest()[0] == 0
    *of_operators, of_the_test = yaml.safe_load(learnt.stdout)["rules"]
    assert [rule["when"] for rule in of_operators] == [
        {"device": "torch-cpu", "dtype": "float32", "params": {"operator": name}}
        for name in ("silu", "softplus")
    ]
    assert of_the_test["when"]["test"] == "test_it.py::test_own_assertion"
    assert learnt.stderr == "3 rules for 2 failed cells\n"
    checked = project.devmatrix("check", "--results", "results.jsonl")
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_learn_declares_the_arithmetic_that_explains_an_operator(project):
    project.tests(f"{IMPORTS}\ndef test(): X @ X.T")
    with planted("mm", 1.0002):
        assert project.pytest(FLAG)[0] == 1
        learnt = project.devmatrix("learn", "results.jsonl").stdout
        project.write("devmatrix.yaml", learnt)
        assert project.pytest(FLAG)[1]["test"]["outcome"] == "passed"
        _, rules = project.audit()
    assert yaml.safe_load(learnt)["rules"][0]["arithmetic"] == "tf32"
    assert rules["torch-cpu-mm-tf32"]["verdict"] == "holds"


def test_audit_keeps_a_rule_while_any_call_is_wrong_and_removes_a_stale_one(project):
    def broken(operator):
        return f"when: {{device: torch-cpu, params: {{operator: {operator}}}}}, status: broken"

    project.matrix(
        {
            "silu": broken("silu"),
            "softplus": broken("softplus"),
            "gelu": broken("gelu"),
            "own": "when: {test: '*own_assertion'}, status: broken",
            "whole-tests": "when: {dtype: float32, test: '*zeros'}, status: unsupported",
        }
    )
    project.write("devmatrix.yaml", project.text.replace("[toy]", "[numpy]"))
    with planted("silu", 1.1):
        _, rules = project.audit("--fix")
    assert {name: rule["verdict"] for name, rule in rules.items()} == {
        "silu": "holds",
        "softplus": "stale",
        "gelu": "untested",
        "own": "holds",
        "whole-tests": "untested",
    }
    assert rules["silu"]["cells"] == {"wrong": 2, "alongside": 1}
    assert "softplus" not in project.text and "operator: silu" in project.text
