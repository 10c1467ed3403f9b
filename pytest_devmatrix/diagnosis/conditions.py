"""Finding the conditions under which a test's cells fail.

A condition is true of the cells that ran. But with enough traits to choose from, some combination
is true of any few cells. So a condition is kept only if it says more than it takes to spell out.
Both are counted in bits.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import and_

from ..matrix.verdicts.bit_sets import bits, union
from ..matrix.writing.search import Draft, Search, first_row
from ..matrix.writing.terms import DEVICE, NEEDS
from .traits import Traits, in_words

_MOST_FRUITLESS = 3
_BITS_FOR_COVERING_ALL = 3
"""A condition that leaves no failure unexplained may be this much longer."""
_MARGIN = 4
"""A condition that leaves some cells unexplained must say this much more."""
_TRENDS = ("above", "up_to", "ragged", "padded", "needs")
"""These kinds of trait say something even of one failure. A mere value only repeats its id."""


@dataclass(frozen=True, slots=True)
class Condition:
    draft: Draft
    failed: int
    """A mask of the failed cells that it explains."""
    passed: int = 0
    """A mask of the passed cells that it holds for too. With any, it is only a necessary one."""
    rival: str = ""
    """The words of another condition, which these cells cannot tell from this one."""

    @property
    def words(self) -> str:
        return in_words(self.draft)

    @property
    def needs(self) -> list[str]:
        """The capabilities that it names, if it names nothing else."""
        return [term.value for term in self.draft[NEEDS]] if self.draft.keys() == {NEEDS} else []


def conditions(traits: Traits) -> list[Condition]:
    """Return conditions that share out the failed cells, or as many of them as can be explained."""
    if not traits.passed:
        return []
    exact = list(_exact(traits))
    left = traits.failed & ~union(each.failed for each in exact)
    if not left:
        return exact
    # One trait of all the failures is likelier to be the cause than traits of some of them.
    if common := _necessary(traits, traits.failed):
        return [common]
    return [*exact, *filter(None, [_necessary(traits, left)])]


def _exact(traits: Traits) -> Iterator[Condition]:
    """Yield conditions that hold for no passed cell."""
    search, left, untried = Search(traits, traits.passed), traits.failed, traits.failed
    fruitless = 0
    while untried and fruitless < _MOST_FRUITLESS:
        seed = first_row(untried)
        found = search.widest(traits.of(seed), left, left) or {}
        wide = {key: terms for key, terms in found.items() if key != DEVICE}
        # A list of values can name any cells, so the draft is tried with the seed's alone too.
        for draft in (wide, {key: terms[:1] for key, terms in wide.items()}) if wide else ():
            covered = reduce(and_, (union(map(traits.mask, v)) for v in draft.values()), left)
            if _is_worth_saying(traits, draft, covered, left):
                yield Condition(draft, covered, rival=_rival(traits, draft))
                left, untried = left & ~covered, untried & ~covered
                break
        else:
            fruitless, untried = fruitless + 1, untried & ~(1 << seed)


def _rival(traits: Traits, draft: Draft) -> str:
    first, *others = (term for terms in draft.values() for term in terms)
    rival = None if others else traits.rivals.get(first)
    return in_words({rival.key: [rival]}) if rival else ""


def _is_worth_saying(traits: Traits, draft: Draft, covered: int, left: int) -> bool:
    terms = [term for each in draft.values() for term in each]
    explained, failed, passed = (_cases(traits, mask) for mask in (covered, left, traits.passed))
    if len(terms) == 1 and covered == traits.failed:
        is_edge = terms[0].key[0] == "sizes" and terms[0].value <= 1
        return covered.bit_count() > 1 or terms[0].key[0] in _TRENDS or is_edge
    # This is how unlikely it is that so many cases, taken at random, would all be failed ones.
    said = _log_choices(failed + passed, explained) - _log_choices(failed, explained)
    said += _BITS_FOR_COVERING_ALL if covered == left else -_MARGIN
    return explained > 1 and said >= len(terms) * math.log2(len(traits.all))


def _necessary(traits: Traits, failed: int) -> Condition | None:
    """Return a trait of all these failed cells, if most of the cases that have it fail."""
    common = (term for term in traits.all if not failed & ~traits.mask(term))
    term = min(common, key=lambda t: ((traits.mask(t) & traits.passed).bit_count(), t.key != NEEDS))
    passed = traits.mask(term) & traits.passed
    count, alike, every = (_cases(traits, mask) for mask in (failed, passed, traits.passed))
    said = _log_choices(count + every, count) - _log_choices(count + alike, count)
    is_worth_saying = count > max(alike, 1) and said > math.log2(len(traits.all)) + _MARGIN
    return Condition({term.key: [term]}, failed, passed) if is_worth_saying else None


def _cases(traits: Traits, mask: int) -> int:
    """Count the cells, but each case once: the same case in another dtype is no new evidence."""

    def identity(row: int) -> Hashable:
        cell = traits.cells[row]
        return row if cell.values is None else repr(cell.params)

    return len(set(map(identity, bits(mask))))


def _log_choices(n: int, k: int) -> float:
    """Return the logarithm to base 2 of the number of ways to choose `k` things from `n`."""
    return (math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)) / math.log(2)
