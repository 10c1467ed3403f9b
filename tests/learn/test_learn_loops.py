"""Run, learn, and run again, on real suites."""

from support.auditing import Scratch

from pytest_devmatrix.matrix import load

FAULTS = """
import numpy as np
import pytest

@pytest.fixture(autouse=True)
def faults(monkeypatch):
    inverse, shift = np.linalg.inv, np.fft.fftshift

    def inv(a):
        if np.asarray(a).dtype == np.complex64:
            raise NotImplementedError("no kernel for complex64")
        return inverse(a)

    monkeypatch.setattr(np.linalg, "inv", inv)
    monkeypatch.setattr(np.fft, "fftshift", lambda x, axes=None: shift(x, axes) + 1)
"""


def with_outcome(cells, outcome):
    return {name for name, cell in cells.items() if cell["outcome"] == outcome}


def learn_into(scratch, name):
    """As a shell's ``>`` does it: the file is empty by the time that the command starts."""
    with (scratch.path / name).open("w") as file:
        done = scratch.devmatrix("learn", "--whole", "results.jsonl", stdout=file)
    assert done.returncode == 0, done.stderr


def test_the_whole_loop_on_numpy_s_own_suite(tmp_path):
    scratch = Scratch(tmp_path, conftest=FAULTS)
    suite = ("--pyargs", "numpy.linalg.tests.test_linalg", "numpy.fft.tests.test_helper")
    suite += ("-m", "not slow", "-k", "TestInv or TestDet or test_helper", "--dm-device=numpy")
    suite += ("--assert=plain",)
    status, before = scratch.pytest(*suite)
    failed = with_outcome(before, "failed")
    assert status == 1 and {name.partition("::")[0] for name in failed} >= {
        "TestInv",
        "TestFFTShift",
    }

    learn_into(scratch, "devmatrix.yaml")
    status, cells = scratch.pytest(*suite)
    assert status == 0 and with_outcome(cells, "passed") == with_outcome(before, "passed")

    scratch.write("conftest.py", "")
    status, rules = scratch.audit("--fix", "--", *suite)
    assert {rule["status"] for rule in rules.values()} == {"broken", "unsupported"}
    assert {rule["verdict"] for rule in rules.values()} == {"stale"} and len(rules) < len(failed)
    status, cells = scratch.pytest(*suite)
    assert status == 0 and failed <= with_outcome(cells, "passed")


def test_the_built_in_rules_for_an_op_are_learnt_again(tmp_path):
    scratch = Scratch(tmp_path, conftest="")
    suite = ("--pyargs", "pytest_devmatrix.conformance.test_matmul", "-k", "native")
    builtin = [rule.id for rule in load([], root=tmp_path).rules]
    scratch.write("devmatrix.yaml", "devmatrix: 1\ndevices: [numpy]\n")
    ours = {name for cell in scratch.pytest(*suite)[1].values() for name in cell["rules"]}

    scratch.write("devmatrix.yaml", f"devmatrix: 1\ndevices: [numpy]\ndisable: {builtin}\n")
    status, before = scratch.pytest(*suite)
    assert status == 1
    learn_into(scratch, "learnt.yaml")
    status, cells = scratch.pytest(*suite, "--dm-matrix=devmatrix.yaml", "--dm-matrix=learnt.yaml")
    assert status == 0 and with_outcome(cells, "passed") == with_outcome(before, "passed")
    learnt = load([tmp_path / "learnt.yaml"], root=tmp_path).project_rules
    assert 0 < len(learnt) <= 1.5 * len(ours)


def test_a_second_round_sets_apart_what_broken_could_not_excuse(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.matrix(
        {"first": "when: {test: test_it.py::Case}, status: broken, raises: RuntimeError"}
    )
    scratch.tests("""
        import unittest

        class Case(unittest.TestCase):
            def setUp(self): raise RuntimeError("no device")
            def test_it(self): pass

        def test_fine(): pass
    """)
    assert scratch.pytest()[0] == 1
    learn_into(scratch, "learnt.yaml")
    text = (tmp_path / "learnt.yaml").read_text()
    assert "rules: []" in text and "Case::test_it, since it failed in its set-up" in text
