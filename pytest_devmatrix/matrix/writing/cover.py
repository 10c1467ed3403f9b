"""Finding few, general conditions that hold for some cells and for none of some others.

The method is sequential covering. Take a wanted cell that is not yet covered, the *seed*. Among
the terms that hold for it (see `terms`), find the combination that covers the most wanted cells and
is *clean*: it holds for no cell that must be avoided. Add further values to its keys while it stays
clean, and repeat. A seed for which nothing general is found is named alone: by its id,
or, if that id is only a position among the test's cases, by its source and its parameters.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.cell import Cell
from ...core.dtypes import DTYPES, GROUPS
from .. import Matrix
from ..verdicts.bit_sets import bits, union
from .rule_text import put
from .search import Draft, Search, draft_of, first_row, is_length
from .terms import (
    DEVICE,
    DTYPE,
    NEEDS,
    OP,
    SOURCE,
    TEST,
    Key,
    Term,
    Terms,
    has_positional_id,
    stable_ids,
)
from .yaml_text import as_pattern, one_or_list

# Scattered failures have nothing in common. So after some fruitless searches each further one is
# cut short, and after many more none is made.
_HURRY_AFTER, _GIVE_UP_AFTER = 60, 400
_SHORTEST_RANGE = _LONG_LIST = 4
_ORDER = ("device", "version", "arch", "test", "source", "op", "needs")
_FALLBACKS = ("test", "source", "params", "marker")
"""These keys describe the tests and not the kernel, so they are used only where others fail."""


@dataclass(frozen=True, slots=True)
class Piece:
    """One condition that was found."""

    when: dict[str, Any]
    cells: int
    """A mask of the wanted cells that it holds for and that no larger piece covers."""
    exact: bool = True
    """False if it also holds for a cell to be avoided, because no term tells the two apart."""
    unless: dict[str, Any] | None = None


class Cover(Search[Terms]):
    """Finds conditions. Only under `with_unless` may a piece have an exception."""

    def __init__(self, terms: Terms, *, with_unless: bool = False) -> None:
        super().__init__(terms)
        self._with_unless, self._fruitless = with_unless, 0
        self._subject: Term | None = None

    @property
    def _steps(self) -> int:
        return super()._steps if self._fruitless < _HURRY_AFTER else 2

    def find(
        self,
        causes: Sequence[int],
        avoid: int,
        *,
        within: Term | None = None,
        by_id: bool = False,
        incomplete: int = 0,
    ) -> list[Piece]:
        """Cover the cells of `causes`, a mask for each. A list of values never mixes two causes.

        Every condition includes the term `within`. With `by_id`, every cell is named alone. Some
        parameters of the `incomplete` cells are not known, so only an id can single one out.
        """
        self._avoid = avoid if within is None else avoid & self._terms.mask(within)
        self._subject = within
        wanted = left = union(causes)
        drafts: list[Draft] = []
        loose: list[Piece] = []
        excepted: list[Piece] = []
        for cause in sorted(causes, key=int.bit_count, reverse=True):
            general: list[Draft] = []
            named: dict[tuple[Term, ...], list[Term]] = {}
            while todo := cause & left:
                seed = first_row(todo)
                draft = None if by_id else self._general(seed, left, todo)
                if draft is not None and (piece := self._with_exception(draft, seed, left, todo)):
                    excepted.append(piece)
                    left, wanted = left & ~piece.cells, wanted & ~piece.cells
                    continue
                if draft is not None:
                    general.append(draft)
                    left &= ~self._matching(draft, left)
                    continue
                self._fruitless += not by_id
                left &= ~(1 << seed)
                if not (by_id and incomplete & (1 << seed)) and (draft := self._by_params(seed)):
                    loose.append(Piece(_data(draft), 1 << seed))
                    wanted &= ~(1 << seed)
                    continue
                test = Term.of(TEST, as_pattern(self._terms.cells[seed].id))
                if not self._terms.mask(test) & (1 << seed):
                    test = Term.of(TEST, test.value + "*")
                if (rest := self._terms_beside_id(test, seed)) is None:
                    device = Term.of(DEVICE, self._terms.cells[seed].device.name)
                    loose.append(Piece(_data({DEVICE: [device], TEST: [test]}), 1 << seed, False))
                else:
                    named.setdefault(rest, []).append(test)
            drafts += self._without_overlap(general, cause, wanted)
            drafts += [{**draft_of(rest), TEST: tests} for rest, tests in named.items()]
        return [*self._pieces(drafts, wanted), *excepted, *loose]

    def _by_params(self, seed: int) -> Draft | None:
        """Name a cell by its source and all its parameters, if its id is only a position."""
        if not has_positional_id(self._terms.cells[seed]):
            return None
        options = self._terms.of(seed)
        where = SOURCE if SOURCE in options else TEST
        terms = [
            each[0]
            for key, each in options.items()
            if key in (DEVICE, where)
            or key[0] in self._terms.cells[seed].axes
            or key[0] == "params"
            if not is_length(each[0])
        ]
        return draft_of(terms) if where in options and self._is_clean(terms) else None

    def _terms_beside_id(self, test: Term, seed: int) -> tuple[Term, ...] | None:
        """Return the terms that must go with a cell's id, since other devices may share it."""
        device = Term.of(DEVICE, self._terms.cells[seed].device.name)
        if self._is_clean([test, device]):
            return (device,)
        terms = self._narrowest({**self._terms.of(seed), TEST: [test]})
        return terms and tuple(term for term in self._pruned(terms, keep=test) if term != test)

    def _general(self, seed: int, left: int, cause: int) -> Draft | None:
        """Find a general draft. One without `_FALLBACKS` wins if it covers over half as much."""
        if self._fruitless > _GIVE_UP_AFTER:
            return None
        options = self._terms.of(seed)
        found = (self.widest(each, left, cause) for each in (_preferred(options), options))
        drafts = list(filter(None, found))
        if not drafts:
            return None
        gains = [self._matching(draft, left).bit_count() for draft in drafts]
        draft = drafts[0] if 2 * gains[0] > gains[-1] else drafts[-1]
        is_long = max(gains) == 1 and sum(key[0] == "params" for key in draft) > 1
        if is_long and not has_positional_id(self._terms.cells[seed]):
            return None
        self._fruitless += max(gains) <= 2
        return draft

    def _with_exception(self, draft: Draft, seed: int, left: int, cause: int) -> Piece | None:
        """Try a general condition with a short exception in place of a long list of parameters."""
        key = max(draft, key=lambda each: len(draft[each]) if each[0] == "params" else 0)
        if not self._with_unless or key[0] != "params" or len(draft[key]) < _LONG_LIST:
            return None
        options = _preferred(self._terms.of(seed))
        alike = {each: terms[:1] for each, terms in options.items() if each != NEEDS}
        in_the_way = self._matching(alike, self._avoid)
        for exception in self._exceptions(in_the_way, key, len(draft[key]) // 2):
            others = ~self._mask(exception)
            lenient = Cover(self._terms)
            lenient._avoid, lenient._subject = self._avoid & others, self._subject
            if others & (1 << seed) and (
                wide := lenient.widest(options, left & others, cause & others)
            ):
                (piece,) = lenient._pieces([wide], left & others)
                if piece.cells.bit_count() >= _LONG_LIST:
                    return replace(piece, unless=_data({exception[0].key: exception}))
        return None

    def _exceptions(self, cells: int, key: Key, most: int) -> Iterator[list[Term]]:
        """Yield short ways to name these cells: a need of them all, or their values of `key`."""
        if not cells:
            return
        for need in self._terms.of(first_row(cells), NEEDS).get(NEEDS, ()):
            if not cells & ~self._terms.mask(need):
                yield [need]
        values: list[Term] = []
        while cells and len(values) < most:
            if not (terms := self._terms.of(first_row(cells), key).get(key)):
                return
            values.append(terms[0])
            cells &= ~self._terms.mask(terms[0])
        if not cells:
            yield values

    def _without_overlap(self, drafts: list[Draft], cause: int, wanted: int) -> list[Draft]:
        """Widen every draft, and drop those whose cells the others then cover between them."""
        if len(drafts) > _HURRY_AFTER:
            return drafts
        wide = [self._widened(draft, cause) for draft in drafts]
        covered = {at: self._matching(draft, wanted) for at, draft in enumerate(wide)}
        for at in sorted(covered, key=lambda at: covered[at].bit_count()):
            others = union(cells for other, cells in covered.items() if other != at)
            if not covered[at] & ~others:
                del covered[at]
        return [wide[at] for at in covered]

    def _pieces(self, drafts: list[Draft], left: int) -> Iterator[Piece]:
        """Yield the drafts as pieces, largest first, less any draft or value that adds no cell."""
        for draft in sorted(drafts, key=lambda each: -self._matching(each, left).bit_count()):
            if cells := self._matching(draft, left):
                left &= ~cells
                needed = {key: self._needed(terms, cells) for key, terms in draft.items()}
                yield Piece(_data(self._tidy(self._with_subject(needed), cells)), cells)

    def _with_subject(self, draft: Draft) -> Draft:
        """Limit the draft to the term `within`, since no cell outside it was checked."""
        if (subject := self._subject) is None:
            return draft
        inside = self._terms.mask(subject)
        if subject.key in draft and not self._mask(draft[subject.key]) & ~inside:
            return draft
        return {**draft, subject.key: [subject]}

    def _needed(self, terms: list[Term], cells: int) -> list[Term]:
        needed = []
        for term in sorted(terms, key=lambda t: -(cells & self._terms.mask(t)).bit_count()):
            if own := cells & self._terms.mask(term):
                cells ^= own
                needed.append(term)
        return needed

    def _tidy(self, draft: Draft, cells: int) -> Draft:
        """Reword the draft as a person would, with groups and ranges, for the same cells."""
        covered = [self._terms.cells[row] for row in bits(cells)]
        draft = dict(draft)
        for key in list(draft):
            shorter = self._dtypes(draft, cells) if key == DTYPE else self._range(draft, key)
            trial = {**draft, key: shorter}
            if self._matching(trial, cells) == cells and not self._matching(trial, self._avoid):
                draft = trial
        if draft.keys() & {TEST, SOURCE, NEEDS, OP}:
            return draft
        # A condition such as a dtype alone would also cover tests that are written later, so tie it
        # to the op or the test that its cells share.
        ops = {cell.axes.get("op") for cell in covered}
        anchors = [Term.of(OP, *ops)] if len(ops) == 1 and None not in ops else []
        if len(draft) == 1 or any(key[0] in _FALLBACKS for key in draft):
            anchors += self._terms.of(first_row(cells), SOURCE).get(SOURCE, ())
            anchors += [Term.of(TEST, as_pattern(level)) for level in stable_ids(covered[0])]
        anchor = next((term for term in anchors if self._terms.mask(term) & cells == cells), None)
        return draft if anchor is None else {**draft, anchor.key: [anchor]}

    def _dtypes(self, draft: Draft, cells: int) -> list[Term]:
        """Return the dtypes of these cells, with a group in place of several where it is clean."""
        names = [name for name in DTYPES if self._terms.mask(Term.of(DTYPE, name)) & cells]
        wrong = self._matching(draft, self._avoid, but=DTYPE)
        for group in ("half", "complex", "integer", "floating", "inexact"):
            inside = [name for name in names if set(GROUPS.get(name, [name])) <= set(GROUPS[group])]
            if len(inside) > 1 and not wrong & self._terms.mask(Term.of(DTYPE, group)):
                names = [group, *(name for name in names if name not in inside)]
        return [Term.of(DTYPE, name) for name in names]

    def _range(self, draft: Draft, key: Key) -> list[Term]:
        """Return a range in place of a long list of numbers, or else the list."""
        terms, name = draft[key], key[1] or key[0]
        values = [term.value for term in terms]
        if key[0] == "sizes" and len(terms) >= _SHORTEST_RANGE:
            numbers = [n if isinstance(n, int) else int(n[1:]) + 1 for n in values]
            end = f",<={max(numbers)}" if numbers == values else ""
            return [Term.of(key, f">={min(numbers)}{end}")]
        if len(terms) < _SHORTEST_RANGE or not all(type(v) in (int, float) for v in values):
            return terms
        low, high = min(values), max(values)
        # A range's mask costs a look at every value, and most ranges fail at the first few.
        for row in bits(self._matching(draft, self._avoid, but=key)):
            cell = self._terms.cells[row]
            named = cell.options if key[0] == "options" else {**cell.params, **cell.axes}
            value: Any = named.get(name)
            if type(value) in (int, float) and low <= value <= high:
                return terms
        return [Term.of(key, f">={low},<={high}")]


def describe(wanted: Sequence[Cell], others: Sequence[Cell], matrix: Matrix) -> list[Piece]:
    """Return conditions that hold for the wanted cells and for none of the others."""
    cover = Cover(Terms(wanted, others, matrix))
    return cover.find([(1 << len(wanted)) - 1], ((1 << len(others)) - 1) << len(wanted))


def _preferred(options: Draft) -> Draft:
    return {key: terms for key, terms in options.items() if key[0] not in _FALLBACKS}


def _data(draft: Draft) -> dict[str, Any]:
    def place(key: Key) -> tuple[int, bool]:
        rank = _ORDER.index(key[0]) if key[0] in _ORDER else len(_ORDER)
        return rank, key[0] in ("sizes", "options", "params")

    data: dict[str, Any] = {}
    for key, name in sorted(draft, key=place):
        values = [term.value for term in draft[key, name]]
        if len({type(value) for value in values}) == 1 and isinstance(values[0], str | int | float):
            values.sort()
        put(data, key, name, one_or_list(values))
    return data
