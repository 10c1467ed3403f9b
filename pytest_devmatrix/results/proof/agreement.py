"""Checks that the shards of one set had the same commit, split, matrix and parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ...core.grouping import grouped
from ...core.plurals import counted
from .. import Run, RunRecord
from ..attempts import commits_differ, facts_of, matrices_differ, shard_of, split_of, why_no_retry
from ..parameter_digests import reordered
from .findings import Finding, FindingKind


def check_agreement(runs: list[Run]) -> Iterator[Finding]:
    if commits_differ(run.header for run in runs):
        known = [run for run in runs if run.header.commit]
        yield _disagreement("ran different git commits of the suite", known, lambda h: h.commit)
    if len({split_of(run.header) for run in runs}) > 1:
        yield _disagreement(
            "disagree on the split. They need the same tests, seed, cases, timings, number of "
            "shards and release of pytest-devmatrix; if these are different selections, name each "
            "with --dm-job",
            runs,
            _describe_split,
        )
    if matrices_differ([run.header for run in runs]):
        yield _disagreement("disagree on the matrix: their rules differ", runs, _describe_matrix)
    if tests := reordered(run.header.parameter_digests for run in runs):
        yield Finding(
            FindingKind.DISAGREEMENT,
            "its shards hold the same parameters under different ids, so some may have "
            "run twice and others never. If the parameters come from a set, sort them",
            tuple(tests),
        )


def _disagreement(text: str, runs: list[Run], describe: Callable[[RunRecord], object]) -> Finding:
    items = (f"shard {shard_of(r.header)} ({r.source}): {describe(r.header)}" for r in runs)
    return Finding(FindingKind.DISAGREEMENT, f"its shards {text}", tuple(items))


def conflicting_runs(job: str, runs: list[Run]) -> Iterator[Finding]:
    """Report each shard that was run twice in ways too different for one to be a retry."""
    for rivals in grouped(runs, lambda run: (shard_of(run.header), split_of(run.header))).values():
        if differences := differing_facts(rivals):
            how, advice = "on different devices", "give each kind of runner its own name"
        elif cause := why_no_retry(rivals):
            how, advice = cause, "leave out the outdated file, or give each run its own name"
        else:
            continue
        shard = shard_of(rivals[0].header)
        text = (
            f"job {job}, shard {shard}: {' and '.join(run.source for run in rivals)} "
            f"ran it {how}, so neither is a retry of the other; {advice} with --dm-job"
        )
        yield Finding(FindingKind.DISAGREEMENT, text, tuple(differences), job=job)


def differing_facts(runs: list[Run], *, where_present: bool = False) -> list[str]:
    """Return a line for each fact of a device on which the runs differ.

    With `where_present`, a device is compared only among the runs that have it.
    """
    each = [{(device, fact): value for device, fact, value in facts_of(r.header)} for r in runs]
    found = []
    for device, fact in sorted({key for facts in each for key in facts}):
        among = (facts for facts in each if not where_present or (device, "backend") in facts)
        values = dict.fromkeys(facts.get((device, fact), "unset") for facts in among)
        if len(values) > 1:
            found.append(f"{fact} of {device}: {', '.join(values)}")
    return found


def _describe_split(header: RunRecord) -> str:
    size = "" if header.selected is None else f", {counted(header.selected, 'test')} selected"
    cases = f"{header.cases} cases"
    cases += f" and a search of {header.search}" * bool(header.search)
    cases += ", with --dm-check-operators" * header.checks_operators
    inputs = f"seed {header.seed}, {cases}, release {header.release}"
    return f"fingerprint {header.fingerprint}{size}, {inputs}"


def _describe_matrix(header: RunRecord) -> str:
    return f"hash {header.matrix}" if header.matrix else counted(len(header.rules), "rule")
