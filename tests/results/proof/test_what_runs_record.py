"""Real runs, and what the proof makes of them."""

import pytest

from pytest_devmatrix.results.proof import prove, read_evidence

TWO_TESTS = "def test_a(): pass\ndef test_b(): pass"


def test_a_pass_with_another_seed_hides_no_failure_but_a_retry_may_differ_otherwise(
    suite, run, command
):
    suite.tests("def test_a(): pass\ndef test_b(): assert os.path.exists('mended')")
    failed = run("failed", "--dm-seed=1", exits=1)
    suite.write("mended", "")
    other = run("other", "--dm-seed=2")
    assert "1 test failed" in command("merge", failed, other, exits=1)
    retry = run("retry", "--dm-seed=1", "-x", "-p", "timeout", "--timeout=99", "test_it.py")
    assert "failed is an earlier attempt" in command("merge", failed, other, retry, exits=0)


def test_shards_must_have_the_same_rules_wherever_they_keep_them(suite, run, command):
    rule = "devmatrix: 1\nrules: [{id: a, when: {test: '*_a'}, status: skip, reason: slow}]"
    suite.tests(TWO_TESTS)
    suite.write("one.yaml", rule)
    one = run("1", "--dm-shard=1/2", "--dm-matrix=one.yaml")
    suite.write("ci/copy.yaml", f"# A copy.\n{rule}")
    suite.write("ci/moved.yaml", "devmatrix: 1\ninclude: [copy.yaml]")
    command("merge", one, run("2", "--dm-shard=2/2", "--dm-matrix=ci/moved.yaml"), exits=0)
    suite.write("other.yaml", rule.replace("*_a", "*_b"))
    two = run("2", "--dm-shard=2/2", "--dm-matrix=other.yaml")
    assert "disagree on the matrix" in command("merge", one, two, exits=1)


@pytest.mark.parametrize(
    ("file", "source", "exits"),
    [
        ("test_gpu.py", "pytest.importorskip('absent')\npytestmark = pytest.mark.devmatrix", 1),
        ("test_gpu.py", "pytest.importorskip('alpha.linalg', reason='no NPU here')", 1),
        (
            "test_gpu.py",
            "try: import alpha\nexcept ImportError: pytest.skip('no', allow_module_level=True)",
            1,
        ),
        ("gpu/conftest.py", "pytest.importorskip('absent')", 1),
        ("test_plot.py", "pytest.importorskip('absent')", 0),
        ("plot/conftest.py", "pytest.importorskip('absent')", 0),
    ],
)
def test_unmarked_tests_do_not_vouch_for_a_device_whose_modules_skipped_themselves(
    suite, run, command, file, source, exits
):
    suite.npus()
    suite.tests(TWO_TESTS)
    suite.write(file, f"import pytest\n{source}")
    if file.startswith("gpu/"):
        suite.tests("@pytest.mark.devmatrix\ndef test_x(device): pass", "gpu/test_x.py")
    out = command("merge", run("r", device="alpha"), exits=exits)
    assert ("the required device alpha-npu" in out) == bool(exits)


@pytest.mark.parametrize(("marker", "exits"), [("", 0), ("pytestmark = pytest.mark.devmatrix", 1)])
def test_a_module_that_the_matrix_skips_casts_no_doubt_on_an_unmarked_suite(
    suite, run, command, marker, exits
):
    suite.matrix("when: {needs: tf32}, status: unsupported")
    suite.tests(TWO_TESTS)
    source = f"import pytest, pytest_devmatrix\npytest_devmatrix.require('tf32')\n{marker}"
    suite.write("test_tf32.py", source)
    command("merge", run("r"), exits=exits)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["-k", "a or b"], ["-k 'a or b'"]),
        (["--lf"], ["--lf"]),
        (["test_it.py::test_a"], ["test ids"]),
        (["test_it.py", "-x"], []),
    ],
)
def test_a_narrowed_run_is_whole_but_partial(suite, run, args, said):
    suite.tests(TWO_TESTS)
    proof = prove(read_evidence([run("r", *args)]))
    assert proof.is_whole
    assert proof.partial == [f"job numpy-cpu was narrowed by {text}" for text in said]


def test_parameters_are_recorded_as_a_rule_would_spell_them(suite):
    suite.matrix(
        "when: {params: {mode: SAME, path: data/a.npy, options: {fast: true}}}, status: skip"
    )
    suite.tests("""
        import enum, pathlib
        Mode = enum.Enum("Mode", "SAME VALID")
        @pytest.mark.parametrize("mode, path, options, f, other",
            [(Mode.SAME, pathlib.Path("data/a.npy"), {"fast": True}, abs, object())])
        def test_x(mode, path, options, f, other): pass
    """)
    [cell] = suite.run().cells.values()
    spelt = {"mode": "SAME", "path": "data/a.npy", "options": {"fast": True}, "f": "abs"}
    assert (cell["outcome"], cell["params"]) == ("skipped", spelt)


def test_a_crash_under_pytest_forked_is_a_crash(suite):
    # All that pytest-forked tells of a process that died.
    suite.conftest("""
        def pytest_runtest_protocol(item):
            report = pytest.TestReport(item.nodeid, item.location, {}, "failed", "signal 11", "???")
            item.ihook.pytest_runtest_logreport(report=report)
            return True
    """)
    suite.tests("def test_x(): pass")
    cell = suite.run().cells["test_x"]
    assert cell["outcome"] == "crashed"
    assert cell["failure"] == {"kind": "crash", "message": "signal 11"}
