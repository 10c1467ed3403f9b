"""Summing up the results of a rule's claims as its verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ..core.plurals import counted
from ..core.status import Status
from ..matrix import Matrix, Rule
from ..matrix.reading.sections import LOOSENING_KEYS
from ..matrix.writing.cover import describe
from ..matrix.writing.pending_edits import Edit
from .claim_testing import ClaimResult
from .claims import Result, is_audited


class AuditVerdict(StrEnum):
    STALE = "stale"
    TOO_BROAD = "too_broad"
    HOLDS = "holds"
    UNTESTED = "untested"


@dataclass(slots=True)
class AuditedRule:
    rule: Rule
    results: Sequence[ClaimResult]
    verdict: AuditVerdict = AuditVerdict.UNTESTED
    narrower: list[dict[str, Any]] = field(default_factory=list)
    """A condition for the cells that still fail, if others pass."""
    fix: Edit | None = None
    """The edit that frees the cells which passed, if there is one."""
    note: str | None = None

    @property
    def counts(self) -> Counter[Result]:
        return Counter(each.result for each in self.results)

    @property
    def example(self) -> ClaimResult | None:
        """A cell that failed, if possible for the rule's own reason."""
        failing = (each for each in self.results if each.failure is not None)
        return min(failing, key=lambda each: not each.result.confirms_the_rule, default=None)


def judge(rule: Rule, results: Sequence[ClaimResult], matrix: Matrix) -> AuditedRule:
    if rule.status is Status.BROKEN:
        # A drawn case that passes proves nothing, since the next seed's case may fail.
        results = [e for e in results if not (e.claim.cell.is_drawn and e.result is Result.PASSED)]
    audited = AuditedRule(rule, results)
    passed = [each.claim.cell for each in results if each.result is Result.PASSED]
    failed = [each.claim.cell for each in results if each.failure is not None]
    if passed and failed:
        audited.verdict = AuditVerdict.TOO_BROAD
        # A list narrows by losing lines, and thousands of them have no short description.
        if not rule.when.lists:
            audited.narrower = [piece.when for piece in describe(failed, passed, matrix)]
    elif passed:
        audited.verdict = AuditVerdict.STALE
    elif any(each.result.confirms_the_rule for each in results):
        audited.verdict = AuditVerdict.HOLDS
    else:
        audited.note = _why_untested(rule, results)

    if loosened := sum(each.needs_only_its_factor for each in results):
        audited.verdict = AuditVerdict.TOO_BROAD
        keys = " with its ".join(key for key in LOOSENING_KEYS if getattr(rule, key))
        audited.note = f"its {keys} alone is enough for {counted(loosened, 'cell')}"
    elif module := next((e for e in results if e.passes and not e.claim.is_for_a_part), None):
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
