"""An op, and its cases as data. No array is made until a case runs."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Self, TypeAlias

import numpy as np

from ..core.cell import DRAWN
from ..core.cell import Size as Size
from ..core.dtypes import GROUPS
from ..core.errors import BadInputError, unknown
from ..judge import trees
from ..judge.problem import Judge
from ..judge.roundoff import widen
from ..judge.trees import Tree
from .answer import Answer, kept_dtype, wide_arguments
from .draw import VIEWS, Draw
from .graph import Builder
from .ids import case_id, word
from .regimes import ALL_ZEROS, CANCELLING, GENERAL_REGIMES, LATE_PEAK, NEAR_LIMIT
from .views import ALIASED_VIEWS, HUGE_STRIDE, LEAST_NDIM, SINGLE_VIEWS, view_needs

FLOATING, COMPLEX, INEXACT, HALF = (GROUPS[g] for g in ("floating", "complex", "inexact", "half"))
CASE_SETS = ("quick", "full")
TILE = 128
"""The longest side of a tile in common GPU kernels."""
LONGEST_BLOCK = 32_768
"""The most elements that common kernels take in one pass of a loop."""

Functions: TypeAlias = Mapping[str, Callable[..., Tree]]
"""The reference for each phase."""
CaseList: TypeAlias = Callable[["OpDefinition"], Iterable["CaseSpec"]]
"""A function that lists cases of an op."""

ONE_OPERAND_VIEWS = (None, *VIEWS, *SINGLE_VIEWS)
ALL_VIEWS = (*ONE_OPERAND_VIEWS, *ALIASED_VIEWS)


def at_least(smallest: int) -> range:
    return range(smallest, 2**31)


def each_axis(size: int | Sequence[int]) -> Sequence[int]:
    return (size,) if isinstance(size, int) else size


@dataclass(frozen=True, slots=True, kw_only=True)
class Space:
    """What may vary among an op's cases. Each sequence has its simplest value first."""

    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The values that each named size may take."""
    options: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values worth trying. An option that decides which others apply comes before them."""
    values: Sequence[str | None] = (None,)
    """The regimes of values."""
    views: Sequence[str | None] = ONE_OPERAND_VIEWS
    windows: Mapping[str, str] = field(default_factory=dict)
    """Each size that is a window, with the size that it slides over.

    A window chooses a kernel's algorithm, so the generator does not grow or shrink it.
    """


@dataclass(frozen=True, kw_only=True)
class CaseSpec(ABC):
    """One call of an op, as named sizes, options, a regime of values and a kind of view.

    A family's subclass has a field for each size and option of its `space`, and works out the
    rest from them. General code reads `sizes` and `options`, and gets other cases by `replace`.
    """

    definition: OpDefinition = field(repr=False)
    values: str | None = None
    view: str | None = None
    real: str | None = None
    """The operand that stays real beside complex ones, if the family has this option."""
    dtypes: tuple[str, ...] | None = None
    """The only dtypes in which the case is worth running; ``None`` for all that it can take."""
    phases: tuple[str, ...] | None = None
    repeat: bool | None = None
    """Whether a check calls the kernel again, to find stale state; by default if needs are few."""
    is_listed: bool = True
    """Whether it is one of the op's own cases, which may have short ids."""
    is_drawn: bool = False
    """A search made it, and its id says so."""

    @property
    @abstractmethod
    def space(self) -> Space:
        """What may vary. All of an op's cases have the same names, but not the same values."""

    @property
    @abstractmethod
    def needs(self) -> frozenset[str]: ...

    @property
    @abstractmethod
    def cost(self) -> int:
        """Roughly how many operations the reference makes; never fewer than it has elements."""

    @property
    def work(self) -> int:
        """Roughly how long a check takes, counted in elements handled. It caps a drawn case.

        It differs from `cost` where the operations are in matrix products, or in a Python loop.
        """
        return self.cost

    @property
    def elements(self) -> int:
        """Roughly how many numbers its arguments and results hold."""
        return self.work

    @abstractmethod
    def make(self, draw: Draw) -> Mapping[str, Any]:
        """Draw the arguments, by the reference's names. Only their values may depend on the seed.

        A ``cotangent`` among them serves the phases that take one, in place of a random one.
        """

    def answer(self, phase: str, given: Mapping[str, Any], dtype: str) -> Answer:
        """Return what the reference makes of drawn arguments, in a cell of this dtype."""
        function = self.functions[phase]
        arguments = wide_arguments(function, given)
        expected = trees.map_arrays(np.asarray, function(**arguments))
        if self.definition.keeps_dtype:
            dtypes = [kept_dtype(y, dtype) for y in trees.flat(expected)]
        else:
            is_double = all(widen(x).dtype == x.dtype for x in trees.flat(given))
            dtypes = [
                y.dtype.name for y in trees.flat(expected if is_double else function(**given))
            ]
        return Answer(function, arguments, expected, tuple(dtypes))

    @property
    def op(self) -> str:
        return self.definition.name

    @property
    def ndim(self) -> int | None:
        return None

    @property
    def layout(self) -> str | None:
        return None

    @cached_property
    def options_for_rules(self) -> Mapping[str, object]:
        """What a condition's ``options`` sees. A family may add facts that follow from the data."""
        return {**self.options, "view": self.view}

    @property
    def general_needs(self) -> dict[str, bool]:
        """Whether it has each need that follows from the views and regimes that all ops share."""
        return {**view_needs(self.view), "long": self.is_long, "mixed_dtypes": bool(self.real)}

    @property
    def is_extreme(self) -> bool:
        """Whether its values are so special that they could hide a mistake in its other parts."""
        return self.values == ALL_ZEROS

    @property
    def is_long(self) -> bool:
        sizes = self.sizes.values() if self.values == LATE_PEAK else ()
        return any(n > LONGEST_BLOCK for size in sizes for n in each_axis(size))

    @property
    def free_arguments(self) -> tuple[str, ...]:
        """The arguments that may hold any values, and so take general regimes and aliasing."""
        return ()

    @property
    def has_dependent_arguments(self) -> bool:
        """Whether some arguments are drawn to suit others, so that none may change alone."""
        return False

    @property
    def functions(self) -> Functions:
        return self.definition.functions

    @property
    def sizes(self) -> Mapping[str, Size]:
        """The sizes that this case has: a product of two matrices has no ``batch``."""
        found = {name: getattr(self, name) for name in self.space.sizes}
        return {name: size for name, size in found.items() if size is not None}

    @property
    def size_aliases(self) -> Mapping[str, str]:
        """Other names of its sizes, each with the one in `sizes`: a square's ``m`` is its ``n``."""
        return {}

    @cached_property
    def named_sizes(self) -> Mapping[str, Size]:
        """The sizes as tests and rules see them, under every name."""
        sizes = self.sizes
        return {alias: sizes[name] for alias, name in self.size_aliases.items()} | dict(sizes)

    @property
    def options(self) -> Mapping[str, Any]:
        return {name: getattr(self, name) for name in self.space.options}

    @property
    def settings(self) -> Mapping[str, Any]:
        return {"view": self.view, "values": self.values, **self.options}

    @property
    def default_options(self) -> Mapping[str, Any]:
        """The value at which an id leaves each option out."""
        return {name: values[0] for name, values in self.space.options.items()}

    @property
    def shaping_options(self) -> dict[str, Any]:
        """The options that decide its ``ndim`` and layout."""
        shaping = ("rank", "ndim", "layout", "batching")
        return {name: value for name, value in self.options.items() if name in shaping}

    @cached_property
    def id(self) -> str:
        if self.is_listed:
            return self._listed_id()
        return case_id(self.is_drawn and DRAWN, self.spelled_id)

    @cached_property
    def spelled_id(self) -> str:
        """An id that spells out all the data, so two cases of the same call have the same one."""
        defaults = self.default_options
        options = (
            name if value is True else f"{name}_{word(value)}"
            for name, value in self.options.items()
            if name not in defaults or value != defaults[name]
        )
        sizes = (name + "_" * name[-1].isdigit() + word(n) for name, n in self.sizes.items())
        return case_id(*sizes, *options, self.values, self.view and f"{self.view}_view") or "plain"

    @property
    def is_repeated(self) -> bool:
        return self._repeats_by_default() if self.repeat is None else self.repeat

    @property
    def is_valid(self) -> bool:
        """Whether the case can be built, and has one right answer in some dtype and phase."""
        space, op = self.space, self.definition
        return (
            all(n in space.sizes[name] for name, s in self.sizes.items() for n in each_axis(s))
            and self._knows_values()
            and self._knows_view()
            and self._holds_together()
            and self._general_parts_fit()
            and any(self.runs(*pair) for pair in product(op.dtypes, op.phases))
        )

    def size_for(self, name: str, axis: int, extent: int) -> int:
        """Return the least size at which input and result have `extent` elements on its axis."""
        return extent

    def dtype_of(self, operand: str, draw: Draw) -> str:
        return draw.real_dtype if operand == self.real else draw.dtype

    def sizes_holding(self, elements: int) -> Mapping[str, int]:
        """Return sizes for a generated case of about so many elements; with 0, for a small one.

        By default there are none, and the case keeps its shapes, since JAX compiles each new one.
        """
        return {}

    def runs(self, dtype: str, phase: str) -> bool:
        """Whether there is a cell of this case in one of its op's dtypes and phases."""
        if self.values == NEAR_LIMIT:
            # Unless it is a sum of products, a gradient may have larger steps than its result.
            if dtype != "float16" or (phase != "forward" and "positive" not in self.space.values):
                return False
        elif self.values == CANCELLING and dtype not in FLOATING:
            return False
        if (self.view == "lazy" and dtype not in INEXACT) or (self.real and dtype not in COMPLEX):
            return False
        return (self.dtypes is None or dtype in self.dtypes) and (
            self.phases is None or phase in self.phases
        )

    def replace(self, /, **changes: Any) -> Self | None:
        """Return the case with other sizes, options, ``values`` or ``view``, if that is valid.

        A whole number for a size of several axes goes to each. The new id spells out all the data.
        """
        space = self.space
        known = [*space.sizes, *space.options, "values", "view"]
        for name in changes:
            if name not in known:
                raise BadInputError(f"{self.op}: {unknown('size or option', name, known)}")
        changed = self._changed(changes)
        if changed is None or not changed.is_valid:
            return None
        sizes = changed.sizes
        if any(name in space.sizes and name not in sizes for name in changes):
            return None
        if sizes == self.sizes and changed.spelled_id == self.spelled_id:
            return self
        if not self.is_listed and self.repeat is not None:
            return changed
        return dataclasses.replace(changed, is_listed=False, repeat=self.is_repeated)

    def _changed(self, changes: Mapping[str, Any]) -> Self | None:
        """Return a copy with the changes and what follows from them. It need not be valid."""
        return dataclasses.replace(self, **changes)

    def _holds_together(self) -> bool:
        """Whether the sizes, options, values and view, each of which is allowed, go together."""
        return True

    def _general_parts_fit(self) -> bool:
        """Whether a view or regime that is the same for all ops says something of this case."""
        if (self.view or self.values in GENERAL_REGIMES) and "empty_input" in self.needs:
            return False
        if self.values in GENERAL_REGIMES:
            keeps_values = self.view not in ("broadcast", *ALIASED_VIEWS)
            has_effect = self.free_arguments or self.is_long
            if not (has_effect and keeps_values):
                return False
        if self.view not in (*SINGLE_VIEWS, *ALIASED_VIEWS):
            return True
        if self.view in ALIASED_VIEWS and self.values is not None:
            return False
        return (self.ndim or 0) >= LEAST_NDIM.get(self.view or "", 0) and self.view != self.layout

    def _knows_view(self) -> bool:
        """A huge stride suits any op with views. No `space` lists it, so no search draws it."""
        return self.view in self.space.views or (
            self.view == HUGE_STRIDE and "wide_rows" in self.space.views
        )

    def _knows_values(self) -> bool:
        return self.values in self.space.values

    def _repeats_by_default(self) -> bool:
        return len(self.needs) <= 1

    def _listed_id(self) -> str:
        return self.spelled_id


@dataclass(frozen=True, eq=False, kw_only=True)
class OpDefinition:
    name: str
    functions: Functions = field(repr=False)
    dtypes: tuple[str, ...]
    judge: Judge
    quick: CaseList
    """The op's own quick cases. The first is the plainest."""
    more: CaseList = lambda op: ()
    """What ``full`` adds to ``quick``; one with the id of an earlier case is dropped."""
    graph: Builder | None = None
    """The op in ONNX, if it has one."""
    differentiable: Callable[[Tree], Tree] = lambda result: result
    """The part of the forward result that has a cotangent."""
    keeps_dtype: bool = False
    """Every inexact result has the cell's precision, so the reference runs in float64 alone."""
    applies_mode: bool = False
    """The function under test applies the cell's mode itself, so a check does not wrap it."""

    @property
    def phases(self) -> tuple[str, ...]:
        return tuple(self.functions)

    @property
    def plainest(self) -> CaseSpec:
        """The case from which others are made. Its `space` names the op's sizes and options."""
        return self._quick_cases[0]

    def cases(self, size: str = "quick") -> tuple[CaseSpec, ...]:
        if size not in CASE_SETS:
            raise BadInputError(unknown("set of cases", size, CASE_SETS))
        return self._quick_cases if size == "quick" else self._full_cases

    @cached_property
    def _quick_cases(self) -> tuple[CaseSpec, ...]:
        return tuple(self.quick(self))

    @cached_property
    def _full_cases(self) -> tuple[CaseSpec, ...]:
        return tuple(distinct((*self._quick_cases, *self.more(self))))


def distinct(specs: Iterable[CaseSpec | None]) -> list[CaseSpec]:
    """Return the first case of each id."""
    by_id: dict[str, CaseSpec] = {}
    for spec in filter(None, specs):
        by_id.setdefault(spec.id, spec)
    return list(by_id.values())


def needs(**conditions: object) -> frozenset[str]:
    """Return the capabilities whose condition holds: ``needs(grouped=groups > 1)``."""
    return frozenset(name for name, holds in conditions.items() if holds)
