"""What one cell can only suggest, since it takes all the cells of its test to tell."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Sign(StrEnum):
    PASSED = "passed"
    """It passed under a ``broken`` rule. If all such cells of its test do, the rule is stale."""
    MAY_PASS = "may_pass"
    """The same, but its case was drawn or it is ``flaky`` too. That is no evidence either way."""
    BUILTIN_PASSED = "builtin_passed"
    """It passed under a built-in ``broken`` rule, which a user cannot mend. That earns a note."""
    BUILTIN_RAISED = "builtin_raised"
    """It raised another error than a built-in rule expects. That earns a note too."""
    UNJUDGED = "unjudged"
    """Its bound admits zeros. If that holds for all the cells of its test, the test fails."""
    ONLY_ZEROS = "only_zeros"
    """It passed, but its right answer is empty or zero, which any bound admits."""


@dataclass(frozen=True, slots=True)
class Doubt:
    sign: Sign
    rule: str | None = None
    """The rule in doubt. ``None`` if the doubt is whether the test judges anything."""
    among: int | None = None
    """How many cells must be seen before it can fail the run; ``None`` if it never can.

    They are the cells of the test that the rule matches, selected or not. They are all of its
    cells if there is no rule, or if the rule answered a question that any of them might ask.
    """
