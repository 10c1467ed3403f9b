"""Holding the copies of one call to the operator's reference."""

from __future__ import annotations

import pickle
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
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
from .copies import CopiedCall, memory_of
from .findings import NotJudgedError
from .freedoms import require_positions, why_undefined, without_choices
from .references import is_custom, reference, results_of, returned_names, written


def judge_call(call: CopiedCall, allowance: Allowance, format: str | None) -> AssertionError | None:
    """Return the error for a call that was wrong, or raise `NotJudgedError`.

    `format` is what the device may cut a product's operands to.
    """
    gauge = Gauge(allowance.factor, arithmetic=allowance.arithmetic)
    try:
        with using(gauge), _drawing_nothing() if is_custom(call.op) else nullcontext():
            _judge(call, format)
    except AssertionError as error:
        return error.with_traceback(None)
    except NotJudgedError:
        raise
    except VacuousBoundError:
        raise NotJudgedError("its bound would tell nothing") from None
    except Exception as error:
        # The block must run to its end, also if the host runs out of memory for a reference.
        raise NotJudgedError(f"judging it raised {type(error).__name__}") from None
    return None


@contextmanager
def _drawing_nothing() -> Iterator[None]:
    """Refuse a call that draws from a global generator, and undo its draws.

    A custom operator seldom has the tag that says that it is random.
    """
    before = _generator_states()
    try:
        yield
    finally:
        if pickle.dumps(_generator_states()) != pickle.dumps(before):
            random.setstate(before[0])
            np.random.set_state(before[1])
            torch.set_rng_state(torch.from_numpy(before[2]))
            raise NotJudgedError("random")


def _generator_states() -> tuple[Any, Any, Any]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()


def _judge(call: CopiedCall, format: str | None) -> None:
    op, arguments = call.op, call.arguments
    results = results_of(op, call.returned, call.arguments_after())
    actual = {name: _host(y) for name, y in without_choices(op, arguments, results).items()}
    if _only_moves(op):
        _judge_exactly(call, actual)
        return
    try:
        changed = _judge_within_bounds(call, actual, format)
    except AssertionError:
        if reason := why_undefined(op, arguments):
            raise NotJudgedError(reason) from None
        raise
    require_positions(op, arguments, results)
    _judge_memory(call, changed)


def _judge_memory(call: CopiedCall, changed: Sequence[Any]) -> None:
    """Find what leaves the values right, and makes those of a later call wrong.

    `changed` has the arguments that the reference changes although the schema does not say so.
    """
    arguments, targets = call.arguments, [*tensors_in([*written(call.op, call.arguments).values()])]
    may_change = {call.before[id(x)].memory for x in (*targets, *changed)}
    for name, value in arguments.items():
        for x in tensors_in(value):
            before, after = call.before[id(x)], call.after[id(x)]
            if before.memory not in may_change and not identical(_host(x), _host(after.values)):
                raise AssertionError(f"it changed {name}, which it must only read")
    if targets or call.first_result is None:
        return
    made, asked = call.first_result, arguments.get("memory_format")
    if asked == torch.contiguous_format and not made.is_contiguous:
        raise AssertionError(f"its result must be contiguous, but has strides {list(made.strides)}")
    is_shared = made.values.numel() and any(x.memory == made.memory for x in call.before.values())
    if is_shared and not _shares_memory_on_the_cpu(call):
        raise AssertionError("its result lies in the memory of an argument, but must be new")


def _shares_memory_on_the_cpu(call: CopiedCall) -> bool:
    """A few operators, such as ``unsafe_split``, return views that their schemas do not show."""
    arguments = call.laid_out()
    with _on_the_cpu():
        first = next(tensors_in(call.op(**arguments)))
    return memory_of(first) in map(memory_of, tensors_in([*arguments.values()]))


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
    with _on_the_cpu():
        returned = call.op(**arguments)
    for name, y in results_of(call.op, returned, arguments).items():
        expected = _host(y)
        _require_form(name, actual.get(name), expected.shape, expected.dtype.name)
        if not identical(actual[name], expected):
            raise AssertionError(Comparison(name, actual[name], expected, 0.0).report())


@contextmanager
def _on_the_cpu() -> Iterator[None]:
    try:
        yield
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
) -> list[Any]:
    """Return the arguments that the reference changes in place."""
    op, names = call.op, list[str]()
    mask = call.arguments.get("output_mask") or call.arguments.get("grad_input_mask") or ()
    is_asked = dict(zip(returned_names(op), mask, strict=False))
    # Devices differ on how they store the statistics that a norm keeps for its gradient.
    has_statistics = "norm" in name_of(op) and not re.search("backward|foreach", name_of(op))

    def function(**arguments: Any) -> Sequence[Any]:
        results = _reference(op, arguments)
        names[:] = [
            name for place, name in enumerate(results) if is_due(place, name, results[name])
        ]
        return [results[name] for name in names]

    def is_due(place: int, name: str, expected: Any) -> bool:
        """A device may leave out, or fill in, a result that nobody asked for."""
        if not is_asked.get(name, True) or (place and 0 in getattr(expected, "shape", ())):
            return False
        return not (place and has_statistics) or bool(np.size(actual.get(name, ())))

    side = Side(function, Arguments({}, call.arguments), LIBRARY)
    with _on_the_cpu():
        answers, given = Answers(side, "", (), side.arrays), side.arrays
    names += answers.changed
    actual = {**actual, **{k: to_host(call.after[id(given[k])].values) for k in answers.changed}}
    strict = answers.forward
    dtypes = [*strict.dtypes]
    for place, (name, exact) in enumerate(zip(names, strict.expected, strict=True)):
        if place and (y := actual.get(name)) is not None:
            if has_statistics and y.size == exact.size:
                actual[name] = y.reshape(exact.shape)
            # It may keep a later result, such as a weight's gradient, in a finer dtype.
            is_finer = ROUNDOFF.get(y.dtype.name, 1) < ROUNDOFF.get(dtypes[place], 0)
            if is_finer or (has_statistics and {y.dtype.name, dtypes[place]} <= ROUNDOFF.keys()):
                dtypes[place] = y.dtype.name
        _require_form(name, actual.get(name), exact.shape, dtypes[place])
    copies = [actual[name] for name in names]
    if not all(map(identical, map(widen, copies), strict.expected)):
        strict = replace(strict, names=tuple(names), dtypes=tuple(dtypes))
        strict = strict.under(format=format) if format == "bfloat16" else strict
        _judge_as_the_cpu(call, strict, copies, Declaration.of(TF32 if format == "tf32" else None))
    return [given[name] for name in answers.changed]


def _reference(op: Any, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return without_choices(op, arguments, reference(op, **arguments))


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
        found = {**arguments, **_reference(call.op, arguments)}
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
