"""`learn` names the sizes, values and options that a kernel fails on, not the cases."""

import re

import pytest
import yaml
from support.suite import Suite

from pytest_devmatrix.cli import main


@pytest.mark.parametrize(
    ("fails", "expected"),
    [
        ("case.sizes['k'] > 32", {"sizes": {"k": ">32"}}),
        ("case.sizes['n'] == 17", {"sizes": {"n": 17}}),
        ("'positive' in case.id", {"values": "positive"}),
        ("'sliced' in case.id", {"options": {"view": "sliced"}}),
    ],
)
def test_the_cause_is_named(pytester, monkeypatch, capsys, fails, expected):
    suite = Suite(pytester, monkeypatch)
    suite.tests(f"""
        @pytest.mark.devmatrix(op="matmul", dtype="float32")
        def test_it(case):
            assert not ({fails})
            case.check(lambda a, b: a @ b)
    """)
    assert suite.run("--dm-device=numpy", "--dm-no-shrink", "--tb=no").status == 1
    capsys.readouterr()
    assert main(["learn", "results.jsonl"]) == 0
    (rule,) = yaml.safe_load(capsys.readouterr().out)["rules"]
    assert rule["when"] == {"device": "numpy-cpu", "op": "matmul", **expected}


@pytest.mark.parametrize(("wrong_in", "declares"), [("float16", True), ("float", False)])
def test_arithmetic_is_learnt_and_reported_unless_another_dtype_shows_a_bug(
    pytester, monkeypatch, capsys, wrong_in, declares
):
    suite = Suite(pytester, monkeypatch)
    suite.tests(f"""
        @pytest.mark.devmatrix(op="matmul", dtype=["float16", "float32"], only=[])
        def test_it(case):
            scale = 1.002 if case.dtype.startswith({wrong_in!r}) else 1
            case.check(lambda a, b: (a.astype(float) @ b * scale).astype(a.dtype))
    """)
    flags = ("--dm-device=numpy", "--dm-no-shrink", "--tb=no", "-k", "5x7x3")
    assert suite.run(*flags).status == 1
    capsys.readouterr()
    assert main(["learn", "results.jsonl"]) == 0
    learnt = capsys.readouterr().out
    assert ("arithmetic: half_" in learnt) == declares
    suite.write("devmatrix.yaml", learnt)
    assert suite.run(*flags).status == 0
    for report in ("report.md", "report.html") * declares:
        assert main(["report", "results.jsonl", "-o", report]) == 0
        assert re.search("half_(inter|sums)", (suite.path / report).read_text())
