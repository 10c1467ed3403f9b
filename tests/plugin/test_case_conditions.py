"""Rules that choose among cases by their sizes, their options and the regime of their values."""

import pytest

TESTS = """
    @pytest.mark.devmatrix(op=["matmul", "max_pool"], dtype="float32", only=[])
    def test_it(op, case):
        pytest.xfail()
"""


WATCHED = {
    *("5x7x3", "32x32x32", "2x3000x3-positive", "33x31x17-scaled", "1x33x17", "17x33x1"),
    "2d-global-large",
}


def skipped(suite, when, **more):
    suite.tests(TESTS)
    suite.matrix(f"status: skip, when: {when}", **more)
    ran = suite.run()
    assert ran.status == 0, ran.text
    names = (name for name, outcome in ran.outcomes.items() if outcome == "skipped")
    return {name.partition("float32-")[2].removesuffix("]") for name in names} & WATCHED


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ('{sizes: {k: ">1000"}}', {"2x3000x3-positive"}),
        ("{sizes: {k: [31, 33], n: 17}}", {"33x31x17-scaled", "1x33x17"}),
        ("{sizes: {window: 64}}", {"2d-global-large"}),
        ("{values: [scaled, large]}", {"33x31x17-scaled", "2d-global-large"}),
        ("{values: normal, sizes: {k: 33}}", {"1x33x17", "17x33x1"}),
        ("{op: matmul, sizes: {batch: 3}}", set()),
        ("{sizes: {window.-1: 64, window.len: 2}}", {"2d-global-large"}),
        ("{sizes: {window.0: 64}}", set()),
        ("{options: {rank: 2, view: null}, values: large}", {"2d-global-large"}),
        ("{options: {rank: '>2'}, values: large}", set()),
    ],
)
def test_a_rule_chooses_cases_by_sizes_and_values(suite, when, expected):
    assert skipped(suite, when) == expected


@pytest.mark.parametrize("name", ["sizes", "values", "options"])
def test_an_axis_of_the_same_name_keeps_its_meaning(suite, name):
    suite.tests(f"""
        @pytest.mark.devmatrix
        def test_it({name}):
            pass
    """)
    suite.matrix(f"status: skip, when: {{{name}: many}}", more=f"axes: {{{name}: [few, many]}}")
    assert sorted(suite.run().outcomes.values()) == ["passed", "skipped"]


def test_the_marker_s_sizes_limit_cases_even_beside_an_axis_of_that_name(suite):
    suite.matrix(more="axes: {sizes: [few, many]}")
    suite.tests("@pytest.mark.devmatrix(sizes='few')\ndef test_it(sizes): pass")
    assert "cannot narrow the matrix's axis 'sizes'; rename that axis" in suite.run().text
    suite.tests("""
        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[], sizes={"n": 4})
        def test_it(case):
            assert case.sizes["n"] == 4
            case.check(lambda a, b: a @ b)
    """)
    assert set(suite.run().outcomes.values()) == {"passed"}


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ("{sizes: {k: large}}", "bad size 'large'"),
        ("{sizes: {k: 1.5}}", "bad size '1.5'"),
        ("{sizes: {}}", "'sizes' is empty"),
        ("{sizes: 3}", "{name: value}"),
        ("{options: ortho}", "{name: value}"),
        ("{options: {norm: }}", "for None, write null"),
    ],
)
def test_a_bad_size_or_option_is_refused(suite, when, cause):
    suite.tests(TESTS)
    suite.matrix(f"status: skip, when: {when}")
    suite.run().assert_refused(cause)


def test_a_case_and_its_result_give_the_sizes(suite):
    suite.tests("""
        @pytest.mark.devmatrix(op="max_pool", dtype="float32")
        def test_it(case):
            assert case.sizes["window"] == (48, 64)
            pytest.xfail()
    """)
    (cell,) = suite.run("--dm-device=numpy", "-k", "global").cells.values()
    assert cell["outcome"] == "xfailed" and cell["values"] == "large"
    assert cell["sizes"] == {"batch": 3, "channels": 2, "length": [48, 64], "window": [48, 64]}


TRANSFORMS = """
    @pytest.mark.devmatrix(op="fftn", device="numpy", dtype="complex64")
    def test_it(case):
        pytest.xfail()
"""


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ("{norm: forward}", "-norm_forward"),
        ("{view: sliced}", "-sliced_view"),
        ("{axes: [[2, 0]]}", "-axes2x0"),
    ],
)
def test_an_option_chooses_listed_and_drawn_cases_alike(suite, options, word):
    suite.tests(TRANSFORMS)
    suite.matrix(f"status: skip, when: {{options: {options}}}")
    outcomes = suite.run("--dm-search=30").outcomes
    chosen = {name for name, outcome in outcomes.items() if outcome == "skipped"}
    assert chosen == {name for name in outcomes if word in name.replace("axes_", "axes")}
    assert {"drawn" in name for name in chosen} == {False, True}


def test_built_in_rules_are_read_whatever_a_project_calls_its_axes(suite):
    axes = "sizes: [s, l], values: [a, b], source: [disk], arithmetic: [fast]"
    suite.matrix(
        "when: {sizes: l, values: b, source: disk, arithmetic: fast}, status: skip",
        more=f"axes: {{{axes}}}\ninclude: [builtin:cpu, builtin:layers]",
    )
    suite.tests("@pytest.mark.devmatrix\ndef test_it(sizes, values, source, arithmetic): pass")
    assert list(suite.run().outcomes.values()) == ["passed", "passed", "passed", "skipped"]
