"""The trials of an audit, and what they show of each claim (see `claims`).

1. Run the suite as it is, to find the cells that each rule applies to.
2. Run those cells with every rule lifted. This also finds questions that a skip was hiding.
3. If a test still fails and has several claims, lift one at a time to find which of them is true.
4. Lift together the claims that passed alone, and repeat the cells of ``flaky`` rules.
5. If a rule seems needless for some `quick` cases, repeat steps 2 to 4 on its `full` ones.
6. Run the whole suite with the fixes in force, to see that they break no other test.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

from ..core.cell import Cell
from ..core.device import DeviceInfo
from ..core.errors import BadInputError
from ..core.node_ids import file_of
from ..core.recorded_cells import cell_of, kernel_of
from ..core.status import Outcome, Status
from ..matrix import Matrix, Rule
from ..matrix.conditions.operators import name_an_operator
from ..plugin.config.trial import Trial, loosens
from ..results import Ask, CellRecord, Failure, FailureKind, ModuleRecord
from .audited_tests import AuditedTests
from .claims import Claim, ClaimFinder, Observation, Result, result_of, why_never_fixed
from .trials import TrialResults, TrialRunner

FLAKY_PASSES = 5

_Kept: TypeAlias = frozenset[Rule | str]
"""What stays in force while all else is lifted: some rules' looser bounds, and the answers to some
questions."""
_Attempt: TypeAlias = tuple[str, _Kept]
"""The id of a test to run, and what stays in force for it."""
_NOTHING: _Kept = frozenset()


@dataclass(frozen=True, slots=True, eq=False)
class ClaimResult:
    """What became of a claim's cell without the rule."""

    claim: Claim
    result: Result
    failure: Failure | None = None
    needs_only_its_factor: bool = False
    """Whether it passes without the rule's status, but fails without its looser bound."""
    passes: int = 0
    """How many tests passed in a module that failed."""

    @property
    def can_be_freed(self) -> bool:
        return self.result is Result.PASSED or self.needs_only_its_factor


class ClaimTester:
    """Runs the trials. A *test* here is the id of a cell, or of a module that asks at import."""

    def __init__(self, matrix: Matrix, primary: DeviceInfo, trials: TrialRunner) -> None:
        self._primary, self._trials = primary, trials
        self._devices: dict[str, DeviceInfo] = {primary.name: primary}
        self._finder = ClaimFinder(matrix, self._devices)
        self._claims: dict[str, dict[tuple[str, str | None], Claim]] = defaultdict(dict)
        self._asked_at_import: dict[str, list[Ask]] = defaultdict(list)
        self._tests_in_file: dict[str, set[str]] = defaultdict(set)
        self._ordinary = TrialResults()
        self._observed: dict[_Attempt, Observation] = {}
        self._kept_at_last: dict[str, _Kept] = {}
        """For each test that fails with every rule lifted, what stays in force at step 4."""
        self._full_cases: set[str] = set()

    def test_every_claim(self) -> tuple[list[ClaimResult], AuditedTests]:
        """Take steps 1 to 5."""
        ordinary = self._ordinary = self._trials.run(Trial(), "ordinary run")
        if not (ordinary.cells or any(module.asks for module in ordinary.modules.values())):
            causes = [f"\n{m.id}: {m.reason}" for m in ordinary.modules.values()]
            causes += [f"\n{module}: {each.message}" for module, each in ordinary.fatal.items()]
            raise BadInputError(
                "no test was selected, so there is nothing to audit" + "".join(causes)
            )
        self._note_claims(ordinary)

        runs = [TrialResults()]
        if tests := tuple(filter(self._testable, self._claims)):
            runs = [self._trials.run(Trial(only=tests, lifted=True), "rules lifted")]
        results = self._follow_up(runs[0])

        with_cases = {file_of(r.id) for r in ordinary.cells.values() if r.values is not None}
        tried_in_full: set[str] = set()
        while ordinary.header is not None and ordinary.header.cases != "full":
            freed = (each.claim for each in results if each.can_be_freed)
            rules = {c.rule.id for c in freed if c.cell.values and not why_never_fixed(c.rule)}
            if not (rules := rules - tried_in_full):
                break
            done = tuple({*ordinary.cells, *self._claims} - with_cases)
            trial = Trial(only=tuple(with_cases), under=tuple(rules), done=done, lifted=True)
            runs.append(self._trials.with_full_cases().run(trial, "full cases"))
            self._full_cases |= runs[-1].cells.keys()
            tried_in_full |= rules
            results = self._follow_up(runs[-1])
        return results, AuditedTests.of(ordinary, *runs)

    def _follow_up(self, lifted: TrialResults) -> list[ClaimResult]:
        """Take steps 3 and 4 after a trial of step 2, and return every claim's result so far."""
        self._note_claims(lifted)
        tests = filter(self._testable, self._claims)
        new = [(test, _NOTHING) for test in tests if (test, _NOTHING) not in self._observed]
        self._observe(lifted, new)

        failing = [test for test, kept in new if not self._passed(test, kept)]
        self._run_once((test, kept) for test in failing for kept in self._one_at_a_time(test))
        for test in failing:
            alone = map(self._kept_without, self._testable(test))
            passed = [kept for kept in alone if self._passed(test, kept)]
            self._kept_at_last[test] = frozenset.intersection(*passed) if passed else _NOTHING
        self._run_once(self._kept_at_last.items())

        flaky = [
            (test, self._kept_at_last.get(test, _NOTHING))
            for test, _ in new
            if any(claim.rule.status is Status.FLAKY for claim in self._testable(test))
        ]
        for number in range(2, FLAKY_PASSES + 1):
            flaky = [each for each in flaky if self._passed(*each) and self._has_more_to_show(each)]
            self._run(flaky, f"flaky cells, run {number} of {FLAKY_PASSES}")
        results = (self._result(claim) for own in self._claims.values() for claim in own.values())
        return _by_kernel(list(filter(_is_evidence, results)))

    def _has_more_to_show(self, attempt: _Attempt) -> bool:
        """It has not once a ``flaky`` operator was wrong, which a later pass would hide."""
        wrong = {each.operator for each in self._observed[attempt].wrong_operators}
        claims = self._testable(attempt[0])
        return not any(c.rule.status is Status.FLAKY and c.operator in wrong for c in claims)

    def harmful_fixes(
        self, exceptions: Mapping[str, list[dict[str, Any]]], factors: Collection[str]
    ) -> dict[str, list[str]]:
        """Take step 6: return some rules whose `exceptions` make tests fail, each with those tests.

        The test can be anywhere in the suite: a freed test may leave state behind, and a shared
        fixture passes one answer on to many tests. `factors` are the rules that keep their factor.
        """
        names = list(exceptions)

        def newly_failing(count: int, title: str) -> set[str]:
            first = {name: exceptions[name] for name in names[:count]}
            trial = Trial(exceptions=first, factors=tuple(factors))
            return _failing(self._trials.run(trial, title)) - _failing(self._ordinary)

        failing = sorted(newly_failing(len(names), "with the fixes")) if names else []
        harmful: dict[str, list[str]] = {}
        for test in failing:
            claims = self._testable(test) or self._testable(file_of(test))
            for name in exceptions.keys() & {claim.rule.id for claim in claims}:
                harmful.setdefault(name, []).append(test)
        if failing and not harmful:
            # No mended rule is about that test. Find the first fix with which it fails, by halving.
            title = "finding the fix that breaks a test"
            at = bisect_left(
                range(1, len(names)), True, key=lambda n: failing[0] in newly_failing(n, title)
            )
            harmful[names[at]] = failing[:1]
        return harmful

    def _note_claims(self, run: TrialResults) -> None:
        for device in run.header.devices if run.header else ():
            self._devices.setdefault(device.name, device)
        claims: list[Claim] = []
        for module in run.modules.values():
            self._asked_at_import[module.id] += module.asks
            cell = Cell(module.id, self._primary, marked=False)
            claims += self._finder.of_asks(cell, module.asks)
        for record in run.cells.values():
            if record.rules and record.device in self._devices:
                cell = cell_of(record, self._devices[record.device])
                at_import = self._asked_at_import[file_of(record.id)]
                claims += self._finder.of_cell(cell, record, at_import)
        for claim in claims:
            self._claims[claim.cell.id].setdefault((claim.rule.id, claim.question), claim)
            self._tests_in_file[file_of(claim.cell.id)].add(claim.cell.id)

    def _testable(self, test: str) -> list[Claim]:
        """Return the claims on a test that no ``skip`` rule blocks."""
        return [claim for claim in self._claims.get(test, {}).values() if not claim.is_blocked]

    def _passed(self, test: str, kept: _Kept) -> bool:
        seen = self._observed.get((test, kept))
        return seen is not None and seen.result is Result.PASSED

    def _ordinary_failure(self, test: str) -> Observation | None:
        """Return how the test failed in the ordinary run, if it did, excused or not."""
        seen = Observation.of(self._ordinary.cells[test]) if test in self._ordinary.cells else None
        return seen if seen and seen.result.confirms_the_rule else None

    def _keepable(self, test: str) -> _Kept:
        """Return every question and looser bound that can make a difference to the test."""
        near = {test, file_of(test), *self._tests_in_file.get(test, ())}
        claims = [claim for each in near for claim in self._testable(each)]
        questions = (str(claim.question) for claim in claims if claim.is_for_a_part)
        return frozenset([*questions, *(claim.rule for claim in claims if loosens(claim.rule))])

    def _kept_without(self, claim: Claim) -> _Kept:
        """Return what stays in force while this claim alone is lifted."""
        keepable = self._keepable(claim.cell.id)
        # Rules that are at least as loose are lifted too, or two equal ones would hide each other.
        rivals = [each for each in keepable if isinstance(each, Rule) and loosens(claim.rule)]
        return keepable - {claim.question, *(r for r in rivals if r.allows_as_much_as(claim.rule))}

    def _one_at_a_time(self, test: str) -> Iterator[_Kept]:
        """Lift each claim alone. If its rule has a looser bound too, also lift only the status."""
        for claim in self._testable(test):
            yield self._kept_without(claim)
            if claim.rule.status is not None and loosens(claim.rule):
                yield self._kept_without(claim) | {claim.rule}

    def _run_once(self, attempts: Iterable[_Attempt]) -> None:
        new = [each for each in dict.fromkeys(attempts) if each not in self._observed]
        self._run(new, "one rule at a time")

    def _run(self, attempts: Sequence[_Attempt], title: str) -> None:
        """Make the attempts in few trials: two share one unless they disagree on what is kept."""
        batches: list[tuple[_Kept, _Kept, list[_Attempt]]] = []
        for test, kept in attempts:
            keepable = self._keepable(test)
            for at, (their_kept, their_keepable, batch) in enumerate(batches):
                if their_kept & keepable == kept & their_keepable:
                    batch.append((test, kept))
                    batches[at] = (their_kept | kept, their_keepable | keepable, batch)
                    break
            else:
                batches.append((kept, keepable, [(test, kept)]))
        for (kept, _, batch), in_full in product(batches, (False, True)):
            if part := [each for each in batch if (each[0] in self._full_cases) is in_full]:
                trial = Trial(
                    only=tuple(test for test, _ in part),
                    lifted=True,
                    factors=tuple(each.id for each in kept if isinstance(each, Rule)),
                    questions=tuple(each for each in kept if isinstance(each, str)),
                )
                trials = self._trials.with_full_cases() if in_full else self._trials
                self._observe(trials.run(trial, title), part)

    def _observe(self, run: TrialResults, attempts: Sequence[_Attempt]) -> None:
        by_file: dict[str, dict[str, Observation]] = defaultdict(dict)
        for name, record in run.cells.items():
            by_file[file_of(name)][name] = Observation.of(record)
        for test, kept in attempts:
            if test in run.cells:
                self._observed[test, kept] = Observation.of_lifted(run.cells[test])
            elif "::" in test:
                self._observed[test, kept] = Observation(Result.SKIPPED)
            else:
                self._observed[test, kept] = self._of_module(test, run, by_file[test])

    def _of_module(
        self, file: str, run: TrialResults, cells: dict[str, Observation]
    ) -> Observation:
        """Sum up a module. It fails if its import does, or a test that no other cause explains."""
        module, failure = run.modules.get(file), run.fatal.get(file)
        if module is not None and module.outcome is Outcome.ERROR:
            failure = Failure(FailureKind.EXCEPTION, module.reason)
        if failure is not None:
            return Observation(result_of(failure), failure)
        asks = () if module is None else module.asks
        passes = sum(each.result is Result.PASSED for each in cells.values())
        has_required = any(ask.call == "require" for ask in self._asked_at_import[file])
        for name, each in cells.items():
            # A test may fail for a rule of its own, or fail even with the module's rule in force.
            fails_anyway = self._ordinary_failure(name) and not has_required
            if each.result.confirms_the_rule and not self._testable(name) and not fails_anyway:
                return replace(each, asks=asks, passes=passes)
        return Observation(Result.PASSED if passes else Result.SKIPPED, asks=asks)

    def _result(self, claim: Claim) -> ClaimResult:
        """Choose the observation that speaks for this claim, and read it."""
        test, rule = claim.cell.id, claim.rule
        if claim.is_blocked:
            return ClaimResult(claim, Result.SKIPPED)
        seen = self._observed[test, _NOTHING]
        if claim.operator is not None:
            seen = seen.of_operator(claim.operator)
            return ClaimResult(claim, seen.result, seen.failure)
        alone = self._observed.get((test, self._kept_without(claim)))
        if alone is not None and test in self._kept_at_last:
            if alone.result is Result.PASSED and claim.was_reached_in(alone):
                seen = self._observed[test, self._kept_at_last[test]]
            elif alone.result.confirms_the_rule:
                seen = alone

        before = self._ordinary_failure(test)
        if seen.result is Result.PASSED and claim.was_reached_in(seen):
            if before is None or claim.is_for_a_part:
                return ClaimResult(claim, Result.PASSED)
            # It failed among the other tests, so a pass among fewer does not count.
            seen = before
        elif seen.result in (Result.PASSED, Result.SKIPPED):
            return ClaimResult(claim, Result.SKIPPED)
        if (claim.is_for_a_part and before) or not (rule.status or seen.beyond_bound):
            return ClaimResult(claim, Result.UNRELATED, seen.failure)
        loosened = self._kept_without(claim) | {rule}
        only_factor = (
            rule.status is not None
            and loosens(rule)
            and self._passed(test, loosened)
            and claim.was_reached_in(self._observed[test, loosened])
        )
        return ClaimResult(claim, seen.result, seen.failure, only_factor, seen.passes)


def _is_evidence(each: ClaimResult) -> bool:
    """An operator that is right says nothing against a rule which was written for whole tests."""
    if each.claim.operator is None or each.result.confirms_the_rule:
        return True
    return name_an_operator(each.claim.rule.when.clauses())


def _by_kernel(results: list[ClaimResult]) -> list[ClaimResult]:
    """Keep a rule for all of an operator's calls if one of them needs it, and likewise a rule's
    arithmetic for all of a kernel's cases."""

    def kernel(each: ClaimResult) -> object:
        rule = each.claim.rule
        if each.claim.operator is not None:
            return rule, each.claim.operator
        only_declares = rule.status is None and rule.tolerance_factor is None
        return (rule, kernel_of(each.claim.cell)) if only_declares else None

    needed = {kernel(each) for each in results if each.result.confirms_the_rule} - {None}
    return [
        replace(each, result=Result.ALONGSIDE)
        if each.result is Result.PASSED and kernel(each) in needed
        else each
        for each in results
    ]


def _failing(run: TrialResults) -> set[str]:
    """Return the cells and modules that failed, or a name for the run if it failed without any."""
    records: tuple[CellRecord | ModuleRecord, ...] = (*run.cells.values(), *run.modules.values())
    failing = {*run.fatal, *(record.id for record in records if record.outcome.is_failure)}
    return failing or ({"the run as a whole"} if run.failed else set())
