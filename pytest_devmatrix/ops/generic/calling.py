"""The parameters of a user's functions, and calls of them by the reference's names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from inspect import Parameter, Signature
from itertools import takewhile
from typing import Any

from ...cases.instance import COTANGENT
from ...cases.spec import Functions
from ...core.errors import BadInputError, unknown

_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def signature_of(function: object, what: str) -> Signature | None:
    """``None`` for a compiled function that does not tell."""
    if not callable(function):
        raise BadInputError(f"{what} must be a function, not {function!r}")
    try:
        return inspect.signature(function)
    except ValueError:
        return None


def parameters_of(
    reference: object, arrays: Collection[str], options: Collection[str]
) -> dict[str, Parameter]:
    """The reference's parameters, with those that its ``*args`` and ``**kwargs`` stand for."""
    signature = signature_of(reference, "the reference")
    listed = list(signature.parameters.values()) if signature else []
    kinds = {p.kind for p in listed} if signature else set(_VARIADIC)
    found = {
        p.name: p.replace(kind=max(p.kind, Parameter.POSITIONAL_OR_KEYWORD))
        for p in listed
        if p.kind not in _VARIADIC
    }
    for key, names, variadic, kind in (
        ("shapes", arrays, Parameter.VAR_POSITIONAL, Parameter.POSITIONAL_OR_KEYWORD),
        ("options", options, Parameter.VAR_KEYWORD, Parameter.KEYWORD_ONLY),
    ):
        for name in names:
            if name not in found and variadic not in kinds:
                raise BadInputError(f"{key}: {unknown('argument of the reference', name, found)}")
            found.setdefault(name, Parameter(name, kind))
    for name, parameter in found.items():
        if name in arrays and name in options:
            raise BadInputError(f"{name!r} is in both shapes and options; an array is no option")
        if parameter.default is parameter.empty and name not in (*arrays, *options):
            raise BadInputError(
                f"the reference needs {name!r}: give its dimensions in shapes, "
                "or its values in options"
            )
    if COTANGENT in found:
        raise BadInputError(
            f"{COTANGENT!r} names the first argument of a vjp; rename that argument"
        )
    return dict(sorted(found.items(), key=lambda item: item[1].kind))


def functions_of(
    reference: Any,
    vjp: Any,
    parameters: Mapping[str, Parameter],
    arrays: Collection[str],
    options: Collection[str],
    has_autodiff: bool,
) -> Functions:
    def goes_by_position(p: Parameter) -> bool:
        return p.kind != p.KEYWORD_ONLY and (p.name in arrays or p.default is p.empty)

    listed = list(parameters.values())
    positional = [p.name for p in takewhile(goes_by_position, listed)]
    keywords = [name for name in (*arrays, *options) if name not in positional]
    functions = {"forward": _by_name(reference, "the reference", listed, positional, keywords)}
    if vjp is not None or has_autodiff:
        vjp = _left_to_autodiff if vjp is None else vjp
        listed.insert(0, Parameter(COTANGENT, Parameter.POSITIONAL_OR_KEYWORD))
        functions["backward"] = _by_name(vjp, "vjp", listed, [COTANGENT, *positional], keywords)
    return functions


def _left_to_autodiff(*arguments: Any, **options: Any) -> Any:
    raise TypeError("the op has no vjp: its gradients come from the autodiff of its reference")


def _by_name(
    function: Any,
    what: str,
    parameters: Sequence[Parameter],
    positional: Sequence[str],
    keywords: Sequence[str],
) -> Callable[..., Any]:
    """`function` with these parameters. It gets those that are described, and no others."""
    if own := signature_of(function, what):
        try:
            own.bind(*positional, **dict.fromkeys(keywords))
        except TypeError as error:
            shown = ", ".join([*positional, *(f"{name}=..." for name in keywords)])
            raise BadInputError(f"{what} must take ({shown}), but: {error}") from None
    signature = Signature(parameters, __validate_parameters__=False)

    def call(*arguments: Any, **options: Any) -> Any:
        bound = signature.bind(*arguments, **options)
        bound.apply_defaults()
        given = bound.arguments
        return function(*(given[n] for n in positional), **{n: given[n] for n in keywords})

    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def predicate_of(where: Any, names: Collection[str]) -> Callable[[Mapping[str, Any]], object]:
    """`where` as a function of a mapping. It may take sizes by name, or the mapping itself."""
    signature = signature_of(where, "where")
    parameters = list(signature.parameters.values()) if signature else []
    if any(p.kind == p.VAR_KEYWORD for p in parameters):
        return lambda sizes: where(**sizes)
    needed = [p.name for p in parameters if p.name in names or p.default is p.empty]
    if len(needed) == 1 and needed[0] not in names:
        return where  # type: ignore[no-any-return]
    for name in needed:
        if name not in names:
            raise BadInputError(f"where: {unknown('size', name, names)}")
    return lambda sizes: where(**{name: sizes[name] for name in needed})
