"""How long tests and their shared set-ups took, and the files that keep it."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ..core.status import Outcome
from ..results import Run
from ..results.attempts import job_of
from ..results.codec import FormatError, decode
from ..results.json_files import check_format, damaged, read_json
from ..results.records import LONGEST_TIME

FORMAT = 1
_DECIMALS = 4
_NO_JOB = ""


@dataclass(frozen=True, slots=True)
class Timings:
    """One job's times, in seconds."""

    tests: Mapping[str, float] = field(default_factory=dict)
    setups: Mapping[str, float] = field(default_factory=dict)
    """The fixtures of each class, module or package. Each shard with a test in it pays them."""


NO_TIMINGS = Timings()


class _StoredJob(msgspec.Struct):
    """One job as it is stored. `_times` checks its values, so that an error names the test."""

    tests: dict[str, Any]
    setups: dict[str, Any] = {}


class _StoredTimings(msgspec.Struct):
    jobs: dict[str, _StoredJob]


def for_job(jobs: Mapping[str, Timings], job: str | None) -> Timings:
    """Return the job's own timings. A job that has none gets the mean of the other jobs'."""
    if job is not None and job in jobs and jobs[job].tests:
        return jobs[job]
    if len(jobs) == 1:
        return next(iter(jobs.values()))
    return Timings(
        tests=_means(timings.tests for timings in jobs.values()),
        setups=_means(timings.setups for timings in jobs.values()),
    )


def read_jobs(path: str | Path) -> dict[str, Timings]:
    """Read each job's timings from a file that ``devmatrix merge`` or pytest-split wrote."""
    data = read_json(path, "timings file")
    try:
        if not isinstance(data, dict) or data.get("kind") != "timings":
            return {_NO_JOB: Timings(_pytest_split_durations(data))}
        check_format(data, FORMAT, path, "timings")
        jobs = decode(data, _StoredTimings).jobs
        return {name: Timings(_times(job.tests), _times(job.setups)) for name, job in jobs.items()}
    except FormatError as error:
        advice = "give what 'devmatrix merge --timings' wrote, or pytest-split's .test_durations"
        raise damaged(path, "timings file", f"{error}; {advice}") from None


def measure(runs: Iterable[Run], earlier: Mapping[str, Timings]) -> dict[str, Timings]:
    """Return the timings of each job in `runs`. Those in `earlier` stay unless measured again."""
    tests: dict[str, dict[str, float]] = defaultdict(dict)
    setups: dict[str, dict[str, float]] = defaultdict(dict)
    for run in runs:
        job = job_of(run.header)
        paid: dict[str, float] = defaultdict(float)
        for cell in run.cells:
            if cell.outcome not in (Outcome.NOT_RUN, Outcome.CRASHED):
                tests[job][cell.id] = cell.seconds
            for scope, seconds in cell.setups.items():
                paid[scope] += seconds
        # A shard with only part of a module may not have needed all of its fixtures.
        for scope, seconds in paid.items():
            setups[job][scope] = max(seconds, setups[job].get(scope, 0.0))
    jobs = {job: timings for job, timings in earlier.items() if job != _NO_JOB}
    for job, measured in tests.items():
        old = jobs.get(job, NO_TIMINGS)
        jobs[job] = Timings({**old.tests, **measured}, {**old.setups, **setups[job]})
    return jobs


def to_text(jobs: Mapping[str, Timings]) -> str:
    """Return the file's text. Each test has a line, in sorted order, so that a diff reads well."""
    body = {
        job: {"setups": _rounded(jobs[job].setups), "tests": _rounded(jobs[job].tests)}
        for job in sorted(jobs)
    }
    return json.dumps({"kind": "timings", "format": FORMAT, "jobs": body}, indent=1) + "\n"


def _rounded(times: Mapping[str, float]) -> dict[str, float]:
    return {id: round(times[id], _DECIMALS) for id in sorted(times)}


def _pytest_split_durations(data: Any) -> dict[str, float]:
    """pytest-split stores an object from id to seconds. Its early releases store pairs."""
    if isinstance(data, list) and all(
        isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str) for pair in data
    ):
        data = dict(data)
    if not isinstance(data, dict):
        raise FormatError("it is not a JSON object")
    if data and not any("::" in id for id in data):
        raise FormatError(f"{next(iter(data))!r} is not the id of a test")
    return _times(data)


def _times(data: Mapping[str, Any]) -> dict[str, float]:
    for id, value in data.items():
        if type(value) not in (float, int) or not 0 <= value < LONGEST_TIME:
            shown = json.dumps(value)[:60]
            raise FormatError(f"{id!r} must be a number of seconds from 0 up, not {shown}")
    return {id: float(value) for id, value in data.items()}


def _means(tables: Iterable[Mapping[str, float]]) -> dict[str, float]:
    samples: dict[str, list[float]] = defaultdict(list)
    for table in tables:
        for id, seconds in table.items():
            samples[id].append(seconds)
    return {id: math.fsum(values) / len(values) for id, values in samples.items()}
