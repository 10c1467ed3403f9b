"""What became of a cell or a module, for the summary and the results file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .arithmetic import Remedy
from .axes import AxisValue
from .cell import Size
from .doubts import Doubt
from .status import Outcome, Status

LONGEST_MESSAGE = 4000


class FailureKind(StrEnum):
    EXCEPTION = "exception"
    ASSERTION = "assertion"
    """A wrong answer: an ``AssertionError`` or ``pytest.fail``."""
    TIMEOUT = "timeout"
    CRASH = "crash"
    """The process died, or the device stopped working."""


@dataclass(frozen=True, slots=True)
class Failure:
    """What went wrong in a cell, whether or not a rule excused it."""

    kind: FailureKind
    message: str
    type: str | None = None
    """The exception's class name."""
    remedy: Remedy | None = None


@dataclass(frozen=True, slots=True)
class Ask:
    """A call of ``require``, ``supports`` or ``expect`` that the matrix answered.

    `call` is ``subtest`` for rules that match only a subtest, and ``import`` for rules that skip a
    module which cannot be imported.
    """

    call: str
    status: Status
    rules: tuple[str, ...]
    capability: str | None = None
    axes: Mapping[str, AxisValue] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class CellRecord:
    id: str
    device: str | None
    """``None`` for a marked test that no present device fits."""
    outcome: Outcome
    status: Status = Status.SUPPORTED
    """The strongest that applied to the whole cell, through ``require`` too."""
    rules: tuple[str, ...] = ()
    """Every rule that matched the cell or answered one of its `asks`."""
    axes: Mapping[str, AxisValue] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    seconds: float = 0.0
    """Set-up, call and teardown, less `setups` and any library's warm-up."""
    setups: Mapping[str, float] = field(default_factory=dict)
    """Seconds of wider fixtures that this cell paid for, by id of the class, module or package."""
    marked: bool = True
    markers: tuple[str, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    """Parameters other than axes, where JSON can hold them; dtypes by name."""
    asks: tuple[Ask, ...] = ()
    stale: bool = False
    failure: Failure | None = None
    reason: str | None = None
    """Why it was skipped or not run, or why the suite itself expects it to fail."""
    bound_used: float | None = None
    """The largest error of its checks as a multiple of the bound: above 1 fails."""
    where: str | None = None
    """With a `failure`: ``file:line`` of the test's statement that failed, or else of the test."""
    rerun: str | None = None
    """With a `failure`: the command that runs this cell alone."""
    sources: tuple[str, ...] = ()
    """As `Cell.sources`."""
    sizes: Mapping[str, Size] = field(default_factory=dict)
    values: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """The named sizes of its case, the regime of its values, and its options and view."""
    unrecorded: tuple[str, ...] = ()
    """What rules could see, and this record does not hold: the names of parameters that JSON cannot
    hold and of its subtests' parameters, the axes that it asked about, and ``needs`` if it asked
    about a capability."""
    took_factor: bool = False
    """Whether it called ``tolerance_factor()``."""
    arithmetic: tuple[str, ...] | None = None
    """What rules and the test declared for its ``case.check``; ``None`` if it made none."""
    doubts: tuple[Doubt, ...] = ()
    """What it suggests about a rule or about its test, which `WholeTests` settles."""


@dataclass(frozen=True, slots=True)
class ModuleRecord:
    """A test module that skipped itself, could not be imported, or asked the matrix at import."""

    id: str
    outcome: Outcome
    """``skipped``, ``error``, ``passed`` if it only asked, or ``not_run`` if it is not judged."""
    reason: str
    asks: tuple[Ask, ...] = ()
    marked: bool = False
    """Whether it skipped itself though its source names ``devmatrix``."""
    missing: str | None = None
    """The import for want of which it skipped itself."""
