"""How long tests and their shared set-ups took, and the files that keep it."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..core.errors import BadInputError
from ..core.status import Outcome
from ..results import Run, fields
from ..results.attempts import job_of
from ..results.fields import FieldError
from ..results.text import read_json

FORMAT = 1
_DECIMALS = 4
_NO_JOB = ""


@dataclass(frozen=True, slots=True)
class Timings:
    """One job's times, in seconds."""

    tests: Mapping[str, float] = field(default_factory=dict)
    setups: Mapping[str, float] = field(default_factory=dict)
    """By id of the class, module or package; paid once by each shard that has a test in it."""


NO_TIMINGS = Timings()


def read_timings(path: str | Path, job: str | None) -> Timings:
    """The job's timings from a file of ``devmatrix merge`` or pytest-split."""
    return for_job(read_jobs(path), job)


def for_job(jobs: Mapping[str, Timings], job: str | None) -> Timings:
    """The job's own timings, or if it has none the mean of the other jobs'."""
    if job is not None and job in jobs and jobs[job].tests:
        return jobs[job]
    if len(jobs) == 1:
        return next(iter(jobs.values()))
    return Timings(
        tests=_means(timings.tests for timings in jobs.values()),
        setups=_means(timings.setups for timings in jobs.values()),
    )


def read_jobs(path: str | Path) -> dict[str, Timings]:
    data = read_json(path, "timings file")
    try:
        if isinstance(data, dict) and data.get("kind") == "timings":
            return _decode(data, path)
        return {_NO_JOB: Timings(_pytest_split_durations(data))}
    except FieldError as error:
        raise BadInputError(
            f"{path}: damaged, or not a timings file: {error}; give what "
            "'devmatrix merge --timings' wrote, or pytest-split's .test_durations"
        ) from None


def measure(runs: Iterable[Run], earlier: Mapping[str, Timings]) -> dict[str, Timings]:
    """The timings of each job in `runs`, over those of `earlier`."""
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
    """A line for each test, sorted and rounded, so that two files compare well."""
    body = {
        job: {"setups": _rounded(jobs[job].setups), "tests": _rounded(jobs[job].tests)}
        for job in sorted(jobs)
    }
    return json.dumps({"kind": "timings", "format": FORMAT, "jobs": body}, indent=1) + "\n"


def _rounded(times: Mapping[str, float]) -> dict[str, float]:
    return {id: round(times[id], _DECIMALS) for id in sorted(times)}


def _decode(data: dict[str, Any], path: str | Path) -> dict[str, Timings]:
    version = fields.required(data, "format", int)
    if version > FORMAT:
        raise BadInputError(
            f"{path}: timings format {version} is newer than this release reads ({FORMAT}); "
            "upgrade pytest-devmatrix"
        )
    jobs = fields.required(data, "jobs", dict)
    decoded = {}
    for name in jobs:
        job = fields.required(jobs, name, dict)
        decoded[name] = Timings(
            tests=_times(fields.required(job, "tests", dict)),
            setups=_times(fields.optional(job, "setups", dict) or {}),
        )
    return decoded


def _pytest_split_durations(data: Any) -> dict[str, float]:
    """An object from id to seconds, or from its early releases a list of such pairs."""
    if isinstance(data, list) and all(
        isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str) for pair in data
    ):
        data = dict(data)
    if not isinstance(data, dict):
        raise FieldError("it is not a JSON object")
    if data and not any("::" in id for id in data):
        raise FieldError(f"{next(iter(data))!r} is not the id of a test")
    return _times(data)


def _times(data: Mapping[str, Any]) -> dict[str, float]:
    times = {id: fields.seconds(id, value) for id, value in data.items()}
    for id, value in data.items():
        if value < 0:
            raise fields.wrong(id, "a number of seconds from 0 up", value)
    return times


def _means(tables: Iterable[Mapping[str, float]]) -> dict[str, float]:
    samples: dict[str, list[float]] = defaultdict(list)
    for table in tables:
        for id, seconds in table.items():
            samples[id].append(seconds)
    return {id: math.fsum(values) / len(values) for id, values in samples.items()}
