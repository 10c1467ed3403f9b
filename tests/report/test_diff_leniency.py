"""``diff`` reports a test that still passes, but now checks less."""

import pytest
from support.suite import Suite

from pytest_devmatrix.cli import main

TESTS = """
from pytest_devmatrix import tolerance_factor
HAS_COMPLEX = supports(dtype="complex64")

@pytest.mark.devmatrix(dtype="float32")
def test_it(device, dtype):
    assert float(os.environ.get("ERROR", 0)) <= tolerance_factor()
    if supports("tf32"):
        pass
    with expect(dtype="float16"):
        pass

class TestParts(unittest.TestCase):
    def test_parts(self):
        with self.subTest(n=1):
            pass
"""
CELL = "    test_it.py::test_it[numpy-cpu-float32]"
NO_TF32 = "when: {needs: tf32}, status: unsupported"


@pytest.fixture
def diff(pytester, monkeypatch, capsys):
    suite = Suite(pytester, monkeypatch)
    suite.tests(TESTS)

    def compare(old, new, flags=()):
        for name, rules in (("old", old), ("new", new)):
            suite.matrix("id: idle, when: {dtype: int8}, status: skip", *rules)
            suite.run(*flags)
            (suite.path / "results.jsonl").rename(suite.path / name)
        capsys.readouterr()
        return main(["diff", "old", "new"]), capsys.readouterr().out.splitlines()

    return compare


@pytest.mark.parametrize(
    ("rule", "heading", "what", "where"),
    [
        (NO_TF32, "newly skipped in part", "supports(tf32): ", CELL),
        (
            "when: {dtype: complex64}, status: skip",
            "newly skipped in part",
            "supports(dtype=complex64): ",
            "    test_it.py",
        ),
        (
            "when: {dtype: float16}, status: flaky",
            "newly excused in part",
            "expect(dtype=float16): ",
            CELL,
        ),
        ("when: {dtype: float32}, status: flaky", "newly allowed to fail", "", CELL),
        (
            "when: {dtype: float32}, tolerance_factor: 1e9",
            "judged more loosely",
            "tolerance_factor 1e+09: ",
            CELL,
        ),
        (
            "when: {dtype: float32}, arithmetic: normwise",
            "judged more loosely",
            "arithmetic normwise: ",
            CELL,
        ),
    ],
)
def test_a_rule_that_leaves_the_outcome_alone_is_reported(diff, rule, heading, what, where):
    listed = [f"  {what}r2 (devmatrix.yaml:5): why 2", where]
    assert diff([], [rule]) == (1, [f"{heading} (1)", *listed])
    assert diff([rule], []) == (0, ["judged more strictly (1)", *listed])
    assert diff([rule], [f"id: renamed, {rule}"]) == (0, ["no cell changed"])


def test_a_subtest_that_may_now_fail_is_reported(diff):
    status, lines = diff([], ["when: {params: {n: 1}}, status: flaky"])
    assert (status, lines[0]) == (1, "newly excused in part (1)")
    assert lines[2] == "    test_it.py::TestParts::test_parts"


def factor(size):
    return f"when: {{dtype: float32}}, tolerance_factor: {size}"


@pytest.mark.parametrize("flags", [(), ("--dm-assume=h100",)])
def test_only_the_largest_factor_counts(diff, flags):
    assert diff([factor(2)], [factor(4)], flags)[1][0] == "judged more loosely (1)"
    assert diff([factor(4)], [factor(4), factor(2)], flags) == (0, ["no cell changed"])


def test_a_failure_that_a_factor_hides_is_not_only_mended(diff, monkeypatch):
    monkeypatch.setenv("ERROR", "100")
    status, lines = diff([NO_TF32], [NO_TF32, factor(1000)])
    headings = [line for line in lines if not line.startswith(" ")]
    assert (status, headings) == (1, ["judged more loosely (1)", "no longer failing (1)"])
