"""The plan: a GitHub Actions matrix with an entry for each shard of each job."""

from __future__ import annotations

import json
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..core.errors import BadInputError
from ..core.secrets import mask, secrets_in
from .codec import FormatError, decode
from .json_files import damaged, read_json
from .records import ExpectedJob, Shard


@dataclass(frozen=True, slots=True)
class PlannedJob:
    profile: str
    device: str
    runner: str | tuple[str, ...]
    shards: int


class _Entry(msgspec.Struct):
    profile: str = ""
    args: str = ""


class _Plan(msgspec.Struct):
    include: list[_Entry]


def to_text(jobs: Iterable[PlannedJob], more_args: Sequence[str]) -> str:
    """Return the plan on one line, as the output of a workflow's step must be."""
    quoted = list(map(_for_shell, more_args))
    entries = [
        {
            "profile": job.profile,
            "runner": job.runner,
            "args": " ".join([shlex.join(_arguments_of(job, index)), *quoted]),
        }
        for job in jobs
        for index in range(1, job.shards + 1)
    ]
    return json.dumps({"include": entries})


def _arguments_of(job: PlannedJob, index: int) -> list[str]:
    shard = str(Shard(index, job.shards))
    return ["--dm-job", job.profile, "--dm-device", job.device, "--dm-shard", shard]


def _for_shell(argument: str) -> str:
    """Quote an argument. A secret is written as its variable, which the runner's shell expands."""
    if (word := secrets_in().for_shell(argument)) is None:
        raise BadInputError(
            f"the argument {mask(argument)} holds a secret in a form that no shell can rebuild; "
            "leave it out, and give it on the runners"
        )
    return word


def read_expected_jobs(path: str | Path) -> list[ExpectedJob]:
    """Return each job of a plan once."""
    data = read_json(path, "plan")
    try:
        if not isinstance(data, dict) or not data.get("include"):
            raise FormatError("it has no jobs under 'include'")
        return list({each.job: each for each in map(_job_of, decode(data, _Plan).include)}.values())
    except FormatError as error:
        raise damaged(path, "plan", f"{error}; give what 'devmatrix plan' printed") from None


def _job_of(entry: _Entry) -> ExpectedJob:
    try:
        words = shlex.split(entry.args)
    except ValueError:
        raise FormatError(f"'args' must have its quotes closed, unlike {entry.args!r}") from None
    given: dict[str, list[str]] = defaultdict(list)
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, has_value, value = word.partition("=")
        given[flag].append(value if has_value else following)
    job = [entry.profile, *given["--dm-job"]][-1]
    if not job:
        raise FormatError("an entry has neither --dm-job in its 'args' nor a 'profile'")
    devices = ",".join(given["--dm-device"]).lower().replace(",", " ").split()
    shard = Shard.parse("".join(given["--dm-shard"][-1:]))
    return ExpectedJob(job, tuple(devices), shard.total if shard else None)
