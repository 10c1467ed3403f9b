"""For tests of shards: results files made without running pytest."""

import json
from dataclasses import replace

from pytest_devmatrix import shards
from pytest_devmatrix.core.device import DeviceInfo
from pytest_devmatrix.core.status import Outcome
from pytest_devmatrix.results import CellRecord, EndRecord, Run, RunRecord, Shard
from pytest_devmatrix.results.records import Start
from pytest_devmatrix.results.writer import line_of
from pytest_devmatrix.shards import timings


def device(name="cupy-rocm", **facts):
    backend, platform = name.split("-")
    facts = {"backend": backend, "platform": platform, **facts}
    return DeviceInfo(facts, frozenset({"float32"}), frozenset({"eager"}), frozenset({"ieee"}))


def ids_on(name="cupy-rocm", count=12):
    return [f"tests/test_{n % 3}.py::test_op[{name}-{n}]" for n in range(count)]


def job(total=3, name="mi300", on="cupy-rocm", ids=None, **header):
    """The shards of a job in which every test passed, in half a second."""
    ids = ids_on(on) if ids is None else ids
    whole = shards.split(ids, total, shards.NO_TIMINGS)
    first_line = RunRecord(
        devices=(device(on),),
        rules=(),
        planned=(),
        started="2026-03-01T10:00:00.000000+00:00",
        job=name,
        fingerprint=whole.fingerprint,
        selected=len(ids),
        commit="a" * 40,
    )
    return [
        Run(
            source=f"{name}-{index}.jsonl",
            header=replace(
                first_line, planned=tuple(sorted(shard)), shard=Shard(index, total), **header
            ),
            cells=tuple(CellRecord(id, on, Outcome.PASSED, seconds=0.5) for id in sorted(shard)),
            end=EndRecord(0, 2.0),
        )
        for index, shard in enumerate(whole.shards, 1)
    ]


def with_header(run, source=None, **changes):
    return replace(run, source=source or run.source, header=replace(run.header, **changes))


def with_cells(run, first=None, **changes):
    """The run with its first cells changed; all of them by default."""
    changed = [replace(cell, **changes) for cell in run.cells[:first]]
    return replace(run, cells=(*changed, *run.cells[len(changed) :]))


def to_text(runs):
    records = []
    for run in runs:
        records += [run.header, *run.modules, *run.cells, *map(Start, run.unfinished), run.end]
    return "".join(f"{json.dumps(line_of(record))}\n" for record in records if record)


def read_timings(path, job):
    return timings.for_job(timings.read_jobs(path), job)


def save(runs, folder):
    for run in runs:
        (folder / run.source).write_text(to_text([run]))
    return [str(folder / run.source) for run in runs]
