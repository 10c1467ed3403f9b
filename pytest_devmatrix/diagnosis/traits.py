"""Traits, the things that tell a test's cells apart, such as ``m > 16`` or ``dtype is half``.

A trait is a `Term`, as in the conditions that ``learn`` writes, so the same search combines them.
But a trait need not be valid in a rule, and so it can say that a size is no multiple of 32.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ..core.cell import Size
from ..core.dtypes import GROUPS
from ..core.grouping import grouped
from ..core.one_line import one_line
from ..core.records import CellRecord
from ..matrix.verdicts.bit_sets import mask_of, union
from ..matrix.writing.search import Draft
from ..matrix.writing.terms import DEVICE, NEEDS, Key, Term

ANY = Term.of(DEVICE, None)
"""It holds for all the cells, since they ran on one device."""

_BLOCKS = (256, 128, 64, 32, 16, 8, 4, 2)
# A size whose cells change between passing and failing more often than this has no threshold.
_MOST_THRESHOLDS = 40
_MOST_VALUES = 64
_LONGEST_VALUE = 60
_WORDS = {
    "above": "{} > {}",
    "up_to": "{} <= {}",
    "ragged": "{} is no multiple of {}",
    "whole": "{} is a multiple of {}",
    "padded": "{} is no power of {}",
    "sizes": "{} = {}",
}


def sizes_of(cell: CellRecord) -> dict[str, Size]:
    """Return the sizes of the cell's case, and those of its parameters that could be sizes."""
    found = dict(cell.sizes)
    for name, value in cell.params.items():
        if _is_size(value):
            found.setdefault(name, value)
        elif isinstance(value, list | tuple) and all(map(_is_size, value)):
            found |= {f"{name}[{axis}]": n for axis, n in enumerate(value)}
    return found


def _is_size(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**53


class Traits:
    """The traits of some cells, each with its mask. The `failed` cells get the first rows."""

    def __init__(self, failed: Sequence[CellRecord], passed: Sequence[CellRecord]) -> None:
        self.cells = [*failed, *passed]
        self.failed = (1 << len(failed)) - 1
        self.passed = (1 << len(self.cells)) - 1 ^ self.failed
        self._masks = {ANY: self.failed | self.passed}
        self.rivals: dict[Term, Term] = {}
        """For a trait of a size, one of another kind that holds for just the same cells."""
        named = dict(self._named())
        seen = set()
        for term, mask in (*named.items(), *self._of_needs(named), *self._of_sizes()):
            # Of the traits of one key that hold for the same cells, the first says it best.
            if mask & self.failed and self.passed & ~mask and (term.key, mask) not in seen:
                seen.add((term.key, mask))
                self._masks[term] = mask
        self.all = sorted(self._masks, key=lambda term: self._masks[term].bit_count())
        """The narrowest trait comes first."""

    def mask(self, term: Term) -> int:
        return self._masks[term]

    def of(self, row: int, only: Key | None = None) -> Draft:
        held = (t for t in self.all if only in (None, t.key) and self._masks[t] >> row & 1)
        return grouped(held, lambda term: term.key)

    def _named(self) -> Iterator[tuple[Term, int]]:
        """Yield the values of axes, options and parameters, and the groups of dtypes."""
        rows: dict[Term, list[int]] = defaultdict(list)
        for row, cell in enumerate(self.cells):
            for key, value in _settings(cell):
                rows[Term.of(key, value)].append(row)
        for terms in grouped(rows, lambda term: term.key).values():
            for term in terms if len(terms) <= _MOST_VALUES else ():
                yield term, mask_of(rows[term])

    def _of_needs(self, named: Mapping[Term, int]) -> Iterator[tuple[Term, int]]:
        """Yield the needs that cases bring. One that follows from an axis is better said by it."""
        rows = range(len(self.cells))
        alike = grouped(rows, lambda row: repr({**self.cells[row].axes, "ndim": None}))
        of_axes = list(map(mask_of, alike.values()))
        of_ndims = [mask for term, mask in named.items() if term.key[0] == "ndim"]
        for need in sorted({need for cell in self.cells for need in cell.needs}):
            mask = mask_of(row for row in rows if need in self.cells[row].needs)
            if mask not in of_ndims and any(mask & each not in (0, each) for each in of_axes):
                yield Term.of(NEEDS, need), mask

    def _of_sizes(self) -> Iterator[tuple[Term, int]]:
        rows: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for row, cell in enumerate(self.cells):
            for name, n in _lengths(cell):
                rows[name][n].append(row)
        for name, by_value in rows.items():
            masks = {n: mask_of(by_value[n]) for n in sorted(by_value)}
            firsts: dict[int, Term] = {}
            for term, mask in self._of_size(name, masks):
                if term.key[0] == "sizes" or firsts.setdefault(mask, term) is term:
                    yield term, mask
                elif firsts[mask].key != term.key:
                    self.rivals.setdefault(firsts[mask], term)

    def _of_size(self, name: str, masks: Mapping[int, int]) -> Iterator[tuple[Term, int]]:
        fates = {n: (bool(m & self.failed), bool(m & self.passed)) for n, m in masks.items()}
        gaps = [(low, high) for low, high in pairwise(masks) if fates[low] != fates[high]]
        for low, high in gaps if len(gaps) <= _MOST_THRESHOLDS else ():
            # Any number in the gap would do, and kernels change their method at powers of two.
            edge = max(low, 1 << (high - 1).bit_length() >> 1)
            yield Term.of(("above", name), edge), union(masks[n] for n in masks if n > edge)
            if edge:
                yield Term.of(("up_to", name), edge), union(masks[n] for n in masks if n <= edge)
        for block in _BLOCKS:
            # With one such size, nothing shows that it is the block that matters.
            if sum(n % block == 0 for n in masks if n) > 1:
                whole = union(masks[n] for n in masks if n and n % block == 0)
                yield Term.of(("ragged", name), block), union(masks[n] for n in masks if n % block)
                yield Term.of(("whole", name), block), whole
        # A Triton kernel often rounds a size up to a power of two, and masks the rest.
        if sum(n.bit_count() == 1 for n in masks) > 1:
            yield Term.of(("padded", name), 2), union(masks[n] for n in masks if n.bit_count() > 1)
        failing = [n for n in masks if fates[n][0]]
        for n in failing if len(failing) <= _MOST_VALUES else ():
            yield Term.of(("sizes", name), n), masks[n]


def _lengths(cell: CellRecord) -> Iterator[tuple[str, int]]:
    """Yield each size. One of several axes gives its largest, and then each axis."""
    for name, size in sizes_of(cell).items():
        if isinstance(size, int):
            yield name, size
        elif size:
            yield f"max({name})", max(size)
            yield from ((f"{name}[{axis}]", n) for axis, n in enumerate(size))


def _settings(cell: CellRecord) -> Iterator[tuple[Key, Any]]:
    yield from (((name, None), value) for name, value in cell.axes.items())
    for group, dtypes in GROUPS.items():
        if cell.axes.get("dtype") in dtypes:
            yield ("dtype", None), group
    if cell.values is not None:
        yield ("values", None), cell.values
    yield from ((("options", name), value) for name, value in cell.options.items())
    for name, value in cell.params.items():
        # A case's id only repeats its other traits, as does a parametrizer's name of its own.
        if not (name == "case" and cell.values) and name[:1] != "_" and not _is_size(value):
            yield ("options", name), value


def in_words(draft: Draft) -> str:
    """Return what follows "cases" or "fails": ``with `batched` where m > 16 and n = 1``."""
    needs = " or ".join(f"`{term.value}`" for term in draft.get(NEEDS, ()))
    clauses = sorted(_clause(key, terms) for key, terms in draft.items() if key != NEEDS)
    parts = {"with": needs, "where": " and ".join(clauses)}
    return " ".join(f"{word} {text}" for word, text in parts.items() if text)


def _clause(key: Key, terms: Sequence[Term]) -> str:
    kind, name = key
    values = sorted((term.value for term in terms), key=lambda x: x if _is_size(x) else -1)
    if kind in _WORDS and name is not None:
        return _WORDS[kind].format(name, " or ".join(map(str, values)))
    show = repr if name else str
    shown = " or ".join(one_line(show(value), _LONGEST_VALUE) for value in values)
    return f"the values are {shown}" if key == ("values", None) else f"{name or kind} is {shown}"
