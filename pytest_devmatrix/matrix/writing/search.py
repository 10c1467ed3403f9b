"""Searching for one combination of terms that holds for many wanted cells, and is *clean*.

A clean combination holds for no cell that must be avoided. `Cover` builds rules from such
combinations, and a diagnosis says with them what a test's failures have in common.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_
from typing import Generic, Protocol, TypeAlias, TypeVar

from ...core.dtypes import GROUPS
from ..verdicts.bit_sets import union
from .terms import DEVICE, DTYPE, MARKER, NEEDS, TEST, Key, Term

Draft: TypeAlias = dict[Key, list[Term]]
"""One mapping of a condition as it is worked on: each key, with a term for each of its values."""

_STEPS = 40
# Of two conditions that cover the same cells the cheaper wins, since it reads more like a cause.
_COSTS = {"device": 0.0, "needs": 1.0, "params": 2.5, "source": 2.9, "test": 3.0, "marker": 4.0}
_COSTS |= {"values": 1.4, "options": 1.45, "sizes": 1.5}
_COSTS |= dict.fromkeys(("python", "count", "facts"), 5.0)
_AXIS_COST = 1.1


class TermSource(Protocol):
    """What a search must know of the cells. Each of them has a term for `DEVICE`."""

    def mask(self, term: Term) -> int:
        """Return the cells that the term holds for."""

    def of(self, row: int, only: Key | None = None) -> Draft:
        """Return the terms that hold for a cell, the narrowest of each key first."""


_Source = TypeVar("_Source", bound=TermSource)


class Search(Generic[_Source]):
    def __init__(self, terms: _Source, avoid: int = 0) -> None:
        self._terms, self._avoid = terms, avoid

    @property
    def _steps(self) -> int:
        return _STEPS

    def widest(self, options: Draft, left: int, cause: int) -> Draft | None:
        """Combine those `options` that cover most of `left`, and add values that cover `cause`."""
        terms = self._search(options, left)
        return self._widened(draft_of(terms), cause) if terms else None

    def _mask(self, terms: Iterable[Term]) -> int:
        return union(map(self._terms.mask, terms))

    def _matching(self, draft: Draft, cells: int, but: Key | None = None) -> int:
        """Return those of the cells that the draft holds for, leaving its key `but` aside."""
        return reduce(and_, (self._mask(v) for key, v in draft.items() if key != but), cells)

    def _is_clean(self, terms: Iterable[Term]) -> bool:
        return not reduce(and_, map(self._terms.mask, terms), self._avoid)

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
        steps = self._steps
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
            row = first_row(todo)
            terms = self._terms.of(row, key).get(key, [])
            if clean := [term for term in terms if not wrong & mask(term)]:
                added.append(max(clean, key=lambda term: (todo & mask(term)).bit_count()))
                todo &= ~(todo & mask(added[-1]))
            elif terms and key not in (NEEDS, MARKER):
                todo &= ~(todo & mask(terms[0]))
            todo &= ~(1 << row)
        return added, near & self._mask(added)


def first_row(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def draft_of(terms: Iterable[Term]) -> Draft:
    return {term.key: [term] for term in terms}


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
    return cost + 0.1 * is_length(term)


def is_length(term: Term) -> bool:
    return term.key[0] == "params" and str(term.key[1]).endswith(".len")
