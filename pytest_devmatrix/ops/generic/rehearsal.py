"""Calls an `Op`'s functions before any test does, so that their mistakes are not a kernel's."""

from __future__ import annotations

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...cases.draw import Draw
from ...cases.instance import COTANGENT, make_instance
from ...cases.spec import TILE, CaseSpec, OpDefinition
from ...core.dtypes import GROUPS
from ...core.errors import BadInputError
from ...judge import trees
from ...judge.problem import Criterion, Problem
from ...judge.roundoff import is_inexact, widen
from .differences import Derivatives

_LARGEST_COST, _MOST_ELEMENTS = 2**18, 2**17


def rehearsed(op: OpDefinition) -> OpDefinition:
    """Raises `BadInputError` for any mistake found.

    An op with no small case is rehearsed when it first judges a result, so collection stays quick.
    """
    first, *others = op.cases()
    if first.elements <= _MOST_ELEMENTS and first.cost <= _MOST_ELEMENTS * TILE:
        # A large case lends its options and its regime to the sizes of the first.
        small = (
            spec if spec.cost <= _LARGEST_COST else spec.replace(**first.sizes)
            for spec in others
            if not (spec.view or spec.is_extreme)
        )
        _rehearse_all(list(dict.fromkeys([first, *filter(None, small)])))
        return op
    rehearse = cache(_rehearse_gradient if "backward" in op.phases else _rehearse)

    def judge(problem: Problem) -> Criterion:
        rehearse(first.replace(**_options_in(problem, first)) or first)
        return op.judge(problem)

    return replace(op, judge=judge)


def _options_in(problem: Problem, spec: CaseSpec) -> dict[str, Any]:
    """The options of a call as a case has them, where an optional array is true or false."""
    given = {name: problem.arguments.get(name) for name in spec.options}
    return {
        name: True if trees.is_array(value) else value
        for name, value in given.items()
        if value is not None or None in spec.space.options[name]
    }


def inexact_parts(result: trees.Tree) -> trees.Tree:
    """The results that are no integers, which alone have cotangents."""
    if not isinstance(result, tuple):
        return result
    kept = tuple(y for y in result if not _is_numpy(y) or is_inexact(y))
    if len(kept) == len(result):
        return result
    return kept[0] if len(kept) == 1 else kept


@np.errstate(all="ignore")
def _rehearse_all(specs: Sequence[CaseSpec]) -> None:
    op = specs[0].definition
    for spec in specs:
        _rehearse(spec)
    # Each choice of options may lead to other code, and each regime to another branch of it.
    kinds = {(repr(spec.options), spec.values): spec for spec in reversed(specs)}
    for spec in {repr(spec.options): spec for spec in reversed(specs)}.values():
        for phase in op.phases:
            op.judge(make_instance(spec, _widest(op), phase, 0).ieee.problem)
    for spec in reversed(kinds.values()) if "backward" in op.phases else ():
        _rehearse_gradient(spec)


def _widest(op: OpDefinition) -> str:
    return next((d for d in reversed(op.dtypes) if d not in GROUPS["float8"]), op.dtypes[-1])


def _arguments(spec: CaseSpec, *key: object) -> dict[str, Any]:
    drawn = spec.make(Draw(_widest(spec.definition), spec.id, *key))
    return dict(trees.map_arrays(widen, drawn))


@np.errstate(all="ignore")
def _rehearse_gradient(spec: CaseSpec) -> None:
    draw = Draw("float64", spec.id)
    like = inexact_parts(_rehearse(spec))
    cotangent = trees.map_arrays(lambda y: draw.normal(y.shape, dtype=y.dtype.name), like)
    forward, backward = spec.functions["forward"], spec.functions["backward"]
    derivatives = Derivatives(forward, backward, _arguments(spec), cotangent, _arguments(spec, 1))
    if complaint := derivatives.complaint():
        raise _mistake(spec, f"{complaint}\n  Mend vjp; no kernel has been judged by it.")


@np.errstate(all="ignore")
def _rehearse(spec: CaseSpec) -> trees.Tree:
    op, arguments = spec.definition, _arguments(spec)
    for _, x in trees.arrays(arguments):
        x.flags.writeable = False
    result = _called(spec, "forward", arguments)
    results = result if isinstance(result, tuple) else (result,)
    if not results or not all(map(_is_numpy, results)):
        raise _mistake(spec, f"the reference must return NumPy arrays, not {_shown(result)}")
    _check_dtypes(spec, "the reference", results)
    if op.result_dtypes and len(op.result_dtypes) != len(results):
        named = f"result_dtype names {len(op.result_dtypes)}"
        raise _mistake(spec, f"{named}, but the reference returns {_shown(result)}")
    for dtype, y in zip(op.result_dtypes, results, strict=False):
        if dtype and _kind(dtype) != _kind(y.dtype.name):
            raise _mistake(spec, f"result_dtype is {dtype}, but the reference returns {y.dtype}")
    if "backward" in op.phases:
        if not any(map(is_inexact, results)):
            raise _mistake(spec, "there is a vjp, but no result is floating or complex")
        given = {COTANGENT: trees.map_arrays(np.ones_like, inexact_parts(result)), **arguments}
        _check_gradients(spec, _called(spec, "backward", given), arguments)
    return result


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


def _called(spec: CaseSpec, phase: str, arguments: Mapping[str, Any]) -> Any:
    try:
        return spec.functions[phase](**arguments)
    except Exception as error:
        what = "the reference" if phase == "forward" else "vjp"
        lines = [f"{what} raised {type(error).__name__}: {error}"]
        frames = traceback.extract_tb(error.__traceback__)[2:]
        if own := [frame for frame in frames if "numpy" not in Path(frame.filename).parts]:
            lines.append(f"{own[-1].filename}:{own[-1].lineno}, in {own[-1].name}: {own[-1].line}")
        if "read-only" in str(error):
            lines.append("It must not change its arguments.")
        else:
            lines.append("If it cannot take these sizes, leave them out with sizes or where.")
        raise _mistake(spec, "\n  ".join(lines)) from None


def _shown(result: object) -> str:
    if isinstance(result, tuple):
        return f"({', '.join(map(_shown, result))})"
    if trees.is_array(result) and not _is_numpy(result):
        return f"a {type(result).__module__}.{type(result).__name__}"
    return trees.describe(result).replace("of type", "a value of type")


def _mistake(spec: CaseSpec, text: str) -> BadInputError:
    return BadInputError(f"op {spec.op!r}, case {spec.id}: {text}")
