"""The grid that ``devmatrix show`` prints: how far each device has each capability."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, product

from ...core.axes import AxisValue
from ...core.cell import Cell
from ...core.device import DeviceInfo
from ...core.status import Status, strongest
from ..conditions.clauses import Alternative, AxisClause, DeviceClause, named_needs
from ..verdicts.matrix import Matrix
from ..verdicts.rules import Capability, Rule
from .solver import Solver

_MAX_SAMPLES = 500


@dataclass(frozen=True, slots=True)
class Square:
    """What the rules declare of one capability on one device."""

    status: Status
    """It holds for all the cells that need the capability, or if `partly`, for some of them."""
    partly: bool
    rules: tuple[Rule, ...]
    lacks: tuple[str, ...]
    """The dtypes, modes and the like that the device lacks, which need no rule."""


class Grid:
    """Built-in rules count here even if the project does not include them, as they are true."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = replace(
            matrix, project=replace(matrix.project, rules=matrix.conformance.rules)
        )
        self._solver = Solver(matrix)
        self._open_on, self._is_about = cache(self._find_open_on), cache(self._decide_if_about)

    def square(self, capability: Capability, device: DeviceInfo) -> Square:
        plain, native = Cell("", device), Cell("", device, {"impl": "native"})
        everywhere = self._matrix.verdict(plain)
        statuses, rules, lacks = [], set[Rule](), set[str]()
        for axes in self._samples(capability):
            asked = [self._matrix.ask(cell, capability.name, axes) for cell in (plain, native)]
            statuses.append(strongest(verdict.status for verdict in (everywhere, *asked)))
            rules.update(rule for verdict in (everywhere, *asked) for rule in verdict.rules)
            lacks.update(verdict.lacks for verdict in asked if verdict.lacks)
        rules.update(
            rule for rule, each in self._open_on(device) if self._is_about(each, capability.name)
        )
        deciding = sorted((rule for rule in rules if rule.status), key=lambda rule: rule.id)
        partly = Status.SUPPORTED in statuses and bool(deciding or lacks)
        if partly:
            statuses += [rule.status for rule in deciding if rule.status]
        return Square(strongest(statuses), partly, tuple(deciding), tuple(sorted(lacks)))

    def _samples(self, capability: Capability) -> Iterator[dict[str, AxisValue]]:
        """Yield the combinations of axis values that ``needed_by`` names."""
        if not capability.needed_by:
            yield {}
        for alternative in capability.needed_by.alternatives:
            declared = self._matrix.axes()
            axes = {
                clause.key: values
                for clause in alternative.clauses
                if isinstance(clause, AxisClause)
                and (values := list(filter(clause.accepts, declared[clause.key])))
            }
            for combination in islice(product(*axes.values()), _MAX_SAMPLES):
                yield dict(zip(axes, combination, strict=True))

    def _find_open_on(self, device: DeviceInfo) -> list[tuple[Rule, Alternative]]:
        """Return each alternative of a ``when`` that may hold on the device, after its rule."""
        plain = Cell("", device)
        return [
            (rule, each)
            for rule in self._matrix.rules
            if not any(_always_holds(each, plain) for each in rule.unless.alternatives)
            for each in rule.when.alternatives
            if each.may_hold_on(plain)
        ]

    def _decide_if_about(self, alternative: Alternative, name: str) -> bool:
        """Whether it is for a part of the capability, such as one dtype of it or one test."""
        clauses, solver = alternative.clauses, self._solver
        is_named = name in named_needs(clauses)
        return is_named or (solver.is_derived(name) and solver.needs(clauses, name))


def _always_holds(alternative: Alternative, cell: Cell) -> bool:
    """Whether the alternative holds for every cell on this cell's device."""
    return all(isinstance(c, DeviceClause) and c.holds(cell) for c in alternative.clauses)
