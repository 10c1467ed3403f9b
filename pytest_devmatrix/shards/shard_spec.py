"""Which shard this process is: from ``K/N``, or from the variables of a CI system."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import BadInputError
from ..core.plurals import counted
from ..results import Shard

MOST_SHARDS = 100_000


@dataclass(frozen=True, slots=True)
class _System:
    """A CI system, with the variables that hold a job's `index` and the `total` number of jobs."""

    name: str
    index: str
    total: str
    first: int
    """The index of its first job."""
    signs: tuple[str, ...] = ()
    """Variables that it sets in every job, if it sets `index` and `total` only in parallel ones."""

    def is_numbered(self, environ: Mapping[str, str]) -> bool:
        return bool(environ.get(self.index) or environ.get(self.total))

    def is_present(self, environ: Mapping[str, str]) -> bool:
        return self.is_numbered(environ) or (bool(self.signs) and all(map(environ.get, self.signs)))


_GITLAB = _System("GitLab", "CI_NODE_INDEX", "CI_NODE_TOTAL", 1)
_BAZEL = _System(
    "Bazel", "TEST_SHARD_INDEX", "TEST_TOTAL_SHARDS", 0, ("TEST_TARGET", "TEST_SRCDIR")
)
_SLURM = _System("Slurm", "SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT", 0, ("SLURM_JOB_ID",))
_AZURE = _System("Azure Pipelines", "SYSTEM_JOBPOSITIONINPHASE", "SYSTEM_TOTALJOBSINPHASE", 1)
_SYSTEMS = (
    _BAZEL,
    _SLURM,
    _GITLAB,
    _System("CircleCI", "CIRCLE_NODE_INDEX", "CIRCLE_NODE_TOTAL", 0),
    _System(
        "Buildkite",
        "BUILDKITE_PARALLEL_JOB",
        "BUILDKITE_PARALLEL_JOB_COUNT",
        0,
        ("BUILDKITE_JOB_ID",),
    ),
    _AZURE,
)


def parse_shard(text: str, environ: Mapping[str, str]) -> tuple[Shard, str | None]:
    """Return the shard that ``K/N`` or ``auto`` names, and for ``auto`` where it was found.

    Under Bazel, ``auto`` also touches the file by which Bazel learns that sharding is obeyed.
    """
    if text.strip().lower() == "auto":
        return _from_ci(environ)
    if (shard := Shard.parse(text)) is None:
        raise BadInputError(f"--dm-shard {text!r}: expected K/N, such as 2/8, or auto")
    if not 1 <= shard.total <= MOST_SHARDS:
        raise BadInputError(f"--dm-shard {text}: N must be from 1 to {MOST_SHARDS}")
    if not 1 <= shard.index <= shard.total:
        raise BadInputError(
            f"--dm-shard {text}: shards are counted from 1, so K must be from 1 to {shard.total}"
        )
    return shard, None


def _from_ci(environ: Mapping[str, str]) -> tuple[Shard, str]:
    found = {system: _read(system, environ) for system in _SYSTEMS if system.is_present(environ)}
    if not found:
        variables = ", ".join(f"{system.index} ({system.name})" for system in _SYSTEMS)
        raise BadInputError(
            f"--dm-shard auto: none of these is set: {variables}. "
            "Elsewhere, GitHub Actions included, give the shard as K/N"
        )
    # One system may run inside another, as a Slurm array does under a single GitLab job.
    parallel = {system: shard for system, shard in found.items() if shard.total > 1} or found
    for system, shard in list(parallel.items()):
        if shard.total > 1 and (matrix := _matrix_of_variants(system, environ)):
            del parallel[system]
            if not parallel:
                raise BadInputError(
                    f"--dm-shard auto: this {system.name} job is a variant of {matrix}, where "
                    f"{system.index} counts variants, so each would run only a part of its tests. "
                    "Make the shard a variable of the matrix, and give it as K/N"
                )
    if len(set(parallel.values())) > 1:
        claims = " and ".join(
            f"{_source(system, environ)} says {shard}" for system, shard in parallel.items()
        )
        raise BadInputError(f"--dm-shard auto: {claims}; give the shard as K/N")
    system, shard = next(iter(parallel.items()))
    if system is _BAZEL:
        _tell_bazel(environ)
    return shard, _source(system, environ)


def _matrix_of_variants(system: _System, environ: Mapping[str, str]) -> str | None:
    """Return the CI keyword that made this job, if it numbers variants as if they were shards."""
    # GitLab names each variant `job: [a, b]`.
    if system is _GITLAB and re.search(r"\[.*\]$", environ.get("CI_JOB_NAME", "").strip()):
        return "parallel:matrix"
    if system is _AZURE and environ.get("SYSTEM_PARALLELEXECUTIONTYPE") == "MultiConfiguration":
        return "strategy: matrix"
    return None


def _read(system: _System, environ: Mapping[str, str]) -> Shard:
    if not system.is_numbered(environ):
        return Shard(1, 1)
    total = _number(system, system.total, environ)
    if system is _GITLAB and total == 1 and not environ.get(system.index):
        # GitLab sets only the total in a job without `parallel`.
        return Shard(1, 1)
    position = _number(system, system.index, environ) - system.first
    if system is _SLURM:
        position = _slurm_position(position, total, environ)
    if not 0 <= position < total <= MOST_SHARDS:
        raise BadInputError(
            f"--dm-shard auto: {_source(system, environ)} is out of range; give the shard as K/N"
        )
    return Shard(position + 1, total)


def _slurm_position(task: int, count: int, environ: Mapping[str, str]) -> int:
    """Return the place of a task in its array, of which Slurm tells only the ends and the count.

    ``SLURM_ARRAY_TASK_STEP`` is no help, since it is 1 for a list such as ``1,3,5``. The tasks are
    taken to be evenly spaced. If they are not, at least one is off that grid, and fails.
    """
    low, high = _slurm_ends(environ)
    seen = f"--dm-shard auto: Slurm's array has {counted(count, 'task')} from {low} to {high}"
    if low > 1:
        raise BadInputError(
            f"{seen}, so it looks like a resubmitted part of a larger one. Give the shard as K/N "
            "with that array's N: $SLURM_ARRAY_TASK_ID/N if it started at 1"
        )
    tasks = range(low, high + 1, max((high - low) // max(count - 1, 1), 1))
    if len(tasks) != count or high not in tasks or task not in tasks:
        raise BadInputError(
            f"{seen}, which are not evenly spaced; use a range such as --array=1-{count}, "
            "or give the shard as K/N"
        )
    return tasks.index(task)


def _slurm_ends(environ: Mapping[str, str]) -> tuple[int, int]:
    low, high = (_number(_SLURM, f"SLURM_ARRAY_TASK_{end}", environ) for end in ("MIN", "MAX"))
    return low, high


def _number(system: _System, variable: str, environ: Mapping[str, str]) -> int:
    text = environ.get(variable, "").strip()
    if not re.fullmatch("[0-9]{1,9}", text):
        fault = f"is {text!r}, not a whole number" if text else "is not set"
        raise BadInputError(
            f"--dm-shard auto: this looks like {system.name}, but {variable} {fault}"
        )
    return int(text)


def _source(system: _System, environ: Mapping[str, str]) -> str:
    names = [name for name in (system.index, system.total) if environ.get(name)]
    parts = [f"{name}={environ[name]}" for name in names] or ["not a parallel job"]
    if system is _SLURM and names:
        parts.append("taking tasks {} to {} as the whole run".format(*_slurm_ends(environ)))
    return f"{system.name} ({', '.join(parts)})"


def _tell_bazel(environ: Mapping[str, str]) -> None:
    if path := environ.get("TEST_SHARD_STATUS_FILE"):
        try:
            Path(path).touch()
        except OSError as error:
            raise BadInputError(
                f"--dm-shard auto: cannot touch TEST_SHARD_STATUS_FILE, {path}: {error.strerror}"
            ) from None
