"""Files from the end of version 0.1 still open whole: with sizes, drawn cases, scans and saves."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest
from support import runs
from support.inspecting import Project

from pytest_devmatrix import cli, results
from pytest_devmatrix.ops import builtin_op
from pytest_devmatrix.results.roster import roster_of
from pytest_devmatrix.results.writer import line_of

SAMPLES = Path(__file__).parent / "samples"
SHARDS = ("shard-1.jsonl", "shard-2.jsonl")


@pytest.fixture
def project(pytester, capsys):
    shutil.copytree(SAMPLES / "sizes-and-search", pytester.path, dirs_exist_ok=True)
    for source in pytester.path.rglob("*.py.txt"):
        source.rename(source.with_suffix(""))
    return Project(pytester, capsys)


def cells_in(*files):
    return {cell.id: cell for file in files for run in results.read(file) for cell in run.cells}


def test_every_short_id_still_names_a_case():
    """Stored rules and timings name them. An entry lists ops, and then ids that they all have."""
    released = defaultdict(set)
    for entry in re.split(r"\n(?=\S)", (SAMPLES / "short-case-ids.txt").read_text()):
        ops, ids = entry.split(":")
        for op in ops.split(","):
            released[op].update(ids.split())
    assert "5x7x3" in released["matmul"]
    for op, ids in released.items():
        today = {spec.id for size in ("quick", "full") for spec in builtin_op(op).cases(size)}
        assert (op, ids - today) == (op, set())


def test_the_results_keep_every_key(project):
    for file in (*SHARDS, "wrong.jsonl"):
        lines = map(json.loads, Path(file).read_text().splitlines())
        stored = [line for line in lines if line["kind"] == "cell"]
        assert list(map(line_of, cells_in(file).values())) == stored
    assert {cell.id for _, cell in roster_of(*results.read(SHARDS[0]))} == set(cells_in(*SHARDS))


def test_the_results_prove_the_plan_and_give_the_same_timings(project):
    said = project.run("merge", *SHARDS, "--expect=plan.json", "--timings=again.json")
    assert "2 shards, 14 passed, 1 skipped" in said
    assert "the plan has 4" in said
    assert Path("again.json").read_text() == Path("timings.json").read_text()


@pytest.mark.parametrize("other", ["the other catalogue", "this release"])
def test_a_shard_with_other_cells_does_not_complete_them(project, other):
    """Even with the same fingerprint, which in a split by files does not cover the cells."""
    text = Path(SHARDS[1]).read_text()
    Path(SHARDS[1]).write_text(text.replace('"catalogue": 2, ', ""))
    if other == "this release":
        Path(SHARDS[0]).write_text(Path(SHARDS[0]).read_text().replace('"catalogue": 2, ', ""))
        project.run("merge", *SHARDS)
        [run] = results.read(SHARDS[1])
        runs.save([replace(run, header=replace(run.header, release="0.2.0"))], project.path)
    assert "its shards disagree on the split" in project.run("merge", *SHARDS, exits=1)


def test_the_matrix_and_the_timings_still_fit_the_tests(project, pytester):
    flags = ("--dm-job=lab", "--dm-shard=1/1", "--dm-timings=timings.json", "--dm-results=now")
    assert pytester.runpytest_inprocess("-p", "devmatrix", "test_stored.py", *flags).ret == 0
    [run] = results.read("now")
    assert run.header.release != results.read(SHARDS[0])[0].header.release
    assert run.header.matrix == results.read(SHARDS[0])[0].header.matrix
    stored = {id: cell for id, cell in cells_in(*SHARDS).items() if "drawn" not in id}
    now = cells_in("now")
    assert {id: (now[id].outcome, now[id].rules) for id in stored} == {
        id: (cell.outcome, cell.rules) for id, cell in stored.items()
    }


def test_a_run_that_died_while_shrinking_keeps_its_failure(project):
    lines = Path("wrong.jsonl").read_text().splitlines(keepends=True)
    Path("died.jsonl").write_text("".join(lines[:3]))
    said = project.run("merge", "died.jsonl", exits=1)
    assert "test_wrong[numpy-cpu-float32-5x7x3] (failed) AssertionError" in said


def test_a_report_gives_a_command_that_still_works(project):
    text = Path("wrong.jsonl").read_text()
    Path("wrong.jsonl").write_text(text.replace("=numpy-cpu", "=numpy-cpu --dm-catalogue=2"))
    project.run("report", "wrong.jsonl", "-o", "report.md")
    [command] = re.findall(r"^pytest .*", Path("report.md").read_text(), re.MULTILINE)
    assert shlex.split(command)[-1] == "--dm-device=numpy-cpu"


def test_the_scan_is_a_baseline_and_the_vocabulary_gives_the_same_rules(project):
    # The sample's matrix has NumPy's device first, for which no rule could replace these checks.
    # Nor could one for a ROCm build with no GPU.
    Path("plain.yaml").write_text("devmatrix: 1\nsupported: {platform: [cuda, rocm]}\n")
    scan = ["scan", "checks", "--vocabulary=vocabulary.yaml", "--matrix=plain.yaml"]
    assert cli.main([*scan, "--baseline=scan.json", "--rules=again.yaml"]) == 0
    again, stored = (Path(name).read_text() for name in ("again.yaml", "scanned.yaml"))
    # The ids that `scan` makes up may differ from one release to the next.
    assert re.sub(r"- id: .*", "", again) == re.sub(r"- id: .*", "", stored)
    with Path("checks/sorting.py").open("a") as source:
        source.write("\n\ndef test_new():\n    if on_old_card():\n        return\n")
    assert cli.main([*scan, "--baseline=scan.json"]) == 1


def test_the_saved_failure_still_repeats(project):
    [script] = Path("saved").glob("*.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert "1 of 1 elements are off" in done.stdout
