"""An audit under the user's own pytest arguments, and with bad input."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest
from support.auditing import Scratch

from pytest_devmatrix.audit.output import as_lines
from pytest_devmatrix.audit.verdicts import judge
from pytest_devmatrix.cli import main
from pytest_devmatrix.matrix import loads


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path)


def test_a_fix_leaves_covered_what_the_selection_did_not_run(scratch):
    scratch.matrix({"all": "when: {backend: toy}, status: unsupported"})
    scratch.tests("def test_ran(): pass\ndef test_left_out(): pass\n", "tests/a/test_one.py")
    scratch.tests("def test_whole(): pass\n", "tests/a/test_two.py")
    scratch.tests("import not_here\ndef test_unimported(): pass\n", "tests/a/test_three.py")
    scratch.tests("def test_in_folder(): pass\n", "tests/b/test_four.py")
    scratch.tests("def test_other_path(): pass\n", "tests/c/test_five.py")
    scratch.tests("def test_named(): pass\ndef test_unnamed(): pass\n", "tests/c/test_six.py")
    for folder, name in (("d", "test_seven.py"), ("e", "test_eight.py")):
        scratch.tests("def test_beside(): pass\n", f"tests/{folder}/{name}")
        scratch.tests("def test_ignored(): pass\n", f"tests/{folder}/test_ignored.py")
    scratch.write("tests/d/conftest.py", 'collect_ignore = ["test_ignored.py"]')
    paths = ("--ignore=tests/e/test_ignored.py", "tests/d", "tests/e")
    paths += ("tests/a", "tests/b", "tests/c/test_six.py::test_named")
    _, rules = scratch.audit("--fix", "--", *paths, "-k", "not left_out")
    assert rules["all"]["unless"][0]["test"] == [
        "tests/a/test_one.py::test_ran",
        "tests/a/test_two.py",
        "tests/b",
        "tests/c/test_six.py::test_named",
        "tests/d/test_seven.py",
        "tests/e/test_eight.py",
    ]
    scratch.write("not_here.py", "")
    _, cells = scratch.pytest()
    assert {name for name, cell in cells.items() if cell["outcome"] == "skipped"} == {
        *("test_left_out", "test_unimported", "test_other_path", "test_unnamed", "test_ignored")
    }


def test_flags_that_stop_early_or_write_reports_do_neither(scratch):
    flags = "-x --lf --lfnf=none --dm-shard=1/9 --junitxml=junit.xml --dm-results=mine.jsonl --pdb"
    scratch.write("pytest.ini", f"[pytest]\naddopts = {flags}\n")
    kept = ("junit.xml", "mine.jsonl", ".pytest_cache/v/cache/lastfailed")
    for name in kept:
        scratch.write(name, "{}")
    scratch.matrix({"r": "when: {params: {n: '>=1'}}, status: unsupported"})
    scratch.tests("""
        import threading

        def test_dies_unasked(): os._exit(3)
        def test_gives_up(): pytest.exit("enough")

        @pytest.mark.parametrize("n", range(6))
        def test_n(n):
            assert n > 2
            threading.Thread(target=time.sleep, args=[600]).start()
    """)
    status, rules = scratch.audit("--timeout=2", process=True)
    assert (status, rules["r"]["cells"]) == (1, {"passed": 3, "wrong": 2})
    assert [(scratch.path / name).read_text() for name in kept] == ["{}"] * 3


def test_workers_of_xdist_give_the_same_verdicts(scratch):
    scratch.matrix({"r": "when: {backend: toy, params: {n: [1, 2]}}, status: unsupported"})
    scratch.tests("""
        @pytest.mark.parametrize("n", range(3))
        def test_n(n, worker_id):
            assert worker_id != "master"
            if n == 2:
                os._exit(3)
    """)
    _, rules = scratch.audit("--", "-p", "xdist", "-n", "1")
    assert rules["r"]["cells"] == {"passed": 1, "crashed": 1}


def test_cells_after_a_broken_device_get_a_new_process(scratch):
    scratch.write(
        "conftest.py",
        """
        import os
        from pytest_devmatrix import Backend

        class Toy(Backend):
            name = "toy"
            def probe(self):
                return [{"platform": "npu"}]
            def synchronize(self, device):
                if "TOY_IS_DEAD" in os.environ:
                    raise RuntimeError("illegal address")

        def pytest_devmatrix_backends():
            return [Toy()]
        """,
    )
    scratch.matrix({"r": "when: {backend: toy}, status: crashes"})
    scratch.tests("""
        @pytest.mark.devmatrix
        @pytest.mark.parametrize("n", range(3))
        def test_n(device, n):
            if n == 0:
                os.environ["TOY_IS_DEAD"] = "1"
    """)
    status, rules = scratch.audit()
    assert (status, rules["r"]["cells"]) == (0, {"passed": 2, "crashed": 1})


def test_built_in_rules_and_cases_that_did_not_run_stay_as_they_are(tmp_path):
    scratch = Scratch(tmp_path, conftest="")
    rule = "{id: mine, when: {op: matmul, impl: native}, status: unsupported, reason: r}"
    scratch.write("devmatrix.yaml", f"devmatrix: 1\ndevices: [numpy]\nrules: [{rule}]\n")
    suite = ("--pyargs", "pytest_devmatrix.conformance.test_matmul")
    _, rules = scratch.audit("--", *suite, "-k", "native and float64", "--dm-cases=quick")
    assert rules["builtin:no-autodiff"]["verdict"] == "holds"
    assert rules["mine"]["verdict"] == "too_broad"
    assert rules["mine"]["narrower"][0]["phase"] == "backward"
    (unless,) = rules["mine"]["unless"]
    assert unless["phase"] == "forward"
    assert all("float64" in test for test in unless["test"])


def test_built_in_rules_with_no_cell_share_one_line():
    rule = "{id: mine, when: {op: lu}, status: unsupported, reason: r}"
    matrix = loads(f"devmatrix: 1\ninclude: [builtin:mps]\nrules: [{rule}]\n")
    audited = [judge(rule, [], matrix) for rule in matrix.project_rules]
    first, _, last = as_lines(audited, fixed=False)
    assert first.startswith("untested   mine")
    assert last == f"untested   {len(audited) - 1} built-in rules, which --json lists"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_sees_progress(scratch):
    scratch.matrix({"r": "when: {platform: rocm}, status: broken"})
    scratch.tests("def test_it(): pass")
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "pytest_devmatrix", "audit", "--json"]
    variables = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        command, cwd=scratch.path, env=variables, stdout=subprocess.PIPE, stderr=theirs
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
        assert b"ordinary run" in shown and process.stdout.read().startswith(b"{")


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (None, ["--matrix", "m.yaml"], "no such file"),
        ("", ["--matrix", "m.yaml"], "the file is empty"),
        ("devmatrix: 1\nrules: [", ["--matrix", "m.yaml"], "m.yaml:2"),
        ("devmatrix: 2", ["--matrix", "m.yaml"], "is newer"),
        (None, ["--timeout", "0"], "above 0"),
        (None, ["--timeout", "nan"], "above 0"),
        (None, ["--", "--dm-assume", "h100"], "--dm-assume does not"),
        (None, ["--", "--co"], "--collect-only does not"),
        (None, ["--", "--dm-device", "numpy", "absent.py"], "not found: absent.py"),
        (None, ["--", "--dm-device", "numpy"], "no test was selected"),
    ],
)
def test_bad_input_exits_4_and_changes_nothing(
    tmp_path, monkeypatch, capsys, content, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pytest.ini").write_text("[pytest]\n")
    if content is not None:
        (tmp_path / "m.yaml").write_text(content)
    assert main(["audit", "--fix", "--json", *arguments]) == 4
    output = capsys.readouterr()
    assert cause in output.err and output.out == ""
    assert content is None or (tmp_path / "m.yaml").read_text() == content


@pytest.mark.parametrize(
    ("harm", "victim"),
    [
        ("os.environ['LEFT'] = '1'", "test_later.py::test_victim"),
        ("import atexit; atexit.register(os._exit, 3)", "the run as a whole"),
    ],
)
def test_a_test_that_passes_and_harms_the_rest_of_the_run_is_not_freed(tmp_path, harm, victim):
    scratch = Scratch(tmp_path)
    scratch.tests(f"def test_fine(): pass\ndef test_harmful(): {harm}")
    scratch.tests("def test_victim(): assert 'LEFT' not in os.environ", "test_later.py")
    names = ("fine", "harmful")
    scratch.matrix({n: f"when: {{test: test_it.py::test_{n}}}, status: unsupported" for n in names})
    _, rules = scratch.audit("--fix", process="atexit" in harm)
    assert f"would make {victim} fail" in rules["harmful"]["note"]
    status, cells = scratch.pytest()
    assert status == 0 and cells["test_fine"]["outcome"] == "passed"
