"""``--dm-check-operators``, and the rules that reach a test's operators."""

import runpy
import shlex
import xml.etree.ElementTree as ET

import pytest
from support.wrong_operators import IMPORTS, planted

from pytest_devmatrix.cli import main
from pytest_devmatrix.plugin.run import operator_hooks

FLAG = "--dm-check-operators"
SILU = "when: {params: {operator: silu}}"
PLAIN = f"""
    {IMPORTS}
    def test_wrong():
        F.silu(X + 1)

    def test_right():
        torch.rand(3)
        X + 1
"""


@pytest.fixture(autouse=True)
def _wrong_silu():
    with planted("silu"):
        yield


def wrong_in(cell):
    wrong = cell.get("operators", {}).get("wrong", ())
    return [(each["operator"]["name"], each.get("excused", False)) for each in wrong]


def test_a_plain_suite_becomes_a_conformance_suite(suite):
    suite.tests(PLAIN)
    assert suite.run().status == 0
    ran = suite.run(FLAG, "--junitxml=junit.xml")
    assert ran.outcomes == {"test_wrong": "failed", "test_right": "passed"}
    assert ran.summary[-4:-1] == [
        "operators: judged 3 calls of 2 operators",
        "  WRONG: silu in float32 on torch-cpu, in test_it.py::test_wrong",
        "  not judged (random): rand (1)",
    ]
    counts = {"judged": {"add": 1}, "unjudged": {"random": {"rand": 1}}}
    assert ran.cells["test_right"]["operators"] == counts
    assert FLAG in shlex.split(ran.cells["test_wrong"]["rerun"])
    (failure,) = ET.parse(suite.path / "junit.xml").iter("failure")
    assert "1 wrong operator: silu" in failure.text


ENDINGS = f"""
    {IMPORTS}
    @pytest.fixture
    def model():
        F.silu(X)

    @pytest.fixture
    def late():
        yield
        F.silu(X)

    @pytest.fixture
    def counted():
        from torch.utils.flop_counter import FlopCounterMode
        with FlopCounterMode(display=False) as counter:
            yield counter

    def test_fixture(model): pass
    def test_teardown(late): pass

    def test_own_mode(counted):
        F.silu(X @ X.T)
        assert counted.get_total_flops() == 2 * 4 * 4 * 16

    def test_fails():
        F.silu(X)
        raise KeyError("its own")

    def test_skips():
        F.silu(X)
        pytest.skip("its own")

    @pytest.mark.xfail(reason="its own")
    def test_xfail():
        assert F.silu(X) is None

    def test_block():
        with check_operators():
            F.silu(X)

    class Case(unittest.TestCase):
        def setUp(self):
            F.silu(X)

        def test_unittest(self):
            with self.subTest(n=1):
                X + 1
"""
FAILING = ("test_fixture", "test_own_mode", "test_skips", "test_block", "test_unittest")


def test_a_wrong_operator_counts_however_its_test_ends(suite):
    suite.tests(ENDINGS)
    ran = suite.run(FLAG)
    others = {"test_teardown": "error", "test_fails": "failed", "test_xfail": "xfailed"}
    assert ran.outcomes == dict.fromkeys(FAILING, "failed") | others
    for name, cell in ran.cells.items():
        assert wrong_in(cell) == [("silu", name == "test_xfail")]
    assert ran.cells["test_fails"]["failure"]["type"] == "KeyError"
    assert ran.cells["test_own_mode"]["operators"]["own_outcome"] == "passed"
    assert "- wrong operators -" in ran.text


def test_a_rule_excuses_the_operator_but_not_the_test(suite):
    suite.tests(ENDINGS)
    suite.matrix(f"{SILU}, status: broken")
    ran = suite.run(FLAG)
    others = {"test_teardown": "passed", "test_fails": "failed", "test_skips": "skipped"}
    assert ran.outcomes == dict.fromkeys((*FAILING, "test_xfail"), "xfailed") | others
    assert all(wrong_in(cell) == [("silu", True)] for cell in ran.cells.values())


@pytest.mark.parametrize(
    ("rule", "outcome"),
    [
        ("when: {params: {operator: [silu, add]}, device: torch-cpu}, status: broken", "xfailed"),
        ("when: {params: {operator: silu}, device: numpy}, status: broken", "failed"),
        ("when: {params: {operator: silu}, dtype: half}, status: broken", "failed"),
        ("when: {params: {operator: add}}, status: broken", "failed"),
        (f"{SILU}, status: unsupported", "xfailed"),
        (f"{SILU}, status: broken, raises: KeyError", "failed"),
        (f"{SILU}, tolerance_factor: 10000", "passed"),
        ("when: {test: '*test_wrong', device: numpy}, status: broken", "xfailed"),
        ("when: {test: '*g'}, unless: {params: {operator: silu}}, status: flaky", "failed"),
    ],
)
def test_rules_see_the_operator_with_its_dtype_and_device(suite, rule, outcome):
    suite.tests(PLAIN)
    suite.matrix(rule)
    ran = suite.run(FLAG)
    assert ran.outcomes == {"test_wrong": outcome, "test_right": "passed"}
    assert "warning:" not in ran.text


def test_a_skip_rule_leaves_the_operator_unjudged_and_says_so(suite):
    suite.tests(PLAIN)
    suite.matrix(f"{SILU}, status: skip")
    ran = suite.run(FLAG)
    assert ran.status == 0 and ran.cells["test_wrong"]["rules"] == ["r1"]
    assert "  not judged (a rule skips it): silu (1)" in ran.summary


def test_without_the_flag_rules_on_operators_reach_only_a_tests_own_block(suite):
    suite.tests(ENDINGS)
    suite.matrix(
        "when: {test: test_it.py, dtype: float32, params: {operator: silu}}, status: broken"
    )
    ran = suite.run("-k", "test_block or test_fixture")
    assert ran.outcomes == {"test_block": "xfailed", "test_fixture": "passed"}
    assert "warning:" not in suite.run("-k", "test_fixture").text


def test_what_a_test_checks_or_expects_itself_is_not_blamed_again(suite):
    suite.tests(f"""
        {IMPORTS}
        def test_caught():
            with pytest.raises(AssertionError, match="silu"), check_operators():
                F.silu(X)

        def test_reference():
            check_kernel(lambda x: x * torch.sigmoid(x), lambda x: x / (1 + (-x).exp()), (X,))

        def test_expected():
            with expect(dtype="float16"):
                F.silu(X)
    """)
    suite.matrix("when: {dtype: float16}, status: broken")
    ran = suite.run(FLAG)
    passed = dict.fromkeys(("test_caught", "test_reference"), "passed")
    assert ran.outcomes == passed | {"test_expected": "xfailed"}
    judged = ran.cells["test_reference"]["operators"]["judged"]
    assert "sigmoid" in judged and "exp" not in judged


def test_a_saved_call_fails_until_the_operator_is_mended(suite):
    suite.tests(f"""
        {IMPORTS}
        def test():
            F.softplus(X.T[::2].bfloat16(), 2, float("inf"))
    """)
    with planted("softplus", 1.1):
        ran = suite.run(FLAG, "--dm-save=saved")
        (script,) = (suite.path / "saved").glob("*.py")
        assert f"to repeat the call of softplus: python {script}" in ran.text
        with pytest.raises(AssertionError, match="softplus") as repeated:
            runpy.run_path(str(script))
    _, _, *account = str(repeated.value).splitlines()
    assert account and "\n".join(account) in ran.cells["test"]["failure"]["message"]
    runpy.run_path(str(script))


def test_merge_adds_up_the_shards_and_refuses_one_without_the_flag(suite, capsys):
    suite.tests(PLAIN)
    for name, *flags in (("1", FLAG), ("2", FLAG), ("2-plain",)):
        suite.run(f"--dm-shard={name[0]}/2", *flags)
        (suite.path / "results.jsonl").rename(name)
    capsys.readouterr()
    assert main(["merge", "1", "2"]) == 1
    assert "operators: judged 3 calls of 2 operators" in capsys.readouterr().out
    assert main(["merge", "1", "2-plain"]) == 1
    assert "disagree on the split" in capsys.readouterr().out


def test_the_flag_needs_pytorch(suite, monkeypatch):
    suite.tests("def test(): pass")
    monkeypatch.setattr(operator_hooks, "find_spec", lambda name: None)
    suite.run(FLAG).assert_refused("PyTorch is not installed")
