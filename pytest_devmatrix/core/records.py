"""What became of a cell or a module, for the summary and the results file.

A field's name is its key in that file. These are plain dataclasses, so that a run which writes no
file need not import msgspec.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .arithmetic import ARITHMETICS, Remedy, declaration
from .axes import AxisValue
from .cell import Size
from .doubts import Doubt
from .error_details import ErrorMap
from .status import Outcome, Status

LONGEST_MESSAGE = 4000
BY_NAMES = "its tests are judged by their names alone"
"""The reason of a module that ``--dm-assume`` can read, but not import, starts with this."""


class FailureKind(StrEnum):
    EXCEPTION = "exception"
    ASSERTION = "assertion"
    """A wrong answer: an ``AssertionError`` or ``pytest.fail``."""
    TIMEOUT = "timeout"
    CRASH = "crash"
    """The process died, or the device stopped working."""

    @classmethod
    def _missing_(cls, value: object) -> FailureKind:
        """A later release may store kinds that this one does not know."""
        return cls.EXCEPTION


@dataclass(frozen=True, slots=True)
class Failure:
    """What went wrong in a cell, whether or not a rule excused it."""

    kind: FailureKind = FailureKind.EXCEPTION
    message: str = ""
    type: str | None = None
    """The exception's class name."""
    passes_under: tuple[str, ...] = ()
    """The least arithmetic that, if it were declared, would make the failed check pass."""
    skips_under: tuple[str, ...] = ()
    """The least arithmetic whose bound admits the result, if that bound admits zeros too."""
    kernel_call: str | None = None
    """The call that failed a check: ``matmul(a=float32[17, 1], b=float32[1, 1])``."""
    notes: tuple[str, ...] = ()
    """The exception's other notes, such as one that suspects stale state."""
    causes: tuple[str, ...] = ()
    """The type and message of each exception that led to this one, the nearest first."""
    error_map: ErrorMap | None = None
    subtest: str | None = None
    """The label of the subtest that failed, if one did."""

    @property
    def remedy(self) -> Remedy | None:
        names = self.passes_under or self.skips_under
        # A later release may store declarations that this one does not know.
        is_known = names and set(names) <= set(ARITHMETICS)
        return Remedy(declaration(names), skips=not self.passes_under) if is_known else None


@dataclass(frozen=True, slots=True)
class Operator:
    """One of PyTorch's operators, in one dtype on one device."""

    name: str
    dtype: str
    device: str

    def __str__(self) -> str:
        return f"{self.name} in {self.dtype} on {self.device}"


@dataclass(frozen=True, slots=True)
class Ask:
    """A call of ``require``, ``supports`` or ``expect`` that the matrix answered.

    `call` is ``subtest`` or ``operator`` for rules that match only such a part of the test, and
    ``import`` for rules that skip a module which cannot be imported.
    """

    call: str
    status: Status = Status.SUPPORTED
    rules: tuple[str, ...] = ()
    capability: str | None = None
    axes: Mapping[str, AxisValue] = field(default_factory=dict)
    operator: Operator | None = None


@dataclass(frozen=True, slots=True)
class WrongOperator:
    operator: Operator
    failure: Failure
    excused: bool = False
    """Whether a rule or the suite's own ``xfail`` expected it."""


@dataclass(frozen=True, slots=True)
class OperatorsRecord:
    """What the checks of a cell's operators found."""

    judged: Mapping[str, int] = field(default_factory=dict)
    """The number of calls, by the operator's name."""
    unjudged: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """For each reason why a call was not judged, the number of calls by the operator's name."""
    wrong: tuple[WrongOperator, ...] = ()
    own_outcome: Outcome | None = None
    """The test's own outcome, if a wrong operator changed it; ``not_run`` if one ended the test."""
    only_on_cpu: bool = False
    """Whether the cell counts as on an accelerator, though no judged call ran on one."""


# It has no slots, because msgspec reads it twice as fast when the class holds the defaults.
@dataclass(frozen=True)
class CellRecord:
    id: str
    device: str | None
    """``None`` for a marked test that no present device fits."""
    outcome: Outcome
    status: Status = Status.SUPPORTED
    """The strongest status that a rule, or a call of ``require``, gave the whole cell."""
    rules: tuple[str, ...] = ()
    """Every rule that matched the cell or answered one of its `asks`."""
    axes: Mapping[str, AxisValue] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    seconds: float = 0.0
    """The time of set-up, call and teardown, without `setups` and any library's warm-up."""
    setups: Mapping[str, float] = field(default_factory=dict)
    """The seconds that this cell spent on shared fixtures, by their class, module or package."""
    marked: bool = True
    markers: tuple[str, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    """Those parameters that are not axes and that JSON can hold. A dtype is given by name."""
    asks: tuple[Ask, ...] = ()
    stale: bool = False
    failure: Failure | None = None
    reason: str | None = None
    """Why it was skipped or not run, or why the suite itself expects it to fail."""
    bound_used: float | None = None
    """The largest error of its checks as a multiple of the bound: above 1 fails."""
    where: str | None = None
    """If it has a `failure`, the ``file:line`` of the statement that failed, or of the test."""
    rerun: str | None = None
    """If it has a `failure`, the command that runs this cell alone."""
    sources: tuple[str, ...] = ()
    """The function and classes in which the test is written, as in `Cell.sources`."""
    sizes: Mapping[str, Size] = field(default_factory=dict)
    values: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """`sizes`, `values` and `options` describe its case, as they do in `Cell`."""
    unrecorded: tuple[str, ...] = ()
    """The names of what rules could see but this record lacks: parameters that JSON cannot hold,
    its subtests' parameters, the axes that it asked about, and ``needs`` if it asked about a
    capability."""
    took_factor: bool = False
    """Whether it called ``tolerance_factor()``."""
    arithmetic: tuple[str, ...] | None = None
    """What rules and the test declared for its ``case.check``; ``None`` if it made none."""
    doubts: tuple[Doubt, ...] = ()
    """What it suggests about a rule or about its test, which `WholeTests` settles."""
    operators: OperatorsRecord | None = None
    """``None`` if none of its operators was checked."""
    subtests: tuple[Failure, ...] = ()
    """The failure of each failed subtest, with its label, and then the test's own with none."""
    shrunk: tuple[ShrinkRecord, ...] = ()
    """What shrinking found for each failed check. In a file, each is a later line of its own."""


@dataclass(frozen=True, slots=True)
class ShrinkRecord:
    """What shrinking found for one failed check of the cell with this `id`."""

    id: str
    smallest: CellRecord | None = None
    """The cell that the test would be with the smallest failing case; ``None`` if not shrunk."""
    passes_with: tuple[str, ...] = ()
    """Each change that makes the smallest call pass, such as ``m=16``."""
    passing: tuple[CellRecord, ...] = ()
    """The cells that those changes make."""
    notes: tuple[str, ...] = ()
    """Why shrinking stopped early or never began, and how to repeat the smallest call."""

    @property
    def kernel_call(self) -> str | None:
        failure = self.smallest.failure if self.smallest else None
        return failure.kernel_call if failure else None

    @property
    def lines(self) -> list[str]:
        call = [f"smallest failing call: {self.kernel_call}"] if self.kernel_call else []
        edges = [f"it passes with: {', '.join(self.passes_with)}"] if self.passes_with else []
        return [*call, *edges, *self.notes]


@dataclass(frozen=True, slots=True)
class ModuleRecord:
    """A test module that skipped itself, could not be imported, or asked the matrix at import."""

    id: str
    outcome: Outcome
    """``skipped``, ``error``, ``passed`` if it only asked, or ``not_run`` if it is not judged."""
    reason: str = ""
    asks: tuple[Ask, ...] = ()
    marked: bool = False
    """Whether it skipped itself though its source names ``devmatrix``."""
    missing: str | None = None
    """The module that it could not import, if that is why it skipped itself."""
    rerun: str | None = None
    """If it is an error, the command that collects it alone."""
