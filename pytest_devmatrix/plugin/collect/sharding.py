"""This run's shard: the files that it collects, and the tests that it keeps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pytest

from ...core.node_ids import file_of
from ...core.plurals import counted
from ...core.secrets import Secrets, secrets_in
from ...results import Shard
from ...results.fingerprint import fingerprint_of
from ...shards import Timings, split
from ...shards.by_files import FileSplit
from ...shards.timings import for_job
from ..config.ids import Ids
from ..config.narrowing import choosing_tests
from ..config.project import Project
from ..config.targets import Targets
from ..terminal.summary import duration


@dataclass(frozen=True, slots=True)
class Division:
    shards: Mapping[str, int]
    """The shard of each test that was collected, counted from 1."""
    fingerprint: str
    line: str
    """What the terminal says of it."""
    files: Mapping[str, tuple[int, ...]] | None = None
    """In a split by files, the shards that collect each one."""


class Sharding:
    def __init__(self, project: Project, ids: Ids, shard: Shard, source: str | None) -> None:
        self._project, self._ids = project, ids
        self._targets = Targets(project.config, ids)
        self.shard, self._source = shard, source
        self._files: dict[str, tuple[int, ...]] = {}

    def is_anothers(self, collector: pytest.Collector) -> bool:
        """Whether it is a file that this shard must not import."""
        is_file = isinstance(collector, pytest.File)
        if self._project.settings.split != "files" or not is_file:
            return False
        file = self._ids.of(collector)
        shards = self._files[file] = self._file_split.shards_of(file)
        return self.shard.index - 1 not in shards

    def _timings(self, job: str) -> Timings:
        timings = for_job(self._project.timed_jobs, job)
        if secrets := secrets_in():
            tests, setups = (
                {self._masked(secrets.unmask(id), secrets): seconds for id, seconds in each.items()}
                for each in (timings.tests, timings.setups)
            )
            timings = replace(timings, tests=tests, setups=setups)
        return self._targets.with_our_ids(timings)

    def _masked(self, id: str, secrets: Secrets) -> str:
        """A split by files keeps the file's real name, by which it has already placed the file."""
        file = file_of(id) if self._project.settings.split == "files" else ""
        return file + secrets.mask(id.removeprefix(file))

    @cached_property
    def _file_timings(self) -> Timings:
        project = self._project
        return self._timings(project.job(project.present or [project.primary]))

    @cached_property
    def _file_split(self) -> FileSplit:
        return self._targets.file_split(self.shard.total, self._file_timings)

    def divide(self, ids: Sequence[str], job: str) -> Division:
        """Ids are masked first, so that shards agree even if each has a token of its own."""
        by = self._by_files if self._project.settings.split == "files" else self._by_tests
        if not (secrets := secrets_in()):
            return by(ids, job)
        masked = [self._masked(id, secrets) for id in ids]
        division = by(masked, job)
        shards = {id: division.shards[mask] for id, mask in zip(ids, masked, strict=True)}
        return replace(division, shards=shards)

    def _by_tests(self, ids: Sequence[str], job: str) -> Division:
        whole = split(ids, self.shard.total, self._timings(job))
        shards = {id: number for number, each in enumerate(whole.shards, 1) for id in each}
        size = f"{sum(shards[id] == self.shard.index for id in ids)} of {len(ids)} tests"
        predicted = whole.predicted[self.shard.index - 1]
        line = self._line(job, size, whole.timed_share, predicted, whole.fingerprint)
        return Division(shards, whole.fingerprint, line)

    def _by_files(self, ids: Sequence[str], job: str) -> Division:
        shard = self.shard
        divided = self._file_split.divide(ids, self._files)
        shards = {id: number + 1 for id, number in divided.items()}
        files = {file: tuple(n + 1 for n in each) for file, each in sorted(self._files.items())}
        # No shard knows all the tests, so shards compare the arguments that select them.
        selection = (*choosing_tests(self._project.config), *self._targets.named_tests())
        chosen = (*selection, *(self._project.config.getoption("deselect") or ()))
        chosen = secrets_in().mask_all(chosen)
        fingerprint = fingerprint_of([[f"{file} {files[file]}" for file in files], chosen])

        own = [id for id in ids if shards[id] == shard.index]
        timed = sum(map(self._file_timings.tests.__contains__, own)) / max(len(own), 1)
        collected = sum(shard.index in each for each in files.values())
        size = f"{counted(len(own), 'test')} in {collected} of {counted(len(files), 'file')}"
        line = self._line(job, size, timed, self._file_split.seconds(own), fingerprint)
        return Division(shards, fingerprint, line, files)

    def _line(self, job: str, size: str, timed: float, seconds: float, fingerprint: str) -> str:
        source = f" (from {self._source})" if self._source else ""
        predicted = f"predicted {duration(seconds)}" if timed else "no time predicted"
        # Rounded down, so that 100% means all.
        return (
            f"shard {self.shard}{source} of job {job}: {size}, {int(100 * timed)}% timed, "
            f"{predicted}, fingerprint {fingerprint}"
        )
