"""A case of an `Op`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ...cases.draw import Draw
from ...cases.ids import case_id, word
from ...cases.instance import COTANGENT, cotangent_of
from ...cases.spec import CaseSpec, Space, needs
from ...cases.views import ALIASED_VIEWS, LEAST_NDIM, view_needs
from ...judge import trees
from ...model.errors import BadInputError
from .description import Description
from .values import NON_FINITE, NORMAL, Recipe, drawn


@dataclass(frozen=True, kw_only=True)
class GenericSpec(CaseSpec):
    description: Description = field(repr=False)
    chosen: tuple[tuple[str, Any], ...] = field(hash=False)
    """Each size and option with its value."""

    @property
    def free_arguments(self) -> tuple[str, ...]:
        plain = replace(self, values=None)
        return tuple(name for name in self.shapes if plain._recipe(name) == NORMAL)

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
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Those of the arrays that this case passes."""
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
            **view_needs(self.view),
            empty_input=any(0 in shape for shape in self.shapes.values()),
            non_finite=self.values == NON_FINITE,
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
    def is_extreme(self) -> bool:
        """Whether its values are of a kind that a right reference may be unable to take."""
        return False

    def __hash__(self) -> int:
        return hash((self.description, self.id))

    def make(self, draw: Draw) -> Mapping[str, Any]:
        arguments = {n: x for n, x in self.options.items() if n not in self.description.shapes}
        for name, shape in self.shapes.items():
            x = self._array(draw, name, shape)
            arguments[name] = draw.view(self.view, x) if self._is_view(name) else x
        if self.view and "backward" in self.functions:
            least = LEAST_NDIM.get(self.view, 1)
            arguments[COTANGENT] = trees.map_arrays(
                lambda x: draw.view(self.view, x) if x.ndim >= least and x.size else x,
                cotangent_of(self, arguments, draw),
            )
        return arguments

    def _array(self, draw: Draw, name: str, shape: tuple[int, ...]) -> np.ndarray:
        try:
            return drawn(draw, self._recipe(name), self.values or NORMAL, shape, self.sizes)
        except Exception as error:
            cause = str(error) if type(error) is BadInputError else f"it raised {error!r}"
            message = f"op {self.op!r}: values[{name!r}], for {self.sizes}: {cause}"
            raise BadInputError(message) from None

    def _recipe(self, name: str) -> Recipe:
        recipes, regime = self.description.recipes.get(name, {}), self.values or NORMAL
        return recipes.get(regime, recipes.get(None, regime))

    def _is_view(self, name: str) -> bool:
        if self.view is None or len(self.description.shapes[name]) < LEAST_NDIM.get(self.view, 1):
            return False
        # Repeating a slice could spoil what the user's function made sure of.
        return self.view != "broadcast" or not callable(self._recipe(name))

    def _changed(self, changes: Mapping[str, Any]) -> Self | None:
        chosen = tuple((name, changes.get(name, value)) for name, value in self.chosen)
        own = {name: changes[name] for name in ("values", "view") if name in changes}
        return replace(self, chosen=chosen, **own)

    def _holds_together(self) -> bool:
        shapes, plain = self.shapes, replace(self, values=None)
        if self.view and (
            any(0 in s for s in shapes.values()) or not any(map(self._is_view, shapes))
        ):
            return False
        if self.view in ALIASED_VIEWS:
            free = self.free_arguments
            if len(free) < 2 or free[0] != next(iter(shapes)):
                return False
        if self.values and not any(self._follows_regime(plain, name) for name in shapes):
            return False
        return all(
            value in self.space.options[name] for name, value in self.options.items()
        ) and self.description.go_together(self.sizes, self.options)

    def _follows_regime(self, plain: Self, name: str) -> bool:
        return self._recipe(name) != plain._recipe(name) or self._recipe(name) == "positive"

    def _spelled_id(self) -> str:
        defaults = self.description.defaults
        words = case_id(
            *(f"{name}{'_' * name[-1].isdigit()}{size}" for name, size in self.sizes.items()),
            *(
                name if value is True else f"{name}_{word(value)}"
                for name, value in self.options.items()
                if name not in defaults or value != defaults[name]
            ),
            self.values,
            self.view and f"{self.view}_view",
        )
        return words or "plain"
