"""Calls an `Op`'s functions before any test does, so that their mistakes are not a kernel's."""

from __future__ import annotations

import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from ...cases.answer import Answer, InPlace
from ...cases.draw import Draw
from ...cases.instance import COTANGENT, cotangent_of, make_instance
from ...cases.spec import TILE, CaseSpec, OpDefinition
from ...core.arithmetic import VacuousBoundError
from ...core.dtypes import GROUPS
from ...core.errors import BadInputError
from ...judge import trees
from ...judge.noise import UnboundedReferenceError
from ...judge.problem import Criterion, Problem
from ...judge.roundoff import ROUNDOFF, is_inexact, widen
from .description import NUMPY, Description
from .differences import Derivatives
from .references import CellReference, ForeignResultError
from .spec import GenericSpec

_LARGEST_COST, _MOST_ELEMENTS = 2**18, 2**17
_OURS = Path(__file__).parents[2]
_LIBRARIES = frozenset(("numpy", "torch", "jax"))
_OTHER_LIBRARY = 'If it is written in PyTorch or JAX, say so: Op(..., library="torch") or "jax".'


def rehearsed(op: OpDefinition) -> OpDefinition:
    """Raises `BadInputError` for any mistake found.

    An op with no small case is rehearsed when it first judges a result, so collection stays quick.
    """
    first, *others = op.cases()
    if _is_small(first):
        # A large case lends its options and its regime to the sizes of the first.
        small = (
            spec if spec.cost <= _LARGEST_COST else spec.replace(**first.sizes)
            for spec in others
            if not (spec.view or spec.is_extreme)
        )
        _rehearse_all(list(dict.fromkeys([first, *filter(None, small)])))
        return op
    rehearse = cache(_rehearse_gradient if _description(first).has_vjp else _rehearse)

    def judge(problem: Problem) -> Criterion:
        rehearse(first.replace(**_options_in(problem, first)) or first)
        return op.judge(problem)

    return replace(op, judge=judge)


def _is_small(spec: CaseSpec) -> bool:
    return spec.elements <= _MOST_ELEMENTS and spec.cost <= _MOST_ELEMENTS * TILE


def _options_in(problem: Problem, spec: CaseSpec) -> dict[str, Any]:
    """The options of a call as a case has them, where an optional array is true or false."""
    given = {name: problem.arguments.get(name) for name in spec.options}
    return {
        name: True if trees.is_array(value) else value
        for name, value in given.items()
        if value is not None or None in spec.space.options[name]
    }


@np.errstate(all="ignore")
def has_gradients(op: OpDefinition) -> bool:
    """Whether the reference has floating arguments and results, for autodiff to connect.

    An op with no small case is taken to have them, so that collection stays quick.
    """
    if not _is_small(op.plainest):
        return True
    arguments = _arguments(op.plainest)
    dtypes = _answer(op.plainest, "forward", arguments).dtypes
    return any(map(is_inexact, trees.flat(arguments))) and not ROUNDOFF.keys().isdisjoint(dtypes)


@np.errstate(all="ignore")
def returned_arguments(op: OpDefinition) -> frozenset[str]:
    """Name the arguments that the reference returns whenever it changes them."""
    plainest, found = op.plainest, dict[str, bool]()
    choices = ({name: x} for name, values in plainest.space.options.items() for x in values)
    for spec in filter(None, {plainest, *(plainest.replace(**each) for each in choices)}):
        result = _answer(spec, "forward", _arguments(spec)).expected
        for name, x in result.changed.items() if isinstance(result, InPlace) else ():
            same = (np.array_equal(x.ravel(), y.ravel()) for y in trees.flat(result.returned))
            found[name] = found.get(name, True) and any(same)
    return frozenset(name for name, is_returned in found.items() if is_returned)


def _description(spec: CaseSpec) -> Description:
    return cast(GenericSpec, spec).description


@np.errstate(all="ignore")
def _rehearse_all(specs: Sequence[CaseSpec]) -> None:
    op, has_vjp = specs[0].definition, _description(specs[0]).has_vjp
    for spec in specs:
        with suppress(VacuousBoundError):
            _rehearse(spec)
    # Each choice of options may lead to other code, and each regime to another branch of it.
    kinds = {(repr(spec.options), spec.values): spec for spec in reversed(specs)}
    for spec in {repr(spec.options): spec for spec in reversed(specs)}.values():
        # A reference that autodiff cannot take is still good for the forward phase.
        for phase in op.phases if has_vjp else ("forward",):
            with suppress(VacuousBoundError):
                op.judge(make_instance(spec, _widest(op), phase, 0).ieee.problem)
    for spec in reversed(kinds.values()) if has_vjp else ():
        _rehearse_gradient(spec)


def _widest(op: OpDefinition) -> str:
    """Return the op's last dtype, but one of 8 bits or of integers only if there is no other."""
    return max(reversed(op.dtypes), key=lambda d: (d in GROUPS["inexact"], d in ROUNDOFF))


def _arguments(spec: CaseSpec, *key: object) -> dict[str, Any]:
    return cast(GenericSpec, spec).arguments(Draw(_widest(spec.definition), spec.id, *key))


@np.errstate(all="ignore")
def _rehearse_gradient(spec: CaseSpec) -> None:
    backward = _rehearse(spec)
    others, reference = _arguments(spec, 1), cast(CellReference, backward.function)
    derivatives = Derivatives(
        lambda **given: spec.definition.differentiable(reference.forward(**given)),
        reference,
        {name: backward.arguments[name] for name in others},
        backward.arguments[COTANGENT],
        trees.map_arrays(widen, others),
    )
    if complaint := derivatives.complaint():
        raise _mistake(spec, f"{complaint}\n  Mend vjp; no kernel has been judged by it.")


@np.errstate(all="ignore")
def _rehearse(spec: CaseSpec) -> Answer:
    """Return the answer of the last of the user's functions: `vjp` if there is one."""
    description, arguments = _description(spec), _arguments(spec)
    answer = _answer(spec, "forward", arguments)
    result = answer.expected.returned if answer.changed else answer.expected
    results = result if isinstance(result, tuple) else (result,)
    if answer.changed and result is None:
        results = ()
    elif not results or not all(map(_is_numpy, results)):
        raise _mistake(
            spec, f"the reference must return arrays or change its arguments, not {_shown(result)}"
        )
    _check_dtypes(spec, "the reference", results)
    if (named := description.result_dtypes) and len(named) != len(results):
        shown = _shown(result)
        raise _mistake(spec, f"result_dtype names {len(named)}, but the reference returns {shown}")
    for dtype, y in zip(named, results, strict=False):
        if dtype and _kind(dtype) != _kind(y.dtype.name):
            raise _mistake(spec, f"result_dtype is {dtype}, but the reference returns {y.dtype}")
    if not description.has_vjp:
        return answer
    if ROUNDOFF.keys().isdisjoint(answer.dtypes):
        raise _mistake(spec, "there is a vjp, but no result is floating or complex")
    cotangent = cotangent_of(spec, arguments, Draw(_widest(spec.definition), spec.id))
    answer = _answer(spec, "backward", {COTANGENT: cotangent, **arguments})
    _check_gradients(spec, answer.expected, arguments)
    return answer


def _is_numpy(x: object) -> bool:
    return isinstance(x, np.ndarray | np.generic)


def _kind(dtype: str) -> str:
    is_floating = dtype in GROUPS["floating"] + GROUPS["float8"]
    return "floating" if is_floating else "complex" if dtype in GROUPS["complex"] else "exact"


def _check_dtypes(spec: CaseSpec, what: str, arrays: Any) -> None:
    for y in arrays:
        if y.dtype.kind not in "biu" and y.dtype not in (np.float64, np.complex128):
            raise _mistake(
                spec,
                f"{what} is called in float64 and must keep to it, but returned {y.dtype}; "
                "the kernel's dtype is for result_dtype to say",
            )


def _check_gradients(spec: CaseSpec, result: Any, arguments: Mapping[str, Any]) -> None:
    gradients = [g for g in (result if isinstance(result, tuple) else (result,)) if g is not None]
    wanted = {n: x.shape for n, x in arguments.items() if trees.is_array(x) and is_inexact(x)}
    shapes = iter(wanted.values())
    # An array that is no parameter, such as a table of angles, may go without a gradient.
    if not gradients or not all(_is_numpy(g) and g.shape in shapes for g in gradients):
        listed = ", ".join(f"{name} {shape}" for name, shape in wanted.items())
        raise _mistake(
            spec, f"vjp must return a tuple of the gradients of {listed}, not {_shown(result)}"
        )
    _check_dtypes(spec, "vjp", gradients)


def _answer(spec: CaseSpec, phase: str, arguments: Mapping[str, Any]) -> Answer:
    what = "the reference" if phase == "forward" else "vjp"
    try:
        return spec.answer(phase, arguments, _widest(spec.definition))
    except UnboundedReferenceError as error:
        raise UnboundedReferenceError(f"op {spec.op!r}: {error}") from None
    except ForeignResultError as error:
        advice = _OTHER_LIBRARY if _description(spec).library == NUMPY else "Keep to one library."
        raise _mistake(spec, f"{what} {error}\n  {advice}") from None
    except BadInputError:
        raise
    except Exception as error:
        lines = [f"{what} raised {type(error).__name__}: {error}"]
        frames = [(Path(f.filename), f) for f in traceback.extract_tb(error.__traceback__)]
        own = [f for p, f in frames if _LIBRARIES.isdisjoint(p.parts) and _OURS not in p.parents]
        if own:
            lines.append(f"{own[-1].filename}:{own[-1].lineno}, in {own[-1].name}: {own[-1].line}")
        if "read-only" in str(error):
            lines.append("It must not change the arguments that the reference leaves alone.")
        elif isinstance(error, TypeError | AttributeError) and _description(spec).library == NUMPY:
            lines.append(_OTHER_LIBRARY)
        else:
            lines.append("If it cannot take these sizes, leave them out with sizes or where.")
        raise _mistake(spec, "\n  ".join(lines)) from None


def _shown(result: object) -> str:
    if isinstance(result, tuple):
        return f"({', '.join(map(_shown, result))})"
    return trees.describe(result).replace("of type", "a value of type")


def _mistake(spec: CaseSpec, text: str) -> BadInputError:
    return BadInputError(f"op {spec.op!r}, case {spec.id}: {text}")
