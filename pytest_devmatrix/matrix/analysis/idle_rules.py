"""Rules that silently do nothing, as the collected tests show them."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from ...core.cell import CONFORMANCE_PREFIX, Cell
from ...core.errors import nearest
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
from ..conditions.patterns import IdPattern
from ..verdicts.matrix import Matrix
from ..verdicts.rules import Rule
from ..verdicts.suite import Label


@dataclass(frozen=True, slots=True)
class RuleWarning:
    rule_id: str
    where: str
    problem: str
    lacking: str | None = None
    """The axis or parameter that the rule names and its tests lack. A test can still supply it, in
    a subtest or in a question such as ``supports(dtype=...)``, and only running it shows that."""
    of_label: bool = False

    def __str__(self) -> str:
        title = "label" if self.of_label else f"rule {self.rule_id!r}"
        return f"{self.where}: {title}: {self.problem}"


def _patterns(clauses: Iterable[Clause]) -> list[tuple[str, IdPattern]]:
    """Each pattern once, with its key: ``test`` or ``source``."""
    naming = (c for c in clauses if isinstance(c, IdClause | SourceClause))
    return list(dict.fromkeys((c.key, pattern) for c in naming for pattern in c.patterns))


def _own_patterns(matrix: Matrix) -> Iterator[tuple[Rule, str, IdPattern]]:
    for rule in (*matrix.project_rules, *matrix.suite.labels):
        if not rule.builtin:
            for key, pattern in _patterns((*rule.when.clauses(), *rule.unless.clauses())):
                yield rule, key, pattern


def _may_be_in(pattern: IdPattern, file: str) -> bool:
    return pattern.may_match_below(f"{file}::")


def names_a_test_in(rule: Rule, files: Collection[str]) -> bool:
    patterns = (pattern for _, pattern in _patterns(rule.when.clauses()))
    return any(_may_be_in(pattern, file) for pattern in patterns for file in files)


def _lacks_its_path(pattern: IdPattern) -> bool:
    """Whether it may be just a file's, class's or function's name, which is no node id."""
    return "/" not in pattern.path and not pattern.text.startswith("*")


def named_files(matrix: Matrix) -> Callable[[str], bool]:
    """A test of whether any pattern could name something in a file, or be meant to."""
    patterns = {pattern for _, _, pattern in _own_patterns(matrix)}
    bare = {pattern.path for pattern in patterns if _lacks_its_path(pattern)}
    any_file = any(not name.endswith(".py") for name in bare)

    @cache
    def is_named(file: str) -> bool:
        meant = any_file or file.rpartition("/")[2] in bare
        return meant or any(_may_be_in(pattern, file) for pattern in patterns)

    return is_named


class _Tests:
    """Ids by file and function, so that a pattern is tried on few of them."""

    def __init__(self, ids: Iterable[str]) -> None:
        self.files: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for node_id in ids:
            function = function_of(node_id)
            self.files[file_of(function)][function].append(node_id)
        self._functions = sorted(name for functions in self.files.values() for name in functions)

    def matching(self, pattern: IdPattern) -> Iterator[str]:
        for function in self._starting_like(pattern.parts[0]):
            ids = self.files[file_of(function)][function]
            if pattern.matches(function):
                yield from ids
            elif pattern.may_match_below(f"{function}["):
                last = pattern.parts[-1] or pattern.parts[-2]
                yield from (each for each in ids if last in each and pattern.matches(each))

    def _starting_like(self, text: str) -> Iterator[str]:
        """The functions whose ids can start with the text."""
        start = function_of(text)
        for at in range(bisect_left(self._functions, start), len(self._functions)):
            if not self._functions[at].startswith(start):
                return
            yield self._functions[at]

    def has(self, pattern: IdPattern) -> bool:
        return next(self.matching(pattern), None) is not None

    def nearest(self, pattern: IdPattern) -> str | None:
        if pattern.path not in self.files:
            return nearest(pattern.path, self.files) if "*" not in pattern.path else None
        functions = self.files[pattern.path]
        function, brackets = split_id(pattern.text)
        known = functions[function][:500] if brackets and function in functions else functions
        names = (each.partition("::")[2] for each in known)
        guess = nearest(pattern.text.partition("::")[2], names)
        return guess and f"{pattern.path}::{guess}"

    def with_path(self, pattern: IdPattern) -> str | None:
        """The pattern that was probably meant, if this one lacks the start of its id."""
        if _lacks_its_path(pattern) and not self.has(pattern):
            for prefix in ("*/", "*::"):
                if self.has(IdPattern.parse(prefix + pattern.text)):
                    return prefix + pattern.text
        return None


def unmatched_tests(
    matrix: Matrix, ids: Iterable[str], whole_files: Collection[str], sources: Iterable[str] = ()
) -> list[RuleWarning]:
    """A warning for each pattern that names a file collected whole but matches nothing in it.

    A path with a wildcard names no file for certain: it may mean one that was not collected.
    """
    patterns = list(_own_patterns(matrix))
    given = {"test": ids, "source": sources}
    tests = {key: _Tests(given[key]) for key in {key for _, key, _ in patterns}}
    return [
        _unmatched(rule, key, pattern, tests[key])
        for rule, key, pattern in patterns
        if (pattern.path in whole_files or tests[key].with_path(pattern))
        and not tests[key].has(pattern)
        and not _cell_is_elsewhere(pattern, tests[key], matrix)
    ]


def absent_tests(
    matrix: Matrix, ids: Iterable[str], unseen_files: Collection[str], sources: Iterable[str] = ()
) -> list[RuleWarning]:
    """A finding for each ``test`` or ``source`` that matches nothing in a whole suite.

    `unseen_files` skipped themselves or could not be imported, so they may hold anything.
    """
    tests = {"test": _Tests(ids), "source": _Tests(sources)}
    ran_conformance = any(file.startswith(CONFORMANCE_PREFIX) for file in tests["test"].files)
    return [
        _unmatched(rule, key, pattern, tests[key])
        for rule, key, pattern in _own_patterns(matrix)
        if (ran_conformance or not pattern.text.startswith(CONFORMANCE_PREFIX.rstrip("/")))
        and not any(_may_be_in(pattern, file) for file in unseen_files)
        and not tests[key].has(pattern)
        and not _cell_is_elsewhere(pattern, tests[key], matrix)
    ]


def _unmatched(rule: Rule, key: str, pattern: IdPattern, tests: _Tests) -> RuleWarning:
    guess = tests.with_path(pattern) or tests.nearest(pattern)
    advice = "" if guess is None else f"; did you mean {guess!r}?"
    problem = f"{key} {pattern.text!r} matches nothing{advice}"
    return RuleWarning(rule.id, rule.where, problem, of_label=isinstance(rule, Label))


def _cell_is_elsewhere(pattern: IdPattern, tests: _Tests, matrix: Matrix) -> bool:
    """Whether the pattern names a real function's cells on a device that this run does not have."""
    function, brackets = split_id(pattern.text)
    ids = list(tests.matching(IdPattern.parse(function))) if brackets else []
    names = (f"{backend}-{platform}" for backend, platform in matrix.vocabulary.devices)
    return bool(ids) and any(
        name in brackets and not any(name in each for each in ids) for name in names
    )


def blind_rules(matrix: Matrix, cells: Iterable[Cell]) -> list[RuleWarning]:
    """A warning for each rule whose tests all lack a parameter or axis that it names."""
    watched = [
        (rule, alternative, clauses)
        for rule in matrix.project_rules
        if not rule.builtin
        for alternative, clauses in _named_keys(rule)
        if clauses
    ]
    by_name = {key: defaultdict[str, list[Cell]](list) for key in ("test", "source")}
    for cell in cells if watched else ():
        by_name["test"][cell.id].append(cell)
        for source in sources_of(cell):
            by_name["source"][source].append(cell)
    tests = {key: _Tests(names) for key, names in by_name.items()}
    warnings = []
    for rule, alternative, clauses in watched:
        named = (
            cell
            for key, pattern in _patterns(alternative.clauses)
            # By function, since `cells` may hold only one of each test.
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
            warnings.append(RuleWarning(rule.id, rule.where, _blindness(clause, names), lacking))
    return list(dict.fromkeys(warnings))


def _named_keys(rule: Rule) -> Iterator[tuple[Alternative, list[Clause]]]:
    """Each alternative that names tests, with the parameters and axes that they should have."""

    def names_tests(alternative: Alternative) -> bool:
        return bool(_patterns(alternative.clauses))

    def keys(*alternatives: Alternative) -> list[Clause]:
        kinds = (AxisClause, ParamClause)
        return [c for each in alternatives for c in each.clauses if isinstance(c, kinds)]

    for alternative in filter(names_tests, (*rule.when.alternatives, *rule.unless.alternatives)):
        yield alternative, keys(alternative)
    if all(map(names_tests, rule.when.alternatives)):
        clauses = tuple(c for c in rule.when.clauses() if isinstance(c, IdClause | SourceClause))
        general = (each for each in rule.unless.alternatives if not names_tests(each))
        yield Alternative(clauses, rule.node), keys(*general)


def _blindness(clause: Clause, params: Collection[str]) -> str:
    if isinstance(clause, CaseClause):
        kind = clause.key.removesuffix("s")
        what = "a case" if clause.name is None else f"a case with the {kind} {clause.name!r}"
        return f"none of the tests that it names has {what}"
    if isinstance(clause, ParamClause):
        guess = nearest(clause.name, params)
        advice = "" if guess is None else f"; did you mean {guess!r}?"
        return f"none of the tests that it names has the parameter {clause.name!r}{advice}"
    advice = f"; write params: {{{clause.key}: ...}}" if clause.key in params else ""
    return f"none of the tests that it names has the axis {clause.key!r}{advice}"
