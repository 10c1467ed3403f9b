"""The arguments of `Op`, checked and made plain."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

import numpy as np

from ...cases.ids import word
from ...cases.instance import COTANGENT
from ...cases.regimes import GENERAL_REGIMES
from ...cases.spec import ALL_VIEWS, Functions, Space, at_least
from ...core.dtypes import DTYPES, GROUPS, dtype_name, expand_dtype
from ...core.errors import BadInputError, unknown
from ...core.sizes import allowed_values
from ...judge.front_ends import LIBRARIES
from ...judge.roundoff import ROUNDOFF
from .calling import functions_of, parameters_of, predicate_of
from .extremes import EXTREMES, NAN_IN
from .shapes import Dimension, names_in, read_shape
from .values import NON_FINITE, NORMAL, REGIMES, Recipe, read_values, takes_arrays

NUMPY = "numpy"


@dataclass(frozen=True, eq=False)
class Description:
    name: str
    library: str
    functions: Functions
    """The user's own, in that library. Without `has_vjp`, the backward one is only a signature."""
    has_vjp: bool
    shapes: Mapping[str, tuple[Dimension, ...]]
    """In the order of the call."""
    space: Space
    """Its options include each optional array, as ``False`` or ``True``."""
    defaults: Mapping[str, Any]
    """The value at which an option is no need, for those that can be one."""
    where: Callable[[Mapping[str, Any]], object]
    recipes: Mapping[str, Mapping[str | None, Recipe]]
    dtypes: tuple[str, ...]
    argument_dtypes: Mapping[str, str]
    result_dtypes: tuple[str | None, ...]
    dependent: tuple[Recipe, ...]
    """The functions among `recipes` that take the arrays drawn before theirs."""
    returned_too: Callable[[], Collection[str]] = tuple
    """Names the arguments that the reference changes and returns. It may call the reference."""

    @property
    def needs(self) -> dict[str, str]:
        return {
            name: f"the optional array {name}"
            if name in self.shapes
            else f"{name} not at its default"
            for name in self.defaults
        }

    def usual_recipe(self, array: str) -> Recipe:
        """How the array is drawn in a case with no regime."""
        return _usual(self.recipes.get(array, {}))

    def go_together(self, chosen: Mapping[str, Any]) -> bool:
        """Whether `where` accepts these sizes and options."""
        try:
            return bool(self.where(dict(chosen)))
        except Exception as error:
            sizes = {name: chosen[name] for name in self.space.sizes}
            raise BadInputError(
                f"op {self.name!r}: where raised {type(error).__name__}: {error}, for {sizes}"
            ) from None


def describe(
    name: object,
    reference: object,
    shapes: object,
    sizes: object,
    where: object,
    options: object,
    values: object,
    vjp: object,
    dtypes: object,
    result_dtype: object,
    library: object,
    argument_dtypes: object,
) -> Description:
    if library not in (NUMPY, *LIBRARIES):
        raise BadInputError(unknown("library", library, (NUMPY, *LIBRARIES)))
    if library != NUMPY and result_dtype is not None:
        raise BadInputError(
            f"with library={library!r} the results have the dtypes that the reference gives them, "
            "so cast them there and leave out result_dtype"
        )
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII):
        raise BadInputError("a name is a letter, then letters, digits and any of _ . -")
    arrays = {key: read_shape(key, text) for key, text in _table("shapes", shapes).items()}
    if not arrays:
        raise BadInputError("shapes must name an array argument, as in {'x': 'rows d'}")
    choices = {key: _option(key, given) for key, given in _table("options", options).items()}
    parameters = parameters_of(reference, arrays, choices)
    cell_dtypes, own_dtypes = _dtypes(dtypes), _argument_dtypes(argument_dtypes, arrays)
    floating = [
        key
        for key in arrays
        if any(d in ROUNDOFF for d in ([own_dtypes[key]] if key in own_dtypes else cell_dtypes))
    ]
    has_autodiff = library != NUMPY and bool(floating)
    functions = functions_of(reference, vjp, parameters, arrays, choices, has_autodiff)
    arrays = {key: arrays[key] for key in parameters if key in arrays}

    defaults = {key: False for key in arrays if parameters[key].default is None}
    defaults |= {
        k: p.default for k in choices if (p := parameters[k]).default is not Parameter.empty
    }
    choices = {key: [False, True] for key in arrays if key in defaults} | choices
    for key, default in defaults.items():
        if isinstance(default, np.ndarray):
            raise BadInputError(f"options[{key!r}]: its default is an array; list it in shapes")
        choices[key].sort(key=lambda value, default=default: value != default)  # type: ignore[misc]

    names = [each for shape in arrays.values() for size in shape for each in names_in(size)]
    allowed: dict[str, Sequence[int]] = dict.fromkeys(names, at_least(1))
    allowed |= {key: allowed_values(key, x) for key, x in _table("sizes", sizes, allowed).items()}
    for key in (*allowed, *choices):
        if key in ("values", "view") or (key in allowed and key in choices):
            raise BadInputError(
                f"{key!r} already has a meaning; give the size or option another name"
            )

    recipes = {key: read_values(key, x) for key, x in _table("values", values, arrays).items()}
    regimes = [regime for regime in REGIMES if regime != NORMAL]
    regimes += [NON_FINITE] * any(NON_FINITE in each for each in recipes.values())
    # A NaN would break what "positive" or a user's function makes sure of.
    holders = [k for k in arrays if k not in defaults and _usual(recipes.get(k, {})) in REGIMES]
    holders = [name for name in holders if name in floating]
    holders += [COTANGENT] * ("backward" in functions)
    extremes = (*EXTREMES, *(NAN_IN + name for name in holders))
    return Description(
        name,
        str(library),
        functions,
        vjp is not None,
        arrays,
        Space(
            sizes=allowed,
            options=choices,
            values=(None, *regimes, *GENERAL_REGIMES, *extremes),
            views=ALL_VIEWS,
        ),
        defaults,
        (lambda sizes: True) if where is None else predicate_of(where, (*allowed, *choices)),
        recipes,
        cell_dtypes,
        own_dtypes,
        _result_dtypes(result_dtype),
        tuple(f for each in recipes.values() for f in each.values() if takes_arrays(f)),
    )


def _usual(recipes: Mapping[str | None, Recipe]) -> Recipe:
    return recipes.get(NORMAL, recipes.get(None, NORMAL))


def _table(what: str, given: object, known: Iterable[str] | None = None) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(str.isidentifier(str(key)) for key in given):
        raise BadInputError(f"{what} must be a dict whose keys are names, not {given!r}")
    for key in given:
        if known is not None and key not in known:
            kind = "size" if what == "sizes" else "array"
            raise BadInputError(f"{what}: {unknown(kind, key, known)}")
    return given


def _option(name: str, given: object) -> list[Any]:
    if isinstance(given, str | bytes | Mapping | set) or not isinstance(given, Iterable):
        raise BadInputError(f"options[{name!r}] must be a list of values, not {given!r}")
    values = [_plain(name, value) for value in given]
    if not values:
        raise BadInputError(f"options[{name!r}] has no values")
    for index, value in enumerate(values):
        for other in values[:index]:
            if word(value) == word(other) or value == other:
                raise BadInputError(
                    f"options[{name!r}]: {other!r} and {value!r} would make cases of one id"
                )
    return values


def _plain(name: str, value: object) -> Any:
    """Return an option's value in plain Python, so that ids and exports read the same anywhere."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(_plain(name, part) for part in value)
    if value is None or (isinstance(value, int | float | str) and value == value):
        return value
    raise BadInputError(
        f"options[{name!r}]: {value!r} is no number, text, boolean, None or tuple of them"
    )


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, tuple | list | set | frozenset) else [given]


def _dtypes(given: object) -> tuple[str, ...]:
    names: set[str] = set()
    for dtype in _listed(given):
        if (expanded := expand_dtype(dtype)) is None:
            raise BadInputError(f"dtypes: {unknown('dtype', dtype, (*DTYPES, *GROUPS))}")
        if "bool" in expanded:
            raise BadInputError("dtypes: an array of booleans gets its dtype from argument_dtypes")
        names.update(expanded)
    if not names:
        raise BadInputError("dtypes is empty")
    return tuple(name for name in DTYPES if name in names)


def _argument_dtypes(given: object, arrays: Iterable[str]) -> dict[str, str]:
    dtypes = {}
    for key, dtype in _table("argument_dtypes", given, arrays).items():
        if (name := dtype_name(dtype)) is None:
            raise BadInputError(f"argument_dtypes[{key!r}]: {unknown('dtype', dtype, DTYPES)}")
        dtypes[key] = name
    return dtypes


def _result_dtypes(given: object) -> tuple[str | None, ...]:
    listed = [] if given is None else _listed(given)
    for dtype in listed:
        if dtype is not None and dtype_name(dtype) is None:
            raise BadInputError(f"result_dtype: {unknown('dtype', dtype, DTYPES)}")
    return tuple(map(dtype_name, listed))
