import json
from dataclasses import replace
from pathlib import Path

import pytest
from support.runs import device, ids_on, job, read_timings, save, to_text, with_cells, with_header

from pytest_devmatrix import cli, results
from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.results import CellRecord, EndRecord, Failure, FailureKind, ModuleRecord

ONE, TWO, THREE = job(3)
LATER = "2026-03-01T11:00:00.000000+00:00"
OUTPUTS = ("-o", "merged.jsonl", "--timings", "timings.json")


@pytest.fixture
def merge(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def merge(runs, *args, exits):
        status = cli.main(["merge", *save(runs, Path()), *args])
        out, err = capsys.readouterr()
        assert status == exits, out + err
        return err if exits == 4 else out

    return merge


def test_a_whole_run_of_two_jobs_is_joined_timed_and_can_be_merged_again(merge):
    out = merge([THREE, *job(2, "h100", "cupy-cuda"), ONE, TWO], *OUTPUTS, exits=0)
    assert "job mi300: 3 shards, 12 passed" in out
    assert out.endswith("OK: every test ran exactly once in 2 jobs\n")
    order = [f"{run.header.job} {run.header.shard}" for run in results.read("merged.jsonl")]
    assert order == ["h100 1/2", "h100 2/2", "mi300 1/3", "mi300 2/3", "mi300 3/3"]
    assert read_timings("timings.json", "h100").tests == dict.fromkeys(ids_on("cupy-cuda"), 0.5)
    assert merge([], "merged.jsonl", "-o", "again.jsonl", exits=0) == out
    assert Path("again.jsonl").read_text() == Path("merged.jsonl").read_text()


def test_the_merged_file_keeps_keys_and_kinds_that_a_later_release_wrote(merge):
    text = to_text(job(1)).replace('"outcome"', '"watts": 300, "outcome"') + '{"kind": "seal"}\n'
    Path("later.jsonl").write_text(text, encoding="utf-16")
    merge([], "later.jsonl", "-o", "merged.jsonl", exits=0)
    assert Path("merged.jsonl").read_text() == text + '{"kind": "merge"}\n'


def test_empty_shards_are_part_of_a_whole_run(merge):
    assert "20 shards, 12 passed" in merge(job(20, required=("gpu",)), exits=0)


def test_a_missing_shard_is_named(merge):
    out = merge([ONE, THREE], exits=1)
    assert "job mi300: shard 2/3 is missing, so 4 of its 12 tests never ran" in out
    assert "  shard 1/3\n  shard 3/3\n" in merge([TWO], exits=1)


def test_a_shard_killed_in_the_middle_of_a_line_names_what_was_lost(merge):
    died_in, never_ran = TWO.header.planned[2:]
    killed = replace(TWO, cells=TWO.cells[:2], unfinished=(died_in,), end=None)
    Path("killed.jsonl").write_text(to_text([killed]) + '{"kind": "cell", "id": "te')
    out = merge([ONE, THREE], "killed.jsonl", "-o", "merged.jsonl", exits=1)
    assert (
        f"(killed.jsonl): the run is unfinished: it was killed while it ran 1 test:\n  {died_in}"
        in out
    )
    assert f"1 test never ran:\n  {never_ran}" in out
    assert merge([], "merged.jsonl", exits=1) == out.replace("killed.jsonl", "merged.jsonl")


def test_a_shard_with_every_result_but_no_last_line_is_unfinished(merge):
    assert "unfinished" in merge([ONE, replace(TWO, end=None), THREE], exits=1)


def test_a_shard_killed_inside_its_first_line_is_unfinished(merge):
    Path("torn.jsonl").write_text(to_text([TWO])[:150])
    out = merge([ONE, THREE], "torn.jsonl", exits=1)
    assert "torn.jsonl:1: the file ends inside its first line" in out
    assert "shard 2/3 is missing" in out
    assert "torn.jsonl:1" in merge([], "torn.jsonl", exits=4)


def test_shards_of_different_commits_are_named(merge):
    out = merge([ONE, with_header(TWO, commit="b" * 40), THREE], exits=1)
    assert "job mi300: its shards ran different git commits" in out
    assert f"shard 2/3 (mi300-2.jsonl): {'b' * 40}" in out


def test_a_commit_that_is_unknown_or_of_another_job_is_no_fault(merge):
    out = merge([ONE, with_header(TWO, commit=None), THREE, *job(1, "h100", commit="b")], exits=0)
    assert "note: the jobs ran different commits of the suite: h100 at b, mi300 at aaa" in out


@pytest.mark.parametrize("other", [job(3, ids=ids_on(count=13))[1], job(2)[1]], ids=["ids", "N"])
def test_shards_of_different_splits_are_named(merge, other):
    out = merge([ONE, other, THREE], exits=1)
    assert "job mi300: its shards disagree on the split" in out
    assert f"(mi300-2.jsonl): fingerprint {other.header.fingerprint}" in out


def test_a_test_that_ran_in_two_shards_is_named(merge):
    out = merge([ONE, replace(TWO, cells=(*TWO.cells, ONE.cells[0])), THREE], exits=1)
    assert f"1 test ran twice or more:\n  {ONE.cells[0].id} (shards 1/3, 2/3)" in out
    assert f"1 test ran unplanned:\n  {ONE.cells[0].id}" in out


def test_a_test_may_run_twice_only_if_pytest_selected_it_twice(merge):
    twice = replace(ONE, cells=ONE.cells * 2)
    assert "4 tests ran twice" in merge([twice, TWO, THREE], exits=1)
    merge([with_header(twice, planned=ONE.header.planned * 2), TWO, THREE], exits=0)


def test_a_test_with_no_result_is_named(merge):
    out = merge([replace(ONE, cells=ONE.cells[1:]), TWO, THREE], exits=1)
    assert f"shard 1/3 (mi300-1.jsonl): 1 test never ran:\n  {ONE.cells[0].id}\n" in out


def test_a_cell_left_by_a_dead_device_never_ran(merge):
    out = merge(
        [with_cells(ONE, 1, outcome=Outcome.NOT_RUN, reason="it died"), TWO, THREE], exits=1
    )
    assert f"never ran:\n  {ONE.cells[0].id} (not_run) it died" in out


def test_a_test_dropped_after_the_split_is_noticed(merge):
    short = with_header(replace(ONE, cells=ONE.cells[1:]), planned=ONE.header.planned[1:])
    assert "the 11 tests that its shards planned are not the split of 12" in merge(
        [short, TWO, THREE], exits=1
    )


def test_files_of_another_program_may_have_a_fingerprint_of_their_own(merge):
    merge(job(3, fingerprint="theirs", selected=None), exits=0)


@pytest.mark.parametrize("outcome", [Outcome.FAILED, Outcome.ERROR, Outcome.CRASHED])
def test_a_failed_test_is_named_and_the_outputs_are_still_written(merge, outcome):
    failure = Failure(FailureKind.EXCEPTION, "no kernel\nmore", "RuntimeError")
    failed = replace(with_cells(TWO, 1, outcome=outcome, failure=failure), end=EndRecord(1, 2.0))
    out = merge([ONE, failed, THREE], *OUTPUTS, exits=1)
    assert f"1 test failed:\n  {TWO.cells[0].id} ({outcome}) RuntimeError: no kernel\n" in out
    assert out.endswith("FAILED: every test ran exactly once, and 1 failed\n")
    assert results.read("merged.jsonl")[1].cells[0].failure == failure
    assert read_timings("timings.json", "mi300").tests


@pytest.mark.parametrize("outcome", [Outcome.XFAILED, Outcome.XPASSED, Outcome.SKIPPED])
def test_other_outcomes_are_no_fault(merge, outcome):
    assert f"4 {outcome}" in merge([with_cells(ONE, outcome=outcome), TWO, THREE], exits=0)


def test_a_module_that_could_not_be_collected_is_named(merge):
    module = ModuleRecord("tests/test_x.py", Outcome.ERROR, "Traceback\nImportError: no cupy")
    out = merge([replace(ONE, modules=(module,)), TWO, THREE], exits=1)
    assert "could not be collected:\n  tests/test_x.py: ImportError: no cupy" in out


@pytest.mark.parametrize("outcome", [Outcome.PASSED, Outcome.SKIPPED])
def test_a_module_that_asked_the_matrix_or_skipped_itself_is_no_fault(merge, outcome):
    merge([replace(ONE, modules=(ModuleRecord("x.py", outcome, ""),)), TWO, THREE], exits=0)


@pytest.mark.parametrize("status", [1, 2, 3, 5])
def test_a_failing_exit_status_with_no_failed_test_is_a_finding(merge, status):
    out = merge([replace(ONE, end=EndRecord(status, 1.0)), TWO, THREE], exits=1)
    assert f"shard 1/3 (mi300-1.jsonl): pytest exited with status {status}" in out


def test_a_required_device_must_run_a_cell_in_some_shard(merge):
    runs = job(3, required=("gpu",))
    idle = [with_cells(run, outcome=Outcome.SKIPPED) for run in runs]
    assert "job mi300: the required device cupy-rocm (--dm-device gpu) ran no cell" in merge(
        idle, exits=1
    )
    merge([*idle[:2], runs[2]], exits=0)


def test_cells_on_the_cpu_do_not_stand_in_for_the_gpu(merge):
    runs = job(2, on="numpy-cpu", required=("cpu", "gpu"), devices=(device("numpy-cpu"), device()))
    assert "the required device cupy-rocm" in merge(runs, exits=1)


def test_unmarked_tests_show_that_a_device_ran_only_if_it_has_no_marked_cell(merge):
    one, two = job(2, required=("gpu",))
    unmarked = with_cells(one, marked=False)
    merge([unmarked, with_cells(two, marked=False, outcome=Outcome.SKIPPED)], exits=0)
    assert "ran no marked cell" in merge(
        [unmarked, with_cells(two, outcome=Outcome.SKIPPED)], exits=1
    )


def test_the_later_attempt_counts_and_the_other_is_named(merge):
    failed = with_cells(TWO, outcome=Outcome.FAILED)
    retry = with_header(TWO, "retry.jsonl", started=LATER)
    out = merge([retry, ONE, failed, THREE], "-o", "merged.jsonl", exits=0)
    assert "shard 2/3: retry.jsonl counts; mi300-2.jsonl is an earlier attempt" in out
    assert [run.header.started == LATER for run in results.read("merged.jsonl")] == [
        False,
        True,
        False,
    ]
    merge([ONE, TWO, with_header(failed, "retry.jsonl", started=LATER), THREE], exits=1)


def test_a_pass_on_another_card_does_not_replace_a_failure(merge):
    failed = with_header(with_cells(TWO, outcome=Outcome.FAILED), devices=(device(arch="gfx90a"),))
    other = with_header(TWO, "other.jsonl", started=LATER, devices=(device(arch="gfx942"),))
    out = merge([ONE, failed, other, THREE], exits=1)
    assert "its own name with --dm-job:\n  arch of cupy-rocm: gfx90a, gfx942" in out
    assert "4 tests failed" in out


def test_different_shards_on_different_cards_are_only_noted(merge):
    out = merge([ONE, with_header(TWO, devices=(device(count=2),)), THREE], exits=0)
    assert "note: job mi300: its shards differ in count of cupy-rocm: unset, 2" in out


def test_a_file_named_twice_is_read_once(merge):
    assert "attempt" not in merge([ONE, TWO, THREE], f"./{ONE.source}", exits=0)


def test_each_job_of_the_plan_must_be_there(merge):
    entries = [
        {"profile": "a", "args": "--dm-job mi300 --dm-shard 1/3"},
        {"profile": "b", "args": "-k 'x or y' --dm-job=h100"},
        {"profile": "t4"},
    ]
    Path("plan.json").write_text(json.dumps({"include": entries}), encoding="utf-16")
    out = merge([ONE, TWO, THREE, *job(1, "extra")], "--expect", "plan.json", exits=1)
    assert [line.split()[1] for line in out.splitlines() if "is in the plan" in line] == [
        "h100",
        "t4",
    ]
    assert "note: job extra is not in the plan" in out
    merge([ONE, TWO, THREE, *job(1, "h100"), *job(1, "t4")], "--expect", "plan.json", exits=0)


def test_tests_skipped_on_every_device_are_listed(merge):
    [rocm], [cuda] = job(1), job(1, "h100", "cupy-cuda")
    runs = [
        with_cells(rocm, 2, outcome=Outcome.SKIPPED),
        with_cells(cuda, 1, outcome=Outcome.SKIPPED),
    ]
    assert "skipped on every device (1):\n  tests/test_0.py::test_op[*-0]\n\n" in merge(
        runs, exits=0
    )


def test_long_lists_are_cut_unless_verbose(merge):
    [run] = job(1, ids=ids_on(count=30))
    runs = [with_cells(run, outcome=Outcome.FAILED)]
    assert "... and 10 more" in merge(runs, exits=1)
    assert merge(runs, "--verbose", exits=1).count("(failed)") == 30


def test_an_id_cannot_steer_the_terminal_or_start_a_line(merge):
    id = "a.py::t[\x1b[2J\n::error::\udc80é]"
    [run] = job(1, ids=[id])
    out = merge([replace(run, cells=(CellRecord(id, None, Outcome.FAILED),))], *OUTPUTS, exits=1)
    assert "  a.py::t[\\x1b[2J\\n::error::\\udc80é] (failed)" in out
    assert list(read_timings("timings.json", None).tests) == [id]


def test_a_lost_shard_keeps_its_old_timings_and_a_whole_run_drops_tests_that_are_gone(merge):
    merge([ONE, TWO, THREE], *OUTPUTS, exits=0)
    merge([with_cells(ONE, seconds=2.0)], *OUTPUTS, exits=1)
    assert sorted(read_timings("timings.json", "mi300").tests.values()) == [0.5] * 8 + [2.0] * 4
    merge(job(1, ids=["a.py::t"]), *OUTPUTS, exits=0)
    assert read_timings("timings.json", "mi300").tests == {"a.py::t": 0.5}


@pytest.mark.parametrize(
    ("content", "args", "message"),
    [
        ("", ["gone.jsonl"], "gone.jsonl: no such results file"),
        ("<testsuites/>", ["bad"], "bad:1: not a results file"),
        (to_text([TWO]).replace('"passed"', "pass", 1), ["bad"], "bad:2: damaged"),
        ('{"kind": "run", "format": 9}', ["bad"], "is newer than this release"),
        (to_text(job(1, assumed="mi300")), ["bad"], "bad: written under --dm-assume"),
        ("", ["--expect", "gone.json"], "gone.json: no such plan"),
        ("", ["--expect", "bad"], "bad: the plan is empty"),
        ('{"include": [', ["--expect", "bad"], "bad:1:14: damaged, or not a plan"),
        ('{"include": []}', ["--expect", "bad"], "no jobs under 'include'"),
        ('{"include": [{"os": "linux"}]}', ["--expect", "bad"], "neither --dm-job"),
        ('{"include": [{"args": "\'"}]}', ["--expect", "bad"], "quotes closed"),
        ("", ["--timings", "."], "is a folder"),
        ("", ["--timings", "bad/t.json"], "is not a writable folder"),
        ("", ["--timings", ONE.source], "cannot write the timings file: that would overwrite"),
        ("", ["--timings", "new", "-o", "new"], "would overwrite a results file"),
        ('{"include": [{"profile": "a"}]}', ["--expect", "bad", "-o", "bad"], "would overwrite"),
    ],
    ids=range(16),
)
def test_bad_input_gets_its_cause_and_changes_nothing(merge, content, args, message):
    save([ONE], Path())
    for name, text in {
        "bad": content,
        "merged.jsonl": to_text([TWO]),
        "timings.json": "{}",
    }.items():
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in merge([ONE], *OUTPUTS, *args, exits=4)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
