"""The pytest runs of an audit, and what they show of each claim (see `claims`).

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
from functools import reduce
from itertools import product
from operator import and_
from typing import Any, TypeAlias

from ..core.cell import Cell
from ..core.device import DeviceInfo
from ..core.errors import BadInputError
from ..core.node_ids import file_of
from ..core.recorded_cells import cell_of
from ..core.status import Outcome, Status
from ..learn.arithmetic import kernel_of
from ..matrix import Matrix
from ..plugin.config.trial import Trial, loosens, question
from ..results import Ask, CellRecord, Failure, FailureKind, ModuleRecord
from .audited_tests import AuditedTests
from .claims import (
    Claim,
    Result,
    Sighting,
    claims_of_asks,
    claims_of_cell,
    result_of,
    why_never_fixed,
)
from .processes import Pytest, Seen

FLAKY_PASSES = 5


@dataclass(frozen=True, slots=True, eq=False)
class ClaimResult:
    """What became of a claim's cell without the rule."""

    claim: Claim
    result: Result
    failure: Failure | None = None
    needs_only_its_factor: bool = False
    """It passes without the rule's status, and fails without its looser bound."""
    passes: int = 0
    """How many tests passed in a module that failed."""

    @property
    def outgrew_its_rule(self) -> bool:
        """Whether the cell passes without the rule, or needs only its looser bound."""
        return self.result is Result.PASSED or self.needs_only_its_factor


@dataclass(frozen=True, slots=True)
class _Kept:
    """The questions and looser bounds that stay in force while all else is lifted."""

    questions: frozenset[str] = frozenset()
    factors: frozenset[str] = frozenset()

    def __and__(self, other: _Kept) -> _Kept:
        return _Kept(self.questions & other.questions, self.factors & other.factors)

    def __or__(self, other: _Kept) -> _Kept:
        return _Kept(self.questions | other.questions, self.factors | other.factors)


_NOTHING = _Kept()
_Try: TypeAlias = tuple[str, _Kept]
"""A test to run, and what stays in force for it."""


class Inquiry:
    def __init__(self, matrix: Matrix, primary: DeviceInfo, pytest: Pytest) -> None:
        self._matrix, self._primary, self._pytest = matrix, primary, pytest
        self._rules = {rule.id: rule for rule in matrix.rules}
        self._devices: dict[str, DeviceInfo] = {primary.name: primary}
        self._claims: dict[str, dict[tuple[str, str | None], Claim]] = defaultdict(dict)
        self._at_import: dict[str, tuple[Ask, ...]] = {}
        self._in_file: dict[str, set[str]] = defaultdict(set)
        self._ordinary: dict[str, Sighting] = {}
        self._red: set[str] = set()
        self._sightings: dict[_Try, Sighting] = {}
        self._at_last: dict[str, _Kept] = {}
        self._only_in_full: set[str] = set()

    def conduct(self) -> tuple[list[ClaimResult], AuditedTests]:
        ordinary = self._pytest.run(Trial(), "ordinary run")
        if not (ordinary.cells or any(module.asks for module in ordinary.modules.values())):
            causes = [f"\n{m.id}: {m.reason}" for m in ordinary.modules.values()]
            causes += [f"\n{module}: {each.message}" for module, each in ordinary.fatal.items()]
            raise BadInputError(
                "no test was selected, so there is nothing to audit" + "".join(causes)
            )
        self._learn_claims(ordinary)
        self._ordinary = {name: Sighting.of(record) for name, record in ordinary.cells.items()}
        self._red = _red(ordinary)

        runs = [Seen()]
        if tests := self._on_trial():
            runs = [self._pytest.run(Trial(only=tuple(tests), muted=True), "rules lifted")]
        results = self._examine(runs[0])

        with_cases = {name for name, record in ordinary.cells.items() if record.values is not None}
        tried_in_full: set[str] = set()
        while ordinary.header is not None and ordinary.header.cases != "full":
            outgrown = (each.claim for each in results if each.outgrew_its_rule)
            rules = {c.rule.id for c in outgrown if c.cell.values and not why_never_fixed(c.rule)}
            if not (rules := rules - tried_in_full):
                break
            trial = Trial(
                only=tuple(set(map(file_of, with_cases))),
                under=tuple(rules),
                done=tuple({*ordinary.cells, *self._claims} - {*map(file_of, with_cases)}),
                muted=True,
            )
            runs.append(self._pytest.with_full_cases().run(trial, "full cases"))
            self._only_in_full |= runs[-1].cells.keys()
            tried_in_full |= rules
            results = self._examine(runs[-1])
        return results, AuditedTests.of(ordinary, *runs)

    def _examine(self, lifted: Seen) -> list[ClaimResult]:
        """Follow up a run with the rules lifted, and return the results of all claims so far."""
        self._learn_claims(lifted)
        tests = [test for test in self._on_trial() if (test, _NOTHING) not in self._sightings]
        self._sightings.update(self._read(lifted, [(test, _NOTHING) for test in tests]))

        failing = [test for test in tests if not self._passed(test, _NOTHING)]
        self._try((test, kept) for test in failing for kept in self._alone(test))
        self._at_last |= {test: self._together(test) for test in failing}
        self._try(self._at_last.items())
        self._repeat_the_flaky(tests)
        claims = (claim for each in self._claims.values() for claim in each.values())
        return _by_kernel(list(map(self._result, claims)))

    def harmful_fixes(
        self, exceptions: Mapping[str, list[dict[str, Any]]], factors: Collection[str]
    ) -> dict[str, str]:
        """Some rules whose exceptions make a test fail, each with that test; none if all is well.

        The test can be anywhere in the suite: a freed test may leave state behind, and a shared
        fixture passes one answer on to many tests. `factors` are the rules that keep their factor.
        """
        names = list(exceptions)

        def newly_red(count: int, title: str) -> set[str]:
            first = {name: exceptions[name] for name in names[:count]}
            trial = Trial(exceptions=first, factors=tuple(factors))
            return _red(self._pytest.run(trial, title)) - self._red

        red = sorted(newly_red(len(names), "with the fixes")) if names else []
        harmful: dict[str, str] = {}
        for test in red:
            claims = self._open(test) or self._open(file_of(test))
            for name in exceptions.keys() & {claim.rule.id for claim in claims}:
                harmful.setdefault(name, test)
        if red and not harmful:
            # No mended rule is about that test. Find the first fix with which it fails, by halving.
            title = "finding the fix that breaks a test"
            at = bisect_left(
                range(1, len(names)), True, key=lambda n: red[0] in newly_red(n, title)
            )
            harmful[names[at]] = red[0]
        return harmful

    def _learn_claims(self, seen: Seen) -> None:
        for device in seen.header.devices if seen.header else ():
            self._devices.setdefault(device.name, device)
        claims: list[Claim] = []
        for module in seen.modules.values():
            cell = Cell(module.id, self._primary, marked=False)
            asks = self._at_import[module.id] = (*self._at_import.get(module.id, ()), *module.asks)
            claims += claims_of_asks(self._matrix, cell, self._checked(asks), self._rules)
        for record in seen.cells.values():
            if record.rules and record.device in self._devices:
                self._check(record.rules)
                cell = cell_of(record, self._devices[record.device])
                asks = self._at_import.get(file_of(record.id), ())
                claims += claims_of_cell(self._matrix, record, cell, asks, self._rules)
        for claim in claims:
            self._claims[claim.cell.id].setdefault((claim.rule.id, claim.question), claim)
            self._in_file[file_of(claim.cell.id)].add(claim.cell.id)

    def _checked(self, asks: Sequence[Ask]) -> Sequence[Ask]:
        self._check([name for ask in asks for name in ask.rules])
        return asks

    def _check(self, rule_ids: Sequence[str]) -> None:
        if not all(name in self._rules for name in rule_ids):
            raise BadInputError("the matrix changed during the audit; run it again")

    def _open(self, test: str) -> list[Claim]:
        """The claims on a test that can be tried, because no ``skip`` rule is in the way."""
        return [claim for claim in self._claims.get(test, {}).values() if not claim.overruled]

    def _on_trial(self) -> list[str]:
        return [test for test in self._claims if self._open(test)]

    def _passed(self, test: str, kept: _Kept) -> bool:
        sighting = self._sightings.get((test, kept))
        return sighting is not None and sighting.result is Result.PASSED

    def _keepable(self, test: str) -> _Kept:
        """Every question and factor that can make a difference to the test."""
        near = {test, file_of(test), *self._in_file.get(test, ())}
        claims = [claim for each in near for claim in self._open(each)]
        return _Kept(
            frozenset(str(claim.question) for claim in claims if claim.on_a_part),
            frozenset(claim.rule.id for claim in claims if loosens(claim.rule)),
        )

    def _kept_for(self, claim: Claim) -> _Kept:
        """What stays in force while this claim alone is lifted."""
        everything = self._keepable(claim.cell.id)
        # Keep only rules that allow less. Two equal ones would each make the other look needless.
        factors = (
            name
            for name in everything.factors
            if not loosens(claim.rule) or not self._rules[name].allows_as_much_as(claim.rule)
        )
        return _Kept(everything.questions - {claim.question}, frozenset(factors))

    def _with_its_factor(self, claim: Claim) -> _Kept:
        return self._kept_for(claim) | _Kept(factors=frozenset([claim.rule.id]))

    def _alone(self, test: str) -> Iterator[_Kept]:
        for claim in self._open(test):
            yield self._kept_for(claim)
            if claim.rule.status is not None and loosens(claim.rule):
                yield self._with_its_factor(claim)

    def _together(self, test: str) -> _Kept:
        """What stays in force if every claim that passed alone is freed."""
        passed = [
            kept for kept in map(self._kept_for, self._open(test)) if self._passed(test, kept)
        ]
        return reduce(and_, passed) if passed else _NOTHING

    def _try(self, tries: Iterable[_Try]) -> None:
        new = [each for each in dict.fromkeys(tries) if each not in self._sightings]
        self._sightings |= self._run(new, "one rule at a time")

    def _repeat_the_flaky(self, tests: Iterable[str]) -> None:
        tries = [
            (test, self._at_last.get(test, _NOTHING))
            for test in tests
            if any(claim.rule.status is Status.FLAKY for claim in self._open(test))
        ]
        for number in range(2, FLAKY_PASSES + 1):
            tries = [each for each in tries if self._passed(*each)]
            self._sightings |= self._run(tries, f"flaky cells, run {number} of {FLAKY_PASSES}")

    def _run(self, tries: Sequence[_Try], title: str) -> dict[_Try, Sighting]:
        """Run the tries in few processes: two share one unless they disagree on what is kept."""
        batches: list[tuple[_Kept, _Kept, list[_Try]]] = []
        for test, kept in tries:
            concerns = self._keepable(test)
            for at, (their_kept, their_concerns, batch) in enumerate(batches):
                if their_kept & concerns == kept & their_concerns:
                    batch.append((test, kept))
                    batches[at] = (their_kept | kept, their_concerns | concerns, batch)
                    break
            else:
                batches.append((kept, concerns, [(test, kept)]))
        sightings: dict[_Try, Sighting] = {}
        for (kept, _, batch), in_full in product(batches, (False, True)):
            if part := [each for each in batch if (each[0] in self._only_in_full) is in_full]:
                trial = Trial(
                    only=tuple(test for test, _ in part),
                    muted=True,
                    factors=tuple(kept.factors),
                    questions=tuple(kept.questions),
                )
                pytest = self._pytest.with_full_cases() if in_full else self._pytest
                sightings.update(self._read(pytest.run(trial, title), part))
        return sightings

    def _read(self, seen: Seen, tries: Sequence[_Try]) -> Iterator[tuple[_Try, Sighting]]:
        by_file: dict[str, dict[str, Sighting]] = defaultdict(dict)
        for name, record in seen.cells.items():
            by_file[file_of(name)][name] = Sighting.of(record)
        for test, kept in tries:
            if test in seen.cells:
                yield (test, kept), Sighting.of_lifted(seen.cells[test])
            elif "::" in test:
                yield (test, kept), Sighting(Result.SKIPPED)
            else:
                yield (test, kept), self._of_module(test, seen, by_file[test])

    def _of_module(self, file: str, seen: Seen, cells: Mapping[str, Sighting]) -> Sighting:
        module = seen.modules.get(file)
        failure = seen.fatal.get(file)
        if module is not None and module.outcome is Outcome.ERROR:
            failure = Failure(FailureKind.EXCEPTION, module.reason)
        if failure is not None:
            return Sighting(result_of(failure), failure)
        asks = () if module is None else module.asks
        passes = sum(each.result is Result.PASSED for each in cells.values())
        for name, each in cells.items():
            # A test that has a rule of its own may fail without the module's rule being true.
            accounted = any(c.rule.status and not c.on_a_part for c in self._open(name))
            if each.result.bears_out and not accounted and not self._fails_anyway(name):
                return replace(each, asks=asks, passes=passes)
        return Sighting(Result.PASSED if passes else Result.SKIPPED, asks=asks)

    def _fails_anyway(self, test: str) -> bool:
        """Whether it failed in the ordinary run, with no rule to excuse it."""
        ordinary = self._ordinary.get(test)
        excused = any(a.call == "require" for a in self._at_import[file_of(test)])
        return ordinary is not None and ordinary.result.bears_out and not excused

    def _result(self, claim: Claim) -> ClaimResult:
        test = claim.cell.id
        if claim.overruled:
            return ClaimResult(claim, Result.SKIPPED)
        sighting = self._sightings[test, _NOTHING]
        alone = self._sightings.get((test, self._kept_for(claim)))
        if alone is not None and test in self._at_last:
            if alone.result is Result.PASSED and _reached(claim, alone):
                sighting = self._sightings[test, self._at_last[test]]
            elif alone.result.bears_out:
                sighting = alone

        ordinary = self._ordinary.get(test)
        failed_before = ordinary is not None and ordinary.result.bears_out
        if sighting.result is Result.PASSED:
            if not _reached(claim, sighting):
                return ClaimResult(claim, Result.SKIPPED)
            if ordinary is None or not failed_before or claim.on_a_part:
                return ClaimResult(claim, Result.PASSED)
            sighting = ordinary
        elif sighting.result is Result.SKIPPED:
            return ClaimResult(claim, Result.SKIPPED)
        if (claim.on_a_part and failed_before) or not (claim.rule.status or sighting.beyond_bound):
            return ClaimResult(claim, Result.UNRELATED, sighting.failure)
        only_factor = (
            claim.rule.status is not None
            and loosens(claim.rule)
            and self._passed(test, loosened := self._with_its_factor(claim))
            and _reached(claim, self._sightings[test, loosened])
        )
        return ClaimResult(claim, sighting.result, sighting.failure, only_factor, sighting.passes)


def _by_kernel(results: list[ClaimResult]) -> list[ClaimResult]:
    """Arithmetic is a property of a kernel, so it holds for all its cases if one needs it."""

    def subject(each: ClaimResult) -> object:
        rule = each.claim.rule
        only_declares = rule.status is None and rule.tolerance_factor is None
        return (rule, kernel_of(each.claim.cell)) if only_declares else None

    needed = {subject(each) for each in results if each.result.bears_out} - {None}
    return [
        replace(each, result=Result.ALONGSIDE)
        if each.result is Result.PASSED and subject(each) in needed
        else each
        for each in results
    ]


def _red(seen: Seen) -> set[str]:
    """The cells and modules that fail a run; or the run itself, if it fails without them."""
    records: tuple[CellRecord | ModuleRecord, ...] = (*seen.cells.values(), *seen.modules.values())
    red = {*seen.fatal, *(record.id for record in records if record.outcome.is_failure)}
    return red or ({"the run as a whole"} if seen.failed else set())


def _reached(claim: Claim, sighting: Sighting) -> bool:
    """Whether the test asked the claim's question, and was told to go ahead."""
    return claim.ask is None or any(
        question(ask.capability, ask.axes) == claim.question and ask.status is Status.SUPPORTED
        for ask in sighting.asks
    )
