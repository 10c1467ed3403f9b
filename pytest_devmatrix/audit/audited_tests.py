"""Which parts of the suite an audit ran in full. A fix must not free a test outside them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..core.cell import CONFORMANCE_PREFIX
from ..core.node_ids import enclosing_ids, file_of
from ..core.status import Outcome
from ..matrix import Rule
from ..matrix.conditions.clauses import Alternative, IdClause, ListClause, SourceClause
from ..matrix.conditions.patterns import IdPattern
from .trials import TrialResults


@dataclass(frozen=True)
class AuditedTests:
    roots: tuple[str, ...]
    """The paths that were collected; ``.`` for the rootdir."""
    files: frozenset[str]
    """The files of which every test was collected."""
    ran: frozenset[str]
    is_whole: bool = False
    """Whether the paths take in the whole suite, and every module could be imported."""
    unopened: frozenset[str] = frozenset()
    """The modules and folders whose tests are unknown, since they were ignored or not imported."""
    partial: frozenset[str] = frozenset()
    """The files of which only some tests were collected."""
    unrun: Mapping[str, Collection[str] | None] = field(default_factory=dict)
    """The tests that were collected and did not run, each with the rules that match it if known."""
    skipped: frozenset[str] = frozenset()
    """The cells that stayed skipped with the rules lifted, and so asked none of their questions."""

    @classmethod
    def of(cls, ordinary: TrialResults, *lifted: TrialResults) -> AuditedTests:
        runs = (ordinary, *lifted)
        cells = {name: record for run in runs for name, record in run.cells.items()}
        modules = {name: record for run in runs for name, record in run.modules.items()}
        deselected = {
            name: rules for run in runs for name, rules in run.selection.deselected.items()
        }
        # Only the first run's ids count, since later runs leave collected tests out on purpose.
        listed = {*ordinary.selection.ids, *deselected} - cells.keys()
        unimported = (name for name, m in modules.items() if m.outcome is not Outcome.PASSED)
        has_errors = ordinary.fatal or any(m.outcome.is_failure for m in ordinary.modules.values())
        partial = frozenset(ordinary.selection.partial)
        return cls(
            roots=tuple(ordinary.selection.roots),
            files=frozenset(map(file_of, cells)) - partial,
            ran=frozenset(cells),
            is_whole=ordinary.selection.is_whole and not has_errors,
            unopened=frozenset(
                [*unimported, *ordinary.fatal, *(name for name in listed if "::" not in name)]
            ),
            partial=partial,
            unrun={name: deselected.get(name) for name in listed if "::" in name},
            skipped=frozenset(
                name
                for name, record in cells.items()
                if not record.outcome.ran and (record.rules or not record.status.skips)
            ),
        )

    @property
    def has_conformance_suite(self) -> bool:
        return any(name.startswith(CONFORMANCE_PREFIX) for name in self.files | self.ran)

    def for_rule(self, rule: Rule, *, is_asked: bool) -> AuditedTests:
        """Keep in `unrun` only the tests that the rule may apply to.

        `is_asked` says that the rule answers a question, which any test that did not run might ask.
        """
        if is_asked:
            return replace(self, unrun={**self.unrun, **dict.fromkeys(self.skipped)})
        unrun = self.unrun.items()
        return replace(self, unrun={t: ids for t, ids in unrun if ids is None or rule.id in ids})

    @cached_property
    def missed(self) -> frozenset[str]:
        """The tests and modules that did not run, and the classes, files and folders of those."""
        ids = (*self.unopened, *self.partial, *self.unrun)
        return frozenset(level for each in ids for level in (each, *enclosing_ids(each)))

    def ran_all_of(self, node_id: str) -> bool:
        """Whether the audit ran every test that this id, read as a pattern, covers."""
        if node_id in self.missed:
            return False
        if "*" in node_id:
            pattern = IdPattern.parse(node_id)
            holder = file_of(pattern.parts[0])
            return holder in self.files and not any(map(pattern.matches, self.missed))
        if node_id in self.ran or file_of(node_id) in self.files:
            return True
        return self._is_under_a_root(node_id) and self.unopened.isdisjoint(enclosing_ids(node_id))

    def ran_all_under(self, rule: Rule) -> bool:
        """Whether the audit ran every test that the rule applies to on these devices."""
        return all(map(self._ran_all_in, rule.when.alternatives))

    def _ran_all_in(self, alternative: Alternative) -> bool:
        places = [c for c in alternative.clauses if isinstance(c, IdClause | SourceClause)]
        for clause in places:
            ran = self.ran_all_of if isinstance(clause, IdClause) else self._ran_all_from
            if all(ran(pattern.text) for pattern in clause.patterns):
                return True
        if any(isinstance(clause, ListClause) for clause in alternative.clauses):
            # A list gains lines, so a fix must not take today's for all of its tests.
            return False
        # A module that skips itself on this device counts only if the rule names it.
        paths = [IdPattern.parse(each.path) for clause in places for each in clause.patterns]
        return (
            self.is_whole
            and not self.unrun
            and all("*" in path.text or self.ran_all_of(path.text) for path in paths)
            and not any(path.matches(name) for path in paths for name in self.unopened)
        )

    def _ran_all_from(self, source: str) -> bool:
        """Whether all tests from this source ran. Any file in a class's folder may inherit it."""
        file, *names = source.split("::")
        is_function = len(names) == 1 and names[0][:1].islower()
        saw_the_subclasses = is_function or self._is_under_a_root(file.rpartition("/")[0])
        return saw_the_subclasses and not self.unrun and self.ran_all_of(file)

    def _is_under_a_root(self, path: str) -> bool:
        inside = not path.startswith(("../", CONFORMANCE_PREFIX.partition("/")[0]))
        return any(
            (root == "." and inside) or f"{path}/".startswith(f"{root}/") for root in self.roots
        )
