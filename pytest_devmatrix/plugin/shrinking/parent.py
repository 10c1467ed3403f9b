"""Running the failed cells again in a new pytest, which shrinks their calls."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from ...backends import worker_environment
from ...core.deaths import cause_of_death
from ...core.errors import BadInputError
from ...core.node_ids import function_of
from ...core.one_line import one_line
from ...core.records import ShrinkRecord
from ...results.codec import decode, encode
from ..config.project import project_of
from ..config.trial import Trial
from ..trial_process import ChildPytest

GIVEN, JOURNAL = "given.json", "journal.jsonl"
"""These files, in the trial's folder, hold this run's devices and the child's findings."""

MOST_SECONDS_IN_ALL = 120.0
PATIENCE_SECONDS = 5.0
"""A smaller call has hung after this long, plus twice the time that the failed cell took."""
DIED_OR_HUNG = "killed its process, or hung"
"""The child writes this before each call. The parent names the signal, if there was one."""
_HOOKS = "pytest_devmatrix.plugin.shrinking_hooks"
_ALONE = "rerun this test alone to shrink its failure"


def findings(
    config: pytest.Config,
    seconds: Mapping[str, float],
    environment: Mapping[str, str],
    path: Sequence[str],
) -> Iterator[ShrinkRecord]:
    """Yield what is found for the failed checks of the cells. `seconds` has the time of each."""
    found: dict[str, dict[int, ShrinkRecord]] = {}
    left, invoked = list(seconds), config.invocation_params
    environment = {**worker_environment(), **environment}
    child = ChildPytest(list(map(str, invoked.args)), path, environment, invoked.dir)
    deadline = time.time() + MOST_SECONDS_IN_ALL + sum(seconds.values())
    try:
        with TemporaryDirectory(prefix="devmatrix-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            given = {"devices": encode(project_of(config).found), "deadline": deadline}
            (folder / GIVEN).write_text(json.dumps(given))
            # pytest empties its folder of temporary files before any hook could stop it.
            options = ["-p", _HOOKS, f"--basetemp={folder / 'tmp'}"]
            options += ["--no-cov"] if hasattr(config.option, "no_cov") else []
            while left:
                status = None
                try:
                    status, trouble = _run(child, options, left, folder, deadline)
                finally:
                    reached = _read_journal(folder / JOURNAL, status)
                    found |= reached
                if not reached or time.time() >= deadline:
                    break
                # What ended that process is likely to end another in the same test.
                tried = set(map(function_of, reached))
                left, trouble = [cell for cell in left if function_of(cell) not in tried], _ALONE
    except KeyboardInterrupt:
        trouble = "it was interrupted"
    except (OSError, BadInputError) as error:
        trouble = f"{error}; {_ALONE}"
    for cell in seconds:
        if cell in found:
            yield from found[cell].values()
        else:
            yield ShrinkRecord(cell, notes=(f"not shrunk: {trouble}",))


def _run(
    child: ChildPytest, options: Sequence[str], cells: Sequence[str], folder: Path, deadline: float
) -> tuple[int | None, str]:
    """Run one process. Return its exit status, and what to say of cells that it did not reach."""
    limit = max(deadline - time.time(), 0.0) + PATIENCE_SECONDS
    trial, end = Trial(only=tuple(cells), timeout=limit), time.time() + limit
    (folder / JOURNAL).write_text("")
    status, output = child.run(trial, folder, options, lambda: time.time() < end)
    if time.time() >= deadline:
        return status, f"the time for shrinking ran out; {_ALONE}"
    last_line = output.strip().rpartition("\n")[2]
    cause = f" (it said: {one_line(last_line, 200)})" if status and last_line else ""
    return status, f"a new process on this machine did not get to this test{cause}"


def _read_journal(path: Path, status: int | None) -> dict[str, dict[int, ShrinkRecord]]:
    """Return the last entry for each check of each cell. A line that was cut short is left out."""
    text = path.read_text()
    if status is not None and status < 0:
        text = text.replace(DIED_OR_HUNG, f"killed its process with {cause_of_death(status)}")
    found: dict[str, dict[int, ShrinkRecord]] = {}
    for check, data in map(json.loads, text.split("\n")[:-1]):
        found.setdefault(data["id"], {})[check] = decode(data, ShrinkRecord)
    return found
