"""Running a trial in a child pytest, which may crash or hang without harm to its parent."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from subprocess import DEVNULL, Popen, TimeoutExpired

from .config.trial import Trial

RESULTS = "results.jsonl"
"""The name of the child's results file, in the trial's folder."""

# The child imports from where its parent does, which may or may not include the working folder.
_BOOTSTRAP = """\
import json, sys
sys.path[:] = json.loads(sys.argv.pop(1))
import pytest
sys.exit(pytest.main())
"""
_POLL_SECONDS = 0.2
# A process that is stuck inside a GPU driver does not die when it is killed.
_SECONDS_TO_DIE = 2.0


@dataclass(frozen=True, slots=True)
class ChildPytest:
    """How to start a pytest like the user's own."""

    arguments: Sequence[str]
    import_path: Sequence[str]
    environment: Mapping[str, str] | None = None
    working_folder: Path | None = None

    def run(
        self, trial: Trial, folder: Path, options: Sequence[str], keep_waiting: Callable[[], bool]
    ) -> tuple[int | None, str]:
        """Run the trial with its files in `folder`, and return the exit status and the output.

        `options` override the user's. `keep_waiting` is called several times a second, and once
        after the child ends. If it stops the child, the status is ``None``.
        """
        (folder / "trial.json").write_text(json.dumps(asdict(trial)))
        end = [*self.arguments, "--"].index("--")
        command = [
            *(sys.executable, "-c", _BOOTSTRAP, json.dumps(self.import_path)),
            *self.arguments[:end],
            *("-p", f"{__package__}.trial_hooks", *options),
            *(f"--dm-trial={folder / 'trial.json'}", f"--dm-results={folder / RESULTS}"),
            *self.arguments[end:],
        ]
        # The output goes to a file, since a test's own child processes could hold a pipe open.
        with (folder / "output").open("wb") as output:
            process = Popen(
                command,
                cwd=self.working_folder,
                env=self.environment,
                stdin=DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        status = None
        try:
            while keep_waiting() and status is None:
                with suppress(TimeoutExpired):
                    status = process.wait(_POLL_SECONDS)
        finally:
            _kill(process)
        return status, (folder / "output").read_bytes()[-200_000:].decode(errors="replace")


def _kill(process: Popen[bytes]) -> None:
    """End the child and all that it started, since any of them may hold the device."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    with suppress(TimeoutExpired):
        process.wait(_SECONDS_TO_DIE)
