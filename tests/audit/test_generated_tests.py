"""``learn`` and ``audit`` on tests whose ids are only positions, and on subtests."""

import pytest
import yaml
from support.auditing import Scratch

ABSL = """
    from absl.testing import parameterized
    CASES = [{"shape": s, "cfg": {"transa": t}} for s in SHAPES for t in (True, False)]
    class Base(parameterized.TestCase):
        @parameterized.parameters(*CASES)
        def testDot(self, shape, cfg): assert not (FAILS)
        @parameterized.parameters(*CASES)
        def testDotGeneral(self, shape, cfg): pass
    class Sub(Base): pass
"""
SHAPES = "[(2,), (2, 3), (1, 2, 3, 4), (4, 3, 2, 1)]"
MORE_SHAPES = f"[(9,), *{SHAPES}]"


def write(scratch, fails, shapes=SHAPES):
    scratch.tests(ABSL.replace("FAILS", fails).replace("SHAPES", shapes))


@pytest.mark.parametrize(
    ("fails", "params", "selection"),
    [
        ("len(shape) == 4", {"shape.len": 4}, ()),
        ("shape == (2, 3) and cfg['transa']", {"cfg.transa": True, "shape": [[2, 3]]}, ()),
        (
            "shape == (2, 3) and cfg['transa']",
            {"cfg.transa": True, "shape": [[2, 3]]},
            ("-k", "Base"),
        ),
    ],
)
def test_learnt_rules_survive_a_new_case(tmp_path, fails, params, selection):
    scratch = Scratch(tmp_path)
    write(scratch, fails)
    assert scratch.pytest("--dm-device=toy", *selection)[0] == 1
    learnt = scratch.devmatrix("learn", "results.jsonl").stdout
    [rule] = yaml.safe_load(learnt)["rules"]
    source = "test_it.py::Base::testDot"
    assert rule["when"] == {"device": "toy-cpu", "source": source, "params": params}
    scratch.write("devmatrix.yaml", learnt)
    write(scratch, fails, MORE_SHAPES)
    assert scratch.pytest("--dm-device=toy")[0] == 0


def test_a_fix_frees_cases_by_their_parameters(tmp_path):
    scratch = Scratch(tmp_path)
    write(scratch, "cfg['transa']")
    scratch.matrix({"dot": "when: {source: 'test_it.py::Base::testDot'}, status: broken"})
    scratch.devmatrix("audit", "--fix")
    unless = yaml.safe_load(scratch.text)["rules"][0]["unless"]
    [exception] = unless if isinstance(unless, list) else [unless]
    assert exception["params"] == {"cfg.transa": False} and "testDot1" not in scratch.text
    write(scratch, "cfg['transa']", MORE_SHAPES)
    assert scratch.pytest()[0] == 0


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="pytest has subtests since 9.0")
def test_rules_for_subtests_imports_and_own_tolerances_are_audited(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.tests("""
        from pytest_devmatrix import tolerance_factor
        def test_parts(subtests):
            for n in (1, 2):
                with subtests.test(n=n): assert n == 1
        def test_mended(subtests):
            with subtests.test(n=3): pass
        def test_loose(): assert 5 < tolerance_factor()
        def test_tight(): assert 0.5 < tolerance_factor()
    """)
    scratch.tests("import a_missing_library", "test_gpu.py")
    scratch.matrix(
        {
            "part": "when: {params: {n: 2}}, status: broken",
            "mended": "when: {params: {n: 3}}, status: unsupported",
            "loose": "when: {test: '*::test_loose'}, tolerance_factor: 10",
            "tight": "when: {test: '*::test_tight'}, tolerance_factor: 10",
            "module": "when: {test: test_gpu.py}, status: unsupported",
        }
    )
    verdicts = yaml.safe_load(scratch.devmatrix("audit", "--json").stdout)["rules"]
    assert {rule["id"]: rule["verdict"] for rule in verdicts} == {
        "part": "holds",
        "mended": "stale",
        "loose": "holds",
        "tight": "stale",
        "module": "holds",
    }
