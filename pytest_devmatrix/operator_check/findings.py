"""What a check of operators has found, and the words for it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any, NamedTuple

from ..core.arithmetic import Remedy
from ..core.error_details import ErrorMap
from ..core.grouping import grouped
from ..core.plurals import counted


class NotJudgedError(Exception):
    """A call cannot be judged. The text is a short reason, such as ``random``."""


class Unjudged(NamedTuple):
    operator: str
    reason: str


@dataclass(frozen=True, slots=True)
class WrongCall:
    """A call of an operator whose result was wrong."""

    operator: str
    """Its name without the overload, as ``silu``. A custom one has its namespace: ``mine.silu``."""
    dtype: str
    device: Any
    """A ``torch.device``."""
    phase: str
    place: str
    """The module and the line that called it. A gradient has those of its forward call."""
    call: str
    """As a message shows it: ``silu(self=float32[8, 64])``."""
    account: str
    """Which elements are off, by how much, and any hint."""
    remedy: Remedy | None
    arithmetic: frozenset[str]
    """What was declared for it, without what PyTorch's switches say."""
    overload: Any
    arguments: Mapping[str, Any] | None
    """By name, as they were before the call. Tensors are on the CPU, with the device's strides.
    Only an operator's first few wrong calls have them, or a long block would fill the memory."""
    on_the_host: frozenset[int]
    """The ids of those tensors that were on the CPU in the call too."""
    error_map: ErrorMap | None

    @property
    def heading(self) -> str:
        return f"{self.operator} ({self.dtype}, {self.device}, {self.phase}) {self.place}".rstrip()

    @property
    def message(self) -> str:
        return f"{self.heading}\n" + indent(f"call: {self.call}\n{self.account}", "  ")


def describe(wrong: Sequence[WrongCall], unjudged: Mapping[Unjudged, int]) -> str:
    """List the wrong operators in the order of their first wrong calls, and the first in full."""
    by_operator = grouped(wrong, lambda call: (call.operator, call.dtype, call.device))
    first, *others = (calls[0] for calls in by_operator.values())
    names = dict.fromkeys(call.operator for call in wrong)
    lines = [f"{counted(len(names), 'wrong operator')}: {', '.join(names)}", first.message]
    lines += [f"then {call.heading}" for call in others]
    return "\n".join([*lines, describe_unjudged(unjudged)]).rstrip()


def describe_unjudged(unjudged: Mapping[Unjudged, int]) -> str:
    """Count the calls by reason and by name.

    >>> print(describe_unjudged({Unjudged("rand", "random"): 2, Unjudged("normal_", "random"): 1}))
    3 calls could not be judged
      random: rand (2), normal_ (1)
    """
    if not unjudged:
        return ""
    lines = [f"{counted(Counter(unjudged).total(), 'call')} could not be judged"]
    for reason, calls in grouped(unjudged, lambda each: each.reason).items():
        lines.append(f"  {reason}: " + ", ".join(f"{x.operator} ({unjudged[x]:,})" for x in calls))
    return "\n".join(lines)
