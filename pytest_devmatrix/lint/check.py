"""Finding rules that are expired, dead or redundant, without running anything."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import date

from ..core.grouping import grouped
from ..core.node_ids import function_of
from ..core.progress import with_progress
from ..core.secrets import MASK
from ..matrix import Matrix, Rule
from ..matrix.analysis.solver import Solver
from ..matrix.analysis.useless_rules import why_never
from ..matrix.analysis.wider_rules import WiderRules
from ..matrix.verdicts.rules import SlowMatchError
from ..matrix.writing.scanned import changes_of_meaning
from ..results import Run
from ..results.attempts import job_of
from ..results.proof import Evidence, FindingKind, prove
from .unmatched import (
    unmatched_lines,
    unmatched_patterns,
    unreached_rules,
    why_tests_may_still_match,
)

_ORDINARY_ERROR = (
    "The operation failed because the input array has an unexpected number of axes: 5."
)
"""A ``match`` is tried on this text, to find one that would take too long in a run."""
_MAY_BE_SLOW = re.compile(r"\(|([*+?{].*){3}", re.DOTALL)
"""Only a pattern with a group or three repeats is tried, since compiling each is slow too."""


def review(
    matrix: Matrix, today: date, evidence: Evidence | None = None
) -> tuple[list[str], list[str]]:
    """Return the findings, and then the warnings, which do not change the exit status."""
    findings = [*matrix.expiry_warnings(today), *_useless_rules(matrix), *_slow_patterns(matrix)]
    findings += changes_of_meaning(matrix)
    warnings = [*matrix.notes, *(line for each in matrix.lists for line in each.warnings())]
    if evidence is not None:
        runs = evidence.runs
        unmatched = unmatched_patterns(matrix, runs)
        unreached = unreached_rules(matrix, runs, {each.rule_id for each in unmatched})
        doubt = _why_tests_may_be_missing(evidence)
        for found, why in (
            (unmatched, doubt or _masked_name(runs)),
            (unreached, doubt or why_tests_may_still_match(runs)),
        ):
            if why:
                warnings += [f"{each} (but {why})" for each in found]
            else:
                findings += map(str, found)
        sure, doubtful = unmatched_lines(matrix, runs, doubt or _masked_name(runs))
        findings += sure
        warnings += doubtful
    return findings, warnings


def _useless_rules(matrix: Matrix) -> Iterator[str]:
    solver = Solver(matrix)
    never = {rule: why for rule in matrix.project_rules if (why := why_never(rule, solver))}
    possible = [rule for rule in matrix.project_rules if rule not in never]
    kept = WiderRules(possible, solver)
    covered: dict[Rule, Rule] = {}
    # The search starts at the end, so that the first of two equal rules is kept.
    for rule in with_progress(possible[::-1], "comparing rules"):
        if not rule.builtin and (wide := kept.covering(rule)):
            covered[rule] = wide
            kept.drop(rule)
    for rule in matrix.project_rules:
        start = f"{rule.where}: rule {rule.id!r}"
        if rule in never and not rule.builtin:
            yield f"{start} can never match: {never[rule]}"
        elif rule in covered:
            # The rule that was found may be covered too, so one that stays is preferred.
            wide = kept.covering(rule) or covered[rule]
            yield f"{start} is covered by {wide.id!r} ({wide.where}), so it can be removed"


def _slow_patterns(matrix: Matrix) -> Iterator[str]:
    for rule in matrix.project_rules:
        try:
            if rule.match and _MAY_BE_SLOW.search(rule.match.pattern):
                rule.allows_text(_ORDINARY_ERROR)
        except SlowMatchError as error:
            yield str(error)


def _masked_name(runs: Sequence[Run]) -> str | None:
    """Say so if a test's name was masked as a secret, since no pattern can then match it."""
    names = (function_of(id) for run in runs for id in run.header.planned)
    masked = next(filter(MASK.search, names), None)
    return masked and f"the results mask a part of {masked}"


def _why_tests_may_be_missing(evidence: Evidence) -> str | None:
    """Return ``None`` if some job's results name every test of the suite, run or not."""
    doubts = []
    for runs in grouped(evidence.runs, lambda run: job_of(run.header)).values():
        proof = prove(Evidence([run for run in runs if not run.header.narrowed] or runs))
        missing = [each.text for each in proof.findings if each.kind is FindingKind.MISSING_SHARD]
        doubts.append([*missing, *proof.narrowed])
    return doubts[0][0] if doubts and all(doubts) else None
