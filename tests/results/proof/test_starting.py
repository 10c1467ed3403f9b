"""A run destroys no file of another kind, and if it cannot start it leaves no results."""

import pytest

TEST = "def test_x(): pass"


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n2"]])
def test_an_unset_variable_does_not_cost_a_test_file(suite, workers):
    files = [suite.write(f"test_{name}.py", TEST) for name in "ab"]
    result = suite.pytester.runpytest("-p", "devmatrix", *workers, "--dm-results", *files)
    assert result.ret == 4 and "a file of another kind" in result.stderr.str()
    assert [file.read_text() for file in files] == [TEST, TEST]


@pytest.mark.parametrize(
    ("file", "text", "args"),
    [
        ("", "", ["--dm-device=alpha"]),
        ("", "", ["--no-such-flag"]),
        ("", "", ["--dm-seed"]),
        ("", "", ["--dm-shard=3/2"]),
        ("", "", ["--dm-timings=gone.json"]),
        ("", "", ["-p", "no_such_plugin"]),
        ("", "", ["test_gone.py"]),
        ("devmatrix.yaml", "rules: [", []),
        ("conftest.py", "import no_such_module", []),
        ("conftest.py", "def pytest_configure(): raise RuntimeError", []),
        ("pytest.ini", "[pytest]\nrequired_plugins = no-such-plugin", []),
    ],
)
def test_a_run_that_cannot_start_leaves_nothing_that_passes_for_its_result(
    suite, run, command, file, text, args
):
    suite.tests(TEST)
    results, other = run("results.jsonl"), run("other.jsonl", "--dm-job=other")
    if file:
        suite.write(file, text)
    assert suite.pytester.runpytest("-p", "devmatrix", "--dm-results", results, *args).ret != 0
    assert "FAILED: the run is not whole" in command("merge", results, other, exits=1)


@pytest.mark.parametrize("how", ["in a file of arguments", "from inside a worker"])
def test_earlier_results_are_emptied_however_the_run_was_started(suite, run, monkeypatch, how):
    suite.tests(TEST)
    flag = f"--dm-results={run('results.jsonl')}"
    if how == "from inside a worker":
        monkeypatch.setenv("PYTEST_XDIST_WORKER", "gw0")
    else:
        flag = f"@{suite.write('arguments', flag)}"
    assert suite.pytester.runpytest("-p", "devmatrix", flag, "--dm-device=alpha").ret == 4
    assert (suite.path / "results.jsonl").read_text() == ""


def test_results_named_in_addopts_are_emptied_only_by_a_run(suite, command):
    suite.write("pytest.ini", "[pytest]\naddopts = -p devmatrix --dm-results results.jsonl")
    suite.matrix()
    suite.tests(TEST)
    assert suite.pytester.runpytest().ret == 0
    results = suite.path / "results.jsonl"
    before = results.read_text()
    suite.pytester.runpytest("--help")
    command("learn", results, exits=0)
    command("explain", "test_it.py::test_x", exits=0)
    assert results.read_text() == before
    suite.write("conftest.py", "import no_such_module")
    assert suite.pytester.runpytest().ret == 4
    assert results.read_text() == ""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("require('tf32')", "nothing can be skipped while pytest is starting (r1: why 1"),
        ("def pytest_configure(): require('tf32')", "nothing can be skipped"),
        ("require('tf23')", "did you mean 'tf32'?"),
        ("os.truncate('devmatrix.yaml', 5); require('tf32')", "devmatrix.yaml:1"),
    ],
)
def test_a_conftest_that_asks_what_cannot_be_done_gets_the_cause(suite, source, cause):
    suite.matrix("when: {needs: tf32}, status: skip")
    suite.conftest(f"from pytest_devmatrix import require\n{source}")
    suite.tests(TEST)
    suite.run().assert_refused(cause)


@pytest.mark.parametrize("flags", [["--dm-device=numpy"], []], ids=["awake", "dormant"])
def test_workers_that_all_die_at_import_fail_the_run(suite, flags):
    suite.tests("os._exit(7)\n@pytest.mark.devmatrix\ndef test_x(device): pass")
    args = ["-p", "devmatrix", "-p", "xdist", "-n1", "--max-worker-restart=1", "-q", *flags]
    result = suite.pytester.runpytest_subprocess(*args)
    assert result.ret == 1
    place = "collecting test_it.py" if flags else "starting or collecting"
    assert f"no test ran: workers died while {place}" in result.stdout.str()


def test_a_suite_that_does_not_use_the_plugin_keeps_xdists_own_status(pytester):
    pytester.makepyfile(test_it="import os; os._exit(7)", **{"build/old": "import devmatrix"})
    args = ["-p", "devmatrix", "-p", "xdist", "-n1", "--max-worker-restart=0", "-q"]
    result = pytester.runpytest_subprocess(*args)
    assert result.ret == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "no test ran:" not in result.stdout.str()


def test_other_plugins_hear_of_a_crash_but_cannot_hide_it(suite):
    suite.conftest("""
        def pytest_handlecrashitem(crashitem, report, sched):
            report.sections.append(("core dump", f"of {crashitem}"))
            sched.mark_test_pending(crashitem)
            report.outcome = "rerun"
    """)
    suite.tests("""
        def test_once():
            if not os.path.exists("crashed"):
                open("crashed", "w").close()
                os._exit(1)
        def test_other(): pass
    """)
    ran = suite.run_workers(count=1)
    assert "of test_it.py::test_once" in ran.text
    assert ran.result.parseoutcomes() == {"failed": 1, "passed": 1}
    assert [cell["outcome"] for cell in ran.of_kind("cell")] == ["crashed", "passed"]
