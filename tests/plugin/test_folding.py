"""A long list of rules is folded, and what needs a person's eye is not."""

import pytest


@pytest.fixture
def many_rules(suite):
    suite.tests("""
        @pytest.mark.parametrize("n", range(30))
        def test(n): assert n != 28
    """)
    suite.matrix(
        "when: {params: {n: '<10'}}, status: unsupported",
        *(f"when: {{params: {{n: {n}}}}}, status: unsupported" for n in range(5, 20)),
        "id: excuse, when: {params: {n: 28}}, status: broken",
        "id: mended, when: {params: {n: 29}}, status: broken",
        "id: old, when: {params: {n: 21}}, status: skip, expires: 2020-01-01",
    )
    return suite


def test_the_skips_are_folded_into_their_commonest_causes(many_rules):
    ran = many_rules.run()
    summary = [" ".join(line.split()) for line in ran.summary]
    at = summary.index("21 cells skipped:")
    assert summary[at + 1] == "10 why 1 (r1)"
    assert summary[at + 6 : at + 9] == [
        "7 for 7 other reasons",
        "1 cell expected to fail:",
        "1 why 17 (excuse)",
    ]
    assert any(line.startswith("mended (devmatrix.yaml") for line in summary)
    assert any(line.startswith("warning:") and "'old' expired" in line for line in summary)
    assert not any(line.startswith("r2 ") for line in summary) and ran.status == 1


def test_a_skip_is_not_put_down_to_a_rule_that_expects_a_failure(many_rules):
    many_rules.tests("""
        @pytest.mark.parametrize("n", [*range(5, 20), 28, 28, 28])
        def test(n): pytest.skip("its own reason")
    """)
    summary = [" ".join(line.split()) for line in many_rules.run().summary]
    assert "3 its own reason" in summary and "3 why 17 (excuse)" not in summary


def test_a_verbose_run_lists_every_rule(many_rules):
    summary = many_rules.run("-v").summary
    assert sum("(devmatrix.yaml:" in line for line in summary) == 19
    assert not any("other reasons" in line for line in summary)
