"""A scratch project for running the plugin, in this process unless a test is about processes."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

PRELUDE = """\
import os, time, unittest
import pytest
from pytest_devmatrix import expect, require, supports
"""

# Stands in for the slow libraries, and adds an accelerator for each name in FAKE_NPUS.
BACKENDS = """\
import os
from pytest_devmatrix import Backend
from pytest_devmatrix.core.device import BUILTIN_PLATFORMS

class Absent(Backend):
    module = "a_library_that_is_not_installed"
    def __init__(self, name, platforms):
        self.name, self.platforms = name, platforms

class Npu(Backend):
    pending = None  # What queued work has left for the next synchronize.
    dead = False  # Shared by every NPU, as libraries share a GPU's context.
    def __init__(self, name):
        self.name = name
    def probe(self):
        if log := os.environ.get("PROBE_LOG"):
            with open(log, "a") as file:
                file.write(self.name + "\\n")
        return [{"platform": "npu", "version": os.environ.get("NPU_VERSION", "1.0")}]
    def synchronize(self, device):
        error, Npu.pending = Npu.pending, None
        if error or Npu.dead:
            raise error or RuntimeError("illegal address")

def pytest_devmatrix_backends():
    absent = [Absent(name, BUILTIN_PLATFORMS[name]) for name in ("torch", "jax", "cupy")]
    return absent + [Npu(name) for name in os.environ.get("FAKE_NPUS", "").split()]
"""


@dataclass
class Ran:
    result: pytest.RunResult
    lines: list

    @property
    def status(self):
        return int(self.result.ret)

    @property
    def text(self):
        return "\n".join([*self.result.outlines, *self.result.errlines])

    @property
    def header(self):
        return self.lines[0]

    def of_kind(self, kind):
        return [line for line in self.lines if line["kind"] == kind]

    @property
    def cells(self):
        """By the last part of the id."""
        return {line["id"].rpartition("::")[2]: line for line in self.of_kind("cell")}

    @property
    def outcomes(self):
        return {name: cell["outcome"] for name, cell in self.cells.items()}

    @property
    def summary(self):
        lines = self.result.outlines
        start = next(
            i for i, line in enumerate(lines) if line.startswith("=") and " devmatrix" in line
        )
        rest = lines[start + 1 : -1]
        return rest[: next((i for i, line in enumerate(rest) if line.startswith("=")), None)]

    def assert_refused(self, *causes, status=4):
        assert self.status == status, self.text
        assert "Traceback" not in self.text and "INTERNALERROR" not in self.text, self.text
        assert "pytest_devmatrix/" not in self.text, self.text
        for cause in causes:
            assert cause in self.text


class Suite:
    def __init__(self, pytester, monkeypatch):
        self.pytester, self.path, self._monkeypatch = pytester, pytester.path, monkeypatch
        self.write("pytest.ini", "[pytest]\n")
        self.conftest("")

    def write(self, name, text):
        path = Path(self.path, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def conftest(self, source):
        self.write("conftest.py", BACKENDS + "import pytest\n" + textwrap.dedent(source))

    def tests(self, source, name="test_it.py"):
        self.write(name, PRELUDE + textwrap.dedent(source))

    def matrix(self, *rules, devices="[numpy]", more=""):
        """Each rule is the inside of a flow mapping; ids are r1, r2, ... unless given."""
        listed = "".join(
            f"  - {{{'' if rule.startswith('id:') else f'id: r{n}, '}reason: why {n}, {rule}}}\n"
            for n, rule in enumerate(rules, 1)
        )
        chosen = f"devices: {devices}" if devices else ""
        self.write("devmatrix.yaml", f"devmatrix: 1\n{chosen}\nrules:\n{listed}{more}\n")

    def npus(self, names="alpha"):
        self._monkeypatch.setenv("FAKE_NPUS", names)

    def run(self, *args, process=False):
        results = self.path / "results.jsonl"
        results.unlink(missing_ok=True)
        args = ("-p", "devmatrix", "-p", "no:cacheprovider", f"--dm-results={results}", *args)
        if process:
            result = self.pytester.runpytest_subprocess(*args, timeout=300)
        else:
            result = self.pytester.runpytest_inprocess(*args)
        text = results.read_text() if results.exists() else ""
        return Ran(result, [json.loads(line) for line in text.splitlines()])

    def run_workers(self, *args, count=2):
        return self.run("-p", "xdist", "-n", str(count), *args, process=True)
