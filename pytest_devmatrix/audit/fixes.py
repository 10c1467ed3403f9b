"""Choosing the edit that mends each rule. To *free* a cell is to take it out of the rule."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.grouping import grouped
from ..core.node_ids import file_of
from ..core.one_line import one_line
from ..core.status import Status
from ..matrix import Matrix, condition_from
from ..matrix.reading.sections import LOOSENING_KEYS
from ..matrix.writing.device_scope import CannotFreeError, DeviceScopes
from ..matrix.writing.narrowing import narrowed
from ..matrix.writing.pending_edits import Edit, PendingEdits, copy_of
from ..matrix.writing.yaml_text import as_pattern
from .audited_tests import AuditedTests
from .claim_testing import ClaimResult, ClaimTester
from .claims import Result, why_never_fixed
from .list_entries import unlisting
from .unless_conditions import exceptions
from .verdicts import AuditedRule, AuditVerdict, judge


def audit(tester: ClaimTester, matrix: Matrix, edits: PendingEdits) -> list[AuditedRule]:
    """Judge every rule that could apply to the tests that ran, and leave the fixes in `edits`.

    The fixes are tried on the suite. Those that make a test fail are dropped, and the rest are
    tried again, until no test fails that did not fail before. If that test had just lost its line
    in a list, only the line is put back, since the fix may have thousands of others.
    """
    results, tested = tester.test_every_claim()
    by_rule = grouped(results, lambda result: result.claim.rule)
    rules = matrix.rules if tested.has_conformance_suite else matrix.project_rules
    fixer, harmful = _Fixer(matrix, DeviceScopes(matrix), tested, edits), dict[str, str]()
    while True:
        audited = [judge(rule, by_rule.get(rule, ()), matrix) for rule in rules]
        for each in audited:
            if each.rule.id in harmful:
                failing = one_line(harmful[each.rule.id], 300)
                each.note = f"not for --fix: freeing what passed would make {failing} fail"

        # A pass fails under a `broken` rule. So a skip can let go of a cell only if every `broken`
        # rule on that cell does too, and those rules are mended first.
        broken = [each for each in audited if each.rule.status is Status.BROKEN]
        others = [each for each in audited if each.rule.status is not Status.BROKEN]
        fixer.mend([each for each in broken if each.rule.id not in harmful], set())
        still_broken = {test for each in broken for test in fixer.not_freed(each)}
        fixer.mend([each for each in others if each.rule.id not in harmful], still_broken)

        fixes = [each.fix.plainest for each in (*broken, *others) if each.fix]
        more = tester.harmful_fixes(
            {fix.rule.id: _as_unless(fix) for fix in fixes},
            [fix.rule.id for fix in fixes if fix.copy],
        )
        if not more:
            return audited
        for fix in (fix for fix in fixes if fix.rule.id in more):
            if relapsed := {c.id for c in fix.freed_by_unlisting}.intersection(more[fix.rule.id]):
                fixer.relapsed.update(relapsed)
            else:
                harmful[fix.rule.id] = more[fix.rule.id][0]
        edits.forget()


def _as_unless(fix: Edit) -> list[dict[str, Any]]:
    """Return alternatives that free the same cells as the fix does, for a trial of it."""
    ids = [as_pattern(cell.id) for cell in fix.freed_by_unlisting]
    return [*fix.unless, {"test": ids}] if ids else [*fix.unless]


@dataclass(frozen=True, slots=True)
class _Fixer:
    matrix: Matrix
    scopes: DeviceScopes
    tested: AuditedTests
    edits: PendingEdits
    relapsed: set[str] = field(default_factory=set)
    """The listed tests that passed among few others, and failed in the whole suite."""

    def mend(self, rules: Sequence[AuditedRule], still_broken: Collection[str]) -> None:
        """Edit the rules that have cells to free, and note for each what was done, or why not."""
        wanted: list[tuple[AuditedRule, Edit]] = []
        for audited in rules:
            if any(each.can_be_freed for each in audited.results):
                skips = audited.rule.status and audited.rule.status.skips
                try:
                    wanted.append((audited, self._fix(audited, still_broken if skips else ())))
                except CannotFreeError as error:
                    audited.note = f"not for --fix: {error}"
        made = {edit.rule: edit for edit in self.edits.add([edit for _, edit in wanted])}
        for audited, _ in wanted:
            audited.fix = made.get(audited.rule)
            if audited.fix is None:
                audited.note = (
                    "not for --fix: an edit would change other rules too, through a YAML anchor; "
                    "add the 'unless' by hand"
                )
            elif copy := audited.fix.plainest.copy:
                audited.note = f"{audited.note}; the fix copies it to a new rule, {copy['id']}"

    def not_freed(self, audited: AuditedRule) -> Iterator[str]:
        """Yield the id and the file of each cell that could be freed, and that the rule keeps."""
        fix = audited.fix.plainest if audited.fix else Edit(audited.rule)
        unless = fix.unless and condition_from(fix.unless, self.matrix)
        unlisted = set(map(id, fix.freed_by_unlisting))
        for cell in (each.claim.cell for each in audited.results if each.can_be_freed):
            if not (id(cell) in unlisted or (unless and unless.holds(cell))):
                yield from (cell.id, file_of(cell.id))

    def _fix(self, audited: AuditedRule, held: Collection[str]) -> Edit:
        """Return the shortest edit that frees what passed, apart from the tests that are `held`."""
        rule, cells = audited.rule, [each.claim.cell for each in audited.results]
        is_asked = any(e.claim.question and not e.claim.of_module for e in audited.results)
        # Any test that was left out may call an operator, but one that skips here calls none.
        of_operators = all(each.claim.operator for each in audited.results)
        tested = self.tested if of_operators else self.tested.for_rule(rule, is_asked=is_asked)
        if (why := why_never_fixed(rule)) is not None:
            raise CannotFreeError(why)
        if rule.when.lists:
            return self._fix_of_listed(audited, {*held, *self.relapsed}, tested)
        edit = self._with_exceptions(audited, held, tested)
        frees = condition_from(edit.unless, self.matrix).holds
        rest: str | None
        if not all(map(frees, cells)):
            rest = "the cells that did not pass, or that another rule holds back"
        elif not tested.ran_all_under(rule):
            rest = "tests that did not run"
        elif not (rest := self.scopes.what_else(rule, {cell.device for cell in cells})):
            return replace(edit, unless=(), removes=True, fallback=edit)
        if audited.verdict is AuditVerdict.STALE:
            audited.note = f"it stays for {rest}"
        if edit.copy is None and tested.ran_all_under(rule):
            return narrowed(edit, cells, self.scopes) or edit
        return edit

    def _fix_of_listed(self, audited: AuditedRule, held: set[str], tested: AuditedTests) -> Edit:
        """Delete the lines that can go, and add an ``unless`` for the other cells that passed."""
        lines = unlisting(audited, held, tested, self.scopes)
        audited.note = lines.obstacle or audited.note
        held |= {cell.id for cell in lines.for_others}
        freed = set(map(id, lines.freed))
        rest = [each for each in audited.results if id(each.claim.cell) not in freed]
        edit = Edit(audited.rule)
        if any(each.can_be_freed and each.claim.cell.id not in held for each in rest):
            try:
                edit = self._with_exceptions(replace(audited, results=rest), held, tested)
            except CannotFreeError as error:
                if not lines.entries:
                    raise
                audited.note = f"some lines stay: {error}"
        elif not lines.entries:
            raise CannotFreeError(
                lines.obstacle or "what passed fails in the whole suite, or under a 'broken' rule"
            )
        return replace(edit, unlisted=lines.entries, freed_by_unlisting=lines.freed)

    def _with_exceptions(
        self, audited: AuditedRule, held: Collection[str], tested: AuditedTests
    ) -> Edit:
        """Return the edit that adds an ``unless``. A looser bound that is needed gets a copy."""
        rule, results = audited.rule, audited.results
        released = {e for e in results if e.can_be_freed and e.claim.cell.id not in held}
        if not released:
            raise CannotFreeError("a 'broken' rule that stays would fail its cells for passing")

        def freeing(chosen: Collection[ClaimResult]) -> list[dict[str, Any]]:
            freed = [each.claim.cell for each in results if each in chosen]
            kept = [each.claim.cell for each in results if each not in chosen]
            return exceptions(rule, freed, kept, tested, self.scopes) if freed else []

        copy = None
        if any(each.needs_only_its_factor for each in released):
            unless = [each.node for each in rule.unless.alternatives]
            passed = freeing({each for each in released if each.result is Result.PASSED})
            copy = copy_of(rule, "tolerance", self.matrix, unless=[*unless, *passed])
            keys = ("id", "when", "unless", *LOOSENING_KEYS, "reason", "expires", "link")
            copy = {key: copy[key] for key in keys if key in copy}
        return Edit(rule, freeing(released), copy=copy)
