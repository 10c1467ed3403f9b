"""Asking the matrix from inside a test: `require`, `supports`, `expect` and `tolerance_factor`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace

import pytest

from ..core.axes import AxisValue
from ..core.cell import Cell
from ..core.errors import BadInputError
from ..core.records import Ask
from ..core.running_cell import current_gauge
from ..core.status import Status
from ..matrix import Verdict
from . import compat
from .activation import runner_of
from .collect.collecting import ambiguous_primary
from .collect.marker import KnownNames
from .config.nested_runs import running_configs
from .config.project import Project, project_of
from .run.cell_run import CellRun, can_be_mended, stale_message
from .run.errors import BadQuestionError, can_be_excused
from .run.running import Runner
from .unittest_runs import unittest_runner

REFUSALS = (pytest.UsageError, BadQuestionError)
"""What a question raises if it cannot be answered."""


def require(capability: str | None = None, **axes: object) -> None:
    """Apply the matrix's verdict from here on: skip, or expect a failure.

    The verdict is that of the rules which match the cell only once `capability` and `axes` are
    added to it. At import time a skip skips the whole module.
    """
    __tracebackhide__ = True
    verdict, runner = _ask("require", capability, axes)
    _apply(verdict, runner)


def supports(capability: str | None = None, **axes: object) -> bool:
    """Whether no rule gives a status to the cell once `capability` and `axes` are added to it.

    At import time it answers for the primary device.
    """
    __tracebackhide__ = True
    return _ask("supports", capability, axes)[0].status is Status.SUPPORTED


@contextmanager
def expect(capability: str | None = None, **axes: object) -> Iterator[None]:
    """Excuse a failure of the block if a ``broken`` or ``flaky`` rule covers it, and go on.

    A ``broken`` rule is stale, and fails the test, if the block passes in every cell of the test.
    Under a rule that skips, this is `require`.
    """
    __tracebackhide__ = True
    verdict, runner = _ask("expect", capability, axes)
    if verdict.status.skips:
        _apply(verdict, runner)
    if runner is not None and runner.project.config.option.runxfail:
        verdict = replace(verdict, status=Status.SUPPORTED, rules=())
    run = None if runner is None else runner.current
    borne_out = [] if run is None else run.borne_out
    since, failed_subtests = len(borne_out), _failed_subtests(run)
    try:
        with nullcontext() if run is None else run.block(verdict):
            yield
            if runner is not None and verdict.status.expects_failure:
                runner.health.synchronize()
    except BaseException as error:
        if run is not None and run.excuse_in_block(error, [verdict]):
            return
        if run is None and can_be_excused(error) and verdict.excuse(error):
            return
        raise
    if verdict.status is Status.BROKEN and _failed_subtests(run) == failed_subtests:
        broken = [rule for rule in verdict.rules if rule.status is Status.BROKEN]
        if not set(broken).isdisjoint(borne_out[since:]):
            return
        if run is not None:
            run.passed_under += broken
        elif stale := list(filter(can_be_mended, broken)):
            pytest.fail(stale_message("the block", stale), pytrace=False)


def tolerance_factor() -> float:
    """The running test's ``tolerance_factor``, to multiply the tolerance of an assertion by.

    It is the largest among the rules that match the test, its `require` calls and the `expect`
    blocks that are open. Where no rule gives one, and outside a test, it is 1.0.
    """
    gauge = current_gauge()
    gauge.taken = True
    return gauge.factor


def _failed_subtests(run: CellRun | None) -> int:
    return 0 if run is None else len(run.failed_subtests)


def _apply(verdict: Verdict, runner: Runner | None) -> None:
    __tracebackhide__ = True
    if runner is not None and runner.current is not None:
        runner.current.apply(verdict)
    elif runner is not None:
        runner.required_at_import(verdict)
    if verdict.status.skips:
        if (outside_pytest := unittest_runner()) is not None:
            outside_pytest.skip(verdict.reason)
        if not compat.session_has_started(running_configs[-1]):
            raise pytest.UsageError(
                f"nothing can be skipped while pytest is starting ({verdict.reason}); call "
                "require() in a test module or a fixture, or set collect_ignore_glob by supports()"
            )
        pytest.skip(verdict.reason, allow_module_level=True)


def _ask(
    call: str, capability: str | None, given: Mapping[str, object]
) -> tuple[Verdict, Runner | None]:
    __tracebackhide__ = True
    runner: Runner | None = unittest_runner()
    if runner is None and not running_configs:
        raise RuntimeError(
            f"{call}() needs pytest with the devmatrix plugin; if plugins are not loaded "
            "automatically, pass '-p devmatrix'. Without pytest, call use_with_unittest() first"
        )
    if capability is None and not given:
        raise BadQuestionError(f"{call}() needs a capability or an axis to ask about")
    config = running_configs[-1] if runner is None else runner.project.config
    try:
        project = project_of(config)
        runner = runner or (runner_of(config) if compat.is_configured(config) else None)
        cell = _cell(project, runner)
    except BadInputError as error:
        raise pytest.UsageError(str(error)) from None
    known_names = KnownNames(project, conformance=cell.in_conformance_suite)
    try:
        if capability is not None:
            known_names.capability(capability)
        axes = {name: _one(name, known_names.values(name, value)) for name, value in given.items()}
    except BadInputError as error:
        raise BadQuestionError(f"{call}(): {error}") from None

    verdict = project.matrix.ask(cell, capability, axes)
    if not cell.marked and project.matrix.suite.device_param(cell) is None:
        _require_one_answer(project, runner, cell, capability, axes)
    if runner is not None and runner.current is not None:
        runner.current.unrecorded.update(axes, () if capability is None else ["needs"])
    excuses = call != "supports" and verdict.status.expects_failure
    if excuses and runner is not None and runner.current is not None:
        # The block's excuse must not cover an error from work that was queued before it.
        runner.health.synchronize()
    if runner is not None and (verdict.rules or verdict.status is not Status.SUPPORTED):
        rules = tuple(rule.id for rule in verdict.rules)
        runner.note(Ask(call, verdict.status, rules, capability, axes), verdict)
    return verdict, runner


def _cell(project: Project, runner: Runner | None) -> Cell:
    if runner is not None and runner.current is not None:
        return runner.current.cell
    module = "conftest.py" if runner is None else runner.collecting.importing
    return Cell(module, project.primary, marked=False)


def _one(axis: str, values: tuple[AxisValue, ...]) -> AxisValue:
    if len(values) > 1:
        raise BadInputError(f"{axis}= must be one value, not {', '.join(map(str, values))}")
    return values[0]


def _require_one_answer(
    project: Project,
    runner: Runner | None,
    cell: Cell,
    capability: str | None,
    axes: Mapping[str, AxisValue],
) -> None:
    candidates = project.primary_candidates
    verdicts = [project.matrix.ask(replace(cell, device=d), capability, axes) for d in candidates]
    answers = [{rule.id for rule in verdict.rules} for verdict in verdicts]
    if differing := set.union(*answers) - set.intersection(*answers):
        error = ambiguous_primary(candidates, f"rule {min(differing)}", cell.id)
        if runner is not None:
            runner.abort(error)
        raise pytest.UsageError(str(error))
