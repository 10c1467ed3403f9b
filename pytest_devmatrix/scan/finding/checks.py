"""A vendor check: where it is, what it does, and what can be done with it."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from enum import StrEnum

from ...core.status import Status
from ..logic.formula import Formula
from ..logic.solver import Way
from ..source.modules import Module


class Effect(StrEnum):
    SKIP = "skip"
    XFAIL = "xfail"
    RETURN = "return"
    CONTINUE = "continue"
    TOLERANCE = "tolerance"
    VALUE = "value"
    PART = "part"


class Fate(StrEnum):
    DEAD = "dead"
    CONVERTIBLE = "convertible"
    MANUAL = "manual"


@dataclass(frozen=True, slots=True)
class Arm:
    """One branch of an ``if``, which need not be written: the ``else`` may be missing."""

    fork: ast.If | ast.IfExp
    taken_if: bool


@dataclass(frozen=True, slots=True)
class Target:
    """The tests that a rule is for."""

    key: str
    """``source`` or ``test``."""
    name: str
    excepted: tuple[str, ...] = ()
    """The subclasses to leave out."""


@dataclass(eq=False)
class Check:
    module: Module
    line: int
    test: str
    """The function or class that it is in, from the file on."""
    effect: Effect
    condition: str
    """As the source has it."""
    formula: Formula
    """It fires only where this holds."""
    cut: Arm | ast.stmt | ast.expr
    """What the patch takes out."""
    lines: range
    """The lines whose comments belong to it."""
    reason: str = ""
    status: Status = Status.UNSUPPORTED
    raises: tuple[str, ...] = ()
    silent: bool = False
    obstacle: str = ""
    """Why no rule can hold it, whatever its condition."""
    reach: list[tuple[Target, Formula]] = field(default_factory=list)
    """The tests that it stops or excuses, each with its exact condition."""

    fate: Fate = Fate.MANUAL
    why: str = ""
    rules: list[tuple[Target, Way]] = field(default_factory=list)
    todo: range = range(0)
    """The lines above it that hold a TODO, which moves into its rule."""
    link: str = ""
    note: str = ""
    """The text of its TODO."""
