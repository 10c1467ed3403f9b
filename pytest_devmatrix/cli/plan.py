"""Size the CI jobs, with no GPU, and print a GitHub Actions matrix.

Each profile is one job, with the fewest shards that each fit in the time given. Standard output
holds only the matrix, which is also what 'devmatrix merge --expect' takes; the reasoning goes to
standard error. Arguments after -- select tests, here and on the runners. With
'-- --dm-split files', or that ini key, the plan is for a split by files.
"""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from ..core.errors import BadInputError, unknown
from ..core.plurals import counted
from ..core.secrets import mask
from ..matrix import Profile
from ..plugin.commands import open_project
from ..plugin.compat import ConftestImportFailure
from ..plugin.config.ids import Ids
from ..plugin.config.project import Project
from ..plugin.config.targets import Targets
from ..results import plan_file
from ..shards import timings
from ..shards.job_tests import WHOLE_SUITE, JobTests, list_tests
from ..shards.planning import MOST_JOBS, MOST_PARALLEL, JobLoad, Sizing, size_jobs
from . import OK
from .options import add_project_options

EXAMPLE = "devmatrix plan --profile h100 mi300 --minutes 20 --timings timings.json -- tests/gpu"

_SET_BY_THE_PLAN = {
    "--dm-assume": "give the profile with --profile",
    "--dm-device": "each job's device is its profile's",
    "--dm-job": "each job is named after its profile",
    "--dm-matrix": "give it as --matrix, before the --",
    "--dm-shard": "the plan chooses the shards",
    "--dm-timings": "give it as --timings, before the --",
}
_NAMED = 5
_TOO_MANY_JOBS = f"a matrix has at most {MOST_JOBS} jobs"
_TOO_MANY_SHARDS = f"a job has at most {MOST_PARALLEL} shards"
_UNEVEN_FILES = "a split by files needs the timings of these very tests to be even"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile",
        nargs="+",
        action="extend",
        required=True,
        metavar="NAME",
        help="a job's device",
    )
    parser.add_argument(
        "--minutes", type=_minutes, required=True, metavar="M", help="test time for each shard"
    )
    parser.add_argument(
        "--timings",
        metavar="FILE",
        help="from 'devmatrix merge' or pytest-split (default: the ini option devmatrix_timings)",
    )
    add_project_options(parser)


def run(options: argparse.Namespace) -> int:
    for argument in options.pytest_args:
        if (flag := argument.partition("=")[0]) in _SET_BY_THE_PLAN:
            raise BadInputError(f"{flag} cannot follow --: {_SET_BY_THE_PLAN[flag]}")
    names = dict.fromkeys(name for given in options.profile for name in given.split(","))
    if len(names) > MOST_JOBS:
        raise BadInputError(f"{len(names)} profiles, but a matrix has at most {MOST_JOBS} jobs")
    with _project(options.matrix, options.pytest_args) as project:
        known, targets = project.matrix.profiles, Targets(project.config, Ids(project.config))
        timings_path = project.settings.timings if options.timings is None else options.timings
        splits_files = project.settings.split == "files"
    for name in names:
        if name not in known:
            raise BadInputError(unknown("profile", name, known))
    profiles = [known[name] for name in names]

    jobs = {} if timings_path is None else timings.read_jobs(timings_path)
    jobs = {job: targets.with_our_ids(each) for job, each in jobs.items()}
    passed_on = [
        *(() if options.timings is None else ("--dm-timings", options.timings)),
        *(word for path in options.matrix for word in ("--dm-matrix", path)),
        *options.pytest_args,
    ]

    loads = []
    by_files = targets.file_split if splits_files else None
    for profile in profiles:
        if sys.stderr.isatty():
            _say(f"{profile.name}: listing its tests...")
        found = list_tests(profile.name, passed_on, jobs)
        _explain_listing(profile.name, found)
        loads.append(
            JobLoad(found.ids, found.skipped, timings.for_job(jobs, profile.name), by_files)
        )
    sizings = size_jobs(loads, options.minutes * 60)

    planned = []
    is_full = sum(sizing.shards for sizing in sizings) == MOST_JOBS
    obstacle = _TOO_MANY_JOBS if is_full else _UNEVEN_FILES if by_files else _TOO_MANY_SHARDS
    for profile, load, sizing in zip(profiles, loads, sizings, strict=True):
        why = _TOO_MANY_SHARDS if sizing.shards == MOST_PARALLEL else obstacle
        _explain_sizing(profile.name, load, sizing, options.minutes, why)
        runner = profile.runner or _default_runner(profile)
        planned.append(plan_file.PlannedJob(profile.name, profile.device, runner, sizing.shards))
    if not any(job.tests for job in jobs.values()):
        _say("note: with no timings, each test counts as one second")
        if by_files is not None:
            _say("note: with no timings, a split by files is uneven, so some shards take longer")
    print(plan_file.to_text(planned, passed_on))
    return OK


def _minutes(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number above 0, not {text!r}")


@contextmanager
def _project(matrix: list[str], pytest_args: list[str]) -> Iterator[Project]:
    with ExitStack() as stack:
        try:
            project = stack.enter_context(open_project(matrix, pytest_args))
        except BadInputError as error:
            if not isinstance(error.__context__, ConftestImportFailure):
                raise
            _say(f"note: {error}")
            # The conftest.py may need the GPU's library, so go without it. If the arguments use an
            # option that only it defines, go without them too.
            try:
                project = stack.enter_context(open_project(matrix, [*pytest_args, "--noconftest"]))
            except BadInputError:
                project = stack.enter_context(open_project(matrix, ["--noconftest"]))
        yield project


def _default_runner(profile: Profile) -> str:
    runner = "ubuntu-latest" if profile.facts["platform"] == "cpu" else profile.name
    _say(f"note: profile {profile.name} names no runner, so the label is {runner}")
    return runner


def _explain_listing(job: str, found: JobTests) -> None:
    if not found.ids and found.unknown:
        raise BadInputError(
            f"{job}: {_named(found.unknown)} cannot be imported here, and no timings list the "
            f"tests; give --timings, or see why with 'pytest --dm-assume {job}'"
        )
    if not found.ids:
        raise BadInputError(f"{job}: pytest selects no tests, so there is nothing to plan")
    if found.from_timings:
        _say(
            f"note: {job}: not importable here, so sized from timings: {_named(found.from_timings)}"
        )
    if found.unknown:
        _say(
            f"warning: {job}: neither importable here nor timed, so the shards will run it on "
            f"top of their predicted time: {_named(found.unknown)}"
        )


def _explain_sizing(job: str, load: JobLoad, sizing: Sizing, minutes: float, obstacle: str) -> None:
    _say(
        f"{job}: {counted(load.tests, 'test')} ({load.timed_share:.0%} timed), "
        f"{load.seconds / 60:,.1f} min in all; {counted(sizing.shards, 'shard')}, "
        f"the slowest {sizing.slowest / 60:,.1f} min"
    )
    seconds, test = load.longest
    if seconds > minutes * 60:
        _say(f"warning: {job} cannot fit in {minutes:g} min: {test} alone takes {seconds:,.1f} s")
    elif sizing.slowest > minutes * 60:
        _say(f"warning: {job} cannot fit in {minutes:g} min: {obstacle}")


def _named(scopes: Sequence[str]) -> str:
    names = ["the suite" if scope == WHOLE_SUITE else scope for scope in scopes[:_NAMED]]
    return ", ".join(names) + (f" and {len(scopes) - _NAMED} more" if scopes[_NAMED:] else "")


def _say(text: str) -> None:
    print(mask(text), file=sys.stderr)
