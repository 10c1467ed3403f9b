"""A report says of a run what merge and pytest say."""

import html
import json
import re
import shlex
from dataclasses import replace

import pytest
from support import runs
from support.reports import cell, rendered, report, run_of, sample
from support.suite import Suite

from pytest_devmatrix import results
from pytest_devmatrix.cli import main
from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.report import report_of
from pytest_devmatrix.results import EndRecord, Failure, FailureKind, ModuleRecord
from pytest_devmatrix.results.proof import Evidence, prove, read_evidence

ALL_RAN = "Every test ran on some device"
LU = """
    @pytest.mark.devmatrix(op="lu", dtype=["float32", "float64", "complex64"])
    @pytest.mark.parametrize("n", range(4))
    def test_factors(device, dtype, n):
        if os.environ.get("DIE") and (dtype, n) == ("float64", 1):
            os.kill(os.getpid(), 9)
"""


@pytest.fixture
def suite(pytester, monkeypatch):
    suite = Suite(pytester, monkeypatch)
    suite.matrix()
    return suite


def reported(*files):
    return report_of(prove(read_evidence(files)))


def damaged(how):
    first, second, third = runs.job(3)
    unrun = runs.with_cells(second, 2, outcome=Outcome.NOT_RUN)
    second = {
        "missing": None,
        "other commit": runs.with_header(second, commit="b" * 40),
        "other split": runs.with_header(second, fingerprint="0" * 12),
        "ctrl-c": replace(unrun, end=EndRecord(2, 1.0)),
        "-x": replace(runs.with_cells(unrun, 1, outcome=Outcome.FAILED), end=EndRecord(1, 1.0)),
        "killed": replace(second, cells=(), unfinished=(second.cells[0].id,), end=None),
        "uncollected": replace(second, modules=(ModuleRecord("t.py", Outcome.ERROR, "Syntax"),)),
        "twice": replace(second, cells=second.cells + first.cells[:1]),
    }.get(how, second)
    return [first, *filter(None, [second]), third]


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize(
    "how",
    [
        *("whole", "missing", "other commit", "other split", "ctrl-c", "-x", "killed"),
        *("uncollected", "twice", "empty file", "job of the plan"),
    ],
)
def test_both_formats_say_all_that_merge_finds(tmp_path, capsys, how, merged):
    given = runs.save(damaged(how), tmp_path)
    if how == "empty file":
        (tmp_path / "mi300-2.jsonl").write_text("")
    if how == "job of the plan":
        plan = {"include": [{"profile": "mi300"}, {"profile": "h100"}]}
        (tmp_path / "plan.json").write_text(json.dumps(plan))
        given += ["--expect", str(tmp_path / "plan.json")]
    assert main(["merge", *given, "-o", str(tmp_path / "all.jsonl")]) == (how != "whole")
    if merged:
        given = [str(tmp_path / "all.jsonl")]
        capsys.readouterr()
        assert main(["merge", *given]) == (how != "whole")
    _, *paragraphs = capsys.readouterr().out.split("\n\n")
    said = [paragraph.splitlines()[0].removesuffix(":") for paragraph in paragraphs]
    for name, read in [("r.md", rendered), ("r.html", lambda path: path.read_text())]:
        assert main(["report", *given, "-o", str(tmp_path / name)]) == 0
        page = html.unescape(read(tmp_path / name))
        assert [line for line in said if line not in page] == []
        assert (ALL_RAN in page) == (how == "whole")


def test_the_tests_of_a_lost_shard_are_counted_listed_and_placed(suite, capsys):
    suite.tests(LU)
    for index in (1, 2, 3):
        suite.run(f"--dm-shard={index}/3")
        (suite.path / "results.jsonl").rename(f"{index}.jsonl")
    [lost] = results.read("2.jsonl")
    found = reported("1.jsonl", "3.jsonl")
    assert found.headline == "4 not run, 8 passed"
    assert {(e.cell.id, e.row, e.column) for e in found.entries if e.kind.word == "not run"} == {
        (cell.id, "lu", cell.axes["dtype"]) for cell in lost.cells
    }
    capsys.readouterr()
    main(["report", "1.jsonl", "3.jsonl", "-o", "r.md"])
    main(["merge", "1.jsonl", "3.jsonl"])
    for text in (rendered(suite.path / "r.md"), capsys.readouterr().out):
        assert all(cell.id in text for cell in lost.cells)


def test_without_a_roster_a_lost_shard_is_still_counted():
    assert report_of(prove(Evidence(damaged("missing")))).headline == "4 not run, 8 passed"


def test_a_damaged_roster_is_bad_input(tmp_path, capsys):
    files = runs.save(runs.job(2, roster="bm90IHpsaWI=")[:1], tmp_path)
    assert main(["report", *files, "-o", str(tmp_path / "r.md")]) == 4
    assert "mi300-1.jsonl: damaged: its 'roster'" in capsys.readouterr().err


def test_after_a_kill_the_square_is_red_and_the_cell_can_be_rerun(suite, monkeypatch):
    suite.tests(LU)
    monkeypatch.setenv("DIE", "1")
    suite.run(process=True)
    entries = list(reported("results.jsonl").entries)
    assert [(e.row, e.column) for e in entries if e.kind.word == "crashed"] == [("lu", "float64")]
    assert {e.row for e in entries} == {"lu"}
    assert sorted(e.column for e in entries) == sorted(["float32", "float64", "complex64"] * 4)
    [crashed] = [e for e in entries if e.kind.is_failure]
    assert crashed.cell.where == "test_it.py:5" and crashed.cell.id in shlex.split(crashed.rerun)


def test_with_no_roster_a_killed_runs_cells_are_placed_by_their_ids():
    cells = [cell("numpy-cpu", "lu", dtype, "passed") for dtype in ("float32", "float64")]
    for op in ("fft", "lu", "conv"):
        cells.append(replace(cell("numpy-cpu", op, "int8", "passed"), id=f"t.py::any[{op}-int8]"))
    run = run_of("numpy-cpu", cells)
    killed = replace(run, cells=(cells[0], cells[2]), unfinished=(cells[1].id,), end=None)
    assert {
        (e.row, e.column): e.kind.word for e in report_of(prove(Evidence([killed]))).entries
    } == {
        ("lu", "float32"): "passed",
        ("lu", "float64"): "crashed",
        ("fft", "int8"): "passed",
        ("lu", "int8"): "not run",
        ("t.py", "int8"): "not run",
    }


def test_an_assumed_run_alone_says_that_nothing_ran(tmp_path):
    declared = [cell("cupy-cuda", "conv", "float32", "not_run")]
    for name in ("r.md", "r.html"):
        page = report(tmp_path, name, [run_of("cupy-cuda", declared, assumed="h100")]).read_text()
        assert "no test ran" in page and "Nothing ran" in page and ALL_RAN not in page
    assert report_of(prove(Evidence(sample()[2:]))).headline == "1 would run, 1 would skip"


def test_a_cell_that_a_run_never_reached_is_not_a_skip():
    unrun = [cell("numpy-cpu", "lu", "float32", "not_run", status=Status.SKIP)]
    assert report_of(prove(Evidence([run_of("numpy-cpu", unrun)]))).headline == "1 not run"


def test_the_totals_are_pytests(suite):
    suite.tests("pytest.importorskip('not_installed')", "test_optional.py")
    suite.tests("import not_installed", "test_broken.py")
    suite.tests(
        """
        @pytest.fixture
        def broken(): raise OSError
        def test_passes(): pass
        def test_fails(): assert False
        def test_errs(broken): pass
        def test_skips(): pytest.skip()
        @pytest.mark.xfail
        @pytest.mark.parametrize("n", range(3))
        def test_xfail(n): assert n
        """
    )
    theirs = suite.run("--continue-on-collection-errors").result.parseoutcomes()
    theirs["error"] = theirs.pop("errors")
    ours = re.findall(r"(\d+) (\w+)", reported("results.jsonl").headline)
    assert {word: int(count) for count, word in ours} == theirs and len(theirs) == 6


def test_a_module_that_every_shard_skips_counts_once():
    module = ModuleRecord("t.py", Outcome.SKIPPED, "no GPU")
    shards = [replace(run, modules=(module,)) for run in runs.job(3)]
    assert report_of(prove(Evidence(shards))).headline == "12 passed, 1 skipped"


@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "1"]])
def test_a_failure_keeps_its_line_its_end_and_a_command_that_repeats_it(suite, workers):
    suite.write("kernel.py", "def run():\n    raise ValueError('start ' + 'x' * 9000 + ' cause')")
    suite.tests(
        """
        import kernel
        @pytest.mark.devmatrix(dtype=["float32", "float64"])
        def test_it(dtype):
            if dtype == "float64":
                kernel.run()
        @pytest.mark.xfail(reason="upstream bug")
        def test_known(): assert False
        """
    )
    suite.run("--dm-seed=5", *workers)
    entries = {entry.kind.word: entry for entry in reported("results.jsonl").entries}
    failed = entries["failed"]
    assert (failed.cell.where, failed.header.seed) == ("test_it.py:9", 5)
    cut = r"ValueError: start (x+)\n\[\.\.\. ([\d,]+) characters left out \.\.\.\]\n(x+) cause"
    before, left_out, after = re.fullmatch(cut, failed.error).groups()
    assert len(before + after) + int(left_out.replace(",", "")) == 9000
    assert entries["xfailed"].own_reason == "upstream bug"
    assert "--dm-seed=5" in failed.rerun
    suite.pytester.runpytest(*shlex.split(failed.rerun)[1:]).assert_outcomes(failed=1)


def test_a_failure_with_no_command_and_an_unmarked_cut_gets_both():
    failure = Failure(FailureKind.EXCEPTION, "x" * 4000)
    failed = cell("numpy-cpu", "lu", "float32", "failed", failure=failure)
    [entry] = report_of(prove(Evidence([run_of("numpy-cpu", [failed], seed=3)]))).entries
    assert shlex.split(entry.rerun)[3:] == [failed.id, "--dm-device=numpy-cpu", "--dm-seed=3"]
    assert entry.error.endswith("holds no more of this message ...]")
