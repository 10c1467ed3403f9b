"""A vendor check: where it is, what it does, and what can be done with it."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from enum import StrEnum

from ...core.status import Status
from ..logic.formula import Formula, RuleCriterion, atoms
from ..logic.ways import Way
from ..source.modules import Module


class Effect(StrEnum):
    """What a check does where it fires. It may switch a tolerance or value, or guard a part."""

    SKIP = "skip"
    XFAIL = "xfail"
    RETURN = "return"
    CONTINUE = "continue"
    TOLERANCE = "tolerance"
    VALUE = "value"
    PART = "part"


class Verdict(StrEnum):
    """A check is dead if no supported device needs it, and convertible if a rule can replace it.

    A requirement only asks for some kind of device. It is no gap, so it stays in the source.
    """

    DEAD = "dead"
    CONVERTIBLE = "convertible"
    MANUAL = "manual"
    REQUIREMENT = "requirement"

    @property
    def is_removed(self) -> bool:
        """Whether the patch takes such a check out of the source."""
        return self in (Verdict.DEAD, Verdict.CONVERTIBLE)


@dataclass(frozen=True, slots=True)
class Arm:
    """One branch of an ``if``, which need not be written: the ``else`` may be missing."""

    fork: ast.If | ast.IfExp
    taken_if: bool


@dataclass(frozen=True, slots=True)
class Target:
    """The tests that a rule is for."""

    key: str
    """The key under which the rule names them, ``source`` or ``test``."""
    name: str
    excepted: tuple[str, ...] = ()
    """The subclasses to leave out."""


@dataclass(eq=False)
class Check:
    """The search fills in the fields down to `reach`, and `decide` fills in the rest."""

    module: Module
    line: int
    test: str
    """The node id of the function, class or file that holds the check."""
    effect: Effect
    condition: str
    """The condition in the words of the source."""
    formula: Formula
    """The check fires only where this holds."""
    cut: Arm | ast.stmt | ast.expr
    """What the patch takes out."""
    lines: range
    """The lines whose comments belong to it."""
    reason: str = ""
    status: Status = Status.UNSUPPORTED
    raises: tuple[str, ...] = ()
    silent: bool = False
    obstacle: str = ""
    """Why no rule can replace the check, whatever its condition. It is empty if one can."""
    reach: list[tuple[Target, Formula]] = field(default_factory=list)
    """The tests that it stops or excuses, each with its exact condition."""

    verdict: Verdict = Verdict.MANUAL
    why: str = ""
    rules: list[tuple[Target, Way]] = field(default_factory=list)
    todo: range = range(0)
    """The lines above it that hold a TODO, which moves into its rule."""
    link: str = ""
    note: str = ""
    """The text of its TODO."""

    @property
    def node(self) -> ast.stmt | ast.expr:
        """The statement or expression that holds `cut`."""
        return self.cut.fork if isinstance(self.cut, Arm) else self.cut

    @property
    def libraries(self) -> set[str]:
        """The built-in libraries that it is known to ask."""
        formulas = (self.formula, *(formula for _, formula in self.reach))
        criteria = (atom for each in formulas for atom in atoms(each))
        return {each.library for each in criteria if isinstance(each, RuleCriterion)} - {""}
