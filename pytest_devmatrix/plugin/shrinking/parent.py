"""Running the failed cells again in a new pytest, which shrinks their calls."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from ...backends import worker_environment
from ...core.errors import BadInputError
from ...core.node_ids import function_of
from ..config.project import project_of
from ..config.trial import Trial

GIVEN, JOURNAL = "given.json", "journal.jsonl"
"""Beside the trial's file: this run's devices with the deadline, and what the child has found."""

MOST_SECONDS_IN_ALL = 120.0
PATIENCE_SECONDS = 5.0
"""A smaller call has hung after this long, plus twice the time that the failed cell took."""
# A process that is stuck inside a GPU driver does not die when it is killed.
_SECONDS_TO_DIE = 2.0
_BOOTSTRAP = """\
import json, sys
sys.path[:] = json.loads(sys.argv.pop(1))
import pytest
sys.exit(pytest.main())
"""
_ALONE = "rerun this test alone to shrink its failure"


def findings(
    config: pytest.Config,
    seconds: Mapping[str, float],
    environment: Mapping[str, str],
    path: Sequence[str],
) -> Iterator[tuple[str, str]]:
    """What to add to the failure of each cell. `seconds` has the time that each one took."""
    found: dict[str, dict[int, list[str]]] = {}
    left = list(seconds)
    deadline = time.time() + MOST_SECONDS_IN_ALL + sum(seconds.values())
    try:
        with TemporaryDirectory(prefix="devmatrix-", ignore_cleanup_errors=True) as name:
            folder = Path(name)
            given = {"devices": project_of(config).found.to_json(), "deadline": deadline}
            (folder / GIVEN).write_text(json.dumps(given))
            while left:
                try:
                    trouble = _run(config, left, folder, deadline, environment, path)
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
    config: pytest.Config,
    cells: Sequence[str],
    folder: Path,
    deadline: float,
    environment: Mapping[str, str],
    path: Sequence[str],
) -> str:
    """Run one process to its end. Return what to say of the cells that it did not reach."""
    limit = max(deadline - time.time(), 0.0) + PATIENCE_SECONDS
    (folder / "trial.json").write_text(Trial(only=tuple(cells), timeout=limit).to_json())
    (folder / JOURNAL).write_text("")
    with (folder / "output").open("w+", errors="replace") as output:
        process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP, json.dumps(path), *_arguments(config, folder)],
            cwd=config.invocation_params.dir,
            env={**worker_environment(), **environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait(limit)
        except subprocess.TimeoutExpired:
            status = 0
        finally:
            _end(process)
        output.seek(0)
        last_line = output.read().strip().rpartition("\n")[2]
    if time.time() >= deadline:
        return f"the time for shrinking ran out; {_ALONE}"
    cause = f" (it said: {last_line[:200]})" if status and last_line else ""
    return f"a new process on this machine did not get to this test{cause}"


def _arguments(config: pytest.Config, folder: Path) -> list[str]:
    """This run's own, which may hold options of the project's, and then those of the child."""
    given = list(map(str, config.invocation_params.args))
    end = given.index("--") if "--" in given else len(given)
    return [
        *given[:end],
        *("-p", "pytest_devmatrix.plugin.trial_hooks", "-p", f"{__package__}.child"),
        f"--dm-trial={folder / 'trial.json'}",
        # Each of these is emptied before any hook could turn it off.
        f"--dm-results={folder / 'results.jsonl'}",
        f"--basetemp={folder / 'tmp'}",
        *(["--no-cov"] if hasattr(config.option, "no_cov") else []),
        *given[end:],
    ]


def _end(process: subprocess.Popen[bytes]) -> None:
    """End the child and whatever it started."""
    if hasattr(os, "killpg"):
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_DIE)


def _read_journal(path: Path) -> dict[str, dict[int, list[str]]]:
    """For each cell, the last that was said of each of its checks. A torn line is left out."""
    found: dict[str, dict[int, list[str]]] = {}
    for line in path.read_text().split("\n")[:-1]:
        cell, check, lines = json.loads(line)
        found.setdefault(cell, {})[check] = lines
    return found
