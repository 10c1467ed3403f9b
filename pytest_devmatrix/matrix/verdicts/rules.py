"""What a matrix declares, and the verdict that it gives."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from ...core.cell import Cell
from ...core.device import FactValue
from ...core.errors import BadInputError
from ...core.status import Status, strongest
from ..conditions.clauses import Condition
from ..document.nodes import Table
from . import timed_search

BUILTIN_PREFIX = "builtin:"


class SlowMatchError(BadInputError):
    """A rule's ``match`` ran out of time. The cell fails, and no rule excuses that."""


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    id: str
    reason: str
    when: Condition = field(repr=False)
    unless: Condition = field(repr=False)
    """It is false if the rule has no ``unless``."""
    node: Table = field(repr=False)
    """The rule as it is written, which knows its place and its file."""
    status: Status | None = None
    tolerance_factor: float | None = None
    raises: tuple[str, ...] = ()
    match: re.Pattern[str] | None = None
    link: str | None = None
    seen: str | None = None
    expires: date | None = None
    arithmetic: frozenset[str] = frozenset()
    """The kinds of coarser arithmetic that the rule allows, including those that they imply."""

    @property
    def where(self) -> str:
        return self.node.where

    @property
    def path(self) -> Path:
        return self.node.source.path

    @property
    def builtin(self) -> bool:
        return self.node.source.builtin

    def matches(self, cell: Cell) -> bool:
        """Try this rule alone. The cell should come from `Matrix.resolve`, which adds its needs."""
        return self.when.holds(cell) and not self.unless.holds(cell)

    def allows_as_much_as(self, other: Rule) -> bool:
        """Return whether this rule loosens bounds at least as much as the other does."""
        has_the_factor = (self.tolerance_factor or 0) >= (other.tolerance_factor or 0)
        return has_the_factor and self.arithmetic >= other.arithmetic

    def covers(self, error: BaseException) -> bool:
        """Return whether ``raises`` and ``match`` both allow this failure."""
        return (not self.raises or self.names(error)) and self.allows_text(_text_of(error))

    def names(self, error: BaseException) -> bool:
        """Return whether ``raises`` has this error's class, or a base of it."""
        return any(_is_instance(error, name) for name in self.raises)

    def allows_text(self, text: str) -> bool:
        """Return whether ``match`` allows an error with this text, or raise `SlowMatchError`."""
        try:
            return self.match is None or timed_search.search(self.match, text)
        except TimeoutError:
            raise SlowMatchError(
                f"{self.where}: rule {self.id!r}: its 'match' searched one error's text for over "
                f"{timed_search.LIMIT_SECONDS:g} s; simplify it, so that a repeated group can "
                "match a text in only one way"
            ) from None

    def __str__(self) -> str:
        return f"{self.id}: {self.reason} ({self.where})"


def _is_instance(error: BaseException, name: str) -> bool:
    module, _, bare = name.rpartition(".")
    # A class is often exported far from where it is defined. Nothing is imported to find it.
    exported = getattr(sys.modules.get(module or "builtins"), "__dict__", {}).get(bare)
    return any(
        kind is exported
        or name in (kind.__name__, kind.__qualname__, f"{kind.__module__}.{kind.__qualname__}")
        for kind in type(error).__mro__
    )


def _text_of(error: BaseException) -> str:
    """Return the message and notes, but for a note about another call, such as a smaller one."""
    try:
        notes = (n for n in getattr(error, "__notes__", ()) if not getattr(n, "is_aside", False))
        return "\n".join([str(error), *notes])
    except Exception:
        return ""


@dataclass(frozen=True, slots=True, eq=False)
class Capability:
    name: str
    about: str
    needed_by: Condition
    """The cells that need it without naming it. It is false if there are none."""


@dataclass(frozen=True, slots=True)
class Profile:
    """A device that a matrix describes, so that rules can be tried without it."""

    name: str
    facts: Mapping[str, FactValue]
    """They always include ``backend`` and ``platform``."""
    runner: str | tuple[str, ...] | None = None
    """The CI runner's label, or its labels."""

    @property
    def device(self) -> str:
        return f"{self.facts['backend']}-{self.facts['platform']}"


@dataclass(frozen=True, slots=True)
class Verdict:
    """What the rules make of one cell."""

    status: Status = Status.SUPPORTED
    rules: tuple[Rule, ...] = ()
    """Every rule that matches, sorted by id."""
    factor: float = 1.0
    needs: frozenset[str] = frozenset()
    lacks: str | None = None
    """What the device lacks, such as the dtype. That makes a cell unsupported with no rule."""

    @classmethod
    def of(cls, rules: tuple[Rule, ...], needs: frozenset[str], lacks: str | None) -> Verdict:
        statuses = [rule.status for rule in rules if rule.status]
        status = strongest([*statuses, Status.UNSUPPORTED] if lacks else statuses)
        factors = (rule.tolerance_factor for rule in rules if rule.tolerance_factor)
        return cls(status, rules, max(factors, default=1.0), needs, lacks)

    @property
    def arithmetic(self) -> frozenset[str]:
        """The kinds of coarser arithmetic that any of the rules allows."""
        return frozenset(name for rule in self.rules for name in rule.arithmetic)

    @property
    def deciding(self) -> tuple[Rule, ...]:
        """The rules whose status won."""
        return tuple(rule for rule in self.rules if rule.status is self.status)

    @property
    def reason(self) -> str:
        lacks = [self.lacks] if self.lacks and self.status is Status.UNSUPPORTED else []
        return "; ".join([*map(str, self.deciding), *lacks])

    def excuse(self, error: BaseException, *, needs_raises: bool = False) -> Rule | None:
        """Return a rule that expects this failure. A ``flaky`` one comes before a ``broken``."""
        rules = [rule for rule in self.rules if rule.raises or not needs_raises]
        for status in (Status.FLAKY, Status.BROKEN):
            for rule in rules:
                if rule.status is status and rule.covers(error):
                    return rule
        return None
