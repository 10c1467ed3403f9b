"""Deciding whether any cell can meet a condition. `check`, `scan`, `audit` and `show` all ask here.

Every answer errs on the safe side: a condition is possible unless the solver can rule it out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import TypeAlias

from ..conditions.clauses import Alternative, Clause, named_needs
from ..verdicts.matrix import Matrix
from .possible_devices import DEVICE_LABELS, NAMING, Devices, PossibleDevices
from .witnesses import Demand

Clauses: TypeAlias = Sequence[Clause]
"""Clauses that hold together, as the keys of one mapping do. Two may be on the same key."""

_MOST_CHOICES = 256
"""The solver ignores the rest of an ``unless`` once it has this many ways to avoid it to try."""


class Solver:
    def __init__(self, matrix: Matrix) -> None:
        self._capabilities = matrix.capabilities()
        self._supported = [each.clauses for each in matrix.supported.alternatives] or [()]
        self._devices = PossibleDevices(matrix)

    def is_possible(self, when: Clauses, unless: Iterable[Clauses] = ()) -> bool:
        """Whether some cell meets all the clauses of `when`, and no alternative of `unless`."""
        return self._can_meet(when, ()) and (not unless or self._can_avoid(when, unless))

    def is_supported(self, when: Clauses, unless: Sequence[Clauses] = ()) -> bool:
        """Whether the condition is possible on a device that the matrix's ``supported`` allows."""
        return any(self.is_possible((*when, *each), unless) for each in self._supported)

    def implies(self, narrow: Alternative, wide: Alternative) -> bool:
        """Whether `wide` holds wherever `narrow` does."""
        return not any(self._can_fail(narrow.clauses, [clause]) for clause in wide.clauses)

    def needs(self, when: Clauses, capability: str, via: tuple[str, ...] = ()) -> bool:
        """Whether ``needed_by`` gives the capability to every cell that meets the clauses.

        `via` holds the capabilities whose ``needed_by`` led here, so that a cycle ends.
        """
        sources = (each.clauses for each in self._capabilities[capability].needed_by.alternatives)
        return capability not in via and not self._can_avoid(when, sources, (*via, capability))

    def is_derived(self, capability: str) -> bool:
        """Whether a cell can need the capability without naming it."""
        return bool(self._capabilities[capability].needed_by)

    def devices_of(self, alternative: Alternative) -> Devices:
        """Return the devices on which the alternative can hold."""
        return self._devices.fitting(_demands(alternative.clauses, ()))

    def _can_avoid(
        self, when: Clauses, unless: Iterable[Clauses], via: tuple[str, ...] = ()
    ) -> bool:
        """A cell avoids an alternative by failing one of its clauses, so one of each is chosen."""
        options = [[c for c in each if self._can_fail(when, [c], via)] for each in unless]
        kept, choices = [], 1
        for clauses in sorted(options, key=len):
            if (choices := choices * len(clauses)) <= _MOST_CHOICES:
                kept.append(clauses)
        return any(
            len(chosen) < 2 or self._can_fail(when, chosen, via) for chosen in product(*kept)
        )

    def _can_fail(self, when: Clauses, failing: Clauses, via: tuple[str, ...] = ()) -> bool:
        """Whether a cell that meets `when` can fail all of these clauses."""
        labels = {clause.label for clause in failing}
        if not labels.isdisjoint(DEVICE_LABELS):
            labels |= DEVICE_LABELS
        if not self._can_meet([c for c in when if c.label in labels], failing):
            return False
        return not any(self.needs(when, name, via) for name in named_needs(failing))

    def _can_meet(self, holding: Clauses, failing: Clauses) -> bool:
        demands = _demands(holding, failing)
        return bool(self._devices.fitting(demands)) and all(
            demand.can_be_met() for label, demand in demands.items() if label not in NAMING
        )


def _demands(holding: Clauses, failing: Clauses) -> dict[str, Demand]:
    demands: dict[str, Demand] = defaultdict(Demand)
    for clause in holding:
        demands[clause.label].holding.append(clause)
    for clause in failing:
        demands[clause.label].failing.append(clause)
    return demands
