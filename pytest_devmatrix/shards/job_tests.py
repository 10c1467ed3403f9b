"""Finding the tests that a profile's job would have, on a machine without its device."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import results
from ..core.errors import BadInputError
from ..core.status import Outcome
from .timings import Timings

WHOLE_SUITE = "."

# pytest says this whatever the exception was.
_CONFTEST_FAILED = "ImportError while loading conftest"
_NO_TESTS_COLLECTED = 5
_LINES_SHOWN = 15


@dataclass(frozen=True, slots=True)
class JobTests:
    ids: frozenset[str]
    skipped: frozenset[str]
    """The ids that the matrix skips on this profile."""
    from_timings: tuple[str, ...]
    """Modules or folders that cannot be imported here, whose tests the timings supplied."""
    unknown: tuple[str, ...]
    """Modules or folders that cannot be imported here, and that the timings do not know."""


def list_tests(profile: str, pytest_args: Sequence[str], jobs: Mapping[str, Timings]) -> JobTests:
    run = _assumed_run(profile, pytest_args)
    cells = run.cells if run else ()
    unseen = [m.id for m in run.modules if m.outcome is Outcome.NOT_RUN] if run else [WHOLE_SUITE]
    timed = {scope: _timed_ids_under(scope, jobs, profile) for scope in unseen}
    return JobTests(
        ids=frozenset(cell.id for cell in cells).union(*timed.values()),
        skipped=frozenset(cell.id for cell in cells if cell.status.skips),
        from_timings=tuple(scope for scope, ids in timed.items() if ids),
        unknown=tuple(scope for scope, ids in timed.items() if not ids),
    )


def _assumed_run(profile: str, pytest_args: Sequence[str]) -> results.Run | None:
    """Run pytest under ``--dm-assume``. Return ``None`` if a conftest.py cannot be imported."""
    with tempfile.TemporaryDirectory(prefix="devmatrix-plan-") as folder:
        path = Path(folder, "assumed.jsonl")
        # It runs as a shard, so that what the runners would refuse, such as --lf, is refused here.
        own = [f"--dm-assume={profile}", "--dm-shard=1/1", f"--dm-results={path}", "--color=no"]
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-p", "devmatrix", *pytest_args, *own],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode in (0, _NO_TESTS_COLLECTED) and path.exists():
            run = results.read(path)[0]
            if len(run.cells) >= len(run.header.planned):
                return run
    if _CONFTEST_FAILED in done.stderr:
        return None
    said = (done.stderr.strip() or done.stdout.strip()).splitlines()[-_LINES_SHOWN:]
    raise BadInputError(
        f"pytest --dm-assume {profile} did not list the tests (exit status {done.returncode}):\n"
        + "\n".join(said)
    )


def _timed_ids_under(scope: str, jobs: Mapping[str, Timings], job: str) -> list[str]:
    """Return the tests that the timings know in a module or folder.

    A job with no timings takes the ids of the one job that spent longest there. The ids of all
    jobs together would count each test once for every kind of device.
    """
    prefixes = ("",) if scope in ("", WHOLE_SUITE) else (f"{scope}::", f"{scope}/")
    sources = [jobs[job]] if job in jobs and jobs[job].tests else jobs.values()
    found = [
        {id: seconds for id, seconds in timings.tests.items() if id.startswith(prefixes)}
        for timings in sources
    ]
    return list(max(found, key=lambda tests: (sum(tests.values()), len(tests)), default={}))
