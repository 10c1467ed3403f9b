"""Finding few, general conditions that hold for some cells and for none of some others.

The method is sequential covering. Take a wanted cell that is not yet covered, the *seed*. Among
the terms that hold for it (see `terms`), find the combination that covers the most wanted cells and
is *clean*: it holds for no cell that must be avoided. Add further values to its keys while it stays
clean, and repeat. A seed for which nothing general is found is named alone: by its id,
or, if that id is only a position among the test's cases, by its source and its parameters.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_
from typing import Any, TypeAlias

from ...core.cell import Cell
from ...core.dtypes import DTYPES, GROUPS
from .. import Matrix
from ..verdicts.bit_sets import bits, union
from .rule_text import put
from .terms import (
    DEVICE,
    DTYPE,
    MARKER,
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

Draft: TypeAlias = dict[Key, list[Term]]
"""One mapping of a condition as it is worked on: each key, with a term for each of its values."""

_STEPS = 40
# Scattered failures have nothing in common. So after some fruitless searches each further one is
# cut short, and after many more none is made.
_HURRY_AFTER, _GIVE_UP_AFTER = 60, 400
_SHORTEST_RANGE = _LONG_LIST = 4
# Of two conditions that cover the same cells the cheaper wins, since it reads more like a cause.
_COSTS = {"device": 0.0, "needs": 1.0, "params": 2.5, "source": 2.9, "test": 3.0, "marker": 4.0}
_COSTS |= {"values": 1.4, "options": 1.45, "sizes": 1.5}
_COSTS |= dict.fromkeys(("python", "count", "facts"), 5.0)
_AXIS_COST = 1.1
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


class Cover:
    """Finds conditions. Only under `with_unless` may a piece have an exception."""

    def __init__(self, terms: Terms, *, with_unless: bool = False) -> None:
        self._terms, self._with_unless = terms, with_unless
        self._fruitless = 0
        self._avoid = 0
        self._subject: Term | None = None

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
                seed = _first(todo)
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
            drafts += [{**_draft(rest), TEST: tests} for rest, tests in named.items()]
        return [*self._pieces(drafts, wanted), *excepted, *loose]

    def _mask(self, terms: Iterable[Term]) -> int:
        return union(map(self._terms.mask, terms))

    def _matching(self, draft: Draft, cells: int, but: Key | None = None) -> int:
        """Return those of the cells that the draft holds for, leaving its key `but` aside."""
        return reduce(and_, (self._mask(v) for key, v in draft.items() if key != but), cells)

    def _is_clean(self, terms: Iterable[Term]) -> bool:
        return not reduce(and_, map(self._terms.mask, terms), self._avoid)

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
            if not _is_length(each[0])
        ]
        return _draft(terms) if where in options and self._is_clean(terms) else None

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
        found = [self._search(each, left) for each in (_preferred(options), options)]
        drafts = [self._widened(_draft(terms), cause) for terms in found if terms]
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
            if others & (1 << seed) and (terms := lenient._search(options, left & others)):
                wide = lenient._widened(_draft(terms), cause & others)
                (piece,) = lenient._pieces([wide], left & others)
                if piece.cells.bit_count() >= _LONG_LIST:
                    return replace(piece, unless=_data({exception[0].key: exception}))
        return None

    def _exceptions(self, cells: int, key: Key, most: int) -> Iterator[list[Term]]:
        """Yield short ways to name these cells: a need of them all, or their values of `key`."""
        if not cells:
            return
        for need in self._terms.of(_first(cells), NEEDS).get(NEEDS, ()):
            if not cells & ~self._terms.mask(need):
                yield [need]
        values: list[Term] = []
        while cells and len(values) < most:
            if not (terms := self._terms.of(_first(cells), key).get(key)):
                return
            values.append(terms[0])
            cells &= ~self._terms.mask(terms[0])
        if not cells:
            yield values

    def _narrowest(self, options: Draft) -> tuple[Term, ...] | None:
        """Return the narrowest term of every key, if together they are clean."""
        base = [terms[0] for key, terms in options.items() if key not in (NEEDS, MARKER)]
        extras = [[], *([term] for key in (NEEDS, MARKER) for term in options.get(key, ()))]
        return next(((*base, *more) for more in extras if self._is_clean([*base, *more])), None)

    def _pruned(self, terms: Sequence[Term], keep: Term | None = None) -> tuple[Term, ...]:
        """Drop the terms without which the rest are still clean, the costliest first."""
        kept = list(terms)
        for term in sorted(terms, key=_cost, reverse=True):
            rest = [other for other in kept if other is not term]
            if term.key != DEVICE and term != keep and self._is_clean(rest):
                kept = rest
        return tuple(kept)

    def _search(self, options: Draft, left: int) -> tuple[Term, ...] | None:
        """Search, for a limited time, for the clean terms that cover most and then cost least."""
        narrowest = self._narrowest(options)
        if narrowest is None or DEVICE not in options:
            return None
        mask = self._terms.mask

        def worth(terms: Sequence[Term]) -> tuple[int, float]:
            return reduce(and_, map(mask, terms), left).bit_count(), -sum(map(_cost, terms))

        best = self._pruned(narrowest)
        to_beat = worth(best)
        start = options[DEVICE][0]
        stack: list[tuple[tuple[Term, ...], int]] = [((start,), self._avoid & mask(start))]
        seen: set[frozenset[Term]] = set()
        steps = _STEPS if self._fruitless < _HURRY_AFTER else 2
        while stack and steps:
            terms, wrong = stack.pop()
            if worth(terms) <= to_beat:
                continue
            steps -= 1
            children = []
            used = {term.key for term in terms}
            for term in (t for key, each in options.items() if key not in used for t in each):
                more = (*terms, term)
                if frozenset(more) in seen or (value := worth(more)) <= to_beat:
                    continue
                seen.add(frozenset(more))
                still = wrong & mask(term)
                if not still:
                    best = self._pruned(more)
                    to_beat = worth(best)
                elif still != wrong:
                    promise = value[0] / math.sqrt(value[0] + still.bit_count())
                    children.append((promise, value, more, still))
            stack += [child[2:] for child in sorted(children, key=lambda child: child[:2])]
        return best

    def _widened(self, draft: Draft, cause: int) -> Draft:
        """Add values to the draft's keys for as long as it stays clean and covers more."""
        while True:
            offers = [(key, *self._more_values(draft, key, cause)) for key in draft]
            key, terms, _ = max(offers, key=lambda offer: offer[2].bit_count())
            if not terms:
                return draft
            draft = {**draft, key: [*draft[key], *terms]}

    def _more_values(self, draft: Draft, key: Key, cause: int) -> tuple[list[Term], int]:
        """Return the values that one key can gain, and the cells that they add."""
        mask = self._terms.mask
        todo = near = self._matching(draft, cause, but=key) & ~self._mask(draft[key])
        wrong = self._matching(draft, self._avoid, but=key) if todo else 0
        added: list[Term] = []
        while todo:
            row = _first(todo)
            terms = self._terms.of(row, key).get(key, [])
            if clean := [term for term in terms if not wrong & mask(term)]:
                added.append(max(clean, key=lambda term: (todo & mask(term)).bit_count()))
                todo &= ~(todo & mask(added[-1]))
            elif terms and key not in (NEEDS, MARKER):
                todo &= ~(todo & mask(terms[0]))
            todo &= ~(1 << row)
        return added, near & self._mask(added)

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
            anchors += self._terms.of(_first(cells), SOURCE).get(SOURCE, ())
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


def _first(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def _draft(terms: Iterable[Term]) -> Draft:
    return {term.key: [term] for term in terms}


def _preferred(options: Draft) -> Draft:
    return {key: terms for key, terms in options.items() if key[0] not in _FALLBACKS}


def _cost(term: Term) -> float:
    cost = _COSTS.get(term.key[0], _AXIS_COST)
    if term.key == DTYPE:
        return cost + len(GROUPS.get(term.value, ())) / 100
    if term.key[0] == "sizes":
        # A threshold reads more like a cause than one size does, and a high one covers less.
        return cost + (0.8 if isinstance(term.value, int) else 1 / int(term.value[1:]))
    if term.key[0] == "options":
        # An option that is in use reads more like a cause than one that is not.
        return cost + (term.value is None or term.value is False)
    # Of two ids that cover the same failures, prefer the longer: it covers fewer unseen tests.
    if term.key == TEST:
        return cost + 1 / (1 + len(term.text))
    # A value says more than its length does.
    return cost + 0.1 * _is_length(term)


def _is_length(term: Term) -> bool:
    return term.key[0] == "params" and str(term.key[1]).endswith(".len")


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
