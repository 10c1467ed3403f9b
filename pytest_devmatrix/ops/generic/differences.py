"""Checks a user's ``vjp`` against finite differences of the reference."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...cases.instance import COTANGENT
from ...judge import trees
from ...judge.noise.staircases import meets_a_staircase
from ...judge.roundoff import is_inexact

_STEP, _TOLERANCE = 1e-6, 1e-5
# How far along the direction the second point lies. It is clear of any kink that the inputs sit on.
_AWAY = 0.37


@dataclass(frozen=True, slots=True)
class Derivatives:
    """A reference and its ``vjp`` at one call, in double precision."""

    forward: Callable[..., trees.Tree]
    backward: Callable[..., trees.Tree]
    arguments: Mapping[str, Any]
    cotangent: trees.Tree
    others: Mapping[str, Any]
    """A second draw of the arguments. A step towards it keeps what the op's ``values`` make sure
    of, such as a symmetric matrix or probabilities that sum to 1."""

    def complaint(self) -> str | None:
        """What is wrong with the first gradient that differences contradict."""
        given = self._gradients(self.arguments)
        names = [n for n, x in self.arguments.items() if trees.is_array(x) and is_inexact(x)]
        for place, gradient in enumerate(given):
            # An array that is no parameter may go without a gradient, so there may be a choice.
            spare = len(names) - (len(given) - place)
            fitting = [n for n in names[: spare + 1] if self.arguments[n].shape == gradient.shape]
            found = {name: self._disagreement(name, place) for name in fitting}
            if (right := next((name for name in found if found[name] is None), None)) is None:
                return next(iter(found.values()), None)
            names = names[names.index(right) + 1 :]
        return None

    def _disagreement(self, name: str, place: int) -> str | None:
        x = self.arguments[name]
        direction = np.nan_to_num(self.others[name] - x, nan=0, posinf=0, neginf=0)
        if not direction.any():
            direction = np.random.default_rng(0).uniform(size=x.shape) * np.isfinite(x)
        found = None
        for point in (x, x + _AWAY * direction):
            slopes = self._slopes(name, place, np.asarray(point), direction)
            if slopes is not None and slopes[0] == slopes[1]:
                return None
            found = found or slopes
        # A straight-through gradient differs from the true one on purpose.
        if found is None or meets_a_staircase(self.forward, self.arguments, name):
            return None
        return (
            f"vjp gives a wrong gradient of {name}: along a random direction it has the slope "
            f"{found[0]:.6g}, but finite differences of the reference give {found[1]:.6g}"
        )

    def _slopes(
        self, name: str, place: int, x: np.ndarray, direction: np.ndarray
    ) -> tuple[float, float] | None:
        """The slope by ``vjp`` and by differences: equal if they agree, ``None`` at a kink."""

        def moved(by: float) -> dict[str, Any]:
            return {**self.arguments, name: np.asarray(x + by * direction)}

        try:
            low, middle, high = (_flat(self.forward(**moved(by))) for by in (-_STEP, 0, _STEP))
            gradient = self._gradients(moved(0))[place]
        except Exception:
            # The reference need not take values between two draws.
            return None
        # Where the result is infinite throughout, as under a mask, it has no slope.
        kept = np.isfinite(middle) | (low != high)
        low, middle, high, weights = (y[kept] for y in (low, middle, high, _flat(self.cotangent)))
        changes = (weights.conj() * (high - low)).real / (2 * _STEP)
        terms = (gradient.conj() * direction).real[direction != 0]
        size = np.abs(changes).sum() + np.abs(terms[np.isfinite(terms)]).sum()
        bend = np.abs(weights * (high - 2 * middle + low)).sum() / _STEP
        roundoff = 1e-14 * np.abs(weights * middle).sum() / _STEP
        claimed, measured = float(terms.sum()), float(changes.sum())
        # A result that does not move at all is a step, whose gradient is a surrogate.
        if not changes.any() or not np.isfinite(size + bend) or bend > 1e-3 * size:
            return None
        agree = abs(claimed - measured) <= _TOLERANCE * size + 10 * bend + roundoff
        return claimed, claimed if agree else measured

    def _gradients(self, arguments: Mapping[str, Any]) -> list[np.ndarray]:
        result = self.backward(**{COTANGENT: self.cotangent, **arguments})
        return [np.asarray(gradient) for _, gradient in trees.arrays(result)]


def _flat(tree: trees.Tree) -> np.ndarray:
    return np.concatenate([np.ravel(y) for _, y in trees.arrays(tree) if is_inexact(y)])
