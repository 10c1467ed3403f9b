import json
from dataclasses import replace
from pathlib import Path

import pytest
from support.runs import device, ids_on, job, save, with_cells, with_header

from pytest_devmatrix.core.status import Outcome, Status
from pytest_devmatrix.results import EndRecord, ExpectedJob, ModuleRecord, RuleRecord
from pytest_devmatrix.results.proof import Evidence, FindingKind, prove, read_evidence

LATER = "2026-03-01T11:00:00.000000+00:00"
OTHER_WORK = [{"seed": 2}, {"cases": "full"}, {"ids": ids_on(count=5)}]
RELEASED = Path(__file__).parent / "samples" / "release-0.1.0"


def lost_count(proof):
    return sum(len(finding.lost) + finding.unnamed for finding in proof.findings)


def kinds(runs, *expected):
    return [finding.kind for finding in prove(Evidence(runs, expected)).findings]


@pytest.mark.parametrize("total", [1, 2])
@pytest.mark.parametrize("change", OTHER_WORK, ids=lambda change: next(iter(change)))
def test_other_work_is_no_retry(change, total):
    first, second = job(total), job(total, started=LATER, **change)
    assert kinds([*first, *second]) == []
    failed = with_cells(first[0], 1, outcome=Outcome.FAILED)
    assert kinds([failed, *first[1:], *second]) == [FindingKind.FAILED]


@pytest.mark.parametrize("change", OTHER_WORK, ids=lambda change: next(iter(change)))
def test_a_shard_of_other_work_fills_no_gap(change):
    [one, _], [_, two] = job(2), job(2, **change)
    assert FindingKind.DISAGREEMENT in kinds([one, two])
    assert kinds([one, *job(2, **change)]) == [FindingKind.MISSING_SHARD]


def test_the_same_work_split_in_two_ways_ran_twice():
    assert kinds([*job(1), *job(2)]) == [FindingKind.DISAGREEMENT, FindingKind.RAN_TWICE]


def test_files_without_a_hash_of_the_matrix_are_compared_by_their_rules():
    rule = RuleRecord("gap", "no kernel", "a.yaml:1", Status.SKIP)
    one, two = job(2, rules=(rule,))
    builtin = RuleRecord("builtin:new", "of a later release", "cpu.yaml:1", Status.SKIP)
    moved = with_header(two, rules=(replace(rule, where="ci/b.yaml:9"), builtin), matrix="new")
    assert kinds([one, moved]) == []
    assert kinds([one, with_header(two, rules=())]) == [FindingKind.DISAGREEMENT]


def test_the_plans_device_must_be_in_every_shard_and_do_some_work():
    plan = ExpectedJob("mi300", ("cupy-rocm",), 2)
    one, two = job(2)
    assert kinds([one, two], plan) == []
    on_the_cpu = with_header(two, devices=(device("numpy-cpu"),))
    assert kinds([one, on_the_cpu], plan) == [FindingKind.IDLE_DEVICE]
    idle = [with_cells(run, outcome=Outcome.SKIPPED) for run in (one, two)]
    assert kinds(idle, plan) == [FindingKind.IDLE_DEVICE]


def test_a_runner_that_ignored_the_plans_device_fails_and_another_count_is_noted(command, tmp_path):
    def merge(runs, exits):
        return command("merge", *save(runs, tmp_path), "--expect", plan, exits=exits)

    plan = RELEASED / "plan.json"
    out = merge(job(1, "h100", "numpy-cpu"), exits=1)
    assert "cupy-cuda (the plan has --dm-device cupy-cuda) is not among those that ran" in out
    assert "ran in 3 shards; the plan has 1" in merge(job(3, "h100", "cupy-cuda"), exits=0)


@pytest.mark.parametrize(
    ("reason", "findings"),
    [
        ("could not import 'cupyx.scipy': No module named 'cupyx'", [FindingKind.IDLE_DEVICE]),
        ("module 'cupy' has __version__ '13.0', required is: '14'", [FindingKind.IDLE_DEVICE]),
        ("could not import 'cupy.cuda.nccl': No module named 'cupy.cuda.nccl'", []),
        ("could not import 'cupy_extras': No module named 'cupy_extras'", []),
    ],
)
def test_a_modules_reason_tells_which_import_it_lacked(reason, findings):
    [run] = job(1, required=("gpu",))
    run = replace(run, modules=(ModuleRecord("t.py", Outcome.SKIPPED, reason),))
    assert kinds([with_cells(run, marked=False)]) == findings
    assert kinds([run]) == []


def test_an_interrupt_is_a_gap_even_after_a_failure():
    [run] = job(1)
    run = replace(with_cells(run, 1, outcome=Outcome.FAILED), end=EndRecord(2, 1.0))
    assert kinds([run]) == [FindingKind.FAILED, FindingKind.BAD_EXIT]


def test_lost_tests_are_named_with_their_cause():
    one, two, _ = job(3)
    killed = replace(two, cells=two.cells[:2], unfinished=two.header.planned[2:3], end=None)
    proof = prove(Evidence([one, killed]))
    lost = {id: finding.kind for finding in proof.findings for id in finding.lost}
    assert [lost[id] for id in two.header.planned[2:]] == [
        FindingKind.UNFINISHED,
        FindingKind.NEVER_RAN,
    ]
    assert lost_count(proof) == 6 and not proof.is_whole


def test_an_assumed_run_vouches_for_nothing():
    assumed = job(1, assumed="mi300")
    assert not prove(Evidence(assumed)).is_whole
    assert kinds(assumed, ExpectedJob("mi300")) == [FindingKind.MISSING_JOB]


def test_a_merged_file_remembers_the_plan_and_the_files_without_results(command, tmp_path):
    empty, plan, merged = (tmp_path / name for name in ("empty", "plan", "merged"))
    empty.touch()
    plan.write_text(json.dumps({"include": [{"profile": "mi300"}, {"profile": "t4"}]}))
    out = command("merge", *save(job(2), tmp_path), empty, "--expect", plan, "-o", merged, exits=1)
    assert "the results file is empty" in out and "job t4 is in the plan" in out
    text = merged.read_text()
    assert command("merge", merged, "-o", merged, exits=1) == out
    assert merged.read_text() == text
    assert "is partial: job t4 is in the plan" in command("diff", merged, merged, exits=1)


def test_an_earlier_merged_file_holds_no_grudge_against_a_shard_that_has_run_since(
    command, tmp_path
):
    files, merged = save(job(2), tmp_path), tmp_path / "merged"
    second = Path(files[1])
    text = second.read_text()
    second.write_text("")
    command("merge", *files, "-o", merged, exits=1)
    assert "the results file is empty" in command("merge", *files, merged, exits=1)
    second.write_text(text)
    command("merge", *files, merged, "-o", merged, exits=0)


def test_diff_keeps_the_failure_of_any_seed(command, tmp_path):
    [good] = job(1)
    failed = with_header(with_cells(good, 1, outcome=Outcome.FAILED), "failed")
    old, *parts = save([good, failed, with_header(good, "later", seed=2, started=LATER)], tmp_path)
    command("merge", *parts, "-o", tmp_path / "new", exits=1)
    assert "newly failing (1)" in command("diff", old, tmp_path / "new", exits=1)


def test_the_files_of_the_first_release_merge_ok(command, tmp_path):
    shards, timings = sorted(RELEASED.glob("shard-*.jsonl")), tmp_path / "timings.json"
    timings.write_text((RELEASED / "timings.json").read_text())
    out = command("merge", *shards, "--timings", timings, exits=0)
    assert "job cpu: 2 shards, 3 passed, 1 skipped" in out
    assert timings.read_text() == (RELEASED / "timings.json").read_text()
    assert lost_count(prove(read_evidence(shards[:1]))) == 2
