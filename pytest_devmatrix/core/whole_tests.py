"""The findings that take all the cells of a test: a stale rule, and a test that judges nothing.

A run feeds `WholeTests` its own cells, and ``merge`` those of all the shards of a job. Each doubt
says how many cells it takes, so whoever sees only some of them concludes nothing.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .doubts import Sign
from .node_ids import function_of
from .plurals import counted
from .records import CellRecord
from .status import Outcome

NOTHING_JUDGED = (
    "none of its cases can be judged, since the bound would admit a wrong result, such as zeros, "
    "in each; lower its tolerance_factor, declare finer arithmetic, or give it smaller sizes"
)


@dataclass(slots=True)
class _SoFar:
    """What is known of one test. The key ``None`` stands for the doubt that it judges nothing."""

    seen: set[str] = field(default_factory=set)
    matched: Counter[str | None] = field(default_factory=Counter)
    doubted: dict[str | None, tuple[int, bool]] = field(default_factory=dict)
    """For each doubt, how many cells it takes, and whether those are all of the test's."""
    dispelled: set[str | None] = field(default_factory=set)
    reported: set[str | None] = field(default_factory=set)

    def proven(self) -> Iterator[str | None]:
        for key, (among, takes_all) in self.doubted.items():
            count = len(self.seen) if takes_all else self.matched[key]
            if count >= among and key not in self.dispelled:
                yield key


class WholeTests:
    def __init__(self, cells: Iterable[CellRecord] = ()) -> None:
        """Give either all the `cells` here, or none here and each in turn to `add`."""
        self._tests: dict[str, _SoFar] = defaultdict(_SoFar)
        self._outdated: dict[tuple[str, Sign], set[str]] = defaultdict(set)
        # Only a test with a doubt can have a finding, and most tests have none.
        cells = list(cells)
        if doubted := {function_of(cell.id) for cell in cells if cell.doubts}:
            for cell in cells:
                if function_of(cell.id) in doubted:
                    self.add(cell)

    def add(self, cell: CellRecord) -> None:
        """Count a cell. One that is added again counts once."""
        name = function_of(cell.id)
        if cell.outcome is Outcome.NOT_RUN or (name == cell.id and not cell.doubts):
            return
        test = self._tests[name]
        asked = {rule for ask in cell.asks for rule in ask.rules}
        if cell.id not in test.seen:
            test.seen.add(cell.id)
            test.matched.update(rule for rule in cell.rules if rule not in asked)
        for doubt in cell.doubts:
            if doubt.among is not None:
                known = (doubt.among, doubt.rule is None or doubt.rule in asked)
                test.doubted[doubt.rule] = max(known, test.doubted.get(doubt.rule, known))
            if doubt.rule and doubt.sign in (Sign.BUILTIN_PASSED, Sign.BUILTIN_RAISED):
                self._outdated[doubt.rule, doubt.sign].add(cell.id)
        doubted = {doubt.rule for doubt in cell.doubts if doubt.sign is not Sign.BUILTIN_RAISED}
        # A skipped cell shows nothing, unless a block of it failed before the skip.
        blocks = (rule for ask in cell.asks if ask.call == "expect" for rule in ask.rules)
        shown = {None, *cell.rules} if cell.outcome.ran else set(blocks)
        test.dispelled.update(shown - doubted)
        if cell.outcome.is_failure:
            test.reported.update(doubted.intersection(test.proven()))

    def settled_by(self, cell: CellRecord) -> list[str | None]:
        """Count a cell that is about to end, and return those of its doubts that are now proven."""
        self.add(cell)
        proven = set(self._tests[function_of(cell.id)].proven())
        return [doubt.rule for doubt in cell.doubts if doubt.rule in proven]

    def errors(self) -> list[str]:
        """Return a line for each finding for which no cell has failed already."""
        return sorted(
            f"{name}: {NOTHING_JUDGED}"
            if key is None
            else f"{name}: stale rule {key}: every cell that it calls broken passed; remove or "
            "narrow it"
            for name, test in self._tests.items()
            for key in test.proven()
            if key not in test.reported
        )

    def notes(self) -> list[str]:
        """Return a line for each built-in rule that has stopped being true."""
        lines = []
        for (rule, sign), ids in sorted(self._outdated.items()):
            what = "raised another error than it expects"
            if sign is Sign.BUILTIN_PASSED:
                what = "passed"
                ids = {id for id in ids if rule not in self._tests[function_of(id)].dispelled}
            if ids:
                lines.append(
                    f"the built-in rule {rule} is out of date: "
                    f"{counted(len(ids), 'cell')} {what}, such as {min(ids)}"
                )
        return lines
