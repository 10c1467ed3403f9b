"""What takes all the cells of a test to tell: a stale rule, and a test that judges nothing."""

import pytest

from pytest_devmatrix.core.whole_tests import WholeTests
from pytest_devmatrix.results import read

NUMBERS = """
    @pytest.mark.parametrize("n", range(4))
    def test_it(n):
        {}
"""
BROKEN = "status: broken, when: {test: '*::test_it'}"
PRODUCT = """
    @pytest.mark.devmatrix(op="matmul", dtype="{dtype}", only=[], {marker})
    def test_it(case):
        case.check(lambda a, b: {result})
"""


def numbers(suite, body, rule=BROKEN):
    suite.tests(NUMBERS.format(body))
    suite.matrix(rule)


def stale(ran):
    return [name for name, cell in ran.cells.items() if cell.get("stale")]


def test_a_mended_kernel_with_sizes_makes_its_rule_stale(suite):
    suite.tests(PRODUCT.format(dtype="float32", marker="sizes={'m': 6, 'k': 16}", result="a @ b"))
    suite.matrix(BROKEN)
    ran = suite.run("--dm-search=2")
    assert ran.status == 1 and "stale rule" in ran.text


def test_drawn_cases_alone_never_make_a_rule_stale(suite):
    suite.tests(PRODUCT.format(dtype="float32", marker="", result="a @ b"))
    suite.matrix("status: broken, when: {test: '*drawn*'}")
    ran = suite.run("--dm-search=3", "-k", "drawn")
    assert ran.status == 0 and set(ran.outcomes.values()) == {"xpassed"}


def test_a_rule_that_is_true_of_one_cell_is_not_stale(suite):
    numbers(suite, "assert n != 2")
    ran = suite.run()
    assert ran.status == 0
    assert list(ran.outcomes.values()) == ["xpassed", "xpassed", "xfailed", "xpassed"]


def test_the_last_cell_that_a_stale_rule_matches_fails(suite):
    numbers(suite, "pass", "status: broken, when: {params: {n: [1, 2]}}")
    ran = suite.run()
    assert ran.status == 1 and stale(ran) == ["test_it[2]"]
    assert "r1: why 1" in ran.text and "error:" not in ran.text
    assert stale(suite.run("test_it.py::test_it[1]", "test_it.py::test_it[2]")) == ["test_it[2]"]


def test_a_skip_does_not_hide_a_stale_rule(suite):
    numbers(suite, "n < 3 or pytest.skip()")
    ran = suite.run()
    assert ran.status == 1 and "error: test_it.py::test_it: stale rule r1" in ran.text


@pytest.mark.parametrize("body", ["require('tf32'); {}", "with expect('tf32'): {}"])
@pytest.mark.parametrize(("statement", "status"), [("assert n != 3", 0), ("pass", 1)])
def test_a_rule_that_answers_a_question_is_judged_alike(suite, body, statement, status):
    numbers(suite, body.format(statement), "status: broken, when: {needs: tf32}")
    assert suite.run().status == status


@pytest.mark.parametrize(
    "part",
    [
        ["-k", "not 3"],
        ["test_it.py::test_it[0]"],
        ["--deselect=test_it.py::test_it[3]"],
        ["--dm-shard=1/4"],
    ],
)
def test_a_part_of_a_test_proves_nothing(suite, part):
    numbers(suite, "assert n != 3")
    assert suite.run(*part).status == 0


def test_nor_do_the_cells_that_failed_last_time(suite):
    numbers(suite, "assert n != 0", "status: skip, when: {params: {n: 9}}")
    assert suite.pytester.runpytest("-p", "devmatrix").ret == 1
    numbers(suite, "assert n < 3")
    suite.pytester.runpytest("-p", "devmatrix", "--lf").assert_outcomes(xpassed=1)


@pytest.mark.parametrize(("body", "errors"), [("pass", 1), ("assert n != 3", 0)])
def test_the_shards_together_tell_what_none_can(suite, body, errors):
    numbers(suite, body)
    cells = []
    for shard in (1, 2):
        assert suite.run(f"--dm-shard={shard}/2").status == 0
        cells += read(suite.path / "results.jsonl")[0].cells
    assert len(WholeTests(cells).errors()) == errors


ZEROS = "(a @ b * 0).astype(a.dtype)"
VACUOUS = """
    from pytest_devmatrix.core.arithmetic import VacuousBoundError

    @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[], sizes=dict(m=4, k=[8, 16], n=4))
    def test_{name}(case):
        case.check(lambda a, b: a @ b)
        if case.sizes["k"] in {unjudged}:
            raise VacuousBoundError("the bound admits zeros")
"""


def test_a_test_whose_bounds_all_admit_zeros_fails(suite):
    suite.tests(f"""
        @pytest.mark.devmatrix(op="matmul", dtype="bfloat16", only=[],
                               sizes=dict(m=2, n=2, k=30000))
        def test_it(case):
            case.check(lambda a, b: {ZEROS}, arithmetic="half_sums")
    """)
    result = suite.pytester.runpytest("-p", "devmatrix")
    assert result.ret == 1 and "none of its cases can be judged" in result.stdout.str()


def test_an_empty_result_does_not_make_up_for_a_factor_that_admits_zeros(suite):
    suite.tests(f"""
        @pytest.mark.devmatrix(op="matmul", dtype="bfloat16", only=["empty_input"], ndim=2)
        def test_it(case):
            case.check(lambda a, b: {ZEROS})
    """)
    suite.matrix("tolerance_factor: 1e4, when: {dtype: bfloat16}")
    ran = suite.run()
    assert ran.status == 1 and "none of its cases can be judged" in ran.text
    assert "passed" in ran.outcomes.values()
    assert any(line.startswith("tolerance_factor: 10000: ") for line in ran.summary)


def test_one_case_that_is_judged_is_enough_and_a_part_proves_nothing(suite):
    suite.tests(VACUOUS.format(name="it", unjudged=[8]))
    suite.matrix()
    ran = suite.run()
    assert ran.status == 0 and set(ran.outcomes.values()) == {"passed", "skipped"}
    assert suite.run("-k", "k8").status == 0
    # With no flag and no matrix, the plugin wakes only while the module is being collected.
    (suite.path / "devmatrix.yaml").unlink()
    name = next(name for name, outcome in ran.outcomes.items() if outcome == "skipped")
    assert suite.pytester.runpytest("-p", "devmatrix", f"test_it.py::{name}").ret == 0


def test_workers_pool_what_they_see(suite):
    suite.tests(
        VACUOUS.format(name="none", unjudged=[8, 16])
        + VACUOUS.format(name="some", unjudged=[8])
        + NUMBERS.format("pass")
        + NUMBERS.format("assert n != 3").replace("test_it", "test_true")
    )
    suite.matrix("status: broken, when: {test: ['*::test_it', '*::test_true']}")
    ran = suite.run_workers()
    failed = [name.partition("[")[0] for name, end in ran.outcomes.items() if end == "failed"]
    assert ran.status == 1 and sorted(failed) == ["test_it", "test_none"]
