"""Writing the file of ``--dm-results`` as the run goes."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from subprocess import DEVNULL, SubprocessError, check_output

from ...core.arithmetic import shortest
from ...core.cell import CONFORMANCE_PREFIX
from ...core.errors import BadInputError
from ...core.facts import installed_version
from ...core.records import CellRecord, ShrinkRecord
from ...core.secrets import secrets_in
from ...results import EndRecord, RuleRecord, RunRecord, Writer
from ...results.fingerprint import fingerprint_of
from ...results.records import Start
from ..config.ids import Ids
from ..config.narrowing import narrowing_arguments, paths_hold_the_suite
from ..config.project import Project
from ..events import Collected


class ResultsFile:
    def __init__(self, project: Project, path: Path) -> None:
        self._project = project
        # An audit matches rules against the results of its trials, and then deletes them.
        self._writer = Writer(path, masks=project.settings.trial is None)
        project.config.add_cleanup(self._writer.close)
        self._began, self._started = time.perf_counter(), datetime.now(UTC)
        self._reruns: dict[str, str] = {}
        self.recorded: Counter[str] = Counter()
        """How many results it holds for each id."""

    def collected(self, collected: Collected) -> None:
        self._writer.write(self._header(collected))
        for module in collected.modules:
            self._writer.write(module)

    def _header(self, collected: Collected) -> RunRecord:
        settings, matrix = self._project.settings, self._project.matrix
        config = self._project.config
        in_suite = any(id_.startswith(CONFORMANCE_PREFIX) for id_ in collected.planned)
        shard = None if self._project.shard is None else self._project.shard[0]
        fingerprint = collected.fingerprint
        if shard is None and (secrets := secrets_in()):
            fingerprint = fingerprint_of([secrets.mask_all(collected.planned)])
        return RunRecord(
            release=installed_version("pytest-devmatrix") or "unknown",
            devices=collected.devices,
            rules=tuple(
                RuleRecord(
                    r.id,
                    r.reason,
                    r.where,
                    r.status,
                    r.tolerance_factor,
                    r.link,
                    shortest(r.arithmetic),
                )
                for r in (matrix.rules if in_suite else matrix.project_rules)
            ),
            planned=collected.planned,
            started=self._started.isoformat(timespec="microseconds"),
            job=collected.job,
            shard=shard,
            fingerprint=fingerprint,
            selected=collected.selected if collected.files is None else None,
            files=collected.files,
            required=settings.devices,
            commit=_commit_of(self._project.root),
            assumed=settings.assume,
            cases=settings.cases,
            seed=settings.seed,
            search=settings.search,
            checks_operators=settings.checks_operators,
            roster=collected.roster,
            matrix=matrix.digest,
            narrowed=narrowing_arguments(config),
            paths=() if paths_hold_the_suite(config) else tuple(Ids(config).named_paths()),
            parameter_digests=collected.parameter_digests if shard else {},
        )

    def started(self, record: CellRecord, rerun: str) -> None:
        self._reruns[record.id] = rerun
        self._writer.write(Start(record.id, record.where, rerun))

    def finished(self, record: CellRecord) -> None:
        self.recorded[record.id] += 1
        rerun = self._reruns.pop(record.id, None)
        if record.failure is not None:
            record = replace(record, rerun=rerun)
        self._writer.write(record)

    def end(self, exit_status: int) -> None:
        self._writer.write(EndRecord(exit_status, time.perf_counter() - self._began))

    def add_shrunk(self, records: list[ShrinkRecord]) -> None:
        """The run has ended, and what it found must not fail for want of these."""
        with suppress(OSError, BadInputError):
            self._writer.insert_before_last(records)


def _commit_of(root: Path) -> str | None:
    command = ["git", "rev-parse", "--verify", "HEAD"]
    with suppress(OSError, SubprocessError):
        return check_output(command, cwd=root, stderr=DEVNULL, text=True, timeout=10).strip()
    return None
