"""The data of a check: a call to make, its result, and what is kept of a failure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..judge.expectation import Expectation
from .draw import View
from .huge_stride import Spread
from .instance import Instance
from .spec import CaseSpec


@dataclass(frozen=True, slots=True)
class Call:
    """One of a check's calls, and what its failure would mean."""

    instance: Instance
    context: str = ""
    """What a failure's note says about how this call differs from the earlier ones."""
    _: KW_ONLY
    suspects_state: bool = False
    only_view: str | None = None
    """The one argument to pass as a view, if not all are."""
    reuses_arrays: bool = False
    """It gets the arrays of the call before it, refilled in place where their values differ."""
    spread: Spread | None = None
    """The input that gets a huge stride, if one does."""
    zeroes_memory: bool = False
    """New memory holds zeros, since what it usually holds was a right answer."""

    def layout_of(self, argument: str, path: str, x: np.ndarray) -> View | Spread | None:
        """How the array `x` lies on the device; ``None`` if it is contiguous."""
        if self.spread and self.spread.path == path:
            return self.spread
        return self.instance.view_of(x) if self.only_view in (None, argument) else None


@dataclass(frozen=True, slots=True)
class Result:
    """What a call returned. All but its values and dtypes has been found right."""

    call: Call
    copies: Sequence[np.ndarray]
    expectation: Expectation
    wrong_dtype: str | None
    """Reported only once all the values are found right, so that a rule for it hides no others."""


@dataclass(frozen=True, slots=True)
class FailedCall:
    text: str
    """As a message shows it: ``matmul(a=float32[1, 129], b=float32[129, 1])``."""
    instance: Instance
    only_view: str | None
    """The one argument that was passed as a view, if not all were."""
    expectation: Expectation
    factor: float
    """How far the matrix loosened the bounds."""
    actual: Sequence[np.ndarray]
    """Empty if the kernel raised, or returned something that cannot be compared."""
    spread: Spread | None = None


@dataclass(frozen=True, slots=True)
class FailedCheck:
    spec: CaseSpec
    kernel: Callable[..., Any]
    mode: str
    """The mode in which the check wrapped `kernel`."""
    error: Exception
    call: FailedCall
    again: Callable[[CaseSpec], FailedCheck | None]
    """Makes the same check on another case of the op; ``None`` if that passes."""
