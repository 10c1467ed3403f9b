"""The values of an op's arrays. A regime is a kind of values that a whole case has."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ...cases.draw import Draw
from ...cases.spec import LONGEST_BLOCK
from ...core.errors import BadInputError, unknown
from ...judge.problem import largest
from ...judge.roundoff import SMALLEST_NORMAL, widen
from .calling import signature_of
from .extremes import EXTREMES, TIES, extreme

NORMAL = "normal"
# The scale and the shift of a standard normal. With unit normals alone, a softmax that forgets its
# maximum, a variance taken in one pass and a misplaced epsilon all pass.
REGIMES: Mapping[str, tuple[float, float]] = {
    NORMAL: (1, 0),
    "wide": (30, 0),
    "offset": (1, 100),
    "tiny": (0.003, 0),
}
NON_FINITE = "non_finite"
"""A regime that an op may add. It is also the need of its cases, and of those with a NaN."""
POSITIVE = "positive"

_MOST_DRAWS = 64
# Integers above this are taken for indices along a long axis, and not for small codes.
_LARGEST_CODE = 256

Recipe: TypeAlias = str | Callable[..., Any]


class UnheldValuesError(BadInputError):
    """A user's function gave values that the cell's dtype cannot hold."""


def read_values(argument: str, given: object) -> Mapping[str | None, Recipe]:
    """Map each regime to one argument's recipe. The key ``None`` stands for all other regimes."""
    where, known = f"values[{argument!r}]", (*REGIMES, *EXTREMES, NON_FINITE)
    if not isinstance(given, Mapping):
        return {None: _recipe(where, given)}
    for regime in given:
        if regime not in known:
            raise BadInputError(f"{where}: {unknown('regime', regime, known)}")
    return {regime: _recipe(f"{where}[{regime!r}]", recipe) for regime, recipe in given.items()}


def _recipe(where: str, given: Any) -> Recipe:
    if isinstance(given, str):
        if given not in (*REGIMES, POSITIVE):
            raise BadInputError(
                f"{where}: {unknown('kind of values', given, (POSITIVE, *REGIMES))}"
            )
    elif signature := signature_of(given, f"{where}, if it is no name such as 'positive',"):
        try:
            signature.bind("rng", "shape", "sizes")
        except TypeError as error:
            raise BadInputError(f"{where} must take (rng, shape, sizes), but: {error}") from None
    return given  # type: ignore[no-any-return]


def drawn(draw: Draw, recipe: str, regime: str, shape: tuple[int, ...], place: int) -> np.ndarray:
    """Draw an array by a named recipe. `place` counts the earlier arrays that follow the regime."""
    if recipe in EXTREMES:
        return draw.array(extreme(draw, recipe, shape, place))
    if recipe == POSITIVE and regime == TIES:
        return draw.array(np.abs(extreme(draw, TIES, shape, place)))
    scale, shift = REGIMES.get(regime if recipe == POSITIVE else recipe, REGIMES[NORMAL])
    if recipe == POSITIVE:
        values = np.exp(draw.rng.standard_normal(shape) / 2)
    else:
        values = draw.standard_normal(shape)
    least = SMALLEST_NORMAL[draw.dtype]
    values = values * max(scale, 8 * least) + shift
    # In 8 bits a positive number could become zero, or too large.
    if recipe == POSITIVE and least > 2.0**-14:
        values = np.clip(values, least, 224)
    return draw.array(values)


def made_by(
    function: Callable[..., Any], draw: Draw, shape: tuple[int, ...], sizes: Mapping[str, int]
) -> np.ndarray:
    """Draw an array by a user's function. Raises `BadInputError` if it is not fit for the cell."""

    def call() -> np.ndarray:
        x = np.asarray(function(draw.rng, shape, dict(sizes)))
        if x.shape != shape:
            raise BadInputError(f"it gave shape {x.shape}, where {shape} was asked for")
        if x.dtype.kind in "OSUMm" or (x.dtype.kind == "c" and not draw.is_complex):
            raise BadInputError(f"it gave {x.dtype}, which cannot be made {draw.dtype}")
        return x

    x = call()
    if x.dtype.kind not in "biu":
        _require_held(x, draw, call)
        return draw.array(x)
    # A loss has few labels in a long case, and one of them should lie in the last block.
    for _ in range(_MOST_DRAWS if max(sizes.values(), default=0) > LONGEST_BLOCK else 0):
        if not _LARGEST_CODE < int(x.max(initial=0)) <= LONGEST_BLOCK:
            break
        x = call()
    return np.array(x, order="C")


def _require_held(x: np.ndarray, draw: Draw, again: Callable[[], np.ndarray]) -> None:
    """Refuse values if one overflows the cell's dtype, or if most of their sum underflows."""

    def refuse(value: float, limit: str) -> UnheldValuesError:
        return UnheldValuesError(
            f"it gave {value:.3g}, which {draw.dtype} cannot hold: its {limit}. Every floating "
            "array has the cell's dtype, so give values that fit, or leave that dtype out"
        )

    def sizes_of(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        finite = widen(x)[np.isfinite(x)]
        return np.abs(finite), np.abs(widen(draw.array(finite)))

    def is_mostly_lost(given: np.ndarray, held: np.ndarray) -> bool:
        return bool(given[held == 0].sum() > given[held != 0].sum())

    given, held = sizes_of(x)
    if not np.isfinite(held).all():
        raise refuse(given.max(), f"largest number is {largest(draw.dtype):.6g}")
    if is_mostly_lost(given, held):
        # A few values may all be small by chance. The further draws must not change the case.
        state = draw.rng.bit_generator.state
        more = [again().ravel() for _ in range(_MOST_DRAWS if x.size < _MOST_DRAWS else 0)]
        draw.rng.bit_generator.state = state
        if is_mostly_lost(*sizes_of(np.concatenate([x.ravel(), *more]))):
            least = SMALLEST_NORMAL[draw.dtype]
            raise refuse(given[held == 0].max(), f"smallest normal number is {least:.3g}")
