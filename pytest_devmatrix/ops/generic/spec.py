"""A case of an `Op`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any, Self

import numpy as np

from ...cases.draw import Draw
from ...cases.instance import COTANGENT, cotangent_of
from ...cases.spec import TILE, CaseSpec, Space, needs
from ...cases.views import ALIASED_VIEWS, LEAST_NDIM
from ...core.arithmetic import VacuousBoundError
from ...core.errors import BadInputError
from ...judge import trees
from ...judge.roundoff import widen
from .description import Description
from .extremes import EXTREMES, NEGATIVE, OPPOSED, TIES, nan_holder, with_nan
from .footprint import largest_array
from .values import NON_FINITE, NORMAL, POSITIVE, Recipe, UnheldValuesError, drawn, made_by


@dataclass(frozen=True, kw_only=True)
class GenericSpec(CaseSpec):
    description: Description = field(repr=False)
    chosen: tuple[tuple[str, Any], ...] = field(hash=False)
    """Each size and option with its value."""

    @property
    def free_arguments(self) -> tuple[str, ...]:
        return tuple(name for name in self.shapes if self.description.usual_recipe(name) == NORMAL)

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
            name: tuple(dimension.size(sizes) for dimension in shape)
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
        return super().runs(dtype, phase)

    def make(self, draw: Draw) -> Mapping[str, Any]:
        arguments = {n: x for n, x in self.options.items() if n not in self.description.shapes}
        for name, shape in self.shapes.items():
            x = self._array(draw, name, shape)
            x = with_nan(x) if name == nan_holder(self.values) else x
            arguments[name] = draw.view(self.view, x) if self._is_view(name) else x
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
            self.functions["forward"](**trees.map_arrays(widen, arguments))
        elif self.runs(dtype, "backward"):
            self.functions["backward"](**trees.map_arrays(widen, arguments))

    def _array(self, draw: Draw, name: str, shape: tuple[int, ...]) -> np.ndarray:
        if isinstance(recipe := self._recipe(name), str):
            place = self._followers.index(name) if recipe in EXTREMES else 0
            return drawn(draw, recipe, self.values or NORMAL, shape, place)
        try:
            return made_by(recipe, draw, shape, self.sizes)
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
        return regime if name in self._followers else self.description.usual_recipe(name)

    @property
    def _followers(self) -> list[str]:
        """The arrays that take on an extreme regime. None has values that the user has set."""
        recipes, shapes = self.description.recipes, self.shapes
        unset = [name for name in shapes if recipes.get(name, {}).keys().isdisjoint((None, NORMAL))]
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
        shapes = self.shapes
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
        if recipe == POSITIVE and (self.values == TIES or not self.is_extreme):
            return True
        return recipe != self.description.usual_recipe(name)
