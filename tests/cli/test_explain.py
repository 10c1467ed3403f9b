import pytest
from support.inspecting import UNREADABLE, Project
from support.matrices import text_of

MATRIX = text_of(
    "id: deep, when: {op: max_pool, ndim: 5}, status: broken, raises: KeyError, reason: no 3-D",
    "id: loose, when: {test: tests/test_pool.py, ndim: 5}, tolerance_factor: 4",
    "id: near, when: {op: max_pool, dtype: half}, status: skip",
    "id: far, when: {op: lu, dtype: half}, status: skip",
    "id: excepted, when: {op: max_pool}, unless: {backend: [numpy, cupy]}, status: skip",
    "id: secret, when: {op: max_pool, env: {DM_TOKEN: a}}, status: skip",
    "id: large, when: {params: {n: '>=5'}}, status: skip",
    head="devices: [numpy]",
)
SUITE = """
import pytest

@pytest.mark.devmatrix(op="max_pool", dtype=["float32", "float64"], ndim=[4, 5])
def test_pool(device, dtype, ndim):
    raise SystemExit("explaining must run nothing")

@pytest.mark.parametrize("n", [1, 7])
def test_plain(n): ...

@pytest.mark.devmatrix(device="mps")
def test_elsewhere(device): ...
"""
POOL = "tests/test_pool.py::test_pool"


@pytest.fixture
def project(pytester, capsys):
    project = Project(pytester, capsys)
    project.write("devmatrix.yaml", MATRIX)
    project.write("tests/test_pool.py", SUITE)
    return project


def test_a_cell_gets_its_verdict_its_rules_and_the_near_misses(project, monkeypatch):
    monkeypatch.setenv("DM_TOKEN", "hunter2")
    output = project.run("explain", f"{POOL}[numpy-cpu-float32-5]")
    matching, _, missed = output.partition("  missed by one key:\n")
    assert "  verdict: broken (" in matching
    assert "  needs:   pool_5d\n" in matching
    assert "    deep (devmatrix.yaml:4): broken\n      reason: no 3-D\n" in matching
    assert "    loose (devmatrix.yaml:5): tolerance_factor 4\n" in matching
    assert [line.strip() for line in missed.splitlines() if "builtin:" not in line] == [
        "near (devmatrix.yaml:6): it wants dtype: half, but it is float32",
        "secret (devmatrix.yaml:9): it wants env: {DM_TOKEN: a}, but it is set to something else",
        "excepted (devmatrix.yaml:8): 'when' holds, but so does unless: {backend: [numpy, cupy]}",
        'large (devmatrix.yaml:10): it wants params: {n: ">=5"}, but the cell has no n',
    ]


def test_an_id_without_brackets_gives_its_cells_grouped_by_verdict(project):
    groups = [group.splitlines()[:3] for group in project.run("explain", POOL).split("\n\n")]
    assert [(*ids, verdict.split()[1]) for *ids, verdict in groups] == [
        (f"{POOL}[numpy-cpu-float32-4]", f"{POOL}[numpy-cpu-float64-4]", "supported"),
        (f"{POOL}[numpy-cpu-float32-5]", f"{POOL}[numpy-cpu-float64-5]", "broken"),
    ]


def test_an_unmarked_test_is_found_from_another_folder(project, monkeypatch):
    monkeypatch.chdir(project.path / "tests")
    output = project.run("explain", "test_pool.py::test_plain[7]")
    assert output.startswith("tests/test_pool.py::test_plain[7]\n  verdict: skip (")


def test_a_cell_of_an_absent_device_needs_a_profile(project):
    cell = f"{POOL}[cupy-rocm-float32-5]"
    assert "add --profile mi300 or mi50-rocm2" in project.run("explain", cell, exits=4)
    output = project.run("explain", cell, "--profile", "mi50-rocm2")
    assert "rocm=2.6" in output
    assert "it would match, but the matrix does not include builtin:rocm" in output


def test_a_test_that_no_device_fits_is_skipped(project):
    output = project.run("explain", "tests/test_pool.py::test_elsewhere")
    assert "verdict: unsupported" in output and "because: no device fits this test" in output


def test_a_test_of_an_installed_package_is_found_by_its_portable_id(project, monkeypatch):
    project.write("site/vendored_suite/__init__.py", "")
    project.write("site/vendored_suite/test_up.py", SUITE)
    monkeypatch.syspath_prepend(project.path / "site")
    output = project.run("explain", "vendored_suite/test_up.py::test_plain[7]")
    assert output.startswith("vendored_suite/test_up.py::test_plain[7]\n  verdict: skip (")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tests/test_pool.py::test_pol"], f"did you mean '{POOL}'?"),
        (["tests/test_gone.py::test"], "tests/test_gone.py: no such file"),
        (["tests/test_bad.py::test"], "No module named 'not_there'"),
        ([POOL, "--profile", "mi30"], "did you mean 'mi300'?"),
    ],
)
def test_what_cannot_be_found_is_named(project, arguments, cause):
    project.write("tests/test_bad.py", "import not_there")
    assert cause in project.run("explain", *arguments, exits=4)


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_matrix_is_refused(project, kind):
    assert project.refuses_matrix(kind, "explain", POOL)


def test_a_generated_test_is_explained_by_its_written_name(project):
    head = """
        devices: [numpy]
        labels: [{when: {test: test_made.py}, op: fft, needs: complex_blas}]
        supported: [{platform: cuda}]
    """
    rule = "when: {source: 'test_made.py::Tests::testDot', params: {n: 2}}, status: skip"
    project.write("devmatrix.yaml", text_of(rule, head=head))
    project.write(
        "test_made.py",
        "from absl.testing import parameterized as p\n"
        "class Tests(p.TestCase):\n"
        "    @p.parameters(1, 2)\n"
        "    def testDot(self, n): pass\n",
    )
    first, second = project.run("explain", "test_made.py::Tests::testDot").split("\n\n")
    assert "it wants params: {n: 2}, but it is 1" in first
    assert second.startswith("test_made.py::Tests::testDot1\n  verdict: skip")
    assert "source:  test_made.py::Tests::testDot\n" in second
    assert "label:   op=fft, needs complex_blas (devmatrix.yaml:3)" in second
    assert "numpy-cpu is outside 'supported'" in second


def test_a_drawn_case_is_explained_with_its_arithmetic_and_options(project):
    matrix = text_of(
        "id: coarse, when: {options: {view: null}}, arithmetic: half_sums",
        "id: bug, when: {op: matmul}, status: broken",
        head="devices: [numpy]",
    )
    project.write("devmatrix.yaml", matrix)
    marker = 'op="matmul", dtype="float16", only=[], sizes={"m": 1, "k": 2, "n": 3}'
    source = f"import pytest\n@pytest.mark.devmatrix({marker})\ndef test_it(case): ..."
    project.write("test_it.py", source)
    cell = "test_it.py::test_it[numpy-cpu-float16-drawn-m1-k2-n3]"
    assert "-- --dm-search N" in project.run("explain", cell, exits=4)
    lines = project.run("explain", cell, "--", "--dm-search=20").splitlines()
    assert lines[1:3] == [
        "  verdict: broken (runs; a failure is expected, and a pass is fine)",
        "  arithmetic: half_sums",
    ]
    assert "  options: batching=None real=None view=None" in lines


def test_a_backends_rule_is_not_offered_for_inclusion(project):
    marker = "op='conv', dtype='complex64', impl='native'"
    project.write("test_c.py", f"import pytest\n@pytest.mark.devmatrix({marker})\ndef test(): ...")
    output = project.run("explain", "test_c.py", "--profile", "h100-tensorflow")
    (line,) = (line for line in output.splitlines() if "tensorflow-complex-windows" in line)
    assert line.endswith("a backend's rules apply only to the built-in suite")


def test_a_long_list_of_other_tests_is_counted(project):
    others = ", ".join(f"a.py::test_{n}" for n in range(18))
    rule = f"when: {{source: [{others}]}}, status: skip"
    project.write("devmatrix.yaml", text_of(rule, head="devices: [numpy]"))
    output = project.run("explain", "tests/test_pool.py::test_plain")
    assert "it wants one of the 18 tests of its 'source', but this is another test" in output


def test_a_rule_is_a_near_miss_if_any_cell_of_the_group_misses_one_key(project):
    rules = [f"id: r{n:02}, when: {{params: {{n: {n + 10}}}}}, status: skip" for n in range(32)]
    rules += [
        "id: second, when: {params: {n: 7}, marker: slow}, status: skip",
        "id: two-keys, when: {params: {n: 8}, marker: slow}, status: skip",
        "id: left-out, when: {marker: slow}, unless: {backend: numpy}, status: skip",
    ]
    project.write("devmatrix.yaml", text_of(*rules, head="devices: [numpy]"))
    output = project.run("explain", "tests/test_pool.py::test_plain")
    *misses, rest = output.partition("  missed by one key:\n")[2].splitlines()
    assert [line.split()[0] for line in misses] == ["second", *(f"r{n:02}" for n in range(29))]
    assert misses[1].endswith("it wants params: {n: 10}, but it is 1 or 7")
    assert rest == "    ... and 3 more"
