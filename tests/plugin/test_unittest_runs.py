"""`use_with_unittest`: a file that runs itself gets the verdicts that pytest gives it."""

import json
import os
from pathlib import Path
from textwrap import dedent

import pytest
from support.unittest_runs import python

HEAD = """\
from absl.testing import absltest, parameterized
from pytest_devmatrix import tolerance_factor, use_with_unittest
use_with_unittest()
def note(what):
    with open(os.path.join(os.path.dirname(__file__), "log"), "a") as log:
        print(what, file=log)
"""
TWO_TESTS = """
    class TestIt(unittest.TestCase):
        def test_ruled_out(self): assert False
        def test_plain(self): pass
"""
RULED_OUT = "status: unsupported, when: {test: 'tests/test_it.py::TestIt::test_ruled_out'}"


def write(suite, source, name="test_it.py", main="unittest.main()"):
    suite.tests(f"{HEAD}{dedent(source)}\nif __name__ == '__main__':\n    {main}\n", name)


def notes(suite):
    log = suite.path / "log"
    lines = log.read_text().split() if log.exists() else []
    log.unlink(missing_ok=True)
    return sorted(lines)


def on(name, status, more=""):
    return f"status: {status}, when: {{test: '*::{name}*'}}{more}"


EVERY_VERDICT = """
    class TestIt(parameterized.TestCase):
        def setUp(self):
            assert "set_up" not in self.id()
        def tearDown(self):
            assert "tear_down" not in self.id()
        def test_plain(self): pass
        def test_fails(self): assert False
        def test_unsupported(self): note("unsupported")
        def test_crash(self): os._exit(9)
        def test_broken(self): raise ValueError("no kernel")
        def test_broken_stale(self): pass
        def test_broken_slip(self): misspelt
        def test_broken_set_up(self): pass
        def test_broken_tear_down(self): raise ValueError
        def test_broken_skips(self): self.skipTest("own")
        def test_raises_right(self): raise ValueError("no kernel")
        def test_raises_other_class(self): raise OSError("no kernel")
        def test_raises_other_text(self): raise ValueError("bad shape")
        def test_flaky_passes(self): pass
        def test_flaky_fails(self): assert False
        @unittest.expectedFailure
        def test_own_xfail(self): assert False
        @unittest.expectedFailure
        def test_own_xpass(self): pass
        def test_pytest_skip(self): pytest.skip("own")
        def test_subtests_excused(self):
            for n in (7, 1):
                with self.subTest(n=n):
                    note(f"subtest{n}")
                    assert n != 7
        def test_subtests_fail(self):
            for n in (7, 1):
                with self.subTest(n=n):
                    assert False
        def test_require_skips(self):
            require(dtype="float16")
            note("required")
        def test_require_excuses(self):
            require(dtype="int8")
            assert False
        def test_supports(self):
            assert supports(dtype="float32") and not supports(dtype="float16")
        def test_expect(self):
            with expect(dtype="int8"):
                assert False
            note("after")
        def test_expect_stale(self):
            with expect(dtype="int8"): pass
        def test_factor(self): assert tolerance_factor() == 3
        @parameterized.parameters({"dtype": "float16"}, {"dtype": "float32"})
        def test_dtype(self, dtype): note(dtype)
        @parameterized.parameters("alpha-npu", "cpu")
        def test_device(self, place): note(place)
        @parameterized.named_parameters(("[1]", 1), ("[2]", 2))
        def test_broken_in_one(self, k): assert k == 2
        @parameterized.named_parameters(("[1]", 1), ("[2]", 2))
        def test_broken_in_none(self, k): pass
        @pytest.mark.devmatrix(dtype="float16")
        def test_marked(self): note("marked")
        @pytest.mark.devmatrix(device="cuda")
        def test_marked_elsewhere(self): note("elsewhere")
        def test_runs_another(self):
            result = unittest.TestResult()
            unittest.TestSuite([TestIt("test_broken")]).run(result)
            assert result.errors

    @pytest.mark.filterwarnings("default")
    class TestAllSkipped(unittest.TestCase):
        @classmethod
        def setUpClass(cls): note("setUpClass")
        @classmethod
        def tearDownClass(cls): note("tearDownClass")
        def test_by_marker(self): assert False

    class TestRequiring(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            note("once")
            require(dtype="int8")
        def test_first(self): assert False
        def test_second(self): assert False
"""
EXPECTED = {
    "passed": "plain flaky_passes supports expect factor dtype1 device1 runs_another "
    "broken_in_one_[2] broken_in_none_[1]",
    "skipped": "unsupported crash broken_skips pytest_skip require_skips dtype0 device0 marked "
    "marked_elsewhere by_marker",
    "xfailed": "broken raises_right flaky_fails own_xfail subtests_excused require_excuses first "
    "second broken_in_one_[1]",
    "failed": "fails broken_stale broken_slip broken_set_up broken_tear_down raises_other_class "
    "raises_other_text own_xpass subtests_fail expect_stale broken_in_none_[2]",
}


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="pytest has subtests since 9.0")
def test_each_test_ends_as_it_does_under_pytest(suite):
    write(suite, EVERY_VERDICT)
    suite.npus()
    suite.matrix(
        on("test_unsupported", "unsupported"),
        on("test_crash", "crashes"),
        on("test_broken", "broken"),
        on("test_raises", "broken", ", raises: ValueError, match: kernel"),
        on("test_flaky", "flaky"),
        "status: broken, when: {params: {n: 7}}",
        "status: unsupported, when: {dtype: float16}",
        "status: broken, when: {dtype: int8}",
        "status: unsupported, when: {platform: npu}",
        "status: unsupported, when: {marker: filterwarnings}",
        "tolerance_factor: 3, when: {test: 'test_it.py::TestIt::test_factor'}",
        devices="[numpy, alpha]",
        more="suite: {device_from: place}",
    )
    expected = {f"test_{name}": end for end, names in EXPECTED.items() for name in names.split()}
    same = {"xpassed": "passed", "error": "failed"}
    under_pytest = suite.run()
    assert {n: same.get(o, o) for n, o in under_pytest.outcomes.items()} == expected
    work = notes(suite)
    assert work == ["after", "cpu", "float32", "once", "subtest1", "subtest7"]
    for command in (["test_it.py"], ["-m", "unittest", "test_it"]):
        ran = python(*command, "-v")
        assert (ran.status, ran.outcomes, notes(suite)) == (1, expected, work), ran.text
    assert "stale rule: this test passed" in ran.text
    assert "skipped 'r1: why 1 (devmatrix.yaml:4)'" in ran.text
    assert "looks like a mistake in the test itself" in ran.text
    assert python("test_it.py", "-f", "TestIt.test_subtests_excused").status == 0
    assert notes(suite) == ["subtest1", "subtest7"]


def test_a_module_whose_tests_are_all_skipped_is_not_set_up(suite):
    fixtures = "def setUpModule(): note('up')\ndef tearDownModule(): note('down')\n"
    write(suite, fixtures + dedent(TWO_TESTS), "test_a.py")
    write(suite, fixtures + "from test_a import TestIt", "test_b.py")
    suite.matrix("status: unsupported, when: {test: test_a.py}")
    assert (python("test_a.py").status, notes(suite)) == (0, [])
    # The class has another id in the module that imports it.
    assert "Ran 4 tests" in (text := python("-m", "unittest").text)
    assert "FAILED (failures=1, skipped=2)" in text


def test_no_rule_excuses_the_set_up_of_a_class(suite):
    write(suite, dedent(TWO_TESTS) + "    setUpClass = classmethod(lambda cls: 1 / 0)")
    suite.matrix("status: broken, when: {platform: cpu}")
    text = python("test_it.py").text
    assert "Ran 0 tests" in text and "FAILED (errors=1)" in text


@pytest.mark.parametrize("command", ["test_a.py", "-m unittest", "-m unittest test_a test_b"])
def test_require_at_import_skips_its_module_alone(suite, command):
    write(suite, "require(dtype='float16')\nimport missing\n", "test_a.py")
    write(suite, "class TestIt(unittest.TestCase):\n    def test(self): note('b')", "test_b.py")
    suite.matrix("status: unsupported, when: {dtype: float16}")
    ran = python(*command.split(), *["-v"] * ("-m" in command), TEST_SHARD_STATUS_FILE="status")
    assert ran.status == 0 and "r1: why 1" in ran.text, ran.text
    assert notes(suite) == ["b"] * ("-m" in command)
    assert Path("status").exists() == ("-m" not in command)


def test_no_rule_hides_a_module_that_cannot_be_imported(suite):
    write(suite, "import missing")
    suite.matrix("status: unsupported, when: {platform: cpu}")
    assert "FAILED (errors=1)" in python("-m", "unittest").text


@pytest.mark.parametrize("place", [os.symlink, os.link], ids=["links", "copies"])
def test_bazel_finds_the_rules_from_another_folder_and_shards(suite, place, tmp_path):
    write(suite, TWO_TESTS, "tests/test_it.py", main="absltest.main()")
    suite.matrix(RULED_OUT)
    workspace = suite.path / "bazel-bin/tests/test_it.runfiles/_main"
    (workspace / "tests").mkdir(parents=True)
    place(suite.path / "tests/test_it.py", workspace / "tests/test_it.py")

    def run(shard):
        shards = {"TEST_TOTAL_SHARDS": "2", "TEST_SHARD_INDEX": str(shard)}
        return python(workspace / "tests/test_it.py", cwd=tmp_path, XML_OUTPUT_FILE="x", **shards)

    if place is os.link:
        assert (ran := run(0)).status == 4 and "add it to the test's data" in ran.text
        place(suite.path / "devmatrix.yaml", workspace / "devmatrix.yaml")
    for shard, name in enumerate(["test_plain", "test_ruled_out"]):
        assert (ran := run(shard)).status == 0, ran.text
        assert f'<testcase name="{name}"' in (tmp_path / "x").read_text()
    assert "OK (skipped=1)" in ran.text


def test_with_no_ini_file_the_ids_under_bazel_start_at_the_workspace(suite, tmp_path):
    write(suite, TWO_TESTS, "tests/test_it.py")
    suite.matrix(RULED_OUT)
    Path("pytest.ini").unlink()
    rules = Path("devmatrix.yaml").rename(tmp_path / "rules.yaml")
    link = tmp_path / "test_it.runfiles/_main/tests/test_it.py"
    link.parent.mkdir(parents=True)
    link.symlink_to(suite.path / "tests/test_it.py")
    ran = python(link, cwd=tmp_path, PYTEST_ADDOPTS=f"--dm-matrix={rules} --dm-device=numpy")
    assert "OK (skipped=1)" in ran.text


def test_the_settings_choose_the_rules_and_the_device_and_nothing_else(suite):
    write(suite, TWO_TESTS, "tests/test_it.py")
    suite.npus("alpha beta")
    suite.matrix(RULED_OUT.replace("{test", "{backend: beta, test"), devices="")
    Path("devmatrix.yaml").rename("rules.yaml")
    ini = "[pytest]\ndevmatrix_paths = rules.yaml\naddopts = --unknown --dm-results=out.jsonl"
    suite.write("pytest.ini", ini)
    assert "several accelerators are present" in python("tests/test_it.py").text
    for device, status in (("alpha", 1), ("beta", 0)):
        ran = python("test_it.py", cwd="tests", PYTEST_ADDOPTS=f"-x --dm-device {device}")
        assert ran.status == status, ran.text
    assert not list(Path().rglob("out.jsonl"))


def test_the_tests_of_an_installed_package_have_the_ids_of_pyargs(suite):
    write(suite, TWO_TESTS, "venv/site-packages/tests/test_it.py")
    suite.write("venv/site-packages/tests/__init__.py", "")
    suite.matrix(RULED_OUT)
    ran = python(
        "-m", "unittest", "tests.test_it", PYTHONPATH=str(suite.path / "venv/site-packages")
    )
    assert "OK (skipped=1)" in ran.text


def test_the_folders_of_one_project_share_a_probe(suite):
    for folder in ("a", "b"):
        write(suite, TWO_TESTS, f"{folder}/test_it.py")
        suite.write(f"{folder}/__init__.py", "")
    suite.npus()
    suite.matrix(on("test_ruled_out", "unsupported"), devices="[alpha]")
    assert "OK (skipped=2)" in python("-m", "unittest", PROBE_LOG="probes").text
    assert Path("probes").read_text() == "alpha\n"


def test_a_conftest_without_our_hooks_is_not_imported(suite):
    write(suite, TWO_TESTS, "tests/test_it.py")
    suite.matrix(RULED_OUT)
    suite.write("conftest.py", "raise OSError")
    assert python("tests/test_it.py").status == 0


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("devmatrix.yaml", None, "found no devmatrix.yaml in"),
        ("devmatrix.yaml", "devmatrix: 1\nrulez: []", "devmatrix.yaml:2:1"),
        ("pytest.ini", "[pytest]\ndevmatrix_paths = gone.yaml", "gone.yaml"),
        ("pytest.ini", "[pytest]\naddopts = --dm-device=beta", "--dm-device"),
        ("pytest.ini", "[pytest]\naddopts = -p gone", "gone"),
        ("pytest.ini", "[pytest", "pytest.ini"),
        ("conftest.py", "import pytest_devmatrix, gone", "cannot import a conftest.py"),
    ],
)
def test_no_test_runs_without_its_rules(suite, file, text, cause):
    write(suite, "class TestIt(unittest.TestCase):\n    def test(self): note('ran')")
    suite.matrix(RULED_OUT)
    Path(file).unlink() if text is None else suite.write(file, text)
    ran = python("test_it.py")
    assert (ran.status, notes(suite)) == (4, [])
    assert cause in ran.text and "Traceback" not in ran.text, ran.text


def test_it_does_nothing_under_a_pytest_that_the_file_starts(suite):
    main = "raise SystemExit(pytest.main([__file__, *os.environ['FLAGS'].split()]))"
    write(suite, TWO_TESTS, "tests/test_it.py", main)
    suite.matrix(RULED_OUT)
    ran = python("tests/test_it.py", FLAGS="-p devmatrix --dm-results=out.jsonl")
    lines = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert [line["outcome"] for line in lines if line["kind"] == "cell"] == ["passed", "skipped"]
    assert "1 failed, 1 passed" in python("tests/test_it.py", FLAGS="--noconftest").text, ran.text


def test_tests_that_run_at_once_each_get_their_own_answers(suite):
    source = """
        import threading
        both = threading.Barrier(2, timeout=60)
        class TestIt(unittest.TestCase):
            def answers(self):
                both.wait()
                note(f"{self._testMethodName}:{supports(dtype='int8')}:{tolerance_factor()}")
                both.wait()
            def test_a(self): self.answers()
            def test_b(self): self.answers()
        threads = [threading.Thread(target=TestIt(name)) for name in ("test_a", "test_b")]
    """
    write(suite, source, main="[t.start() for t in threads], [t.join() for t in threads]")
    suite.matrix(
        "status: unsupported, when: {dtype: int8, test: '*test_a'}",
        "tolerance_factor: 2, when: {test: '*test_a'}",
    )
    assert python("test_it.py").text == ""
    assert notes(suite) == ["test_a:False:2.0", "test_b:True:1.0"]
