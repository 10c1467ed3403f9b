"""The hook `pytest_devmatrix_ops`: what a project's op is to tests, rules and commands."""

import pytest
from support.inspecting import Project

from pytest_devmatrix import cli

# An op that is matmul under another name, and whose one case has a need of its own.
HOOK = """
from dataclasses import replace
from functools import cached_property
from pytest_devmatrix.cases.spec import Space
from pytest_devmatrix.core.ops import OpListing
from pytest_devmatrix.ops import OpEntry, builtin_op
from pytest_devmatrix.ops.matmul.spec import MatmulSpec

class Tiled(MatmulSpec):
    needs, space = frozenset({"tiles"}), Space(views=(None,))

class Product(OpEntry):
    def __init__(self, name):
        self.listing = OpListing(name, {"tiles": "sizes that fill a tile"})

    @cached_property
    def definition(self):
        quick = lambda op: [Tiled(definition=op, m=2, k=2, n=2)]
        return replace(builtin_op("matmul"), name=self.listing.name, quick=quick)

def pytest_devmatrix_ops():
    return %s
"""
PRODUCT = HOOK % '[Product("product")]'
TEST = """
import pytest

@pytest.mark.devmatrix(op=%r, dtype=["float32", "float64"], device="numpy")
def test_it(case):
    case.check(lambda a, b: a @ b if a.dtype == "float32" else -a @ b)
"""
MATRIX = """
devmatrix: 1
devices: [numpy]
rules:
  - {id: sign, when: {op: product, needs: tiles, dtype: float64}, status: broken, reason: a sign}
"""


@pytest.fixture
def project(pytester, capsys):
    project = Project(pytester, capsys)
    project.write("conftest.py", PRODUCT)
    project.write("test_it.py", TEST % "product")
    return project


def test_rules_name_the_op_and_its_needs(suite):
    suite.conftest(PRODUCT)
    suite.tests(TEST % "product")
    suite.write("devmatrix.yaml", MATRIX)
    assert suite.run().outcomes == {
        "test_it[numpy-cpu-float32-2x2x2]": "passed",
        "test_it[numpy-cpu-float64-2x2x2]": "xfailed",
    }
    # The next run in this process knows nothing of it.
    suite.conftest("")
    suite.run().assert_refused("unknown op 'product'")


def test_it_replaces_a_built_in_op_but_not_in_the_built_in_suite(suite):
    suite.conftest(HOOK % '[Product("matmul")]')
    suite.tests(TEST % "matmul")
    tests = ("--pyargs", "test_it.py", "pytest_devmatrix.conformance.test_matmul")
    lines = suite.run("--collect-only", "-q", "--dm-device=numpy", *tests).result.outlines
    assert {line.partition("[")[0] for line in lines if "2x2x2" in line} == {"test_it.py::test_it"}
    assert any("test_matmul[" in line and "5x7x3" in line for line in lines)


@pytest.mark.parametrize("named", [False, True])
def test_an_unnarrowed_argument_takes_every_op_once_but_program_only_if_listed(suite, named):
    suite.conftest(PRODUCT)
    suite.tests("@pytest.mark.devmatrix(device='numpy')\ndef test_it(op): pass")
    suite.write("devmatrix.yaml", "devmatrix: 1\n" + named * "axes: {op: [program, softmax]}")
    found = suite.run().outcomes
    assert {"test_it[numpy-cpu-conv]", "test_it[numpy-cpu-product]"} <= set(found)
    assert [name for name in found if "softmax" in name] == ["test_it[numpy-cpu-softmax]"]
    assert ("test_it[numpy-cpu-program]" in found) == named


def test_an_unnarrowed_test_gets_the_cases_of_every_op_that_has_some_but_program(suite):
    suite.write("devmatrix.yaml", "devmatrix: 1\naxes: {op: [mine]}")
    marker = "@pytest.mark.devmatrix(device='numpy', dtype='float32', ndim=2, only=[])"
    suite.tests(f"{marker}\ndef test_it(op, case): pass")
    ops = {cell["axes"]["op"] for cell in suite.run().cells.values()}
    assert ops >= {"matmul", "softmax"} and ops.isdisjoint(("mine", "program"))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ('Product("p")', "pytest_devmatrix_ops must return a list of ops"),
        ("[len]", "must return Op objects, not <built-in function len>"),
        ('[Product("p"), Product("p")]', "two ops named 'p'"),
        ("1 / 0", "pytest_devmatrix_ops raised ZeroDivisionError"),
    ],
)
def test_a_bad_answer_is_refused(suite, answer, cause):
    suite.conftest(HOOK % answer)
    suite.tests(TEST % "matmul")
    suite.run().assert_refused(cause)


def test_a_hook_that_comes_too_late_is_named(suite):
    suite.write("devmatrix.yaml", "devmatrix: 1")
    suite.write("deep/er/conftest.py", PRODUCT)
    suite.tests("def test_it(): pass", "deep/er/test_it.py")
    assert "move pytest_devmatrix_ops to the root conftest.py" in suite.run().text


def test_the_commands_find_it(project):
    project.write("devmatrix.yaml", MATRIX)
    project.run("check")
    assert {"product", "tiles"} <= set(project.run("schema").split('"'))
    assert "sign" in project.run("explain", "test_it.py::test_it[numpy-cpu-float64-2x2x2]")
    project.run("export", "out", "--op=product", "--dtype=float32")
    assert (project.path / "out/product-float32-2x2x2.npz").exists()


def test_what_learn_writes_of_it_loads(project, pytester, capsys):
    run = ("-p", "devmatrix", "--dm-device=numpy")
    assert pytester.runpytest_inprocess(*run, "--dm-results=run.jsonl").ret == 1
    capsys.readouterr()
    project.write("devmatrix.yaml", project.run("learn", "run.jsonl"))
    pytester.runpytest_inprocess(*run).assert_outcomes(passed=1, xfailed=1)


def test_the_built_in_ops_are_exported_beside_a_conftest_that_cannot_load(project, capsys):
    project.write("conftest.py", "import a_library_that_is_not_installed")
    assert cli.main(["export", "out", "--op=matmul", "--dtype=float32"]) == 0
    assert "only the built-in ops are known" in capsys.readouterr().err


def test_a_run_with_no_case_test_imports_no_family(suite):
    suite.tests(
        """
        import sys

        @pytest.mark.devmatrix(op="conv")
        def test_it(op):
            assert not {"reference_ops", "pytest_devmatrix.cases"} & set(sys.modules)
        """
    )
    assert suite.pytester.runpytest_subprocess("-p", "devmatrix", "--dm-device=numpy").ret == 0


def test_audit_mends_a_stale_rule_about_it_and_keeps_a_true_one(project, pytester):
    stale = "  - {id: stale, when: {op: product, dtype: float32}, status: broken, reason: none}\n"
    project.write("devmatrix.yaml", MATRIX + stale)
    project.run("audit", "--fix")
    pytester.runpytest_inprocess("-p", "devmatrix").assert_outcomes(passed=1, xfailed=1)
