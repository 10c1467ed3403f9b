"""What a report says, whatever its format."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..core.one_line import readable
from ..core.records import BY_NAMES
from ..core.status import Outcome
from ..results import Run, skipped_everywhere
from ..results.attempts import job_of, shard_of
from ..results.proof import Finding, Proof
from ..results.proof.coverage import absent_shards
from ..results.proof.shard_sets import shard_sets
from ..results.roster import roster_of
from .absent_cells import with_absent_cells
from .entries import Entry, Panel, panels_of
from .outcome_kinds import OutcomeKind, kind_of


@dataclass(frozen=True, slots=True)
class ShardTime:
    job: str
    shard: str
    cells: int | None
    """``None`` for a missing shard whose tests no file lists."""
    seconds: float | None
    trouble: str = ""
    """What became of a shard that did not finish."""


@dataclass(frozen=True, slots=True)
class Report:
    verdict: str
    """The last line that `merge` prints for the same files."""
    ok: bool
    narrowed: bool
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    panels: tuple[Panel, ...]
    unnamed: int
    """How many tests of lost shards are in no panel, because no file names them."""
    shards: tuple[ShardTime, ...]
    nowhere: tuple[str, ...]
    """The tests that ran on no device."""
    about: str
    """The days and commits of the runs."""

    @property
    def entries(self) -> Iterator[Entry]:
        return (entry for panel in self.panels for entry in panel.entries)

    @property
    def headline(self) -> str:
        return tally(self.entries, self.unnamed) or "no cells"

    @property
    def about_nowhere(self) -> str:
        """The sentence above the list of `nowhere`."""
        verb = "ran" if self.shards else "would run"
        if self.nowhere:
            listed = f"{len(self.nowhere):,} of the tests {verb} on no device here"
            return f"{listed}; * stands for the device."
        if any(finding.is_gap for finding in self.findings):
            return "The run is not whole, so there may be tests that ran on no device."
        if not self.shards:
            return "Nothing ran. Each test that was judged would run on some device."
        if self.narrowed:
            return "Only some of the suite's tests were selected; each of those ran on some device."
        return "Every test ran on some device."


def tally(entries: Iterable[Entry], unnamed: int = 0) -> str:
    counts = Counter(entry.kind for entry in entries)
    counts[OutcomeKind.NOT_RUN] += unnamed
    return ", ".join(f"{counts[kind]:,} {kind.word}" for kind in OutcomeKind if counts[kind])


def report_of(proof: Proof) -> Report:
    runs, completed = [*proof.runs, *proof.assumed], list(with_absent_cells(proof))
    real = [run for run in completed if run.header.assumed is None]
    notes = [*proof.notes, *proof.narrowed, *_notes_on_assumed(proof.assumed)]
    return Report(
        verdict=proof.verdict,
        ok=proof.is_whole and not proof.findings,
        narrowed=bool(proof.narrowed),
        findings=tuple(proof.findings),
        notes=tuple(dict.fromkeys(notes)),
        panels=tuple(panels_of(completed)),
        unnamed=sum(finding.unnamed for finding in proof.findings),
        shards=tuple(shard for runs in proof.jobs.values() for shard in _shards_of(runs)),
        nowhere=tuple(skipped_everywhere([_idle_as_skipped(run) for run in real or completed])),
        about=_about(runs),
    )


def _shards_of(runs: list[Run]) -> Iterator[ShardTime]:
    """Yield a row for each shard of one job, those that are missing too."""
    for shards in shard_sets(runs):
        rows = [(shard_of(run.header), _shard_time(run)) for run in shards]
        if missing := absent_shards(shards):
            # In a split by files, a roster has only the tests of its own shard's files.
            is_known = shards[0].header.roster and shards[0].header.files is None
            counts = Counter(index for index, _ in roster_of(shards[0]))
            job = job_of(shards[0].header)
            for shard in missing:
                cells = counts[shard.index] if is_known else None
                rows.append((shard, ShardTime(job, str(shard), cells, None, "missing")))
        yield from (row for _, row in sorted(rows, key=lambda pair: pair[0]))


def _shard_time(run: Run) -> ShardTime:
    spent = sum(cell.seconds + sum(cell.setups.values()) for cell in run.cells)
    reached_all = all(cell.outcome is not Outcome.NOT_RUN for cell in run.cells)
    return ShardTime(
        job=job_of(run.header),
        shard=str(run.header.shard or "1/1"),
        cells=len(run.header.planned),
        seconds=spent if run.end is None else run.end.seconds,
        trouble="" if run.end is not None and reached_all else "did not finish",
    )


def _idle_as_skipped(run: Run) -> Run:
    assumed, idle = run.header.assumed is not None, (OutcomeKind.NOT_RUN, OutcomeKind.WOULD_SKIP)
    cells = (
        replace(cell, outcome=Outcome.SKIPPED) if kind_of(cell, assumed=assumed) in idle else cell
        for cell in run.cells
    )
    return replace(run, cells=tuple(cells))


def _notes_on_assumed(runs: Sequence[Run]) -> Iterator[str]:
    for run in runs:
        where = f"as {run.header.assumed} ({run.source})"
        if run.header.shard is not None:
            yield f"{where}: only shard {run.header.shard} was judged"
        for module in run.modules:
            if module.outcome is Outcome.NOT_RUN:
                cause = readable(module.reason).removeprefix("not judged: ")
                what = "could not be imported, so" if BY_NAMES in cause else "was not judged:"
                yield f"{where}: {module.id} {what} {cause}"


def _about(runs: Sequence[Run]) -> str:
    commits = sorted({run.header.commit[:10] for run in runs if run.header.commit})
    days = sorted({run.header.started[:10] for run in runs if run.header.started})
    parts = [" to ".join(dict.fromkeys([days[0], days[-1]]))] if days else []
    return " · ".join([*parts, *(f"commit {commit}" for commit in commits)])


def web_address(link: str | None) -> str | None:
    """Return a rule's link if a browser may follow it. Any other is shown as text."""
    if link and link.lower().startswith(("https://", "http://")) and link.split() == [link]:
        return link
    return None
