"""Holding the copies of one call to the operator's reference."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from ..cases.calls import Call, Result
from ..cases.explaining import Explainer
from ..cases.instance import Instance
from ..cases.judging import judge
from ..cases.placing import identical
from ..core.arithmetic import (
    HALF_INTERMEDIATES,
    HALF_SUMS,
    NORMWISE,
    TF32,
    Declaration,
    Remedy,
    VacuousBoundError,
    declaration,
)
from ..core.running_cell import Allowance, Gauge, using
from ..devices.host import to_host
from ..judge.comparison import Comparison
from ..judge.expectation import Expectation, Miss
from ..judge.front_ends.torch.operator import name_of, tensors_in
from ..judge.hints import Advice
from ..judge.noise import UnboundedReferenceError
from ..judge.roundoff import ROUNDOFF, widen
from ..kernel_check.problems import Answers
from ..kernel_check.sides import Arguments, Side
from ..kernel_check.torch import LIBRARY
from .copies import CopiedCall
from .findings import NotJudgedError
from .references import in_order, is_left_to_chance, reference, results_of, written


def judge_call(call: CopiedCall, allowance: Allowance, format: str | None) -> AssertionError | None:
    """Return the error for a call that was wrong, or raise `NotJudgedError`.

    `format` is what the device may cut a product's operands to.
    """
    results = results_of(call.op, call.returned, call.arguments_after())
    actual = {name: _host(y) for name, y in in_order(call.op, call.arguments, results).items()}
    try:
        with using(Gauge(allowance.factor, arithmetic=allowance.arithmetic)):
            if _only_moves(call.op):
                _judge_exactly(call, actual)
            else:
                _judge_within_bounds(call, actual, format)
    except AssertionError as error:
        if is_left_to_chance(call.op, call.arguments):
            raise NotJudgedError("writes twice to one element") from None
        return error.with_traceback(None)
    except VacuousBoundError:
        raise NotJudgedError("its bound would tell nothing") from None
    return None


class _Explainer(Explainer):
    # No guard bands surround an operator's inputs.
    stray_nan_hint = ""

    def wrong_values(
        self,
        result: Result,
        expectation: Expectation,
        miss: Miss,
        remedy: Remedy | None,
        advice: Advice | None,
    ) -> AssertionError:
        """A block declares its arithmetic for all results, not for one by name."""
        if advice and remedy:
            advice = Advice(Declaration(remedy.arithmetic), advice.added)
        return super().wrong_values(result, expectation, miss, remedy, advice)


def _host(value: Any) -> np.ndarray:
    return to_host(value) if torch.is_tensor(value) else np.asarray(value)


def _only_moves(op: Any) -> bool:
    """Whether it is a view, or another exact operator whose result depends on the strides."""
    is_view = op.is_view or torch.Tag.inplace_view in op.tags
    return is_view or name_of(op).startswith(("as_strided", "_reshape_alias", "_unsafe_view"))


def _judge_exactly(call: CopiedCall, actual: Mapping[str, np.ndarray]) -> None:
    arguments = call.laid_out()
    first = next(iter(call.before.values()))
    if "as_strided" in name_of(call.op) and not first.fills_storage:
        raise NotJudgedError("reads beyond its tensor")
    for name, y in results_of(call.op, _on_the_cpu(call.op, **arguments), arguments).items():
        expected = _host(y)
        _require_form(name, actual.get(name), expected.shape, expected.dtype.name)
        if not identical(actual[name], expected):
            raise AssertionError(Comparison(name, actual[name], expected, 0.0).report())


def _on_the_cpu(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except UnboundedReferenceError:
        raise NotJudgedError("no bound can be derived") from None
    except Exception:
        raise NotJudgedError("the CPU cannot make this call") from None


def _require_form(name: str, y: np.ndarray | None, shape: tuple[int, ...], dtype: str) -> None:
    if y is None or (y.shape, y.dtype.name) != (shape, dtype):
        found = "missing" if y is None else f"{y.dtype.name}{list(y.shape)}"
        raise AssertionError(f"{name} is {found}, but should be {dtype}{list(shape)}")


def _judge_within_bounds(
    call: CopiedCall, actual: Mapping[str, np.ndarray], format: str | None
) -> None:
    op, names = call.op, list[str]()
    asked = next((x for name, x in call.arguments.items() if name.endswith("put_mask")), None)

    def function(**arguments: Any) -> Sequence[Any]:
        results = reference(op, **arguments)
        # A device may leave out, or fill in, a later result that nobody asked for.
        names[:] = [
            name
            for place, name in enumerate(results)
            if (not place and not asked) or _is_filled(results[name], actual.get(name))
        ]
        return [results[name] for name in names]

    side = Side(function, Arguments({}, call.arguments), LIBRARY)
    answers, given = _on_the_cpu(Answers, side, "", ()), side.arrays
    names += answers.changed
    actual = {**actual, **{k: to_host(call.after[id(given[k])].values) for k in answers.changed}}
    strict = answers.forward
    dtypes = [*strict.dtypes]
    for place, (name, exact) in enumerate(zip(names, strict.expected, strict=True)):
        if place and (y := actual[name]).size == exact.size:
            # Devices differ on how they store the statistics that they keep for the gradient.
            actual[name] = y.reshape(exact.shape)
            if y.dtype.name in ROUNDOFF and dtypes[place] in ROUNDOFF:
                dtypes[place] = y.dtype.name
        _require_form(name, actual.get(name), exact.shape, dtypes[place])
    copies = [actual[name] for name in names]
    if not all(map(identical, map(widen, copies), strict.expected)):
        strict = replace(strict, names=tuple(names), dtypes=tuple(dtypes))
        strict = strict.under(format=format) if format == "bfloat16" else strict
        _judge_as_the_cpu(call, strict, copies, Declaration.of(TF32 if format == "tf32" else None))
    may_change = {*map(id, tensors_in([*written(op, call.arguments).values()]))}
    for name, x in given.items():
        is_free = id(x) in may_change or name in answers.changed
        if not is_free and not identical(to_host(x), to_host(call.after[id(x)].values)):
            raise AssertionError(f"it changed {name}, which it must only read")


def _is_filled(expected: Any, actual: np.ndarray | None) -> bool:
    return actual is not None and 0 not in (*actual.shape, *getattr(expected, "shape", ()))


def _judge_as_the_cpu(
    call: CopiedCall, strict: Expectation, copies: Sequence[np.ndarray], declared: Declaration
) -> None:
    """Judge the results. Each may be as coarse as PyTorch's own kernel for the CPU makes it."""
    result = Result(Call(Instance({}, {}, lambda x: None, strict)), copies, strict, None)

    def judge_under(declared: Declaration) -> None:
        try:
            judge(iter([result]), declared, _Explainer(seed=None, check="check_operators("))
        except UnboundedReferenceError:
            raise NotJudgedError("no bound can be derived") from None

    try:
        judge_under(declared)
    except AssertionError as error:
        coarser, left = _needed_by_the_cpu(call, strict, declared)
        if left and not all(call.were_on_the_host):
            error.args = (f"{error}\nPyTorch's own kernel for the CPU misses this bound too.",)
        if left or coarser == declared:
            raise
        judge_under(coarser)


def _needed_by_the_cpu(
    call: CopiedCall, strict: Expectation, declared: Declaration
) -> tuple[Declaration, set[str]]:
    """Add for each result the least that admits the CPU's result in the call's own dtypes.

    That kernel keeps some sums in 16 bits, and many devices fall back on it. This also returns the
    names of the results that nothing admits.
    """
    ways = [HALF_INTERMEDIATES, HALF_SUMS] if strict.problem.half else []
    ways += [NORMWISE] if "convolution" in name_of(call.op) else []
    try:
        arguments = call.laid_out()
        found = {**arguments, **in_order(call.op, arguments, reference(call.op, **arguments))}
        pairs = zip(strict.names, strict.expected, strict=True)
        theirs = [_host(found[name]).reshape(exact.shape) for name, exact in pairs]
    except Exception:
        # The CPU lacks this dtype, or this operator.
        return declared, set()
    off = partial(_names_off, strict, theirs)
    left = off(declared)
    for way in map(declaration, ways):
        if left and (admitted := left - off(declared.adding(way))):
            declared, left = declared.adding(way, sorted(admitted)), left - admitted
    return declared, left


def _names_off(strict: Expectation, result: Sequence[np.ndarray], under: Declaration) -> set[str]:
    return {each.name for each in strict.declaring(under).comparisons(result) if each.worst > 1}
