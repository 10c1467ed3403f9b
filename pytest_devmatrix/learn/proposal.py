"""Writing the matrix that ``devmatrix learn`` prints: its rules, and notes on what got none."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.arithmetic import shortest
from ..core.cell import Cell
from ..core.error_kinds import error_text
from ..core.grouping import grouped
from ..core.one_line import one_line
from ..core.operators import OPERATOR
from ..core.plurals import counted
from ..core.progress import with_progress
from ..core.recorded_cells import kernel_of
from ..core.secrets import mask
from ..core.status import Status
from ..matrix import Matrix, Verdict, loads
from ..matrix.verdicts.bit_sets import bits, mask_of
from ..matrix.writing.cover import Cover, Piece
from ..matrix.writing.rule_text import comment, matrix_file, rule_lines, unused_id
from ..matrix.writing.terms import Terms
from ..matrix.writing.yaml_text import as_pattern, one_or_list
from ..results import Run
from ..results.proof import Evidence
from .arithmetic import declarations
from .causes import by_cause, subject_of
from .definitions import Definitions
from .operators import operator_rules, wrong_operators
from .partial_runs import partial_devices, paths_around
from .reasons import reason_for
from .sorted_cells import Failed, SortedCells, sort_cells

# Rules are written from the strongest status down. A rule may also cover failures of a stronger
# status, since the stronger rule wins there, but never those of a weaker one.
_STATUSES = (Status.CRASHES, Status.UNSUPPORTED, Status.FLAKY, Status.BROKEN)
_HEADING = "Proposed by 'devmatrix learn'. Read each rule before you accept it."
_COARSER = "the kernel is right for this arithmetic, but not always for the default"
_LONGEST_ID = 60


@dataclass(frozen=True, slots=True)
class Proposal:
    text: str
    """The proposed matrix, as YAML."""
    rules: int
    covered: int
    """How many failed cells the rules cover."""
    set_apart: int
    """How many failed cells got no rule, and are left for a person to look at."""
    notes: tuple[str, ...]
    """What the user should know besides the rules."""


@dataclass(slots=True)
class _DraftRule:
    effect: Status | frozenset[str]
    """A status, or the arithmetic to declare."""
    when: list[dict[str, Any]]
    failed: list[Failed]
    unless: list[dict[str, Any]]
    id: str = ""
    operator: str | None = None
    """The operator that it is about, if it is not about tests."""
    shared: list[Failed] = field(default_factory=list)
    """The failed cells that it also matches, and that another rule was written for."""


def propose(
    evidence: Evidence, project: Matrix, reason: str | None = None, *, whole: bool = False
) -> Proposal:
    """Write rules for the failed cells. With `whole`, the runs count as the whole suite."""
    runs, reason = evidence.runs, reason and mask(reason)
    cells, wrong = sort_cells(runs, project), list(wrong_operators(runs))
    devices = {each.cell.device for each in cells.failed}
    # The rules for operators are the same, however little of the suite ran.
    is_general = whole or (wrong and not devices)
    partial = {} if is_general else partial_devices(evidence, {device.name for device in devices})
    definitions = Definitions(project, devices.union(each.cell.device for each in wrong))
    incomplete = {cell.id for run in runs for cell in run.cells if cell.unrecorded}
    drafts = list(_drafts(cells, definitions.matrix, partial, incomplete))
    taken = {*definitions.rule_ids, *(rule.id for run in runs for rule in run.header.rules)}
    of_operators = [
        _DraftRule(effect, [when], failed, [], operator=when["params"][OPERATOR])
        for effect, when, failed in operator_rules(wrong)
    ]
    for draft in (*of_operators, *drafts):
        draft.id = _new_id(draft, taken)
        taken.add(draft.id)
        if not whole:
            _keep_to_the_paths(draft, runs)

    def loaded() -> Matrix:
        text = _text(drafts, definitions, reason, ())
        learnt = loads(text, backends=project.vocabulary.registered, ops=project.added_ops)
        return learnt.without(rule.id for rule in learnt.rules if rule.builtin)

    matrix = loaded()
    if _except_the_protected(drafts, matrix, cells):
        matrix = loaded()
    verdicts = [matrix.verdict(each.cell) for each in cells.failed]
    useful = {rule.id for verdict in verdicts for rule in verdict.rules}
    drafts = [draft for draft in drafts if draft.id in useful]
    _note_the_shared(drafts, zip(cells.failed, verdicts, strict=True))
    missed = [e.cell.id for e, v in zip(cells.failed, verdicts, strict=True) if not v.rules]
    notes = (
        *_notes_on_partial_runs(partial),
        *_notes_on_set_apart(cells.set_apart),
        *cells.notes,
        *(f"no condition tells {one_line(each)} from a cell that passed" for each in missed),
    )
    drafts = [*of_operators, *drafts]
    text = _text(drafts, definitions, reason, notes)
    set_apart = sum(map(len, cells.set_apart.values()))
    only_by_operators = {each.cell.id for each in wrong} - {each.cell.id for each in cells.failed}
    covered = len(cells.failed) - len(missed) + len(only_by_operators)
    return Proposal(text, len(drafts), covered, set_apart, notes)


def _keep_to_the_paths(draft: _DraftRule, runs: Sequence[Run]) -> None:
    """Limit a rule that skips to the paths that ran, or a dtype alone would skip other tests."""
    if isinstance(draft.effect, Status) and draft.effect.skips:
        paths = paths_around((each.cell for each in draft.failed), runs)
        for when in draft.when if paths else ():
            if when.keys().isdisjoint(("test", "source", "op", "needs")):
                when["test"] = one_or_list(paths)


def _note_the_shared(
    drafts: Sequence[_DraftRule], verdicts: Iterable[tuple[Failed, Verdict]]
) -> None:
    by_id = {draft.id: (draft, set(map(id, draft.failed))) for draft in drafts}
    for failed, verdict in verdicts:
        for draft, own in (by_id[rule.id] for rule in verdict.rules):
            if id(failed) not in own:
                draft.shared.append(failed)


def _notes_on_partial_runs(partial: Mapping[str, str]) -> Iterator[str]:
    for device, why in partial.items():
        yield (
            f"the run on {device} is partial ({one_line(why)}), so its rules name only the cells "
            "that were seen to fail. For general rules, give the results of the whole suite, or "
            "pass --whole if these are"
        )


def _notes_on_set_apart(failures: Mapping[str, list[str]]) -> Iterator[str]:
    for why, ids in failures.items():
        more = f" and {len(ids) - 1:,} more" if len(ids) > 1 else ""
        yield f"no rule for {one_line(min(ids), 300)}{more}, since {why}"


def _drafts(
    cells: SortedCells, matrix: Matrix, partial: Collection[str], incomplete_ids: Collection[str]
) -> Iterator[_DraftRule]:
    """Yield the rules for each effect. On a `partial` device they name each cell by its id."""
    failed = cells.failed
    if not failed:
        return
    terms = Terms([each.cell for each in failed], cells.protected, matrix)
    cover = Cover(terms, with_unless=True)
    avoid = (1 << len(terms.cells)) - 1
    incomplete = mask_of(row for row, each in enumerate(failed) if each.cell.id in incomplete_ids)
    declared = declarations(failed)
    effects = [declared.get(row, each.status) for row, each in enumerate(failed)]
    kinds = [(subject_of(each, terms), each.cell.device.name in partial) for each in failed]
    order: list[Status | frozenset[str]] = [*_STATUSES]
    order += sorted(set(declared.values()), key=sorted)
    for effect in order:
        own = [row for row in range(len(failed)) if effects[row] == effect]
        groups = grouped(own, kinds.__getitem__)
        for (subject, by_id), rows in with_progress(list(groups.items()), "finding rules"):
            causes = [rows] if subject else by_cause(failed, rows)
            masks = list(map(mask_of, causes))
            if not isinstance(effect, Status):
                # A declaration is for whole kernels, and must loosen no other kernel's bound.
                is_same = _of_the_same_kernel([failed[row] for row in rows], cells)
                avoid = mask_of(row for row, cell in enumerate(terms.cells) if not is_same(cell))
            pieces = cover.find(
                masks, avoid & ~mask_of(rows), within=subject, by_id=by_id, incomplete=incomplete
            )
            yield from _drafts_by_cause(pieces, causes, effect, failed)
        avoid &= ~mask_of(own)


def _of_the_same_kernel(failed: Iterable[Failed], cells: SortedCells) -> Callable[[Cell], bool]:
    """Return a test for the cells of these failures' kernels that passed or failed unexcused."""
    kernels = {kernel_of(each.cell) for each in failed}
    ran = cells.passed | {(each.cell.id, each.cell.device) for each in cells.failed}
    return lambda cell: (cell.id, cell.device) in ran and kernel_of(cell) in kernels


def _drafts_by_cause(
    pieces: Sequence[Piece],
    causes: Sequence[list[int]],
    effect: Status | frozenset[str],
    failed: Sequence[Failed],
) -> Iterator[_DraftRule]:
    cause_of = {row: number for number, rows in enumerate(causes) for row in rows}
    together: dict[object, list[Piece]] = defaultdict(list)
    for piece in pieces:
        cause = Counter(map(cause_of.get, bits(piece.cells))).most_common(1)[0][0]
        # An `unless` applies to a whole rule, so a piece that needs one cannot share a rule.
        together[(cause, str(piece.unless)) if piece.exact else id(piece)].append(piece)
    for joined in together.values():
        covered = sorted({row for piece in joined for row in bits(piece.cells)})
        when, unless = [piece.when for piece in joined], joined[0].unless
        yield _DraftRule(effect, when, [failed[n] for n in covered], [unless] if unless else [])


def _except_the_protected(drafts: Sequence[_DraftRule], matrix: Matrix, cells: SortedCells) -> bool:
    """Add an ``unless`` where a rule covers a protected cell, as when a cell's id holds a ``*``."""
    wrong: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    declaring = (draft for draft in drafts if not isinstance(draft.effect, Status))
    may_cover = {draft.id: _of_the_same_kernel(draft.failed, cells) for draft in declaring}
    for cell in cells.protected if drafts else ():
        for rule in matrix.verdict(cell).rules:
            if rule.status or not may_cover[rule.id](cell):
                wrong[rule.id][cell.device.name].append(as_pattern(cell.id))
    for draft in drafts:
        draft.unless += [{"device": d, "test": ids} for d, ids in wrong.get(draft.id, {}).items()]
    return bool(wrong)


def _new_id(draft: _DraftRule, taken: set[str]) -> str:
    words = []
    for key, value in draft.when[0].items():
        values = value if isinstance(value, list) else [value]
        if key in ("test", "source"):
            name = values[0].partition("[")[0].replace("::", "/").rpartition("/")[2]
            words.append(name.removeprefix("test_").removesuffix(".py"))
        elif isinstance(values[0], str):
            words.append(values[0])
    if draft.operator is not None:
        words[1:] = [draft.operator]
    stem = re.sub(r"[^a-z0-9]+", "-", "-".join(words).lower())[:_LONGEST_ID].strip("-")
    effect = draft.effect if isinstance(draft.effect, Status) else "-".join(shortest(draft.effect))
    return unused_id(f"{stem}-{effect}", taken)


def _text(
    drafts: Sequence[_DraftRule], definitions: Definitions, reason: str | None, notes: Sequence[str]
) -> str:
    conditions = [each for draft in drafts for each in (*draft.when, *draft.unless)]
    comments = [_HEADING, *(f"Note: {note}" for note in notes)]
    rules = [_rule(draft, reason) for draft in drafts]
    return matrix_file(comments, [*definitions.lines(conditions), ""], rules)


def _rule(draft: _DraftRule, reason: str | None) -> list[str]:
    """Return a rule's lines, under comments that give an example and the commonest errors."""
    errors = [
        text for text, _ in Counter(error_text(e.failure) for e in draft.failed).most_common()
    ]
    entries: dict[str, object] = {"id": draft.id, "when": draft.when, "unless": draft.unless}
    if isinstance(draft.effect, Status):
        entries["status"] = draft.effect.value
        types = sorted({each.failure.type or "" for each in draft.failed})
        if draft.effect.expects_failure and all(name.isidentifier() for name in types):
            entries["raises"] = one_or_list(types)
        reason = reason or (draft.operator and f"{draft.operator} gives wrong results")
        reason = reason or reason_for(errors, {error_text(each.failure) for each in draft.shared})
    else:
        entries["arithmetic"] = one_or_list(shortest(draft.effect))
        reason = reason or _COARSER

    example = next(each.cell.id for each in draft.failed if error_text(each.failure) == errors[0])
    count = len({(each.cell.id, each.cell.device) for each in draft.failed})
    comments = [f"{counted(count, 'failed cell')}, such as {one_line(example, 300)}"]
    comments += [f"also {e}" if at else e for at, e in enumerate(errors[:3]) if e not in reason]
    return [*(f"  {comment(each)}" for each in comments), *rule_lines(entries | {"reason": reason})]
