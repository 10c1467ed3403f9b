"""The plan: a GitHub Actions matrix with an entry for each shard of each job."""

from __future__ import annotations

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import BadInputError
from ..core.secrets import mask, secrets_in
from . import fields
from .fields import FieldError, Json
from .records import ExpectedJob, Shard
from .text import read_json


@dataclass(frozen=True, slots=True)
class PlannedJob:
    profile: str
    device: str
    runner: str | tuple[str, ...]
    shards: int


def to_text(jobs: Iterable[PlannedJob], more_args: Sequence[str]) -> str:
    """On one line, which is what a step's output must be."""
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
    """A secret is written as its variable, which the runner's shell expands."""
    if (word := secrets_in().for_shell(argument)) is None:
        raise BadInputError(
            f"the argument {mask(argument)} holds a secret in a form that no shell can rebuild; "
            "leave it out, and give it on the runners"
        )
    return word


def read_expected_jobs(path: str | Path) -> list[ExpectedJob]:
    """A plan's jobs, each once."""
    data = read_json(path, "plan")
    try:
        if not isinstance(data, dict) or not data.get("include"):
            raise FieldError("it has no jobs under 'include'")
        jobs = map(_job_of, fields.list_of(data, "include", dict))
        return list({job.name: job for job in jobs}.values())
    except FieldError as error:
        raise BadInputError(
            f"{path}: damaged, or not a plan: {error}; give what 'devmatrix plan' printed"
        ) from None


def _job_of(entry: Json) -> ExpectedJob:
    args = fields.optional(entry, "args", str) or ""
    try:
        words = shlex.split(args)
    except ValueError:
        raise fields.wrong("args", "a command line with its quotes closed", args) from None
    given: dict[str, list[str]] = defaultdict(list)
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, has_value, value = word.partition("=")
        given[flag].append(value if has_value else following)
    job = [fields.optional(entry, "profile", str), *given["--dm-job"]][-1]
    if not job:
        raise FieldError("an entry has neither --dm-job in its 'args' nor a 'profile'")
    devices = ",".join(given["--dm-device"]).lower().replace(",", " ").split()
    shard = re.fullmatch(r"[0-9]+/([0-9]{1,9})", "".join(given["--dm-shard"][-1:]))
    return ExpectedJob(job, tuple(devices), int(shard[1]) if shard else None)
