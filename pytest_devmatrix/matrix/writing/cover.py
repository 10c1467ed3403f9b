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
from operator import and_, or_
from typing import Any, TypeAlias

from ...core.dtypes import DTYPES, GROUPS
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
    bits,
    has_positional_id,
    lasting_levels,
)
from .yaml_text import as_pattern

Shape: TypeAlias = dict[Key, list[Term]]
"""One mapping of a condition: each key with its values."""

_STEPS = 40
# Scattered failures have no pattern to find. After the first number of fruitless searches each
# further one is cut short, and after the second number none is made.
_PATIENT_FOR, _SEARCHING_FOR = 60, 400
_SHORTEST_RANGE = _LONG_LIST = 4
# Of two conditions that cover the same cells the cheaper wins, since it reads more like a cause.
_COSTS = {"device": 0.0, "needs": 1.0, "params": 2.5, "source": 2.9, "test": 3.0, "marker": 4.0}
_COSTS |= {"values": 1.4, "options": 1.45, "sizes": 1.5}
_COSTS |= dict.fromkeys(("python", "count", "facts"), 5.0)
_AXIS_COST = 1.1
_ORDER = ("device", "version", "arch", "test", "source", "op", "needs")
_FALLBACKS = ("test", "source", "params", "marker")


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
    def __init__(self, terms: Terms, *, with_unless: bool = False) -> None:
        """`with_unless` is for a caller that can write a piece's `unless`."""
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
        opaque: int = 0,
    ) -> list[Piece]:
        """Cover the cells of `causes`, a mask for each. A list of values never mixes two causes.

        Every condition includes the term `within`. With `by_id`, every cell is named alone. The
        parameters of the `opaque` cells are not all known, so only an id names one of them alone.
        """
        self._avoid = avoid if within is None else avoid & self._terms.mask(within)
        self._subject = within
        wanted = left = reduce(or_, causes, 0)
        shapes: list[Shape] = []
        loose: list[Piece] = []
        excepted: list[Piece] = []
        for cause in sorted(causes, key=int.bit_count, reverse=True):
            general: list[Shape] = []
            named: dict[tuple[Term, ...], list[Term]] = {}
            while todo := cause & left:
                seed = (todo & -todo).bit_length() - 1
                shape = None if by_id else self._general(seed, left, todo)
                if shape is not None and (piece := self._excepting(shape, seed, left, todo)):
                    excepted.append(piece)
                    left, wanted = left & ~piece.cells, wanted & ~piece.cells
                    continue
                if shape is not None:
                    general.append(shape)
                    left &= ~self._within(shape, left)
                    continue
                self._fruitless += not by_id
                left &= ~(1 << seed)
                if not (by_id and opaque & (1 << seed)) and (shape := self._by_params(seed)):
                    loose.append(Piece(_data(shape), 1 << seed))
                    wanted &= ~(1 << seed)
                    continue
                test = Term.of(TEST, as_pattern(self._terms.cells[seed].id))
                if not self._terms.mask(test) & (1 << seed):
                    test = Term.of(TEST, test.value + "*")
                if (rest := self._beside(test, seed)) is None:
                    device = Term.of(DEVICE, self._terms.cells[seed].device.name)
                    loose.append(Piece(_data({DEVICE: [device], TEST: [test]}), 1 << seed, False))
                else:
                    named.setdefault(rest, []).append(test)
            shapes += self._fewer(general, cause, wanted)
            shapes += [{**_shape(rest), TEST: tests} for rest, tests in named.items()]
        return [*self._pieces(shapes, wanted), *excepted, *loose]

    def _mask(self, terms: Iterable[Term]) -> int:
        return reduce(or_, map(self._terms.mask, terms), 0)

    def _within(self, shape: Shape, cells: int, but: Key | None = None) -> int:
        return reduce(and_, (self._mask(v) for key, v in shape.items() if key != but), cells)

    def _is_clean(self, terms: Iterable[Term]) -> bool:
        return not reduce(and_, map(self._terms.mask, terms), self._avoid)

    def _by_params(self, seed: int) -> Shape | None:
        """In place of an id that would move: the test as it is written, and all its parameters."""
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
        return _shape(terms) if where in options and self._is_clean(terms) else None

    def _beside(self, test: Term, seed: int) -> tuple[Term, ...] | None:
        """The terms that must go with a cell's id, since cells on other devices may have it too."""
        device = Term.of(DEVICE, self._terms.cells[seed].device.name)
        if self._is_clean([test, device]):
            return (device,)
        terms = self._narrowest({**self._terms.of(seed), TEST: [test]})
        return terms and tuple(term for term in self._pruned(terms, keep=test) if term != test)

    def _general(self, seed: int, left: int, cause: int) -> Shape | None:
        if self._fruitless > _SEARCHING_FOR:
            return None
        options = self._terms.of(seed)
        found = [self._search(each, left) for each in (_preferred(options), options)]
        shapes = [self._widened(_shape(terms), cause) for terms in found if terms]
        if not shapes:
            return None
        gains = [self._within(shape, left).bit_count() for shape in shapes]
        shape = shapes[0] if 2 * gains[0] > gains[-1] else shapes[-1]
        is_long = max(gains) == 1 and sum(key[0] == "params" for key in shape) > 1
        if is_long and not has_positional_id(self._terms.cells[seed]):
            return None
        self._fruitless += max(gains) <= 2
        return shape

    def _excepting(self, shape: Shape, seed: int, left: int, cause: int) -> Piece | None:
        """In place of a long list of parameters, a general condition with a short exception."""
        key = max(shape, key=lambda each: len(shape[each]) if each[0] == "params" else 0)
        if not self._with_unless or key[0] != "params" or len(shape[key]) < _LONG_LIST:
            return None
        options = _preferred(self._terms.of(seed))
        alike = {each: terms[:1] for each, terms in options.items() if each != NEEDS}
        in_the_way = self._within(alike, self._avoid)
        for exception in self._exceptions(in_the_way, key, len(shape[key]) // 2):
            others = ~self._mask(exception)
            lenient = Cover(self._terms)
            lenient._avoid, lenient._subject = self._avoid & others, self._subject
            if others & (1 << seed) and (terms := lenient._search(options, left & others)):
                wide = lenient._widened(_shape(terms), cause & others)
                (piece,) = lenient._pieces([wide], left & others)
                if piece.cells.bit_count() >= _LONG_LIST:
                    return replace(piece, unless=_data({exception[0].key: exception}))
        return None

    def _exceptions(self, cells: int, key: Key, most: int) -> Iterator[list[Term]]:
        """Short names for these cells: a capability that all need, or their few values of `key`."""
        if not cells:
            return
        for need in self._terms.of(next(bits(cells)), NEEDS).get(NEEDS, ()):
            if not cells & ~self._terms.mask(need):
                yield [need]
        values: list[Term] = []
        while cells and len(values) < most:
            if not (terms := self._terms.of(next(bits(cells)), key).get(key)):
                return
            values.append(terms[0])
            cells &= ~self._terms.mask(terms[0])
        if not cells:
            yield values

    def _narrowest(self, options: Shape) -> tuple[Term, ...] | None:
        base = [terms[0] for key, terms in options.items() if key not in (NEEDS, MARKER)]
        extras = [[], *([term] for key in (NEEDS, MARKER) for term in options.get(key, ()))]
        return next(((*base, *more) for more in extras if self._is_clean([*base, *more])), None)

    def _pruned(self, terms: Sequence[Term], keep: Term | None = None) -> tuple[Term, ...]:
        kept = list(terms)
        for term in sorted(terms, key=_cost, reverse=True):
            rest = [other for other in kept if other is not term]
            if term.key != DEVICE and term != keep and self._is_clean(rest):
                kept = rest
        return tuple(kept)

    def _search(self, options: Shape, left: int) -> tuple[Term, ...] | None:
        """The clean set of terms that covers most, and then costs least, within the step limit."""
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
        steps = _STEPS if self._fruitless < _PATIENT_FOR else 2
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

    def _widened(self, shape: Shape, cause: int) -> Shape:
        while True:
            offers = [(key, *self._further(shape, key, cause)) for key in shape]
            key, terms, _ = max(offers, key=lambda offer: offer[2].bit_count())
            if not terms:
                return shape
            shape = {**shape, key: [*shape[key], *terms]}

    def _further(self, shape: Shape, key: Key, cause: int) -> tuple[list[Term], int]:
        """More values of one key, and the cells that they add."""
        mask = self._terms.mask
        todo = near = self._within(shape, cause, but=key) & ~self._mask(shape[key])
        wrong = self._within(shape, self._avoid, but=key) if todo else 0
        added: list[Term] = []
        while todo:
            row = (todo & -todo).bit_length() - 1
            terms = self._terms.of(row, key).get(key, [])
            if clean := [term for term in terms if not wrong & mask(term)]:
                added.append(max(clean, key=lambda term: (todo & mask(term)).bit_count()))
                todo &= ~(todo & mask(added[-1]))
            elif terms and key not in (NEEDS, MARKER):
                todo &= ~(todo & mask(terms[0]))
            todo &= ~(1 << row)
        return added, near & self._mask(added)

    def _fewer(self, shapes: list[Shape], cause: int, wanted: int) -> list[Shape]:
        """Widen every shape, and drop those whose cells the others then cover between them."""
        if len(shapes) > _PATIENT_FOR:
            return shapes
        wide = [self._widened(shape, cause) for shape in shapes]
        covered = {at: self._within(shape, wanted) for at, shape in enumerate(wide)}
        for at in sorted(covered, key=lambda at: covered[at].bit_count()):
            others = reduce(or_, (cells for other, cells in covered.items() if other != at), 0)
            if not covered[at] & ~others:
                del covered[at]
        return [wide[at] for at in covered]

    def _pieces(self, shapes: list[Shape], left: int) -> Iterator[Piece]:
        """The shapes as pieces, largest first, less the shapes and values that add no cell."""
        for shape in sorted(shapes, key=lambda each: -self._within(each, left).bit_count()):
            if cells := self._within(shape, left):
                left &= ~cells
                needed = {key: self._needed(terms, cells) for key, terms in shape.items()}
                yield Piece(_data(self._tidy(self._with_subject(needed), cells)), cells)

    def _with_subject(self, shape: Shape) -> Shape:
        """Limit the shape to the subject (see `causes`), since no cell outside it was checked."""
        if (subject := self._subject) is None:
            return shape
        inside = self._terms.mask(subject)
        if subject.key in shape and not self._mask(shape[subject.key]) & ~inside:
            return shape
        return {**shape, subject.key: [subject]}

    def _needed(self, terms: list[Term], cells: int) -> list[Term]:
        needed = []
        for term in sorted(terms, key=lambda t: -(cells & self._terms.mask(t)).bit_count()):
            if own := cells & self._terms.mask(term):
                cells ^= own
                needed.append(term)
        return needed

    def _tidy(self, shape: Shape, cells: int) -> Shape:
        """The same cells, in the words that a person would choose."""
        covered = [self._terms.cells[row] for row in bits(cells)]
        shape = dict(shape)
        for key in list(shape):
            shorter = self._dtypes(shape, cells) if key == DTYPE else self._range(shape, key)
            trial = {**shape, key: shorter}
            if self._within(trial, cells) == cells and not self._within(trial, self._avoid):
                shape = trial
        if shape.keys() & {TEST, SOURCE, NEEDS, OP}:
            return shape
        # A condition such as a dtype alone would also cover tests that are written later, so tie it
        # to the op or the test that its cells share.
        ops = {cell.axes.get("op") for cell in covered}
        anchors = [Term.of(OP, *ops)] if len(ops) == 1 and None not in ops else []
        if len(shape) == 1 or any(key[0] in _FALLBACKS for key in shape):
            anchors += self._terms.of(next(bits(cells)), SOURCE).get(SOURCE, ())
            anchors += [Term.of(TEST, as_pattern(level)) for level in lasting_levels(covered[0])]
        anchor = next((term for term in anchors if self._terms.mask(term) & cells == cells), None)
        return shape if anchor is None else {**shape, anchor.key: [anchor]}

    def _dtypes(self, shape: Shape, cells: int) -> list[Term]:
        """Groups in place of the dtypes of which several are covered."""
        names = [name for name in DTYPES if self._terms.mask(Term.of(DTYPE, name)) & cells]
        wrong = self._within(shape, self._avoid, but=DTYPE)
        for group in ("half", "complex", "integer", "floating", "inexact"):
            inside = [name for name in names if set(GROUPS.get(name, [name])) <= set(GROUPS[group])]
            if len(inside) > 1 and not wrong & self._terms.mask(Term.of(DTYPE, group)):
                names = [group, *(name for name in names if name not in inside)]
        return [Term.of(DTYPE, name) for name in names]

    def _range(self, shape: Shape, key: Key) -> list[Term]:
        terms, name = shape[key], key[1] or key[0]
        values = [term.value for term in terms]
        if key[0] == "sizes" and len(terms) >= _SHORTEST_RANGE:
            numbers = [n if isinstance(n, int) else int(n[1:]) + 1 for n in values]
            end = f",<={max(numbers)}" if numbers == values else ""
            return [Term.of(key, f">={min(numbers)}{end}")]
        if len(terms) < _SHORTEST_RANGE or not all(type(v) in (int, float) for v in values):
            return terms
        low, high = min(values), max(values)
        # A range's mask costs a look at every value, and most ranges fail at the first few.
        for row in bits(self._within(shape, self._avoid, but=key)):
            cell = self._terms.cells[row]
            named = cell.options if key[0] == "options" else {**cell.params, **cell.axes}
            value: Any = named.get(name)
            if type(value) in (int, float) and low <= value <= high:
                return terms
        return [Term.of(key, f">={low},<={high}")]


def _shape(terms: Iterable[Term]) -> Shape:
    return {term.key: [term] for term in terms}


def _preferred(options: Shape) -> Shape:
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


def _data(shape: Shape) -> dict[str, Any]:
    def place(key: Key) -> tuple[int, bool]:
        rank = _ORDER.index(key[0]) if key[0] in _ORDER else len(_ORDER)
        return rank, key[0] in ("sizes", "options", "params")

    data: dict[str, Any] = {}
    for key, name in sorted(shape, key=place):
        values = [term.value for term in shape[key, name]]
        if len({type(value) for value in values}) == 1 and isinstance(values[0], str | int | float):
            values.sort()
        written = values[0] if len(values) == 1 and not isinstance(values[0], list) else values
        if name is None:
            data[key] = written
        else:
            data.setdefault(key, {})[name] = written
    return data
