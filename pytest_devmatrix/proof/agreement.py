"""Whether the shards of one piece of work were given the same things."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from ..model.wording import counted
from ..results import Run, RunRecord
from ..results.attempts import facts_of, shard_of, split_of
from ..results.meanings import reordered
from .flaws import Flaw, FlawKind
from .work import grouped


def check_agreement(job: str, runs: list[Run]) -> Iterator[Flaw]:
    def disagreement(text: str, among: list[Run], describe: Callable[[RunRecord], object]) -> Flaw:
        items = (f"shard {shard_of(r.header)} ({r.source}): {describe(r.header)}" for r in among)
        return Flaw(FlawKind.DISAGREEMENT, f"job {job}: its shards {text}", tuple(items), job)

    # A runner with no git, or no .git, cannot tell its commit, which is no disagreement.
    known = [run for run in runs if run.header.commit]
    if len({run.header.commit for run in known}) > 1:
        yield disagreement("ran different git commits of the suite", known, lambda h: h.commit)
    if len({split_of(run.header) for run in runs}) > 1:
        yield disagreement(
            "disagree on the split. They need the same tests, seed, cases, timings and number of "
            "shards; if these are different selections, name each with --dm-job",
            runs,
            _describe_split,
        )
    if _matrices_differ([run.header for run in runs]):
        yield disagreement("disagree on the matrix: their rules differ", runs, _describe_matrix)
    if tests := reordered(run.header.meanings for run in runs):
        yield Flaw(
            FlawKind.DISAGREEMENT,
            f"job {job}: its shards hold the same parameters under different ids, so some may have "
            "run twice and others never. If the parameters come from a set, sort them",
            tuple(tests),
            job,
        )


def rival_runners(job: str, runs: list[Run]) -> Iterator[Flaw]:
    for rivals in grouped(runs, lambda run: (shard_of(run.header), split_of(run.header))).values():
        if differences := differing_facts(rivals):
            shard = shard_of(rivals[0].header)
            yield Flaw(
                FlawKind.DISAGREEMENT,
                f"job {job}, shard {shard}: {' and '.join(run.source for run in rivals)} "
                "ran it on different devices, so neither is a retry of the other; "
                "give each kind of runner its own name with --dm-job",
                tuple(differences),
                job,
                shard,
            )


def differing_facts(runs: list[Run], *, where_present: bool = False) -> list[str]:
    """With `where_present`, a device is compared only among the runs that have it."""
    each = [{(device, fact): value for device, fact, value in facts_of(r.header)} for r in runs]
    found = []
    for device, fact in sorted({key for facts in each for key in facts}):
        among = (facts for facts in each if not where_present or (device, "backend") in facts)
        values = dict.fromkeys(facts.get((device, fact), "unset") for facts in among)
        if len(values) > 1:
            found.append(f"{fact} of {device}: {', '.join(values)}")
    return found


def _matrices_differ(headers: list[RunRecord]) -> bool:
    if all(header.matrix for header in headers):
        return len({header.matrix for header in headers}) > 1
    # A file without the hash has no conditions either, but it does say what each rule does and why.
    return len(set(map(_own_rules, headers))) > 1


def _own_rules(header: RunRecord) -> Hashable:
    """Built-in rules are left out, since they change with the release."""
    own = (rule for rule in header.rules if not rule.id.startswith("builtin:"))
    return frozenset(Counter((r.status, r.tolerance_factor, r.reason) for r in own).items())


def _describe_split(header: RunRecord) -> str:
    size = "" if header.selected is None else f", {counted(header.selected, 'test')} selected"
    cases = f"{header.cases} cases" + f" of edition {header.catalogue}" * (header.catalogue != 1)
    cases += f" and a search of {header.search}" * bool(header.search)
    return f"fingerprint {header.fingerprint}{size}, seed {header.seed}, {cases}"


def _describe_matrix(header: RunRecord) -> str:
    return f"hash {header.matrix}" if header.matrix else counted(len(header.rules), "rule")
