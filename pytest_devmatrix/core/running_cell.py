"""The link between the running cell and the checks that it makes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from threading import get_ident


@dataclass(frozen=True, slots=True)
class Allowance:
    """How far the bound of one operator is loosened."""

    arithmetic: frozenset[str] = frozenset()
    factor: float = 1.0


@dataclass(slots=True, eq=False)
class Gauge:
    """Tells a check how far the matrix loosens its bound, and keeps how near it came."""

    factor: float = 1.0
    worst: float | None = None
    """The largest error as a multiple of its (scaled) bound; ``None`` if no bound was used."""
    taken: bool = False
    """Whether the test took `factor` for a check of its own."""
    arithmetic: frozenset[str] = frozenset()
    """What the matrix declares."""
    precision: str = "ieee"
    """The cell's. Under ``tf32`` the device's matrix products may use that format undeclared."""
    judged_under: frozenset[str] | None = None
    """All that held for the checks of cases, their own too; ``None`` if there was no such check."""
    only_zeros: bool | None = None
    """Whether every case that passed had an empty or all-zero answer; ``None`` if none passed."""
    check_operators: Callable[[frozenset[str]], AbstractContextManager[None]] | None = None
    """Makes a ``check_operators`` block that obeys the rules. It takes the block's arithmetic."""

    def record(self, multiple: float) -> None:
        self.worst = max(float(multiple), self.worst or 0.0)


# Not a context variable: a check made in a thread that the test started belongs to the cell too.
_in_use: list[tuple[int, Gauge]] = []
"""Each gauge, with the thread that runs its cell. Some runners of `unittest` use several."""


def current_gauge() -> Gauge:
    """The running cell's gauge; outside a cell, one that nobody reads."""
    in_use = [entry for entry in _in_use if entry[0] == get_ident()] or _in_use[:]
    return in_use[-1][1] if in_use else Gauge()


@contextmanager
def using(gauge: Gauge) -> Iterator[Gauge]:
    _in_use.append(entry := (get_ident(), gauge))
    try:
        yield gauge
    finally:
        _in_use.remove(entry)
