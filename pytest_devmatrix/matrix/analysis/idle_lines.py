"""Finding the lines of lists that match nothing, by comparing them with a suite's tests."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice

from ...core.cell import Cell
from ...core.device import DeviceInfo
from ...core.errors import did_you_mean
from ...core.node_ids import file_of
from ..conditions.clauses import ListClause
from ..conditions.lists import IdList, ListFile
from ..conditions.patterns import IdPattern
from ..verdicts.matrix import Matrix
from ..verdicts.rules import Rule
from .idle_rules import RuleWarning, SuiteIds, cell_is_elsewhere

_MOST_GUESSES = 20
"""Only so many lines get a guess at what was meant, since each guess searches the suite."""


class IdleLines:
    """`ids` are the tests that were collected on a machine with these `devices`."""

    def __init__(
        self, matrix: Matrix, ids: Collection[str], devices: Collection[DeviceInfo]
    ) -> None:
        self._matrix, self._ids, self._devices = matrix, ids, devices

    @cached_property
    def _tests(self) -> SuiteIds:
        return SuiteIds(self._ids)

    def of(self, listing: ListFile, among: Collection[str] | None = None) -> list[str]:
        """Return the entries, or those of `among`, that name no test.

        Those for absent devices are left out, since a suite may make its tests for each device.
        """
        devices = [d for d in self._devices if _is_used_on(d, listing, self._matrix.lists[listing])]
        if not devices:
            return []
        used = {entry for node_id in self._ids for entry in listing.naming(node_id)}
        return [
            entry
            for entry in (listing.entries if among is None else among)
            if entry not in used
            and any(listing.is_for(entry, device) for device in devices)
            and not cell_is_elsewhere(entry, self._tests, self._matrix)
        ]

    def messages(self, listing: ListFile, entries: Collection[str]) -> Iterator[str]:
        for number, entry in enumerate(listing.in_order(entries)):
            guess = None
            if isinstance(listing, IdList) and number < _MOST_GUESSES:
                pattern, tests = IdPattern.parse(entry), self._tests
                guess = tests.with_path(pattern) or tests.nearest(pattern)
            yield f"{listing.where(entry)}: {entry!r} matches nothing{did_you_mean(guess)}"

    def in_files(self, whole_files: Collection[str]) -> Iterator[RuleWarning]:
        """Warn once for each list that has idle lines about files which were collected in full."""
        for listing, (rule, *_) in self._matrix.lists.items():
            if not isinstance(listing, IdList):
                continue
            sure = [entry for entry in listing.entries if file_of(entry) in whole_files]
            # A list of bare names, as `-k` takes them, has no line about any file.
            first = islice(listing.entries, 1)
            sure = sure or [e for e in first if self._tests.with_path(IdPattern.parse(e))]
            if idle := sure and self.of(listing, sure):
                problem = next(self.messages(listing, idle))
                if len(idle) > 1:
                    problem += f" ('devmatrix check --results' lists all {len(idle):,} such lines)"
                yield RuleWarning.of(rule, problem)


def _is_used_on(device: DeviceInfo, listing: ListFile, rules: list[Rule]) -> bool:
    """Whether one of the rules consults the list on this device."""
    cell = Cell("", device)
    return any(
        any(isinstance(c, ListClause) and listing in c.lists for c in own.clauses + other.clauses)
        for rule in rules
        for own in rule.when.alternatives
        for other in (own, *rule.unless.alternatives)
        if own.may_hold_on(cell) and other.may_hold_on(cell)
    )
