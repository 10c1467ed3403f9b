"""Running the failed cells again in a new pytest, which shrinks their calls."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from ...backends import worker_environment
from ...core.errors import BadInputError
from ...core.node_ids import function_of
from ...results.codec import encode
from ..config.project import project_of
from ..config.trial import Trial
from ..trial_process import ChildPytest

GIVEN, JOURNAL = "given.json", "journal.jsonl"
"""These files, in the trial's folder, hold this run's devices and the child's findings."""

MOST_SECONDS_IN_ALL = 120.0
PATIENCE_SECONDS = 5.0
"""A smaller call has hung after this long, plus twice the time that the failed cell took."""
_ALONE = "rerun this test alone to shrink its failure"


def findings(
    config: pytest.Config,
    seconds: Mapping[str, float],
    environment: Mapping[str, str],
    path: Sequence[str],
) -> Iterator[tuple[str, str]]:
    """Yield each cell with the text to add to its failure. `seconds` has the time that it took."""
    found: dict[str, dict[int, list[str]]] = {}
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
            options = ["-p", f"{__package__}.child", f"--basetemp={folder / 'tmp'}"]
            options += ["--no-cov"] if hasattr(config.option, "no_cov") else []
            while left:
                try:
                    trouble = _run(child, options, left, folder, deadline)
                finally:
                    reached = _read_journal(folder / JOURNAL)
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
        lines = [line for check in found.get(cell, {}).values() for line in check]
        yield cell, "\n".join(lines) or f"not shrunk: {trouble}"


def _run(
    child: ChildPytest, options: Sequence[str], cells: Sequence[str], folder: Path, deadline: float
) -> str:
    """Run one process to its end. Return what to say of the cells that it did not reach."""
    limit = max(deadline - time.time(), 0.0) + PATIENCE_SECONDS
    trial, end = Trial(only=tuple(cells), timeout=limit), time.time() + limit
    (folder / JOURNAL).write_text("")
    status, output = child.run(trial, folder, options, lambda: time.time() < end)
    if time.time() >= deadline:
        return f"the time for shrinking ran out; {_ALONE}"
    last_line = output.strip().rpartition("\n")[2]
    cause = f" (it said: {last_line[:200]})" if status and last_line else ""
    return f"a new process on this machine did not get to this test{cause}"


def _read_journal(path: Path) -> dict[str, dict[int, list[str]]]:
    """Return the last entry for each check of each cell. A line that was cut short is left out."""
    found: dict[str, dict[int, list[str]]] = {}
    for line in path.read_text().split("\n")[:-1]:
        cell, check, lines = json.loads(line)
        found.setdefault(cell, {})[check] = lines
    return found
