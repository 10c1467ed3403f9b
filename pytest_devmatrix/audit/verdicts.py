"""Summing up the results of a rule's claims as its verdict, and choosing the edit that mends it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from ..core.node_ids import file_of
from ..core.one_line import one_line
from ..core.plurals import counted
from ..core.status import Status
from ..matrix import Matrix, Rule, condition_from
from ..matrix.reading.sections import LOOSENING_KEYS
from ..matrix.writing.pending_edits import Edit, FactorCopy, Narrowing, PendingEdits
from ..matrix.writing.yaml_text import WIDTH, flow
from .audited_tests import AuditedTests
from .claims import Result, is_audited, why_never_fixed
from .device_scope import CannotFreeError, DeviceScopes
from .narrowing import narrowed_when
from .runs import ClaimResult, Inquiry
from .unless_conditions import describe, exceptions


class AuditVerdict(StrEnum):
    STALE = "stale"
    TOO_BROAD = "too_broad"
    HOLDS = "holds"
    UNTESTED = "untested"


@dataclass(slots=True)
class AuditedRule:
    rule: Rule
    verdict: AuditVerdict
    cells: Counter[Result] = field(default_factory=Counter)
    example: ClaimResult | None = None
    narrower: list[dict[str, Any]] = field(default_factory=list)
    """The cells that still fail, as a condition."""
    unless: list[dict[str, Any]] = field(default_factory=list)
    """The cells that the fix frees, as exceptions; empty if there is no fix."""
    narrowing: Narrowing | None = None
    removed: bool = False
    keeps_its_factor: bool = False
    note: str | None = None


def judge(inquiry: Inquiry, matrix: Matrix, edits: PendingEdits) -> list[AuditedRule]:
    """Judge every rule that could apply to the tests that ran, and leave the fixes in `edits`.

    The fixes are tried on the suite. Those that make a test fail are dropped, and the rest are
    tried again, until no test fails that did not fail before.
    """
    results, tested = inquiry.conduct()
    by_rule: dict[Rule, list[ClaimResult]] = defaultdict(list)
    for result in filter(_is_evidence, results):
        by_rule[result.claim.rule].append(result)
    rules = matrix.rules if tested.has_conformance_suite else matrix.project_rules
    harmful: dict[str, str] = {}
    scopes = DeviceScopes(matrix)
    while True:
        audited = [_audited(rule, by_rule[rule], matrix) for rule in rules]
        mendable = []
        for each in audited:
            if (victim := harmful.get(each.rule.id)) is not None:
                failing = one_line(victim, 300)
                each.note = f"not for --fix: freeing what passed would make {failing} fail"
            elif any(result.outgrew_its_rule for result in by_rule[each.rule]):
                mendable.append(each)

        # A pass fails under a `broken` rule. So a skip can let go of a cell only if every `broken`
        # rule on that cell does too, and those rules are mended first.
        first = [each for each in mendable if each.rule.status is Status.BROKEN]
        rest = [each for each in mendable if each.rule.status is not Status.BROKEN]
        _mend(first, by_rule, set(), tested, scopes, edits)
        _mend(rest, by_rule, _still_broken(audited, by_rule, matrix), tested, scopes, edits)

        mended = [each for each in (*first, *rest) if each.unless]
        more = inquiry.harmful_fixes(
            {each.rule.id: each.unless for each in mended},
            [each.rule.id for each in mended if each.keeps_its_factor],
        )
        if not more:
            return audited
        harmful |= more
        edits.forget()


def _is_evidence(tried: ClaimResult) -> bool:
    """A drawn case can bear a ``broken`` rule out. If it passes, the next seed's may not."""
    is_lucky = tried.claim.cell.is_drawn and tried.result is Result.PASSED
    return not (is_lucky and tried.claim.rule.status is Status.BROKEN)


def _still_broken(
    audited: Sequence[AuditedRule], by_rule: Mapping[Rule, list[ClaimResult]], matrix: Matrix
) -> set[str]:
    """The ids of passing cells that a ``broken`` rule still covers, and of their files."""
    tests: set[str] = set()
    for each in audited:
        if each.rule.status is Status.BROKEN:
            excepted = condition_from(each.unless, matrix) if each.unless else None
            for claim in (result.claim for result in by_rule[each.rule] if result.outgrew_its_rule):
                if not (excepted and excepted.holds(claim.subject(matrix))):
                    tests |= {claim.cell.id, file_of(claim.cell.id)}
    return tests


def _audited(rule: Rule, results: Sequence[ClaimResult], matrix: Matrix) -> AuditedRule:
    cells = Counter(each.result for each in results)
    failing = [each for each in results if each.failure is not None]
    audited = AuditedRule(rule, AuditVerdict.UNTESTED, cells)
    audited.example = min(failing, key=lambda each: not each.result.bears_out, default=None)
    if cells[Result.PASSED]:
        audited.verdict = AuditVerdict.TOO_BROAD if failing else AuditVerdict.STALE
    elif any(result.bears_out for result in cells):
        audited.verdict = AuditVerdict.HOLDS
    else:
        audited.note = _why_untested(rule, results)

    if audited.verdict is AuditVerdict.TOO_BROAD:
        passed = [each.claim.subject(matrix) for each in results if each.result is Result.PASSED]
        failed = [each.claim.subject(matrix) for each in failing]
        audited.narrower = [piece.when for piece in describe(failed, passed, matrix)]
    if loosened := sum(each.needs_only_its_factor for each in results):
        audited.verdict = AuditVerdict.TOO_BROAD
        keys = " with its ".join(key for key in LOOSENING_KEYS if getattr(rule, key))
        audited.note = f"its {keys} alone is enough for {counted(loosened, 'cell')}"
    elif module := next((e for e in results if e.passes and not e.claim.on_a_part), None):
        audited.verdict = AuditVerdict.TOO_BROAD
        audited.note = (
            f"{counted(module.passes, 'test')} of {module.claim.cell.id} passed; "
            "move its require() into the tests that need it"
        )
    return audited


def _why_untested(rule: Rule, results: Sequence[ClaimResult]) -> str:
    if rule.status is Status.SKIP:
        return "a 'skip' rule is never lifted"
    if not is_audited(rule):
        return "it loosens no bound"
    if any(each.result is Result.UNRELATED for each in results):
        return "its cells fail for another reason"
    if any(each.claim.of_module and not each.claim.cell.id.endswith(".py") for each in results):
        return "a conftest.py asks as it is imported; ask in a fixture or a test module instead"
    if results:
        return "the suite or a 'skip' rule skips its cells"
    return "it has no cell among these tests and devices"


def _mend(
    rules: Sequence[AuditedRule],
    by_rule: Mapping[Rule, list[ClaimResult]],
    still_broken: set[str],
    tested: AuditedTests,
    scopes: DeviceScopes,
    edits: PendingEdits,
) -> None:
    """Edit these rules, and note for each what was done, or why nothing was."""
    wanted: dict[Rule, Edit] = {}
    for audited in rules:
        rule = audited.rule
        held = still_broken if rule.status and rule.status.skips else set()
        results = by_rule[rule]
        is_asked = any(each.claim.ask and not each.claim.of_module for each in results)
        seen = tested.for_rule(rule, is_asked=is_asked)
        try:
            edit = _edit(rule, results, held, seen, scopes, edits)
        except CannotFreeError as error:
            audited.note = f"not for --fix: {error}"
            continue
        rest = _what_is_left(edit, results, seen, scopes)
        wanted[rule] = replace(edit, removes=rest is None)
        if rest is not None and edit.copy is None and seen.saw_all_under(rule):
            wanted[rule] = replace(edit, narrowing=_narrowing(edit, scopes, edits))
        if rest is not None and audited.verdict is AuditVerdict.STALE:
            audited.note = f"it stays for {rest}"
    made = {edit.rule: edit for edit in edits.add(list(wanted.values()))}
    for audited in rules:
        if audited.rule in made:
            edit = made[audited.rule]
            audited.unless, audited.removed = list(edit.unless), edit.removes
            audited.narrowing = edit.narrowing
            if edit.copy is not None:
                audited.keeps_its_factor = True
                audited.note = f"{audited.note}; the fix copies it to a new rule, {edit.copy.id}"
        elif audited.rule in wanted:
            audited.note = (
                "not for --fix: an edit would change other rules too, through a YAML anchor; "
                "add the 'unless' by hand"
            )


def _edit(
    rule: Rule,
    results: Sequence[ClaimResult],
    held: set[str],
    tested: AuditedTests,
    scopes: DeviceScopes,
    edits: PendingEdits,
) -> Edit:
    """The edit that frees the cells which passed, apart from those whose ids are `held`."""
    if (why := why_never_fixed(rule)) is not None:
        raise CannotFreeError(why)
    matrix = scopes.matrix
    released = {
        each for each in results if each.outgrew_its_rule and each.claim.cell.id not in held
    }
    if not released:
        raise CannotFreeError("a 'broken' rule that stays would fail its cells for passing")
    cells = {each: each.claim.subject(matrix) for each in results}

    def freeing(chosen: Collection[ClaimResult]) -> list[dict[str, Any]]:
        freed = [cell for each, cell in cells.items() if each in chosen]
        kept = [cell for each, cell in cells.items() if each not in chosen]
        unless = exceptions(rule, freed, kept, tested, scopes)
        frees = condition_from(unless, matrix).holds if unless else None
        if frees is None or any(map(frees, kept)) or not any(map(frees, freed)):
            raise CannotFreeError("no condition tells what passed from what failed or did not run")
        return unless

    copy = None
    if any(each.needs_only_its_factor for each in released):
        passed = {each for each in released if each.result is Result.PASSED}
        copy = FactorCopy(edits.new_id(f"{rule.id}-tolerance"), freeing(passed) if passed else [])
    return Edit(rule, freeing(released), list(cells.values()), copy)


def _narrowing(edit: Edit, scopes: DeviceScopes, edits: PendingEdits) -> Narrowing | None:
    """If the exceptions are long, and what still fails is shorter to say, the way to say it."""
    rule, length = edit.rule, len(flow(list(edit.unless)))
    frees = condition_from(list(edit.unless), scopes.matrix).holds
    kept = [cell for cell in edit.cells if not frees(cell)]
    if not kept or length <= 2 * WIDTH:
        return None
    devices = sorted({cell.device for cell in edit.cells}, key=lambda device: device.name)
    in_place = scopes.what_else(rule, devices) is None
    when = narrowed_when(rule, kept, list(filter(frees, edit.cells)), scopes, in_place=in_place)
    if when is None:
        return None
    if in_place:
        return Narrowing(when) if len(flow(when)) < length + len(str(rule.when)) else None
    unless = [scopes.condition(rule, device) for device in devices]
    if len(flow([rule.node, when, unless])) >= length:
        return None
    return Narrowing(when, edits.new_id("-".join([rule.id, *(d.name for d in devices)])), unless)


def _what_is_left(
    edit: Edit, results: Sequence[ClaimResult], tested: AuditedTests, scopes: DeviceScopes
) -> str | None:
    """What the rule still applies to after the edit; ``None`` if nothing, so that it can go."""
    frees = condition_from(list(edit.unless), scopes.matrix).holds
    if not all(map(frees, edit.cells)):
        return "the cells that did not pass, or that another rule holds back"
    if not tested.saw_all_under(edit.rule):
        return "tests that did not run"
    return scopes.what_else(edit.rule, {each.claim.cell.device for each in results})
