"""A *trial* is a run in a child pytest, of some cells and perhaps with the rules changed.

``devmatrix audit`` runs trials to test the rules, and shrinking runs one to repeat failed cells.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pytest

from ...core.axes import AxisValue
from ...core.cell import Cell
from ...core.errors import BadInputError
from ...core.status import Status
from ...matrix import Matrix, Rule, Verdict, condition_from


@dataclass(frozen=True, slots=True)
class Trial:
    only: tuple[str, ...] | None = None
    """The ids of the cells, or of whole modules, to run; ``None`` for all."""
    under: tuple[str, ...] = ()
    """The ids of some rules. If there are any, an audit runs only the cells that they match."""
    done: tuple[str, ...] = ()
    """Cells that an earlier process got through, and modules that it died in."""
    timeout: float | None = None
    """The seconds after which a cell's process is ended."""
    lifted: bool = False
    """Whether only ``skip`` rules take effect. The rest still match, so the results name them."""
    factors: tuple[str, ...] = ()
    """The ids of lifted or excepted rules that go on loosening bounds."""
    questions: tuple[str, ...] = ()
    """The questions that the lifted rules still answer, as `question` spells them."""
    exceptions: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)
    """What a fix would add to the ``unless`` of some rules, by their ids."""

    def applied_to(self, matrix: Matrix) -> Matrix:
        if self.exceptions:
            excepted = {rule: self._except(rule, matrix) for rule in matrix.rules}
            return Matrix(**_with_rules(matrix, excepted))
        if not self.lifted:
            return matrix
        lifted = {rule: [self._lift(rule)] for rule in matrix.rules}
        # A block that has stopped failing must not end the test before the part that is on trial.
        broken = (rule for rule in matrix.rules if rule.status is Status.BROKEN)
        patient = {rule: [replace(rule, status=Status.FLAKY)] for rule in broken}
        return _Lifted(
            **_with_rules(matrix, lifted),
            usual=Matrix(**_with_rules(matrix, patient)),
            questions=frozenset(self.questions),
        )

    def _except(self, rule: Rule, matrix: Matrix) -> list[Rule]:
        if rule.id not in self.exceptions:
            return [rule]
        added = condition_from(self.exceptions[rule.id], matrix)
        unless = replace(added, alternatives=rule.unless.alternatives + added.alternatives)
        copies = [replace(rule, status=None)] if rule.id in self.factors else []
        return [replace(rule, unless=unless), *copies]

    def _lift(self, rule: Rule) -> Rule:
        if rule.status is Status.SKIP:
            return rule
        if rule.id in self.factors:
            return replace(rule, status=None)
        # A factor below 1 tightens the bound, so it excuses nothing and is not lifted.
        factor = None if (rule.tolerance_factor or 1) > 1 else rule.tolerance_factor
        return replace(rule, status=None, tolerance_factor=factor, arithmetic=frozenset())


def loosens(rule: Rule) -> bool:
    return (rule.tolerance_factor or 1) > 1 or bool(rule.arithmetic)


def question(capability: str | None, axes: Mapping[str, AxisValue]) -> str:
    return json.dumps([capability, sorted(axes.items())])


def override(config: pytest.Config, options: Mapping[str, object]) -> None:
    """Set those of the options whose plugins are loaded."""
    vars(config.option).update({k: v for k, v in options.items() if hasattr(config.option, k)})


def read_trial(path: Path) -> Trial:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), Trial)
    except (OSError, ValueError) as error:
        raise BadInputError(f"{path}: not a trial that 'devmatrix audit' wrote: {error}") from None


@dataclass(frozen=True, eq=False)
class _Lifted(Matrix):
    """A matrix whose rules are lifted, but which answers some `questions` as `usual` does."""

    usual: Matrix = field(kw_only=True, repr=False)
    questions: frozenset[str] = field(kw_only=True)

    def ask(self, cell: Cell, capability: str | None, axes: Mapping[str, AxisValue]) -> Verdict:
        if question(capability, axes) in self.questions:
            return self.usual.ask(cell, capability, axes)
        return super().ask(cell, capability, axes)


def _with_rules(matrix: Matrix, changed: Mapping[Rule, list[Rule]]) -> dict[str, Any]:
    """Return the fields of a matrix in which each `changed` rule gives way to its list."""
    fields = {name: getattr(matrix, name) for name in Matrix.__dataclass_fields__}
    for name, old in (("project", matrix.project_rules), ("conformance", matrix.rules)):
        rules = [new for rule in old for new in changed.get(rule, [rule])]
        fields[name] = replace(fields[name], rules=partial(tuple, rules))
    return fields
