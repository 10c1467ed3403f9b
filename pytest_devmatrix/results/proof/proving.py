"""The one function that judges a set of results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...core.plurals import counted
from ...core.whole_tests import WholeTests
from .. import ExpectedJob, Run
from ..attempts import attempts, job_of, shard_of
from .agreement import check_agreement, differing_facts, rival_runners
from .devices import idle_devices
from .evidence import Evidence
from .files import check_files
from .flaws import Flaw, FlawKind, LostTest
from .grouping import grouped, pieces_of_work
from .runs import check_ending, check_run, job_and_shard
from .shards import missing_shards, not_the_split, ran_twice


@dataclass(frozen=True, slots=True)
class Proof:
    jobs: dict[str, list[Run]]
    """The real runs that count, sorted by job and shard. Earlier attempts are left out."""
    assumed: list[Run]
    """The runs under ``--dm-assume``. They ran nothing, so they vouch for nothing."""
    flaws: list[Flaw]
    notes: list[str]
    """Worth knowing, but no fault."""

    @property
    def runs(self) -> list[Run]:
        """The real runs that count."""
        return [run for runs in self.jobs.values() for run in runs]

    @property
    def gaps(self) -> list[Flaw]:
        """Every flaw but failed tests."""
        return [flaw for flaw in self.flaws if flaw.is_gap]

    @property
    def is_whole(self) -> bool:
        """Whether every test that was selected ran exactly once, passing or not."""
        return bool(self.jobs) and not self.gaps

    @property
    def lost(self) -> list[LostTest]:
        """The tests without a result whose ids are known, ``not_run`` cells among them."""
        return [LostTest(id, flaw) for flaw in self.flaws for id in flaw.lost]

    @property
    def lost_count(self) -> int:
        """At least this many tests have no result; a missing job's cannot be counted."""
        return sum(len(flaw.lost) + flaw.unnamed for flaw in self.flaws)

    @property
    def narrowed(self) -> list[str]:
        """A sentence for each job that chose only some tests, with ``-k`` or ``--lf`` say."""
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
        return [*(flaw.text for flaw in self.gaps), *self.narrowed]

    @property
    def verdict(self) -> str:
        if self.gaps:
            return f"FAILED: the run is not whole: {counted(len(self.flaws), 'finding')}"
        if not self.jobs:
            return "no test ran: these results are assumed"
        if failed := sum(len(flaw.items) for flaw in self.flaws):
            return f"FAILED: every test ran exactly once, and {failed:,} failed"
        return f"OK: every test ran exactly once in {counted(len(self.jobs), 'job')}"


def prove(evidence: Evidence) -> Proof:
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
    expected = {job.name: job for job in evidence.expected}

    flaws = [
        Flaw(FlawKind.NO_RESULTS, f"{message}; if its shard was run again, leave this file out")
        for message in evidence.unusable
    ]
    flaws += [
        Flaw(
            FlawKind.MISSING_JOB, f"job {job} is in the plan, but no file has its results", job=job
        )
        for job in expected
        if job not in jobs
    ]
    for job, runs in jobs.items():
        pieces = pieces_of_work(runs)
        for piece in pieces:
            # A shard that has only some of a test's cells cannot judge the test.
            whole = WholeTests(cell for run in piece for cell in run.cells)
            flaws += _check_work(job, piece, whole.errors())
            notes += [f"job {job}: {note}" for note in whole.notes()]
        flaws += idle_devices(job, runs, expected[job].devices if job in expected else ())
        notes += _notes_on_job(job, pieces, expected)
    flaws += [flaw for run in assumed for flaw in check_ending(run)]

    commits = {job: runs[0].header.commit for job, runs in jobs.items()}
    if len(set(filter(None, commits.values()))) > 1:
        each = ", ".join(f"{job} at {commit[:12]}" for job, commit in commits.items() if commit)
        notes.append(f"the jobs ran different commits of the suite: {each}")
    return Proof(jobs, assumed, flaws, notes)


def _check_work(job: str, runs: list[Run], errors: list[str]) -> Iterator[Flaw]:
    yield from check_agreement(job, runs)
    yield from missing_shards(job, runs)
    yield from list(rival_runners(job, runs)) or ran_twice(job, runs)
    yield from not_the_split(job, runs)
    yield from check_files(job, runs)
    for run in runs:
        yield from check_run(run)
    if errors:
        text = f"job {job}: {counted(len(errors), 'test')} failed, over all their cells"
        yield Flaw(FlawKind.FAILED, text, tuple(errors), job)


def _notes_on_job(
    job: str, pieces: list[list[Run]], expected: dict[str, ExpectedJob]
) -> Iterator[str]:
    if expected and job not in expected:
        yield f"job {job} is not in the plan"
    if len(pieces) > 1:
        yield (
            f"job {job} holds {len(pieces)} runs that differ in seed, cases, selection or release; "
            "none is a retry of another, and each is judged by itself"
        )
    planned = expected[job].shards if job in expected else None
    for runs in pieces:
        if planned not in (None, total := shard_of(runs[0].header).total):
            yield f"job {job} ran in {counted(total, 'shard')}; the plan has {planned}"
        if len({shard_of(run.header) for run in runs}) == len(runs):
            # A marker may add a device, to only the shard that collects its file.
            differences = differing_facts(runs, where_present=runs[0].header.files is not None)
            yield from (f"job {job}: its shards differ in {fact}" for fact in differences)
