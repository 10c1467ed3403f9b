"""A long check shows its progress on the terminal, and nowhere else."""

import os
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

SCRIPT = """
import fcntl, termios
from pytest_devmatrix.core import progress
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
progress._SECONDS_BETWEEN = 0
print(sum(progress.with_progress(range(4), "quick")))
progress._QUIET_SECONDS = 0
print(sum(progress.with_progress(range(4), "slow")))
"""


def test_progress_reaches_the_terminal_while_the_streams_are_captured():
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    environment.pop("PYTEST_XDIST_WORKER", None)
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        stdin=terminal,
        capture_output=True,
        text=True,
        env=environment,
        start_new_session=True,
        check=True,
    )
    os.write(terminal, b"end")
    shown = ""
    while not shown.endswith("end"):
        shown += os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert (ran.stdout, ran.stderr) == ("6\n6\n", "")
    assert "slow: 75%" in shown and "quick" not in shown
    assert "\x1b[K" in shown.partition("75%")[2]
