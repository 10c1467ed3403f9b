"""The values of an op's arrays. A regime is a kind of values that a whole case has."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any, TypeAlias

import numpy as np

from ...cases.draw import Draw
from ...cases.spec import LONGEST_BLOCK
from ...core.errors import BadInputError, unknown
from ...judge.problem import largest
from ...judge.roundoff import ROUNDOFF, SMALLEST_NORMAL, widen
from .calling import signature_of
from .extremes import EXTREMES, TIES, extreme
from .integers import integers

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


class DrawnArrays(dict[str, np.ndarray]):
    """The fourth argument of a user's function: the arrays that were drawn before its own.

    Under its own array's name it finds values that follow the case's `regime`.
    """

    def __init__(self, arrays: Mapping[str, np.ndarray], regime: str) -> None:
        super().__init__({name: np.array(widen(x)) for name, x in arrays.items()})
        self.regime = regime

    def __missing__(self, name: str) -> np.ndarray:
        raise BadInputError(
            f"it asked for {name!r}, but the arrays drawn so far are {', '.join(self)}. "
            "Functions of four arguments are called last, in the order of values"
        )


def takes_arrays(recipe: Recipe) -> bool:
    """Whether the recipe is a function that needs a fourth argument."""
    signature = None if isinstance(recipe, str) else signature_of(recipe, "values")
    try:
        return not (signature is None or signature.bind("rng", "shape", "sizes"))
    except TypeError:
        return True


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
            signature.bind("rng", "shape", "sizes", *["arrays"] * takes_arrays(given))
        except TypeError as error:
            raise BadInputError(
                f"{where} must take (rng, shape, sizes) or (rng, shape, sizes, arrays), "
                f"but: {error}"
            ) from None
    return given  # type: ignore[no-any-return]


def drawn(
    draw: Draw, recipe: str, regime: str, shape: tuple[int, ...], place: int, bits: int
) -> np.ndarray:
    """Draw an array by a named recipe.

    `place` counts the earlier arrays that follow the regime, and integers keep within `bits`.
    """
    if draw.dtype not in ROUNDOFF:
        own = regime if recipe == POSITIVE else recipe
        return integers(draw, own, shape, place, bits, is_positive=recipe == POSITIVE)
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
    values *= max(scale, 8 * least)
    values += shift
    # In 8 bits a positive number could become zero, or too large.
    if recipe == POSITIVE and least > 2.0**-14:
        values = np.clip(values, least, 224)
    return draw.array(values)


def made_by(
    function: Callable[..., Any],
    draw: Draw,
    shape: tuple[int, ...],
    sizes: Mapping[str, int],
    *more: DrawnArrays,
    casts: Container[str],
) -> np.ndarray:
    """Draw an array by a user's function. Raises `BadInputError` if it is not fit for the cell.

    Integers and booleans keep their own dtype, unless it is among `casts`.
    """

    def call() -> np.ndarray:
        x = np.asarray(function(draw.rng, shape, dict(sizes), *more))
        if x.shape != shape:
            raise BadInputError(f"it gave shape {x.shape}, where {shape} was asked for")
        if x.dtype.kind in "OSUMm" or (x.dtype.kind == "c" and not draw.is_complex):
            raise BadInputError(f"it gave {x.dtype}, which cannot be made {draw.dtype}")
        return x

    x = call()
    is_cast = x.dtype.kind not in "biu" or x.dtype.name in casts
    if is_cast and draw.dtype in ROUNDOFF:
        _require_held(x if x.dtype.kind not in "biu" else x.astype(float), draw, call)
        return draw.array(x)
    # A loss has few labels in a long case, and one of them should lie in the last block.
    for _ in range(_MOST_DRAWS if max(sizes.values(), default=0) > LONGEST_BLOCK else 0):
        if not _LARGEST_CODE < int(x.max(initial=0)) <= LONGEST_BLOCK:
            break
        x = call()
    return _as_integers(x, draw) if is_cast else np.array(x, order="C")


def _as_integers(x: np.ndarray, draw: Draw) -> np.ndarray:
    whole = x if x.dtype.kind in "biu" else np.rint(widen(x))
    if (is_lost := (held := draw.array(whole)) != whole).any():
        raise UnheldValuesError(
            f"it gave {x[is_lost].flat[0]}, which {draw.dtype} cannot hold. Give values that fit, "
            "or another dtype in argument_dtypes"
        )
    return held


def _require_held(x: np.ndarray, draw: Draw, again: Callable[[], np.ndarray]) -> None:
    """Refuse values if one overflows the cell's dtype, or if most of their sum underflows."""

    def refuse(value: float, limit: str) -> UnheldValuesError:
        return UnheldValuesError(
            f"it gave {value:.3g}, which {draw.dtype} cannot hold: its {limit}. Give values "
            "that fit, leave that dtype out, or give the array another in argument_dtypes"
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
