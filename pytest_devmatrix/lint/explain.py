"""Saying why a test gets its verdict."""

from __future__ import annotations

import os
import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ..core.arithmetic import spelled
from ..core.cell import DRAWN, Cell
from ..core.errors import BadInputError, did_you_mean, nearest
from ..core.facts import shown_facts
from ..core.node_ids import function_of, split_id
from ..core.progress import with_progress
from ..core.secrets import mask
from ..core.status import Status
from ..matrix import Clause, Matrix, Rule, Verdict
from ..matrix.conditions.clauses import (
    ABSENT,
    NEVER,
    Condition,
    DeviceClause,
    IdClause,
    ListClause,
    SourceClause,
)
from ..matrix.conditions.patterns import IdPattern
from ..matrix.verdicts.index import Index
from ..plugin.commands import collect, open_project
from ..plugin.config.ids import top_level

_MAX_IDS = 12
_MAX_MISSES = 30
_MAX_VALUES = 6

_EFFECTS = {
    Status.SUPPORTED: "runs, and must pass",
    Status.BROKEN: "runs; a failure is expected, in at least one such cell of the test",
    Status.FLAKY: "runs; a failure is expected, and a pass is fine",
    Status.SKIP: "skipped on purpose",
    Status.UNSUPPORTED: "skipped; the device does not have this",
    Status.CRASHES: "skipped; it would kill or hang the process",
}


def find_cells(
    node_id: str, sources: Sequence[str], pytest_args: Sequence[str], profile: str | None
) -> tuple[Matrix, list[Cell]]:
    """Return the project's matrix, and the cells that a node id names or is the source of."""
    with open_project(sources, pytest_args) as project:
        matrix, root = project.matrix, project.root
        if profile is not None:
            project.assume(profile)
        portable, target = _locate(node_id, root, bool(pytest_args))
    cells = collect(sources, [f"--rootdir={root}", *pytest_args, *target], profile)
    pattern = IdPattern.parse(portable)
    found = [cell for cell in cells if cell.id == portable]
    found = found or [cell for cell in cells if pattern.matches(cell.id)]
    found = found or [cell for cell in cells if any(map(pattern.matches, cell.sources))]
    if not found:
        raise BadInputError(f"no test has the id {node_id!r}{_advice(portable, cells, matrix)}")
    return matrix, list({cell.id: cell for cell in found}.values())


def _locate(node_id: str, root: Path, has_arguments: bool) -> tuple[str, list[str]]:
    """Return the id as rules see it, and the arguments that make pytest collect it."""
    written, separator, rest = node_id.partition("::")
    if not written.strip():
        raise BadInputError(f"{node_id!r} is not a node id, such as tests/test_x.py::test_y")
    for folder in (Path.cwd(), root):
        if os.path.lexists(path := Path(os.path.normpath(folder / written))):
            inside = path.relative_to(root).as_posix() if path.is_relative_to(root) else written
            return inside + separator + rest, [str(path)]
    module = written.removesuffix(".py").strip("/").replace("/", ".")
    package, _, inside = written.partition("/")
    if package.isidentifier() and any((each / inside).exists() for each in top_level(package)):
        return node_id, ["--pyargs", module]
    if "*" in written or has_arguments:
        return node_id, []
    raise BadInputError(f"{written}: no such file or folder, here or in an installed package")


def _advice(node_id: str, cells: Sequence[Cell], matrix: Matrix) -> str:
    function, brackets = split_id(node_id)
    here = {cell.device.name for cell in cells}
    for profile in matrix.profiles.values():
        if profile.device in brackets and profile.device not in here:
            fitting = [p.name for p in matrix.profiles.values() if p.device == profile.device]
            return f"; {profile.device} is not here, so add --profile {' or '.join(fitting)}"
    if f"{DRAWN}-" in brackets and any(cell.values for cell in cells):
        return "; for a drawn case, end with the search's flags: -- --dm-search N --dm-seed S"
    siblings = [cell.id for cell in cells if function_of(cell.id) == function]
    candidates = siblings or {function_of(cell.id) for cell in cells}
    return did_you_mean(nearest(node_id if siblings else function, candidates))


def explain(matrix: Matrix, cells: Sequence[Cell]) -> str:
    """Return a paragraph for each group of cells that share a verdict."""
    groups: dict[object, list[Cell]] = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: cell.id):
        verdict = matrix.verdict(cell)
        groups[verdict.rules, verdict.lacks].append(cell)
    near_misses = cache(partial(_NearMisses, matrix))
    tracked = with_progress(list(groups.values()), "explaining")
    paragraphs = ["\n".join(_paragraph(matrix, group, near_misses)) for group in tracked]
    return mask("\n\n".join(paragraphs))


def _paragraph(
    matrix: Matrix, cells: list[Cell], near_misses: Callable[[bool], _NearMisses]
) -> Iterator[str]:
    verdict = matrix.verdict(cells[0])
    yield _first_lines([cell.id for cell in cells], "\n")
    may_pass = verdict.status is Status.BROKEN and all(cell.may_pass for cell in cells)
    yield f"  verdict: {verdict.status} ({_EFFECTS[Status.FLAKY if may_pass else verdict.status]})"
    if verdict.lacks:
        yield f"  because: {verdict.lacks}"
    if cells[0].unfit is not None:
        return
    if verdict.factor != 1:
        yield f"  bounds:  times {verdict.factor:g}"
    if verdict.arithmetic:
        yield f"  {spelled(verdict.arithmetic)}"
    if len(cells) == 1:
        yield from _what_rules_see(cells[0], verdict)
    yield from _labels_and_support(matrix, cells)
    yield "  matching rules:" if verdict.rules else "  no rule matches"
    for rule in verdict.rules:
        yield from _matching(rule, cells)
    yield from near_misses(cells[0].in_conformance_suite).lines(cells, verdict)


def _what_rules_see(cell: Cell, verdict: Verdict) -> Iterator[str]:
    params = {k: v for k, v in cell.params.items() if k not in cell.axes and k != "device"}
    lines = {
        "device": f"{cell.device.name} {shown_facts(cell.device.facts)}".rstrip(),
        "source": ", ".join(cell.sources),
        "axes": " ".join(_pairs(cell.axes.items())),
        "needs": ", ".join(sorted(verdict.needs)),
        "params": " ".join(_pairs(params.items())),
        "sizes": " ".join(_pairs(cell.sizes.items())),
        "options": " ".join(_pairs(cell.options.items())),
        "values": cell.values,
    }
    yield from (f"  {name + ':':<8} {text}" for name, text in lines.items() if text)


def _labels_and_support(matrix: Matrix, cells: list[Cell]) -> Iterator[str]:
    unmarked = [cell for cell in cells if not cell.marked]
    for label in matrix.suite.labels:
        if any(map(label.matches, unmarked)):
            needs = (f"needs {name}" for name in sorted(label.needs))
            yield f"  label:   {', '.join([*_pairs(label.axes.items()), *needs])} ({label.where})"
    if matrix.supported:
        outside = {cell.device.name for cell in cells if not matrix.supported.holds(cell)}
        yield from (f"  note:    {name} is outside 'supported'" for name in sorted(outside))


def _pairs(items: Iterable[tuple[str, object]]) -> list[str]:
    return [f"{name}={_shown(value)}" for name, value in items]


def _shown(value: object) -> str:
    if isinstance(value, frozenset):
        return ", ".join(sorted(map(str, value))) or "none"
    return value if isinstance(value, str) and value else " ".join(reprlib.repr(value).split())


def _matching(rule: Rule, cells: list[Cell]) -> Iterator[str]:
    factor = rule.tolerance_factor and f"tolerance_factor {rule.tolerance_factor:g}"
    arithmetic = rule.arithmetic and spelled(rule.arithmetic)
    effects = ", ".join(str(effect) for effect in (rule.status, factor, arithmetic) if effect)
    yield f"    {rule.id} ({rule.where}): {effects}"
    details = {
        "reason": rule.reason,
        "when": rule.when,
        "listed": _first_lines(rule.when.lines_for(cells), "\n" + 14 * " "),
        "unless": rule.unless,
        "raises": ", ".join(rule.raises),
        "match": rule.match and rule.match.pattern,
        "expires": rule.expires,
        "link": rule.link,
        "seen": rule.seen,
    }
    yield from (f"      {key}: {value}" for key, value in details.items() if value)


def _first_lines(lines: list[str], separator: str) -> str:
    more = [f"... and {len(lines) - _MAX_IDS:,} more"] if len(lines) > _MAX_IDS else []
    return separator.join([*lines[:_MAX_IDS], *more])


class _NearMisses:
    """Finds the rules that miss a cell by one key, or by their ``unless``, or are not in force.

    An index of looser rules finds them all at once, since a file may have many thousands of cells.
    """

    def __init__(self, matrix: Matrix, in_suite: bool) -> None:
        self._matrix = matrix
        self._in_force = set(matrix.rules if in_suite else matrix.project_rules)
        self._index = Index([each for rule in matrix.rules for each in self._loosened(rule)], ())
        ranked = sorted(matrix.rules, key=lambda rule: (-_most_keys(rule), rule.id))
        self._ranked = {rule.id: rule for rule in ranked}

    def _loosened(self, rule: Rule) -> Iterator[Rule]:
        if rule not in self._in_force:
            yield rule
            return
        with_a_key_less = (
            replace(each, clauses=tuple(clause for clause in each.clauses if clause is not left))
            for each in rule.when.alternatives
            for left in each.clauses
        )
        yield replace(rule, when=Condition(tuple(with_a_key_less)))
        if rule.unless:
            yield replace(rule, unless=NEVER)

    def lines(self, cells: list[Cell], verdict: Verdict) -> Iterator[str]:
        """The most specific rules come first."""
        cells = [self._matrix.resolve(cell) for cell in cells]
        found = {self._index.verdict(cell, None).rules for cell in cells}
        ids = {rule.id for rules in found for rule in rules} - {rule.id for rule in verdict.rules}
        misses = [rule for rule_id, rule in self._ranked.items() if rule_id in ids]
        if misses:
            yield "  missed by one key:"
        for rule in misses[:_MAX_MISSES]:
            why = _why_not(rule, cells) if rule in self._in_force else self._not_in_force(rule)
            yield f"    {rule.id} ({rule.where}): {why}"
        if len(misses) > _MAX_MISSES:
            yield f"    ... and {len(misses) - _MAX_MISSES} more"

    def _not_in_force(self, rule: Rule) -> str:
        if any(rule.path == path for _, path in self._matrix.backend_files):
            return "it would match, but a backend's rules apply only to the built-in suite"
        return f"it would match, but the matrix does not include builtin:{rule.path.stem}"


def _most_keys(rule: Rule) -> int:
    return max(len(alternative.clauses) for alternative in rule.when.alternatives)


def _why_not(rule: Rule, cells: list[Cell]) -> str:
    """Say why the rule misses those cells that it misses by a single key or by its ``unless``."""
    failing: dict[Clause, dict[str, None]] = defaultdict(dict)
    for cell in cells:
        exception = next((each for each in rule.unless.alternatives if each.holds(cell)), None)
        if exception is not None:
            if rule.when.holds(cell):
                lines = "".join(f" ({line})" for line in rule.unless.lines_for([cell]))
                return f"'when' holds, but so does unless: {exception}{lines}"
            continue
        for alternative in rule.when.alternatives:
            if len(missed := alternative.misses(cell)) == 1:
                failing[missed[0]][_value_that_misses(missed[0], cell)] = None
    reasons = (
        f"it wants {_briefly(clause)}, but {_instead(clause, list(values))}"
        for clause, values in failing.items()
    )
    return "; ".join(reasons)


def _value_that_misses(clause: Clause, cell: Cell) -> str:
    """Return the cell's value, or for a list the place of a line that is for other platforms."""
    if isinstance(clause, ListClause):
        return next((each.where(e) for each in clause.lists for e in each.naming(cell.id)), "")
    return "" if (value := clause.value_in(cell)) is ABSENT else _shown(value)


def _briefly(clause: Clause) -> str:
    if isinstance(clause, IdClause | SourceClause) and len(clause.patterns) > _MAX_VALUES:
        return f"one of the {len(clause.patterns)} tests of its {clause.key!r}"
    return str(clause)


def _instead(clause: Clause, values: list[str]) -> str:
    """Say what the cells have in place of what the clause wants. An empty value is a lack."""
    if isinstance(clause, IdClause | SourceClause):
        return "this is another test"
    if isinstance(clause, ListClause):
        place = max(values)
        return f"{place} is for other platforms" if place else "no line there names this test"
    if not any(values):
        if clause.key in ("env", "packages"):
            return "it is not set" if clause.key == "env" else "it is not installed"
        owner = "the device" if isinstance(clause, DeviceClause) else "the cell"
        return f"{owner} has no {clause.name or clause.key}"
    if clause.key == "env":
        # A variable may hold a secret, and this text ends up in logs.
        return "it is set to something else"
    verb = {"needs": "the cell needs", "marker": "its markers are"}.get(clause.key, "it is")
    return f"{verb} {' or '.join(list(filter(None, values))[:_MAX_VALUES])}"
