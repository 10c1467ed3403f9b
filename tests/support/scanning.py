"""Running ``devmatrix scan`` on a few files."""

import json
import subprocess
from pathlib import Path
from textwrap import dedent

import yaml

from pytest_devmatrix.cli import main

IMPORTS = (
    "import unittest, numpy as np, pytest, torch; from absl.testing import parameterized; "
    "from cupy import testing; from cupy.cuda import driver, runtime; "
    "from jax._src import test_util as jtu  # noqa\n"
)
MODERN = 'supported: [{platform: cuda, cuda: ">=12"}, {platform: rocm, rocm: ">=7"}]'


class Scanned:
    """A project in the working folder. Its first line of imports is the same in every file."""

    def __init__(self, capture):
        self._capture = capture
        self.path = "."
        """What a run scans, unless its first argument is a path."""
        self.always = ["--all"]
        """The options of every run. Most tests are about conversions, so requirements move too."""
        Path("pytest.ini").write_text("[pytest]\n")

    def write(self, source, name="test_it.py"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(IMPORTS + dedent(source).lstrip("\n"))
        return self

    def supporting(self, text=MODERN):
        Path("devmatrix.yaml").write_text(f"devmatrix: 1\n{text}\n")
        return self

    def run(self, *arguments, exits=0):
        status = main(
            [
                "scan",
                *(
                    arguments
                    if arguments[:1] and arguments[0][0] != "-"
                    else (self.path, *arguments)
                ),
                *self.always,
            ]
        )
        self.bytes, errors = self._capture.readouterr()
        self.errors = errors.decode()
        assert status == exits, self.errors
        return self.bytes.decode(errors="replace")

    def checks(self, *arguments):
        return json.loads(self.run("--json", *arguments))["checks"]

    def only(self, *arguments):
        (check,) = self.checks(*arguments)
        return check

    def rules(self, *arguments):
        Path("rules.yaml").unlink(missing_ok=True)
        self.run("--rules", "rules.yaml", *arguments)
        return yaml.safe_load(Path("rules.yaml").read_text())["rules"]

    def conditions(self, *arguments):
        """Each rule's ``when`` and ``unless``, without the tests that it names."""
        return [
            ({k: v for k, v in rule["when"].items() if k != "source"}, rule.get("unless"))
            for rule in self.rules(*arguments)
        ]

    def apply(self, *arguments):
        self.run("--diff", *arguments)
        assert "warning" not in self.errors
        if self.bytes:
            subprocess.run(["git", "apply", "--whitespace=nowarn"], input=self.bytes, check=True)

    def patched(self, name="test_it.py"):
        """Return the file after the patch, without its line of imports."""
        self.apply()
        return Path(name).read_text().removeprefix(IMPORTS)
