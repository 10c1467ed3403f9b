"""A scratch project for pytest and ``devmatrix``. Pass `process` to a test about processes."""

import io
import json
import os
import subprocess
import sys
import textwrap
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib import invalidate_caches
from pathlib import Path
from unittest import mock

import pytest
from _pytest.pytester import SysModulesSnapshot
from support.forking import Forked

from pytest_devmatrix.cli import main
from pytest_devmatrix.plugin import trial_process

PRELUDE = """\
import os, signal, time
import pytest
from pytest_devmatrix import expect, require, supports
"""

# A device that costs nothing to import, and is the only one that the matrices here name.
TOY = """\
import os
from pytest_devmatrix import Backend

class Toy(Backend):
    name = "toy"
    def probe(self):
        return [{"platform": "cpu", "version": os.environ.get("TOY_VERSION", "2.0"), "arch": "t1"}]

def pytest_devmatrix_backends():
    return [Toy()]
"""


class Scratch:
    def __init__(self, path, conftest=TOY):
        self.path = Path(path)
        self.write("pytest.ini", "[pytest]\n")
        self.write("conftest.py", conftest)

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def tests(self, source, name="test_it.py"):
        self.write(name, PRELUDE + textwrap.dedent(source))

    def matrix(self, rules, more=""):
        """`rules` maps each id to the rest of a flow mapping."""
        lines = [f"  - {{id: {name}, {rest}, reason: why}}\n" for name, rest in rules.items()]
        head = f"devmatrix: 1\ndevices: [toy]\n{textwrap.dedent(more)}\nrules:\n"
        self.write("devmatrix.yaml", head + "".join(lines))

    @property
    def text(self):
        return (self.path / "devmatrix.yaml").read_text()

    def _run(self, module, entry, arguments, *, process=False, stdout=None, **variables):
        """Run ``python -m module``, or do as it would in this process, which is far quicker."""
        if process:
            return subprocess.run(
                [sys.executable, "-m", module, *arguments],
                cwd=self.path,
                env={**os.environ, **variables},
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                timeout=600,
                check=False,
            )
        out, err, modules = io.StringIO(), io.StringIO(), SysModulesSnapshot()
        with (
            chdir(self.path),
            warnings.catch_warnings(action="default"),
            mock.patch.dict(os.environ, variables),
            mock.patch.object(sys, "path", [str(self.path), *sys.path]),
            mock.patch.object(sys, "dont_write_bytecode", True),
            mock.patch.object(trial_process, "Popen", Forked),
            redirect_stdout(stdout or out),
            redirect_stderr(err),
        ):
            invalidate_caches()
            try:
                status = entry(list(arguments))
            finally:
                modules.restore()
        return subprocess.CompletedProcess(arguments, status, out.getvalue(), err.getvalue())

    def devmatrix(self, *arguments, **options):
        return self._run("pytest_devmatrix", main, arguments, **options)

    def audit(self, *arguments, **variables):
        """The exit status, and each rule's entry by its id."""
        done = self.devmatrix("audit", "--json", *arguments, **variables)
        assert done.returncode in (0, 1) and done.stdout, done.stderr
        return done.returncode, {rule["id"]: rule for rule in json.loads(done.stdout)["rules"]}

    def pytest(self, *arguments, results="results.jsonl", **variables):
        """The exit status, and each cell's line by the last part of its id."""
        flags = ("-p", "devmatrix", "--tb=no", f"--dm-results={results}")
        done = self._run("pytest", pytest.main, (*flags, *arguments), **variables)
        assert (self.path / results).exists(), done.stdout + done.stderr
        lines = map(json.loads, (self.path / results).read_text().splitlines())
        cells = {line["id"].partition("::")[2]: line for line in lines if line["kind"] == "cell"}
        return done.returncode, cells
