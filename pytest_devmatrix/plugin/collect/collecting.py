"""The end of collection: what is checked, which shard is kept, and what is announced."""

from __future__ import annotations

from collections.abc import Collection, Generator, Sequence
from datetime import date
from typing import TYPE_CHECKING

import pytest

from ...core.device import DeviceInfo
from ...core.errors import BadInputError
from ...core.node_ids import file_of, function_of
from ...core.records import Ask, ModuleRecord
from ...core.status import Outcome
from ..config.ids import Ids
from ..events import Collected, Listener
from ..parametrizers import check_parametrizers
from ..terminal.header import device_lines
from .cells import Cells
from .modules import (
    cause_of,
    judge_by_name,
    missing_import,
    report_as_skipped,
    seems_marked,
    skipping_all_of,
)
from .rule_warnings import rule_warnings
from .scanned_rules import check_scanned_rules, left_out_accelerators

if TYPE_CHECKING:
    from .sharding import Sharding


def ambiguous_primary(devices: Sequence[DeviceInfo], cause: str, cell_id: str) -> BadInputError:
    names = ", ".join(device.name for device in devices)
    return BadInputError(
        f"several accelerators are present ({names}), and {cause} tells them apart for {cell_id}; "
        f"say which one this suite runs on, as in --dm-device {devices[0].name}"
    )


def _sharding(cells: Cells) -> Sharding | None:
    if cells.project.shard is None:
        return None
    from .sharding import Sharding

    return Sharding(cells.project, cells.ids, *cells.project.shard)


class Collecting:
    def __init__(self, cells: Cells, listener: Listener) -> None:
        self._cells, self._project, self._listener = cells, cells.project, listener
        self._sharding = _sharding(cells)
        self._everything: list[pytest.Item] = []
        self._modules: dict[str, ModuleRecord] = {}
        self._asks: dict[str, list[Ask]] = {}
        self.importing = "conftest.py"
        """The id of the module that a call at import time belongs to."""
        self.invalid: set[str] = set()
        """The ids of the collectors that failed for a mistake in a marker."""
        self.fatal: BadInputError | None = None

    def note(self, ask: Ask) -> None:
        self._asks.setdefault(self.importing, []).append(ask)

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_pass_over_a_file(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        if self._sharding is not None and self._sharding.is_anothers(collector):
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        collector_id = self.importing = self._cells.ids.of(collector)
        report = yield
        if report.passed:
            return report
        asks = tuple(self._asks.pop(collector_id, ()))
        outcome = Outcome.SKIPPED if report.skipped else Outcome.ERROR
        reason = cause_of(report)
        required = report.skipped and any(ask.call != "supports" for ask in asks)
        assuming = self._project.settings.assume is not None
        if required or collector_id in self.invalid or not (report.failed or assuming):
            pass
        elif verdict := skipping_all_of(collector, self._cells):
            asks += (Ask("import", verdict.status, tuple(rule.id for rule in verdict.rules)),)
            outcome, reason = Outcome.SKIPPED, f"{verdict.reason}; it cannot be imported: {reason}"
            report_as_skipped(report, collector, reason)
        elif assuming:
            outcome, reason = Outcome.NOT_RUN, judge_by_name(report, collector, collector_id)
        marked = outcome is Outcome.SKIPPED and seems_marked(collector.path, asks)
        missing = missing_import(report) if outcome is Outcome.SKIPPED else None
        rerun = None
        if outcome is Outcome.ERROR:
            # Collection is not over, so these ids must not fix which secrets the run knows.
            devices = ",".join(self._project.settings.devices) or None
            rerun = Ids(collector.config).rerun_command(collector, devices)
        record = ModuleRecord(collector_id, outcome, reason, asks, marked, missing, rerun)
        self._modules[collector_id] = record
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        self._everything = list(items)
        return (yield)

    # Other plugins deselect and reorder in pytest_collection_modifyitems, in no fixed order.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, None, None]:
        try:
            if self.fatal is not None:
                raise self.fatal
            if self._project.matrix.project_rules:
                check_parametrizers()
            self._listener.collected(self._finish(session))
        except BadInputError as error:
            self._listener.aborted(str(error))
            raise pytest.UsageError(str(error)) from None
        return (yield)

    def _finish(self, session: pytest.Session) -> Collected:
        project, settings = self._project, self._project.settings
        warnings = self._warnings()
        of_rules = rule_warnings(self._cells, self._everything, self._modules)
        self._everything = []
        if project.trial is not None:
            self._keep(session, self._on_trial(session.items))
        stand_ins = self._stop_for_broken_libraries(session.items)
        of_unmarked = self._devices_of_unmarked(session.items)
        devices = (*project.present_so_far, *of_unmarked)
        devices = tuple({device.name: device for device in devices}.values())
        job = project.job(project.present_so_far or devices)
        # What markers add leaves the job's name alone: shards may collect different files.
        devices = tuple(dict.fromkeys((*devices, *project.in_use, *stand_ins)))

        selected, fingerprint, shard_line = len(session.items), None, None
        sharding, files, digests, roster = self._sharding, None, {}, ""
        is_worker = hasattr(project.config, "workerinput")
        if is_worker or (sharding is not None and sharding.shard.total > 1 and settings.results):
            from .parameter_digests import parameter_digests_of

            digests = parameter_digests_of(session.items, self._cells.ids)
        items, shards = list(session.items), {}
        if sharding is not None:
            division = sharding.divide(list(map(self._cells.ids.of, items)), job)
            fingerprint, shard_line, files = division.fingerprint, division.line, division.files
            shards = dict(division.shards)
            self._keep(session, {id_ for id_, n in shards.items() if n == sharding.shard.index})
        planned: tuple[str, ...] = ()
        if settings.results is not None or is_worker:
            planned = tuple(map(self._cells.ids.of, session.items))
        if settings.results is not None:
            from ...results.fingerprint import fingerprint_of
            from ...results.roster import pack_roster

            fingerprint = fingerprint or fingerprint_of([planned])
            roster = pack_roster((shards.get(c.id, 1), c) for c in map(self._cells.cell_of, items))
        modules = list(self._modules.values())
        modules += [ModuleRecord(m, Outcome.PASSED, "", tuple(a)) for m, a in self._asks.items()]
        return Collected(
            devices=devices,
            planned=planned,
            selected=selected,
            job=job,
            fingerprint=fingerprint,
            modules=tuple(modules),
            device_lines=tuple(device_lines(project)),
            shard_line=shard_line,
            parameter_digests=digests,
            files=files,
            warnings=tuple(warnings),
            roster=roster,
            rule_warnings=tuple(of_rules),
        )

    def check_devices(self, items: Sequence[pytest.Item]) -> None:
        """Raise unless each of these tests has one device, whose library works."""
        self._stop_for_broken_libraries(items)
        self._devices_of_unmarked(items)

    def _stop_for_broken_libraries(self, items: Sequence[pytest.Item]) -> list[DeviceInfo]:
        """Raise if a test would run on one. Return the stand-ins whose cells are all skipped."""
        project, cells = self._project, self._cells
        primary = None if all(map(cells.was_parametrized, items)) else project.broken_primary
        if not project.broken.devices:
            return []
        # With no rule and no device named, an unmarked test has nothing to do with any device.
        uses_primary = bool(project.patterns or project.matrix.project_rules)
        lost: dict[DeviceInfo, str] = {}
        skipped: dict[DeviceInfo, None] = {}
        for item in items:
            cell = cells.cell_of(item)
            on_primary = not cells.was_parametrized(item) and cell.device is project.primary
            if cell.device in project.broken.devices:
                # A stand-in has no version, so a rule's exceptions cannot be judged.
                rules = project.matrix.verdict(cell).rules
                if any(rule.status and rule.status.skips and not rule.unless for rule in rules):
                    skipped[cell.device] = None
                else:
                    lost.setdefault(cell.device, function_of(cell.id))
            elif primary is not None and on_primary and (cell.marked or uses_primary):
                lost.setdefault(primary, function_of(cell.id))
        if lost:
            raise project.broken.error(lost, project.present)
        return list(skipped)

    def _on_trial(self, items: Sequence[pytest.Item]) -> set[str]:
        trial = self._project.trial
        assert trial is not None
        ids = set(map(self._cells.ids.of, items)).difference(trial.done)
        if trial.only is None:
            return ids
        only = set(trial.only)
        return {id_ for id_ in ids if id_ in only or file_of(id_) in only}

    def _keep(self, session: pytest.Session, ids: Collection[str]) -> None:
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for item in session.items:
            (kept if self._cells.ids.of(item) in ids else dropped).append(item)
        session.items[:] = kept
        if dropped:
            session.config.hook.pytest_deselected(items=dropped)

    def _devices_of_unmarked(self, items: Sequence[pytest.Item]) -> list[DeviceInfo]:
        """Raises if two labels disagree, or if a rule needs a primary device and none is chosen."""
        project, cells = self._project, self._cells
        unmarked = [item for item in items if not cells.was_parametrized(item)]
        if not unmarked:
            return []
        matrix, candidates = project.matrix, project.primary_candidates
        devices = {project.primary: None}
        left_out = left_out_accelerators(project)
        if len(candidates) > 1 or left_out or matrix.suite.device_from or matrix.suite.labels:
            for cell in map(cells.cell_of, unmarked):
                if matrix.suite.device_param(cell) is not None:
                    devices[cell.device] = None
                elif len(candidates) > 1 and (rule := matrix.tells_apart(cell, candidates)):
                    raise ambiguous_primary(candidates, f"rule {rule.id} ({rule.where})", cell.id)
                else:
                    check_scanned_rules(matrix, cell, left_out)
        return list(devices)

    def _warnings(self) -> list[str]:
        late = (
            f"{plugin} was loaded after the {event}, so its {things} are not used; "
            f"move pytest_devmatrix_{things} to the root conftest.py"
            for things, event in (("backends", "devices were found"), ("ops", "matrix was read"))
            for plugin in self._project.late_hooks(f"pytest_devmatrix_{things}")
        )
        return [*self._project.matrix.warnings(date.today()), *late]
