"""`check_operators`, the block that users write."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, ContextDecorator, contextmanager
from importlib.util import find_spec
from threading import get_ident
from typing import TYPE_CHECKING, Any

from ..core.arithmetic import declaration
from ..core.running_cell import Allowance, current_gauge
from .findings import describe, describe_unjudged

if TYPE_CHECKING:
    from .watching import OperatorCheck


def check_operators(*, arithmetic: Any = None) -> AbstractContextManager[None]:
    """Assert that each PyTorch operator in a block is right for the inputs that it got.

    Each is held to the CPU's result in float64, within a bound that is derived for that call. So
    errors do not pile up, and the first wrong operator is the one to blame. The block runs to its
    end with its results unchanged. A warning counts the calls that could not be judged.

    Parameters
    ----------
    arithmetic
        How the device is coarser by design, beyond what PyTorch's own switches say.

    Raises
    ------
    AssertionError
        When the block ends, if any operator was wrong.
    """
    declared = declaration(arithmetic)
    if find_spec("torch") is None:
        raise ImportError("check_operators judges PyTorch's operators, but it is not installed")
    return _Block(declared)


class _Block(ContextDecorator):
    """Starts a new check each time that it is entered, under the rules of the test then running."""

    def __init__(self, declared: frozenset[str]) -> None:
        self._declared = declared
        self._open: dict[int, list[AbstractContextManager[None]]] = defaultdict(list)
        """The checks that each thread has open, the innermost last."""

    def __enter__(self) -> None:
        gauge = current_gauge()
        if gauge.check_operators:
            check = gauge.check_operators(self._declared)
        else:
            check = _checking(Allowance(self._declared | gauge.arithmetic, gauge.factor))
        check.__enter__()
        self._open[get_ident()].append(check)

    def __exit__(self, *error: Any) -> None:
        __tracebackhide__ = True
        try:
            self._open[get_ident()].pop().__exit__(*error)
        except AssertionError as wrong:
            # Otherwise pytest would show it at a line of contextlib, and not at the user's.
            raise wrong.with_traceback(None)  # noqa: B904


@contextmanager
def _checking(allowance: Allowance) -> Iterator[None]:
    from .watching import OperatorCheck

    __tracebackhide__ = True
    try:
        with OperatorCheck(lambda *_: allowance) as check:
            yield
    except Exception as error:
        # A wrong operator may be why the block raised.
        if check.wrong:
            error.add_note(describe(check.wrong, check.unjudged))
        raise
    if check.wrong:
        raise AssertionError(describe(check.wrong, check.unjudged))
    warn_of_unjudged(check)


def warn_of_unjudged(check: OperatorCheck) -> None:
    """Call this from the generator of a block, so that the warning points to the user's line."""
    if check.unjudged or not check.judged:
        text = describe_unjudged(check.unjudged) or "no operator ran in the block"
        warnings.warn(f"check_operators: {text}", stacklevel=5)
