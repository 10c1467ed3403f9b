"""Running test files under `unittest`, in a fork that has imported pytest but is not running it."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.forking import Forked

_AS_PYTHON_DOES = """
import os, runpy, sys
del sys.argv[0]
sys.dont_write_bytecode = True
sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
if sys.argv[0] == "-m":
    del sys.argv[0]
    sys.path.insert(0, os.getcwd())
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
else:
    sys.path.insert(0, os.path.dirname(os.path.realpath(sys.argv[0])))
    runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
"""
_WORDS = {
    "ok": "passed",
    "skipped": "skipped",
    "expected failure": "xfailed",
    "unexpected success": "failed",
    "FAIL": "failed",
    "ERROR": "failed",
}


@dataclass
class Ran:
    status: int
    text: str

    @property
    def outcomes(self):
        """What ``-v`` printed for each test. A failure of a subtest or clean-up counts for it."""
        found = {}
        entry = rf"(?ms)^( *)(test\S*) .*? \.\.\. ({'|'.join(_WORDS)}|$)"
        for subtest, name, word in re.findall(entry, self.text.partition("\n=====")[0]):
            if word and found.get(name) != "failed" and (not subtest or _WORDS[word] == "failed"):
                found[name] = _WORDS[word]
        return found


def python(*arguments, cwd=None, **variables):
    with tempfile.NamedTemporaryFile() as output:
        command = ["python", "-c", _AS_PYTHON_DOES, *map(str, arguments)]
        status = Forked(command, cwd=cwd, env=os.environ | variables, stdout=output).wait(300)
        return Ran(status, Path(output.name).read_text())
