"""A case of an `Op`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import cycle
from typing import Any, Self

import numpy as np

from ...cases.answer import Answer
from ...cases.draw import Draw
from ...cases.instance import COTANGENT, cotangent_of
from ...cases.spec import TILE, CaseSpec, Space, needs
from ...cases.views import ALIASED_VIEWS, LEAST_NDIM
from ...core.arithmetic import VacuousBoundError
from ...core.dtypes import DTYPES
from ...core.errors import BadInputError
from ...judge import trees
from ...judge.roundoff import ROUNDOFF, is_inexact
from .description import Description
from .extremes import EXTREMES, NEGATIVE, OPPOSED, TIES, nan_holder, with_nan
from .footprint import largest_array
from .integers import bits_to_try
from .references import backward_answer, forward_answer, overflows, written_arguments
from .shapes import length_of, names_in
from .values import (
    NON_FINITE,
    NORMAL,
    POSITIVE,
    DrawnArrays,
    Recipe,
    UnheldValuesError,
    drawn,
    made_by,
)


@dataclass(frozen=True, kw_only=True)
class GenericSpec(CaseSpec):
    description: Description = field(repr=False)
    chosen: tuple[tuple[str, Any], ...] = field(hash=False)
    """Each size and option with its value."""

    @property
    def free_arguments(self) -> tuple[str, ...]:
        if self.has_dependent_arguments:
            return ()
        return tuple(name for name in self.shapes if self.description.usual_recipe(name) == NORMAL)

    @property
    def has_dependent_arguments(self) -> bool:
        return bool(self.description.dependent)

    @property
    def space(self) -> Space:
        return self.description.space

    @property
    def sizes(self) -> Mapping[str, int]:
        return {name: size for name, size in self.chosen if name in self.space.sizes}

    @property
    def options(self) -> Mapping[str, Any]:
        return {name: value for name, value in self.chosen if name in self.space.options}

    @property
    def default_options(self) -> Mapping[str, Any]:
        return self.description.defaults

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes of the arrays that this case passes."""
        sizes, options = self.sizes, self.options
        return {
            name: tuple(length_of(dimension, sizes) for dimension in shape)
            for name, shape in self.description.shapes.items()
            if options.get(name, True)
        }

    @property
    def ndim(self) -> int:
        return len(next(iter(self.description.shapes.values())))

    @property
    def needs(self) -> frozenset[str]:
        options, defaults = self.options, self.description.defaults
        return needs(
            **self.general_needs,
            empty_input=any(0 in shape for shape in self.shapes.values()),
            non_finite=self.values == NON_FINITE or nan_holder(self.values),
        ).union(name for name, default in defaults.items() if options[name] != default)

    @property
    def cost(self) -> int:
        # As in a matrix product, each combination of sizes may be a term.
        return max(math.prod(self.sizes.values()), sum(map(math.prod, self.shapes.values())))

    @property
    def work(self) -> int:
        # Deriving the bound runs the reference several times.
        return self.cost + 4 * sum(map(math.prod, self.shapes.values()))

    @property
    def elements(self) -> int:
        inputs = sum(map(math.prod, self.shapes.values()))
        # Only a large case is worth the calls that tell what its reference makes.
        is_large = self.cost > 2**24
        return inputs + (largest_array(self.definition.plainest, self.sizes) if is_large else 0)

    @property
    def is_extreme(self) -> bool:
        return self.values in EXTREMES or nan_holder(self.values) is not None

    def __hash__(self) -> int:
        return hash((self.description, self.id))

    def sizes_holding(self, elements: int) -> Mapping[str, int]:
        # The sizes are unequal, so that an exchange of two axes shows.
        names = list(self.space.sizes)
        if not elements:
            return dict(zip(names, cycle((3, 5, 7) if len(names) < 4 else (2, 3, 5, 4, 7, 6))))
        side = round(elements ** (1 / max(len(names), 1)))
        return {name: max((side + 2 * i - len(names)) | 1, 2) for i, name in enumerate(names)}

    def runs(self, dtype: str, phase: str) -> bool:
        # Libraries differ on the gradient at a NaN, but a NaN in the cotangent has one meaning.
        if (holder := nan_holder(self.values)) and (holder == COTANGENT) == (phase == "forward"):
            return False
        floating = [name for name in self.shapes if self._dtype_of(name, dtype) in ROUNDOFF]
        if holder not in (None, COTANGENT, *floating):
            return False
        if not floating and (phase != "forward" or self.view in ALIASED_VIEWS):
            return False
        return super().runs(dtype, phase)

    def answer(self, phase: str, given: Mapping[str, Any], dtype: str) -> Answer:
        description = self.description
        arguments = {name: x for name, x in given.items() if name != COTANGENT}
        usual = self.definition.plainest.replace(**self.options)
        changed = _written_in(usual or self, dtype)
        forward = forward_answer(description, arguments, dtype, changed)
        if phase == "forward":
            return forward
        try:
            return backward_answer(description, given, dtype, forward)
        except Exception as error:
            if description.has_vjp or isinstance(error, BadInputError):
                raise
            raise BadInputError(
                f"op {self.op!r}, case {self.id}: the autodiff of the reference raised "
                f"{type(error).__name__}: {error}\n  Mend the reference, or give the Op a vjp."
            ) from None

    def make(self, draw: Draw) -> Mapping[str, Any]:
        arguments = self.arguments(draw)
        try:
            if (self.view or self.is_extreme) and "backward" in self.functions:
                arguments[COTANGENT] = self._cotangent(arguments, draw)
            if self.is_extreme:
                self._try_on(arguments, draw.dtype)
        except Exception as error:
            if not self.is_extreme:
                raise
            cause = f"{type(error).__name__}: {error}"
            raise VacuousBoundError(
                f"on {self.values} values, the reference raised {cause}"
            ) from None
        return arguments

    def _cotangent(self, arguments: Mapping[str, Any], draw: Draw) -> trees.Tree:
        cotangent, least = cotangent_of(self, arguments, draw), LEAST_NDIM.get(self.view or "", 1)
        if nan_holder(self.values) == COTANGENT:
            first, *others = trees.flat(cotangent)
            cotangent = trees.refill(cotangent, [with_nan(first), *others])
        return trees.map_arrays(
            lambda x: draw.view(self.view, x) if x.ndim >= least and x.size else x, cotangent
        )

    def _try_on(self, arguments: Mapping[str, Any], dtype: str) -> None:
        """Raise whatever the reference or `vjp` raises. `cotangent_of` has called the former."""
        if "backward" not in self.functions:
            self.answer("forward", arguments, dtype)
        elif self.description.has_vjp and self.runs(dtype, "backward"):
            self.answer("backward", arguments, dtype)

    def arguments(self, draw: Draw) -> dict[str, Any]:
        """Draw the op's own arguments. Integers are as large as they can be without overflow."""
        has_free_integers = any(
            self._dtype_of(name, draw.dtype) not in (*ROUNDOFF, "bool")
            and isinstance(self._recipe(name), str)
            for name in self.shapes
        )
        for bits in bits_to_try(self.values):
            arguments = self._drawn(draw, bits)
            if not has_free_integers or not self._overflows(arguments, draw.dtype):
                return arguments
        raise VacuousBoundError(
            "the result overflows its dtype even on the smallest integers; "
            "if it is meant to wrap around, draw them with a function in values"
        )

    def _overflows(self, arguments: Mapping[str, Any], dtype: str) -> bool:
        try:
            return overflows(self.description, arguments, dtype)
        except Exception:
            # The reference raises again when it is asked for the answer, and that is reported.
            return False

    def _drawn(self, draw: Draw, bits: int) -> dict[str, Any]:
        shapes, arrays = self.shapes, dict[str, np.ndarray]()
        last = [n for n in self.description.recipes if n in shapes and self._is_dependent(n)]
        for name in (*(name for name in shapes if name not in last), *last):
            x = self._array(draw.in_dtype(self._dtype_of(name, draw.dtype)), name, arrays, bits)
            x = with_nan(x) if name == nan_holder(self.values) and is_inexact(x) else x
            arrays[name] = draw.view(self.view, x) if self._is_view(name) else x
        options = {n: x for n, x in self.options.items() if n not in self.description.shapes}
        return options | {name: arrays[name] for name in shapes}

    def _dtype_of(self, array: str, dtype: str) -> str:
        return self.description.argument_dtypes.get(array, dtype)

    def _is_dependent(self, array: str) -> bool:
        return self._recipe(array) in self.description.dependent

    def _array(
        self, draw: Draw, name: str, earlier: Mapping[str, np.ndarray], bits: int
    ) -> np.ndarray:
        description, shape, regime = self.description, self.shapes[name], self.values or NORMAL
        if isinstance(recipe := self._recipe(name), str):
            place = self._followers.index(name) if recipe in EXTREMES else 0
            return drawn(draw, recipe, regime, shape, place, bits)
        more = []
        if recipe in description.dependent:
            followers = self._followers
            own = NORMAL if self.is_extreme and name not in followers else regime
            place = followers.index(name) if name in followers else 0
            x = drawn(draw, own, regime, shape, place, bits)
            more = [DrawnArrays({**earlier, name: x}, regime)]
        # NumPy draws int64 unless it is told otherwise, so in an op of integers that means data.
        is_of_integers = ROUNDOFF.keys().isdisjoint(description.dtypes)
        casts = DTYPES if name in description.argument_dtypes else ("int64",) * is_of_integers
        try:
            return made_by(recipe, draw, shape, self.sizes, *more, casts=casts)
        except Exception as error:
            cause = (
                str(error)
                if type(error) in (BadInputError, UnheldValuesError)
                else f"it raised {error!r}"
            )
            message = f"op {self.op!r}: values[{name!r}], for {self.sizes}: {cause}"
            # Values such as 1 / n may fit at every size but those that the catalogue adds.
            is_grown = not self.is_listed and max(self.sizes.values(), default=0) > TILE
            is_excused = is_grown and isinstance(error, UnheldValuesError)
            raise (VacuousBoundError if is_excused else BadInputError)(message) from None

    def _recipe(self, name: str) -> Recipe:
        recipes, regime = self.description.recipes.get(name, {}), self.values or NORMAL
        if regime in recipes or not self.is_extreme:
            return recipes.get(regime, recipes.get(None, regime))
        usual = self.description.usual_recipe(name)
        return regime if name in self._followers and not callable(usual) else usual

    @property
    def _followers(self) -> list[str]:
        """The arrays that take on an extreme regime. A user's function does if it takes arrays."""
        recipes, shapes = self.description.recipes, self.shapes
        unset = [name for name in shapes if recipes.get(name, {}).keys().isdisjoint((None, NORMAL))]
        unset += [
            n for n in shapes if self.description.usual_recipe(n) in self.description.dependent
        ]
        # A scalar is mostly a scale, and one of zero would leave nothing to judge.
        names = [name for name in unset if shapes[name] or not any(shapes.values())]
        if self.values not in EXTREMES or (self.values == OPPOSED and len(names) < 2):
            return []
        return names[:1] if self.values == NEGATIVE else names

    def _is_view(self, name: str) -> bool:
        if self.view is None or len(self.description.shapes[name]) < LEAST_NDIM.get(self.view, 1):
            return False
        # Repeating a slice could spoil what the user's function made sure of.
        return self.view != "broadcast" or not callable(self._recipe(name))

    def _changed(self, changes: Mapping[str, Any]) -> Self | None:
        chosen = tuple((name, changes.get(name, value)) for name, value in self.chosen)
        # A search tries thousands of sizes, so `where` is asked before a case is made of them.
        allowed = {**self.space.sizes, **self.space.options}
        is_allowed = all(value in allowed[name] for name, value in chosen)
        if not (is_allowed and self.description.go_together(dict(chosen))):
            return None
        own = {name: changes[name] for name in ("values", "view") if name in changes}
        return replace(self, chosen=chosen, **own)

    def _holds_together(self) -> bool:
        shapes, sizes = self.shapes, self.sizes
        for name, shape in shapes.items():
            for n, dimension in zip(shape, self.description.shapes[name], strict=True):
                # An axis is empty only where a size is 0, and not by a quotient or a difference.
                if n < 0 or (n == 0 != dimension and all(map(sizes.get, names_in(dimension)))):
                    return False
        if self.view and not any(map(self._is_view, shapes)):
            return False
        if self.view in ALIASED_VIEWS:
            free = self.free_arguments
            if len(free) < 2 or free[0] != next(iter(shapes)):
                return False
        if self.is_extreme and (self.view == "broadcast" or "empty_input" in self.needs):
            return False
        is_special = self.is_long or nan_holder(self.values)
        return bool(not self.values or is_special or any(map(self._follows_regime, shapes)))

    def _follows_regime(self, name: str) -> bool:
        recipe = self._recipe(name)
        if recipe in self.description.dependent:
            return not self.is_extreme or name in self._followers
        if recipe == POSITIVE and (self.values == TIES or not self.is_extreme):
            return True
        return recipe != self.description.usual_recipe(name)


@lru_cache(maxsize=256)
def _written_in(spec: GenericSpec, dtype: str) -> tuple[str, ...]:
    """Name the arguments that the reference writes to in a plain case.

    They are results in the op's other cases too, so that all have results of one structure.
    """
    return written_arguments(spec.description, spec.arguments(Draw(dtype, spec.id)), dtype)
