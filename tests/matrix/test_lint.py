import pytest
from support.matrices import cell, matrix_of

from pytest_devmatrix.matrix.analysis import idle_rules as lint

IDS = ["tests/a.py::test_convert[numpy-cpu-1]", "tests/a.py::TestB::test_b", "tests/c.py::test_c"]


def unmatched(keys, whole=("tests/a.py",)):
    matrix = matrix_of(f"{keys}, status: skip")
    named = lint.named_files(matrix)
    ids = [id for id in IDS if named(id.split("::")[0])]
    return list(map(str, lint.unmatched_tests(matrix, ids, set(whole))))


@pytest.mark.parametrize(
    ("pattern", "meant"),
    [
        ("tests/a.py::test_conv", "tests/a.py::test_convert"),
        ("tests/a.py::test_b", "tests/a.py::TestB::test_b"),
        ("tests/a.py::test_convert[numpy-cpu-2]", IDS[0]),
        ("test_convert", "*::test_convert"),
        ("a.py::TestB", "*/a.py::TestB"),
    ],
)
def test_a_pattern_that_matches_nothing_in_a_whole_file_warns(pattern, meant):
    assert unmatched(f"when: {{test: '{pattern}'}}") == [
        f"devmatrix.yaml:3: rule 'r0': test {pattern!r} matches nothing; did you mean {meant!r}?"
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "tests/a.py::test_conv*",
        "tests/a.py::test_convert[*-1]",
        "tests/a.py::test_convert[cupy-rocm-1]",
        "tests/c.py::test_deselected",
        "tests/other.py::test_x",
        "*::test_elsewhere",
    ],
)
def test_a_pattern_that_matches_or_may_match_elsewhere_does_not_warn(pattern):
    assert unmatched(f"when: {{test: '{pattern}'}}") == []


def test_each_pattern_counts_in_unless_too():
    keys = "when: {test: tests/a.py}, unless: {test: [tests/a.py::TestB, tests/a.py::gone]}"
    [warning] = unmatched(keys)
    assert "'tests/a.py::gone' matches nothing" in warning


def test_only_files_that_a_rule_may_name_are_wanted():
    named = lint.named_files(matrix_of("when: {test: [tests/a.py::f, lib/*_x.py]}, status: skip"))
    files = ["tests/a.py", "tests/a.pyx", "tests/b.py", "lib/sub/t_x.py"]
    assert list(filter(named, files)) == ["tests/a.py", "lib/sub/t_x.py"]


CELLS = [
    cell("t.py::test_a[1]", params={"size": 1, "ndim": 2}, marked=False),
    cell("t.py::test_b[x]", dtype="float32"),
]


@pytest.mark.parametrize(
    ("keys", "ending"),
    [
        ("when: {test: t.py, params: {sise: 1}}", "the parameter 'sise'; did you mean 'size'?"),
        ("when: {test: 't.py::test_a[7]', dtype: half}", "the axis 'dtype'"),
        ("when: {test: t.py::test_a, dtype: half}", "the axis 'dtype'"),
        ("when: {test: t.py::test_a, ndim: 2}", "the axis 'ndim'; write params: {ndim: ...}"),
        ("when: {test: t.py::test_b}, unless: {params: {size: 1}}", "the parameter 'size'"),
        ("when: {op: lu}, unless: {test: t.py::test_a, dtype: half}", "the axis 'dtype'"),
    ],
)
def test_a_key_that_all_the_named_tests_lack_warns(keys, ending):
    [warning] = lint.blind_rules(matrix_of(f"{keys}, status: skip"), CELLS)
    assert warning.rule_id == "r0" and repr(warning.lacking) in warning.problem
    assert (
        str(warning) == f"devmatrix.yaml:3: rule 'r0': none of the tests that it names has {ending}"
    )


@pytest.mark.parametrize(
    "keys",
    [
        "when: {test: t.py, params: {size: 7}, dtype: half}",
        "when: {test: other.py, params: {sise: 1}}",
        "when: [{test: t.py::test_a}, {op: lu}], unless: {layout: channels_last}",
    ],
)
def test_a_key_that_some_named_test_may_have_does_not_warn(keys):
    assert lint.blind_rules(matrix_of(f"{keys}, status: skip"), CELLS) == []


@pytest.mark.parametrize(
    "written",
    [
        "TestOps::test_op417_cpu_flaot32",
        "TestOsp::test_op417_cpu_float32",
        "test_op417_cpu_float32",
        "TestOps::test_op417_float32",
    ],
)
def test_the_test_that_was_meant_is_found_among_thousands(written):
    ids = [f"a/b.py::TestOps::test_op{n}_cpu_{d}" for n in range(900) for d in ("int8", "float32")]
    matrix = matrix_of(f"when: {{test: 'a/b.py::{written}'}}, status: skip")
    (warning,) = lint.unmatched_tests(matrix, ids, {"a/b.py"})
    assert warning.problem.endswith("did you mean 'a/b.py::TestOps::test_op417_cpu_float32'?")
