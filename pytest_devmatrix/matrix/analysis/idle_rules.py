"""Finding rules that silently do nothing, by comparing them with the tests that a suite has.

Such a rule names a test that does not exist, or a parameter or axis that its tests lack.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from ...core.cell import CONFORMANCE_PREFIX, Cell
from ...core.errors import Spellings, did_you_mean, nearest
from ...core.node_ids import file_of, function_of, split_id
from ..conditions.clauses import (
    ABSENT,
    Alternative,
    AxisClause,
    CaseClause,
    Clause,
    IdClause,
    ParamClause,
    SourceClause,
    sources_of,
)
from ..conditions.operators import name_an_operator
from ..conditions.patterns import IdPattern
from ..verdicts.matrix import Matrix
from ..verdicts.rules import Rule
from ..verdicts.suite import Label

_QUALIFIED_OPERATOR = re.compile(r"(?:torch\.ops\.)?aten(?:::|\.)(\w+)(?:\.\w+)?")
"""An operator as PyTorch's own messages spell it: ``aten::silu`` or ``aten.silu.default``."""


@dataclass(frozen=True, slots=True)
class RuleWarning:
    rule_id: str
    where: str
    problem: str
    lacking: str | None = None
    """The axis or parameter that the rule names and its tests lack. The warning is dropped if a
    running test supplies it, in a subtest or in a question such as ``supports(dtype=...)``."""
    of_label: bool = False

    @classmethod
    def of(cls, rule: Rule, problem: str) -> RuleWarning:
        return cls(rule.id, rule.where, problem, of_label=isinstance(rule, Label))

    def __str__(self) -> str:
        title = "label" if self.of_label else f"rule {self.rule_id!r}"
        return f"{self.where}: {title}: {self.problem}"


def _patterns(clauses: Iterable[Clause]) -> list[tuple[str, IdPattern]]:
    """Return each pattern once, with its key: ``test`` or ``source``."""
    naming = (c for c in clauses if isinstance(c, IdClause | SourceClause))
    return list(dict.fromkeys((c.key, pattern) for c in naming for pattern in c.patterns))


def own_clauses(rules: Iterable[Rule]) -> Iterator[tuple[Rule, Clause]]:
    """Yield each clause that the project wrote, with its rule. Built-in rules are left out."""
    for rule in rules:
        if not rule.builtin:
            yield from ((rule, clause) for clause in (*rule.when.clauses(), *rule.unless.clauses()))


def _own_patterns(matrix: Matrix) -> list[tuple[Rule, str, IdPattern]]:
    clauses = own_clauses((*matrix.project_rules, *matrix.suite.labels))
    return list(dict.fromkeys((rule, *each) for rule, c in clauses for each in _patterns([c])))


def _may_be_in(pattern: IdPattern, file: str) -> bool:
    return pattern.may_match_below(f"{file}::")


def names_a_test_in(rule: Rule, files: Collection[str]) -> bool:
    patterns = (pattern for _, pattern in _patterns(rule.when.clauses()))
    return any(_may_be_in(pattern, file) for pattern in patterns for file in files)


def _lacks_its_path(pattern: IdPattern) -> bool:
    """Whether the pattern may be the bare name of a file, class or function, and so no node id."""
    return "/" not in pattern.path and not pattern.text.startswith("*")


def named_files(matrix: Matrix) -> Callable[[str], bool]:
    """Return a function that tells whether any pattern may be meant for a test in a file."""
    patterns = {pattern for _, _, pattern in _own_patterns(matrix)}
    bare = {pattern.path for pattern in patterns if _lacks_its_path(pattern)}
    any_file = any(not name.endswith(".py") for name in bare)
    # Each start ends with its file at the latest, so that many patterns share one.
    starts = tuple({"".join(pattern.parts[0].partition("::")[:2]) for pattern in patterns})

    @cache
    def is_named(file: str) -> bool:
        return any_file or file.rpartition("/")[2] in bare or f"{file}::".startswith(starts)

    return is_named


class SuiteIds:
    """A suite's ids, sorted so that a pattern is tried on few of them."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = sorted(ids)
        self._spellings_in = cache(self._find_spellings_in)

    def matching(self, pattern: IdPattern) -> Iterator[str]:
        longest = max(pattern.parts[1:], key=len, default="")
        ids = self._starting_with(pattern.parts[0])
        return (each for each in ids if longest in each and pattern.matches(each))

    def _starting_with(self, text: str) -> list[str]:
        first = bisect_left(self._ids, text)
        end = bisect_right(self._ids, text, first, key=lambda each: each[: len(text)])
        return self._ids[first:end]

    def has(self, pattern: IdPattern) -> bool:
        return next(self.matching(pattern), None) is not None

    def nearest(self, pattern: IdPattern) -> str | None:
        if not self._starting_with(f"{pattern.path}::"):
            return self._files.nearest(pattern.path) if "*" not in pattern.path else None
        function, brackets = split_id(pattern.text)
        has_cells = brackets and self._starting_with(f"{function}[")
        known = self._spellings_in(f"{function}[" if has_cells else f"{pattern.path}::")
        guess = known.nearest(pattern.text.partition("::")[2])
        return guess and f"{pattern.path}::{guess}"

    @cached_property
    def _files(self) -> Spellings:
        return Spellings(set(map(file_of, self._ids)))

    def _find_spellings_in(self, start: str) -> Spellings:
        """Return the names of a function's cells, or of a file's functions."""
        ids = self._starting_with(start)
        names = ids if start.endswith("[") else map(function_of, ids)
        return Spellings(each.partition("::")[2] for each in names)

    def with_path(self, pattern: IdPattern) -> str | None:
        """Return the pattern that was probably meant, if this one lacks the start of its id."""
        if not _lacks_its_path(pattern) or self.has(pattern):
            return None
        guesses, names = [f"*/{pattern.text}", f"*::{pattern.text}"], pattern.text.split(".")
        if len(names) > 1 and all(map(str.isidentifier, names)):
            # unittest writes `test_ops.TestOps.test_add`, or leaves the module out.
            guesses.append(f"*::{names[-2]}::{names[-1]}")
        return next((each for each in guesses if self.has(IdPattern.parse(each))), None)


def unmatched_tests(
    matrix: Matrix, ids: Iterable[str], whole_files: Collection[str], sources: Iterable[str] = ()
) -> list[RuleWarning]:
    """Warn of each pattern that matches nothing, though all of its file was collected.

    A path with a wildcard names no file for certain: it may mean one that was not collected.
    """

    def is_sure(pattern: IdPattern, tests: SuiteIds) -> bool:
        return pattern.path in whole_files or tests.with_path(pattern) is not None

    return list(_unmatched(matrix, ids, sources, is_sure))


def absent_tests(
    matrix: Matrix, ids: Collection[str], unseen_files: Collection[str], sources: Iterable[str] = ()
) -> list[RuleWarning]:
    """Warn of each ``test`` or ``source`` that matches nothing in a whole suite.

    `unseen_files` skipped themselves or could not be imported, so they may hold anything.
    """
    ran_conformance = any(each.startswith(CONFORMANCE_PREFIX) for each in ids)

    def is_sure(pattern: IdPattern, _: SuiteIds) -> bool:
        is_elsewhere = pattern.text.startswith(CONFORMANCE_PREFIX[:-1]) and not ran_conformance
        return not is_elsewhere and not any(_may_be_in(pattern, file) for file in unseen_files)

    return list(_unmatched(matrix, ids, sources, is_sure))


def _unmatched(
    matrix: Matrix,
    ids: Iterable[str],
    sources: Iterable[str],
    is_sure: Callable[[IdPattern, SuiteIds], bool],
) -> Iterator[RuleWarning]:
    """`is_sure` tells whether all the tests that a pattern could name are among those given."""
    tests_for = cache(lambda key: SuiteIds(ids if key == "test" else sources))
    for rule, key, pattern in _own_patterns(matrix):
        tests = tests_for(key)
        is_idle = is_sure(pattern, tests) and not tests.has(pattern)
        if is_idle and not cell_is_elsewhere(pattern.text, tests, matrix):
            advice = did_you_mean(tests.with_path(pattern) or tests.nearest(pattern))
            problem = f"{key} {pattern.text!r} matches nothing{advice}"
            yield RuleWarning.of(rule, problem)


def cell_is_elsewhere(pattern: str, tests: SuiteIds, matrix: Matrix) -> bool:
    """Whether the pattern names a real function's cells on a device that this run does not have."""
    function, brackets = split_id(pattern)
    names = (f"{backend}-{platform}" for backend, platform in matrix.vocabulary.devices)
    named = [name for name in names if name in brackets] if brackets else []
    ids = list(tests.matching(IdPattern.parse(function))) if named else []
    return bool(ids) and any(all(name not in each for each in ids) for name in named)


def misspelt_operators(matrix: Matrix) -> Iterator[RuleWarning]:
    """Warn of each operator that a rule names with its namespace, which rules do not see."""
    for rule, clause in own_clauses(matrix.project_rules):
        if isinstance(clause, ParamClause) and name_an_operator([clause]):
            for text in sorted({str(value) for _, value in clause.choices.tokens}):
                if found := _QUALIFIED_OPERATOR.fullmatch(text):
                    problem = f"operator {text!r} matches nothing{did_you_mean(found[1])}"
                    yield RuleWarning.of(rule, problem)


def blind_rules(matrix: Matrix, cells: Iterable[Cell]) -> list[RuleWarning]:
    """Warn of each *blind* rule: one that names a parameter or axis which all its tests lack."""
    watched = [
        (rule, alternative, clauses)
        for rule in matrix.project_rules
        if not rule.builtin
        for alternative, clauses in _keys_wanted_of_tests(rule)
        if clauses
    ]
    by_name = {key: defaultdict[str, list[Cell]](list) for key in ("test", "source")}
    for cell in cells if watched else ():
        by_name["test"][cell.id].append(cell)
        for source in sources_of(cell):
            by_name["source"][source].append(cell)
    tests = {key: SuiteIds(names) for key, names in by_name.items()}
    warnings = []
    for rule, alternative, clauses in watched:
        named = (
            cell
            for key, pattern in _patterns(alternative.clauses)
            # The brackets are ignored, since `cells` may hold only one cell of each test.
            for name in tests[key].matching(IdPattern.parse(function_of(pattern.text)))
            for cell in by_name[key][name]
        )
        missing, names, found = list(clauses), set[str](), False
        for cell in named:
            found = True
            missing = [clause for clause in missing if clause.value_in(cell) is ABSENT]
            if not missing:
                break
            names.update(cell.params)
        for clause in missing if found else ():
            lacking = (clause.name or clause.key).partition(".")[0]
            warnings.append(
                RuleWarning(rule.id, rule.where, _what_is_lacking(clause, names), lacking)
            )
    return list(dict.fromkeys(warnings))


def _keys_wanted_of_tests(rule: Rule) -> Iterator[tuple[Alternative, list[Clause]]]:
    """Yield each alternative that names tests, with the parameters and axes wanted of them."""

    def names_tests(alternative: Alternative) -> bool:
        return bool(_patterns(alternative.clauses))

    def keys(*alternatives: Alternative) -> list[Clause]:
        kinds = (AxisClause, ParamClause)
        of_tests = (each for each in alternatives if not name_an_operator(each.clauses))
        return [c for each in of_tests for c in each.clauses if isinstance(c, kinds)]

    for alternative in filter(names_tests, (*rule.when.alternatives, *rule.unless.alternatives)):
        yield alternative, keys(alternative)
    if all(map(names_tests, rule.when.alternatives)):
        clauses = tuple(c for c in rule.when.clauses() if isinstance(c, IdClause | SourceClause))
        general = (each for each in rule.unless.alternatives if not names_tests(each))
        yield Alternative(clauses, rule.node), keys(*general)


def _what_is_lacking(clause: Clause, params: Collection[str]) -> str:
    if isinstance(clause, CaseClause):
        kind = clause.key.removesuffix("s")
        what = "a case" if clause.name is None else f"a case with the {kind} {clause.name!r}"
        return f"none of the tests that it names has {what}"
    if isinstance(clause, ParamClause):
        advice = did_you_mean(nearest(clause.name, params))
        return f"none of the tests that it names has the parameter {clause.name!r}{advice}"
    advice = f"; write params: {{{clause.key}: ...}}" if clause.key in params else ""
    return f"none of the tests that it names has the axis {clause.key!r}{advice}"
