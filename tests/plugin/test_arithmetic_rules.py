"""The rule key ``arithmetic``, from a matrix to the summary and the results file."""

import pytest

TESTS = """
    from support import coarse

    @pytest.mark.devmatrix(op="matmul", dtype="bfloat16", ndim=2, only=[])
    def test_it(case):
        {}
"""
CHECK = "case.check(coarse.half_sum_matmul{})"
LONG = "2x3000x3-positive"


def outcomes(ran):
    return {cell["params"]["case"]: cell["outcome"] for cell in ran.cells.values()}


@pytest.mark.parametrize("by", ["rule", "keyword", "require", "expect"])
def test_a_declaration_turns_failures_into_passes_and_counted_skips(suite, by):
    when = "needs: batched" if by in ("require", "expect") else "op: matmul"
    suite.matrix(*([] if by == "keyword" else [f"when: {{{when}}}, arithmetic: half_sums"]))
    body = {
        "rule": CHECK.format(""),
        "keyword": CHECK.format(", arithmetic=['half_sums']"),
        "require": f"require('batched'); {CHECK.format('')}",
        "expect": f"with expect('batched'): {CHECK.format('')}",
    }
    suite.tests(TESTS.format(body[by]))
    ran = suite.run()
    found = outcomes(ran)
    assert ran.status == 0, ran.text
    assert found[LONG] == "skipped" and found["32x32x32"] == "passed"
    assert set(found.values()) == {"passed", "skipped"}
    assert all(cell["arithmetic"] == ["half_sums"] for cell in ran.cells.values())
    count = list(found.values()).count("skipped")
    skipped = f"{count} cells skipped, since the bound admits a result of all zeros"
    assert f"arithmetic: half_sums: {skipped}" in ran.summary
    if by == "rule":
        assert {r["id"]: r.get("arithmetic") for r in ran.header["rules"]}["r1"] == ["half_sums"]
        assert (
            f"r1 (devmatrix.yaml:4): arithmetic: half_sums, {len(ran.cells)} cells" in ran.summary
        )


def test_a_failure_records_what_it_would_pass_under(suite):
    suite.matrix("when: {op: conv}, arithmetic: half_sums")
    suite.tests(TESTS.format(CHECK.format("")))
    failures = {c["params"]["case"]: c.get("failure") for c in suite.run().cells.values()}
    assert failures["32x32x32"]["passes_under"][0].startswith("half_")
    assert failures[LONG]["skips_under"] == ["half_sums"]


def test_a_block_takes_its_declaration_with_it(suite):
    suite.matrix("when: {needs: batched}, arithmetic: half_sums")
    suite.tests(TESTS.format(f"with expect('batched'): pass\n        {CHECK.format('')}"))
    assert outcomes(suite.run())["32x32x32"] == "failed"


def test_rules_and_the_keyword_add_up_and_no_status_excuses_the_skip(suite):
    suite.matrix("when: {op: matmul}, arithmetic: normwise, status: flaky")
    suite.tests(TESTS.format(CHECK.format(", arithmetic='half_sums'")))
    ran = suite.run("-k", LONG)
    assert outcomes(ran) == {LONG: "skipped"}
    assert "under 'arithmetic: [half_sums, normwise]'" in next(iter(ran.cells.values()))["reason"]


def test_a_declaration_that_no_check_reads_gets_a_warning(suite):
    suite.matrix("when: {backend: numpy}, arithmetic: normwise")
    suite.tests("def test_it(): pass")
    assert "the arithmetic of rule r1 did nothing for 1 cell" in suite.run().text


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("half_sum", "unknown arithmetic 'half_sum'; did you mean 'half_sums'?"),
        ("[]", "'arithmetic' is an empty list"),
        ("{half_sums: true}", "'arithmetic' must be one value"),
        ("normwise, raises: ValueError", "do nothing without a 'status'"),
    ],
)
def test_a_bad_declaration_is_refused(suite, value, cause):
    suite.matrix(f"when: {{op: matmul}}, arithmetic: {value}")
    suite.tests("def test_it(): pass")
    suite.run().assert_refused(cause)


def test_the_summary_counts_the_skips_that_no_rule_explains(suite):
    skip = f"if case.id == {LONG!r}: pytest.skip('too long')\n        "
    suite.tests(TESTS.format(skip + CHECK.format(", arithmetic='half_sums'")))
    assert "1 cell skipped without a rule; -rs says why" in suite.run().summary
