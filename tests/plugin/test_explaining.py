"""What a failure leaves in the terminal and the results file, and the command that repeats it."""

import json
import shlex
import sys

import pytest

from pytest_devmatrix import results
from pytest_devmatrix.cli import main
from pytest_devmatrix.core.records import ShrinkRecord

PRODUCT = """
    def kernel(a, b):
        out = a @ b
        out[16:] *= 1.5
        return out

    @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
    def test_product(case):
        case.check(kernel)
"""
TOKEN = "hf_Zq81LmT0aXv93KdPwe7RbNc52YsUgJ4o"


@pytest.fixture(autouse=True)
def _on_numpy(suite):
    suite.matrix()


def test_like_failures_are_shown_once_and_all_are_still_listed_and_counted(suite):
    suite.tests(PRODUCT + "\n    def test_plain(): assert 0\n    def test_plain_too(): assert 0")
    ran = suite.run("--dm-no-shrink", "--tb=short")
    failed = list(ran.outcomes.values()).count("failed")
    assert (
        ran.text.count("E   AssertionError: result:") == 1 and ran.text.count("E   assert 0") == 2
    )
    assert f"{failed - 3} more cells failed like this one" in ran.text
    assert "    fails where m > 16" in ran.summary
    assert sum(line.startswith("FAILED ") for line in ran.result.outlines) == failed
    assert ran.result.parseoutcomes()["failed"] == failed
    verbose = suite.run("--dm-no-shrink", "--tb=short", "-v", "-k", "32x32x32 or 17x33x1")
    assert verbose.text.count("E   AssertionError: result:") == 2


def test_a_condition_is_true_of_the_cells_that_made_no_check_too(suite):
    suite.tests("""
        from pytest_devmatrix import assert_close

        @pytest.mark.parametrize("n", [1, 2, 3, 4, 50, 60, 70, 80])
        def test_it(n):
            if n < 70:
                assert_close(float(n > 16), 0.0)
    """)
    ran = suite.run("--tb=short")
    assert "1 more cell failed like this one" in ran.text and "where n > 32\n" not in ran.text


def test_a_failure_keeps_its_call_its_notes_and_its_causes_without_secrets(suite, monkeypatch):
    monkeypatch.setenv("API_TOKEN", TOKEN)
    suite.tests("""
        import numpy as np
        from pytest_devmatrix import check_kernel

        TOKEN = os.environ["API_TOKEN"]

        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=[])
        def test_stale(case):
            kept = []
            case.check(lambda a, b: kept.append(a @ b) or kept[0])

        def test_raises():
            def kernel(x, key):
                error = ValueError("no \\x1b[31mlaunch\\x1b[0m")
                error.add_note(f"as {TOKEN[:9]}\\x1b[0m{TOKEN[9:]}")
                raise error from OSError(f"{TOKEN} has expired")
            check_kernel(kernel, lambda x, key: x, (np.ones(3),), {"key": TOKEN})

        def test_hidden():
            try: {}["inner"]
            except KeyError: raise ValueError("outer") from None
    """)
    ran = suite.run("--dm-no-shrink", "-k", "not test_stale or 32x32x32")
    stale, raised, hidden = (cell["failure"] for cell in ran.cells.values())
    assert stale["kernel_call"] == "matmul(a=float32[32, 32], b=float32[32, 32])"
    assert stale["notes"][0].endswith("Is state or scratch memory kept between calls?")
    assert raised["message"] == "no launch" and raised["notes"] == ["as <$API_TOKEN>"]
    assert raised["kernel_call"] == "kernel(x=float64[3], key='<$API_TOKEN>')"
    assert raised["causes"] == ["OSError: <$API_TOKEN> has expired"] and "causes" not in hidden
    assert TOKEN[9:] not in json.dumps(ran.lines)


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
def test_each_failed_subtest_has_its_label_and_the_tests_own_error_is_kept(suite):
    suite.tests("""
        def test_fixture(subtests):
            for n in range(30):
                with subtests.test("even", n=n):
                    assert n % 2 == 0, "it is odd\\n" * 50
            raise KeyError("afterwards")

        class TestIt(unittest.TestCase):
            def test_method(self):
                for word in "ab":
                    with self.subTest(word=word):
                        self.assertEqual(word, "a")
    """)
    first, second = (cell["subtests"] for cell in suite.run("--tb=no").cells.values())
    assert [each.get("subtest") for each in first[:-1]] == [
        f"[even] (n={n})" for n in range(1, 30, 2)
    ]
    assert len(first[0]["message"]) > 500 > len(first[-2]["message"])
    assert first[-1]["type"] == "KeyError"
    assert [each["subtest"] for each in second] == ["(word='b')"]


def test_the_rerun_command_keeps_the_flags_that_made_the_test_fail(suite, monkeypatch):
    suite.conftest("""
        def pytest_addoption(parser):
            for flag in ("--flavour", "--api-token", "--database", "--sort-key", "--primary-key"):
                parser.addoption(flag)
            parser.addoption("--slow", action="store_true")
    """)
    suite.tests("""
        import warnings
        def test_it(request):
            given = request.config.option
            if (given.flavour, given.slow, given.timeout) == ("sour one", True, 50):
                warnings.warn("soon gone")
        def test_other(): pass
    """)
    monkeypatch.setenv("PYTEST_ADDOPTS", "--slow")
    flags = ["-p", "timeout", "--timeout", "50", "-xqW", "error::UserWarning", "-k", "it or other"]
    flags += ["--flavour=sour one", "--api-token=hunter2", "--database=pg://me:hunter3@db"]
    flags += ["--sort-key=name", "--primary-key=hunter4"]
    ran = suite.run(*flags, "--junitxml=j.xml", "--dm-job=a", "--dm-shard=1/1", "test_it.py")
    assert "hunter" not in json.dumps(ran.lines)
    command = ran.cells["test_it"]["rerun"]
    assert command == (
        "pytest -p devmatrix test_it.py::test_it --slow -p no:cacheprovider -p timeout "
        "--timeout=50 -W error::UserWarning --flavour='sour one' "
        '--api-token="${API_TOKEN:?}" --database="${DATABASE:?}" '
        '--sort-key=name --primary-key="${PRIMARY_KEY:?}"'
    )
    monkeypatch.delenv("PYTEST_ADDOPTS")
    suite.pytester.runpytest_inprocess(*shlex.split(command)[1:]).assert_outcomes(failed=1)


@pytest.mark.parametrize(
    "value", ["https://a/?v=1&token=hunter2", "host=a password=hunter2", "Authorization: hunter2"]
)
def test_a_secret_inside_a_flags_value_stays_out_of_the_rerun_command(suite, value):
    suite.conftest("def pytest_addoption(parser): parser.addoption('--server')")
    suite.tests("def test_it(): assert 0")
    ran = suite.run(f"--server={value}")
    assert ran.cells["test_it"]["rerun"].endswith(' --server="${SERVER:?}"')
    assert "hunter2" not in json.dumps(ran.lines)


def test_the_rerun_command_finds_the_projects_modules_and_overrides_its_ini_file(suite):
    suite.write("pytest.ini", "[pytest]\nmarkers = slow\naddopts = -m 'not slow'")
    suite.write("kernels.py", "")
    suite.tests("import kernels\n@pytest.mark.slow\ndef test_it(): assert 0", "tests/test_it.py")
    [cell] = suite.run_workers("-m", "slow", "--dm-seed", "1", count=1).cells.values()
    program, *arguments = shlex.split(cell["rerun"])
    assert [program, *arguments[:2]] == ["python", "-m", "pytest"]
    suite.pytester.run(sys.executable, *arguments).assert_outcomes(failed=1)


def test_an_import_error_is_rerun_from_the_folder_where_the_run_began(suite, monkeypatch):
    suite.tests("import a_module_that_is_missing", "sub/test_broken.py")
    monkeypatch.chdir(suite.path / "sub")
    [module] = suite.run("--color=yes").of_kind("module")
    assert module["reason"].startswith("ModuleNotFoundError") and "\x1b" not in module["reason"]
    assert main(["report", str(suite.path / "results.jsonl"), "-o", "r.md"]) == 0
    assert module["rerun"] in (suite.path / "sub" / "r.md").read_text()
    suite.pytester.runpytest_inprocess(*shlex.split(module["rerun"])[1:]).assert_outcomes(errors=1)


def test_an_assumed_run_knows_that_a_skip_mark_skips_and_that_a_skipif_may_not(suite):
    suite.tests("""
        @pytest.mark.skip(reason="not yet")
        def test_skip(): pass
        @pytest.mark.skipif(True, reason="no GPU here")
        def test_skipif(): pass
    """)
    ran = suite.run("--dm-assume=h100")
    assert ran.outcomes == {"test_skip": "skipped", "test_skipif": "not_run"}
    assert ran.cells["test_skip"]["reason"] == "not yet" and "1 run, 1 skip" in ran.text
    assert main(["report", "results.jsonl", "-o", "r.md"]) == 0
    assert "**1 would run, 1 would skip**" in (suite.path / "r.md").read_text()


def test_under_workers_a_crash_names_its_signal_and_shrinking_reaches_the_file(suite):
    suite.tests(PRODUCT + "\n    def test_crash(): os.kill(os.getpid(), 11)")
    ran = suite.run_workers("--tb=short", "-k", "32x32x32 or 17x33x1 or crash", count=1)
    assert ran.cells["test_crash"]["failure"]["message"] == "the process died with SIGSEGV"
    assert "1 more cell failed like this one" in ran.text
    [run] = results.read(suite.path / "results.jsonl")
    assert {found.passes_with for cell in run.cells for found in cell.shrunk} == {("m=16",)}
    assert ran.lines[-1]["kind"] == "end"


def test_late_lines_go_before_the_end_unless_another_program_has_written_since(tmp_path):
    path, late = tmp_path / "r.jsonl", [ShrinkRecord("t.py::test")]
    writer = results.Writer(path)
    writer.write(results.EndRecord(1))
    writer.insert_before_last(late)
    assert [json.loads(line)["kind"] for line in path.read_text().splitlines()] == ["shrunk", "end"]
    path.write_text(text := path.read_text() + "a line of the terminal\n")
    writer.insert_before_last(late)
    writer.close()
    assert path.read_text() == text


def test_a_grid_of_many_ops_keeps_only_the_rows_with_failures(suite):
    suite.matrix(more="suite: {op_from: name}")
    suite.tests("""
        @pytest.mark.parametrize("name", [f"op{n}" for n in range(45)])
        def test(name): assert name != "op7"
    """)
    assert [" ".join(line.split()) for line in suite.run("--tb=no").summary[1:3]] == [
        "op7 1 FAIL",
        "44 ops with no failure (-v lists them) 44 pass",
    ]
