"""Giving a cell its arguments, and watching the fixtures that outlive one cell."""

from __future__ import annotations

import inspect
import time
from collections.abc import Generator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from ...core.records import Ask
from ...devices import Device
from ...matrix import Verdict
from .. import compat
from ..collect.parametrize import CaseToken, DtypeToken, NamespaceToken
from .cell_run import CellRun
from .runner_protocol import RunnerState

if TYPE_CHECKING:
    from .failures import Failures

_DEVICE_NAMES = frozenset(("device", "xp"))


@dataclass(slots=True)
class _Wide:
    """A fixture of a wider scope than the function's, from its set-up to its teardown."""

    request: Any
    device: Device | None
    """The device of the cell that set it up; ``None`` for an unmarked test."""
    wants_device: bool = False
    answers: list[tuple[Ask, Verdict]] = field(default_factory=list)
    nested_seconds: float = 0.0
    teardown_began: float | None = None


class Fixtures:
    def __init__(self, runner: RunnerState) -> None:
        self._runner = runner
        self._live: dict[pytest.FixtureDef[Any], _Wide] = {}
        self._setting_up: list[_Wide] = []

    def remember(self, ask: Ask, verdict: Verdict) -> None:
        """A wide fixture runs once, but the matrix's answers to it hold for all of its cells."""
        if self._setting_up:
            self._setting_up[-1].answers.append((ask, verdict))

    def prepare(self, item: pytest.Item) -> list[tuple[Ask, Verdict]]:
        """Drop fixtures built for another device. Return the matrix's answers to the others."""
        names = getattr(item, "fixturenames", ())
        device = _device_of(item)
        answers = []
        for definition, wide in list(self._live.items()):
            if not wide.answers and not wide.wants_device:
                continue
            used = definition.argname in names
            # pytest notices a change of parameter, but not one between ours and the project's
            # own `device` fixture, nor one behind getfixturevalue.
            if wide.wants_device and wide.device is not device and (used or "request" in names):
                definition.finish(wide.request)
            elif used and definition in self._live and wide.request.node in item.listchain():
                answers += wide.answers
        return answers

    @pytest.hookimpl(tryfirst=True, specname="pytest_fixture_setup")
    def pytest_fixture_setup_from_token(
        self, fixturedef: pytest.FixtureDef[Any], request: Any
    ) -> object:
        token, run = getattr(request, "param", None), self._runner.current
        if run is None or not isinstance(token, NamespaceToken | DtypeToken | CaseToken):
            return None
        try:
            value = self._resolve(token, run)
        except Exception as error:
            compat.cache_fixture_value(fixturedef, request, None, error)
            raise
        compat.cache_fixture_value(fixturedef, request, value, None)
        return value

    def _resolve(self, token: NamespaceToken | DtypeToken | CaseToken, run: CellRun) -> object:
        project, axes = self._runner.project, run.cell.axes
        device = project.device(run.cell.device)
        if isinstance(token, NamespaceToken):
            return device.xp
        if isinstance(token, DtypeToken):
            # A project's own `dtype` axis may hold names that no library has.
            return device.dtype(token) if token in device.info.dtypes else token[:]
        from ...cases import Case

        return Case(
            token.spec,
            device,
            dtype=str(axes["dtype"]),
            phase=str(axes["phase"]),
            mode=str(axes.get("mode", "eager")),
            precision=str(axes.get("precision", "ieee")),
            seed=project.settings.seed,
            on_failure=lambda case, failed: self._failures.look_into(token, case, failed),
        )

    @cached_property
    def _failures(self) -> Failures:
        from .failures import Failures

        return Failures(self._runner)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: Any
    ) -> Generator[None, object, object]:
        run = self._runner.current
        if run is not None and not run.holding_the_case.isdisjoint(fixturedef.argnames):
            run.holding_the_case.add(fixturedef.argname)
            has_teardown = inspect.isgeneratorfunction(fixturedef.func)
            run.may_check_late |= has_teardown or "request" in fixturedef.argnames
        ours = isinstance(getattr(request, "param", None), Device | NamespaceToken)
        if fixturedef.scope == "function" or ours or run is None:
            return (yield)
        wide = self._live[fixturedef] = _Wide(request, _device_of(self._runner.item))
        resolved = compat.fixtures_resolved(request)
        self._setting_up.append(wide)
        began = time.perf_counter()
        try:
            return (yield)
        finally:
            seconds = time.perf_counter() - began
            self._setting_up.pop()
            if self._setting_up:
                self._setting_up[-1].nested_seconds += seconds
            self._bill(wide, seconds - wide.nested_seconds)
            asked = {*fixturedef.argnames, *(compat.fixtures_resolved(request) - resolved)}
            wide.wants_device = not _DEVICE_NAMES.isdisjoint(asked)
            # Finalizers run last in, first out: this one marks the start of the teardown.
            request.addfinalizer(lambda: setattr(wide, "teardown_began", time.perf_counter()))

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        wide = self._live.pop(fixturedef, None)
        if wide is not None and wide.teardown_began is not None:
            self._bill(wide, time.perf_counter() - wide.teardown_began)

    def _bill(self, wide: _Wide, seconds: float) -> None:
        run, node = self._runner.current, wide.request.node
        # Outside a class, pytest ties a class-scoped fixture to the test itself.
        if run is None or isinstance(node, pytest.Item):
            return
        run.seconds -= seconds
        if not isinstance(node, pytest.Session):
            scope = self._runner.cells.ids.of(node)
            run.setups[scope] = run.setups.get(scope, 0.0) + seconds


def _device_of(item: pytest.Item | None) -> Device | None:
    device = getattr(getattr(item, "callspec", None), "params", {}).get("device")
    return device if isinstance(device, Device) else None
