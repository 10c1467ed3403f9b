"""Explaining a failed call: what it was, and what may have gone wrong in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.arithmetic import Remedy, with_remedy
from ..core.error_details import CALL_NOTE, with_details
from ..core.running_cell import current_gauge
from ..judge import trees
from ..judge.expectation import Expectation, Miss
from .calls import Call, FailedCall, Result

if TYPE_CHECKING:
    from ..judge.hints import Advice

_STALE = "Is state or scratch memory kept between calls?"
_NAN_BY_REGIME: dict[str | None, str] = {
    **dict.fromkeys(
        ("zeros", "all_zeros", "ties"),
        "hint: the input has zeros or equal values: "
        "is there a 0 / 0, as from a norm or a scale with no floor?",
    ),
    **dict.fromkeys(
        ("negative", "opposed"),
        "hint: values are far below zero: "
        "does a maximum start at a finite number, or an exp overflow?",
    ),
    **dict.fromkeys(
        ("offset", "wide"),
        "hint: values are large: does an exp or a square overflow? "
        "If not, is something read out of bounds, or never written?",
    ),
}


class Explainer:
    """Writes the notes on one check's errors, and remembers the call that failed.

    `check` is how the user's call of the check begins, which a hint completes with a keyword.
    """

    stray_nan_hint = (
        "hint: NaN surrounds each input and fills new memory: "
        "is something read out of bounds, or never written?"
    )

    def __init__(
        self, precision: str = "ieee", seed: int | None = 0, check: str = "case.check(kernel"
    ) -> None:
        self._precision, self._seed, self._check = precision, seed, check
        self.failed_call: FailedCall | None = None

    @contextmanager
    def noting(self, call: Call, actual: Sequence[np.ndarray] = ()) -> Iterator[None]:
        """Add the call to whatever is raised, the kernel's own errors too."""
        __tracebackhide__ = True
        try:
            yield
        except Exception as error:
            expectation = call.instance.expectation(self._precision)
            self._note(error, call, expectation, actual, call.suspects_state)
            raise

    def wrong_values(
        self,
        result: Result,
        expectation: Expectation,
        miss: Miss,
        remedy: Remedy | None,
        advice: Advice | None,
    ) -> AssertionError:
        """Return the error for a result that misses its bounds, with a hint if one fits."""
        from ..judge import hints
        from ..judge.error_map import error_map

        call = result.call
        if _has_stray_nan(result):
            hint = _NAN_BY_REGIME.get(expectation.problem.values, self.stray_nan_hint)
        elif advice:
            hint = hints.declaration_hint(advice, self._check)
        elif call.context:
            # An earlier call was accurate enough, which speaks against a coarser format.
            hint = ""
        else:
            hint = hints.format_hint(expectation, result.copies, miss) or ""
        error = AssertionError(f"{miss.report}\n{hint}".rstrip())
        may_be_rounding = bool(hint) or miss.multiple <= hints.NEAR
        asks_about_state = call.suspects_state and not may_be_rounding
        self._note(error, call, expectation, result.copies, asks_about_state)
        with_details(error, error_map=error_map(miss.failed[0], current_gauge().factor))
        return with_remedy(error, remedy)

    def _note(
        self,
        error: Exception,
        call: Call,
        expectation: Expectation,
        actual: Sequence[np.ndarray],
        asks_about_state: bool,
    ) -> None:
        text, factor = _show_call(call), current_gauge().factor
        self.failed_call = FailedCall(
            text, call.instance, call.only_view, expectation, factor, actual, call.spread
        )
        if advice := f"{call.context} {_STALE}" if asks_about_state else call.context:
            error.add_note(advice.lstrip())
        seed = "" if self._seed is None else f", seed {self._seed}"
        error.add_note(f"{CALL_NOTE}{text}{seed}")
        with_details(error, kernel_call=text)


def _has_stray_nan(result: Result) -> bool:
    pairs = zip(result.copies, result.expectation.expected, strict=True)
    return any(np.any((actual != actual) & np.isfinite(exact).all()) for actual, exact in pairs)


def _show_call(call: Call) -> str:
    instance, problem = call.instance, call.instance.ieee.problem
    views = {
        id(x)
        for name, argument in instance.arguments.items()
        for path, x in trees.arrays(argument, name)
        if call.layout_of(name, path, x)
    }

    def show(value: Any) -> str:
        if trees.is_array(value):
            kind = " view" if id(value) in views else ""
            if value.dtype.kind in "iu" and value.size <= 8:
                return str(value.tolist())
            return f"{value.dtype.name}[{', '.join(map(str, value.shape))}]{kind}"
        if not trees.has_arrays(value):
            return repr(value)
        parts = trees.children(value) or {}
        if trees.is_cell(value):
            given = (f"{step[1:]}={show(x)}" for step, x in parts.items() if x is not None)
            return f"{type(value).__name__}({', '.join(given)})"
        return f"({', '.join(map(show, parts.values()))})"

    arguments = ", ".join(f"{name}={show(value)}" for name, value in instance.arguments.items())
    return f"{problem.op}{'_vjp' if problem.phase == 'backward' else ''}({arguments})"
