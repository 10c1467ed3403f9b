"""What a search's cases mean to an audit."""

from support.auditing import Scratch


def test_a_drawn_case_can_bear_a_broken_rule_out_but_not_make_it_stale(tmp_path):
    scratch = Scratch(tmp_path, conftest="")
    scratch.tests("""
        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[], sizes={"k": [2, 4]})
        def test_it(case):
            assert case.sizes["k"] != 2
            case.check(lambda a, b: a @ b)
    """)
    scratch.matrix(
        {
            "found": "when: {sizes: {k: 2}}, status: broken",
            "unlucky": "when: {sizes: {k: 4}}, status: broken",
        }
    )
    scratch.write("devmatrix.yaml", scratch.text.replace("[toy]", "[numpy]"))
    status, rules = scratch.audit("--", "--dm-search=12", "-k", "drawn")
    assert status == 0
    assert (rules["found"]["verdict"], set(rules["found"]["cells"])) == ("holds", {"wrong"})
    assert rules["unlucky"]["verdict"] == "untested"
