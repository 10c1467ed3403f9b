"""The one function that judges a set of results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ...core.grouping import grouped
from ...core.plurals import counted
from ...core.whole_tests import WholeTests
from .. import ExpectedJob, Run
from ..attempts import attempts, job_of, shard_of
from .agreement import check_agreement, conflicting_runs, differing_facts
from .coverage import fingerprint_mismatch, missing_shards, ran_twice
from .evidence import Evidence
from .findings import Finding, FindingKind
from .idle_devices import idle_devices
from .one_run import check_run, job_and_shard
from .shard_sets import shard_sets
from .split_by_files import check_files


@dataclass(frozen=True, slots=True)
class Proof:
    jobs: dict[str, list[Run]]
    """The real runs that count, sorted by job and shard. Earlier attempts are left out."""
    assumed: list[Run]
    """The runs under ``--dm-assume``. They ran no test, so they prove nothing."""
    findings: list[Finding]
    notes: list[str]
    """Things that a reader should know, but that do not fail the run."""

    @property
    def runs(self) -> list[Run]:
        """The real runs that count."""
        return [run for runs in self.jobs.values() for run in runs]

    @property
    def gaps(self) -> list[Finding]:
        """The findings that leave the run less than whole."""
        return [finding for finding in self.findings if finding.is_gap]

    @property
    def is_whole(self) -> bool:
        """Whether every test that was selected ran exactly once, passing or not."""
        return bool(self.jobs) and not self.gaps

    @property
    def narrowed(self) -> list[str]:
        """A sentence for each job that chose only some tests, as with ``-k`` or ``--lf``."""
        return list(
            dict.fromkeys(
                f"job {job_of(run.header)} was narrowed by {', '.join(run.header.narrowed)}"
                for run in (*self.runs, *self.assumed)
                if run.header.narrowed
            )
        )

    @property
    def partial(self) -> list[str]:
        """Each reason to think that the suite has tests of which these results say nothing."""
        return [*(finding.text for finding in self.gaps), *self.narrowed]

    @property
    def verdict(self) -> str:
        if self.gaps:
            return f"FAILED: the run is not whole: {counted(len(self.findings), 'finding')}"
        if not self.jobs:
            return "no test ran: these results are assumed"
        if failed := sum(len(finding.items) for finding in self.findings):
            return f"FAILED: every test ran exactly once, and {failed:,} failed"
        return f"OK: every test ran exactly once in {counted(len(self.jobs), 'job')}"


def prove(evidence: Evidence) -> Proof:
    """Keep the latest attempt at each shard, and check that each job ran all its tests once."""
    latest, notes = [], []
    for *earlier, last in attempts(evidence.runs):
        latest.append(last)
        notes += [
            f"{job_and_shard(last)}: {last.source} counts; {run.source} is an earlier attempt"
            for run in earlier
        ]
    latest.sort(key=lambda r: (job_of(r.header), shard_of(r.header).total, shard_of(r.header)))
    assumed = [run for run in latest if run.header.assumed is not None]
    jobs = grouped((r for r in latest if r.header.assumed is None), lambda run: job_of(run.header))
    expected = {each.job: each for each in evidence.expected}

    advice = "if its shard was run again, leave this file out"
    findings = [Finding(FindingKind.NO_RESULTS, f"{text}; {advice}") for text in evidence.unusable]
    for job in expected:
        if job not in jobs:
            text = f"job {job} is in the plan, but no file has its results"
            findings.append(Finding(FindingKind.MISSING_JOB, text, job=job))
    for job, runs in jobs.items():
        sets = shard_sets(runs)
        for shards in sets:
            # A shard that has only some of a test's cells cannot judge the test.
            whole = WholeTests(cell for run in shards for cell in run.cells)
            findings += _of_job(job, _check_shard_set(job, shards, whole.errors()))
            notes += [f"job {job}: {note}" for note in whole.notes()]
        planned_devices = expected[job].devices if job in expected else ()
        findings += _of_job(job, idle_devices(runs, planned_devices))
        notes += _notes_on_job(job, sets, expected)
    findings += [finding for run in assumed for finding in check_run(run)]

    commits = {job: runs[0].header.commit for job, runs in jobs.items()}
    if len(set(filter(None, commits.values()))) > 1:
        each = ", ".join(f"{job} at {commit[:12]}" for job, commit in commits.items() if commit)
        notes.append(f"the jobs ran different commits of the suite: {each}")
    return Proof(jobs, assumed, findings, notes)


def _of_job(job: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """Name the job in each finding that does not name it yet."""
    for each in findings:
        yield each if each.job else replace(each, text=f"job {job}: {each.text}", job=job)


def _check_shard_set(job: str, runs: list[Run], errors: list[str]) -> Iterator[Finding]:
    yield from check_agreement(runs)
    yield from missing_shards(runs)
    yield from list(conflicting_runs(job, runs)) or ran_twice(runs)
    yield from fingerprint_mismatch(runs)
    yield from check_files(runs)
    for run in runs:
        yield from check_run(run)
    if errors:
        text = f"{counted(len(errors), 'test')} failed, over all their cells"
        yield Finding(FindingKind.FAILED, text, tuple(errors))


def _notes_on_job(
    job: str, sets: list[list[Run]], expected: dict[str, ExpectedJob]
) -> Iterator[str]:
    if expected and job not in expected:
        yield f"job {job} is not in the plan"
    if len(sets) > 1:
        yield (
            f"job {job} holds {len(sets)} runs that differ in seed, cases, selection or release; "
            "none is a retry of another, and each is judged by itself"
        )
    planned = expected[job].shards if job in expected else None
    for runs in sets:
        if planned not in (None, total := shard_of(runs[0].header).total):
            yield f"job {job} ran in {counted(total, 'shard')}; the plan has {planned}"
        if len({shard_of(run.header) for run in runs}) == len(runs):
            # In a split by files, a device that a marker adds is only in that file's shards.
            differences = differing_facts(runs, where_present=runs[0].header.files is not None)
            yield from (f"job {job}: its shards differ in {fact}" for fact in differences)
