"""One primitive on a tape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from traceback import FrameSummary

from ..noise.kinds import Call, Kind
from .memory import Place


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """One primitive, as the reference called it."""

    name: str
    call: Call
    kind: Kind
    operands: Sequence[Place]
    results: Sequence[Place]
    moves: bool = False
    """Its results are elements of its operands, or constants, perhaps with another sign."""
    line: FrameSummary | None = None
    """Where the reference asked for it; ``None`` for a step of autodiff."""

    @property
    def primitive(self) -> str:
        """The name without its library or overload, as ``add`` for ``aten.add.Tensor``."""
        return self.name.split(".")[:2][-1]
