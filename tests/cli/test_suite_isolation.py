"""The built-in suite gives the same result from any folder."""

import json
import sys

import pytest

from pytest_devmatrix import cli

FEW = ["-k", "matmul and native-forward-float32-5x7x3", "--ignore-glob=/*/test_[!m]*.py"]
BACKEND = """
import warnings
import numpy as np
from pytest_devmatrix import Backend

def matmul(a, b):
    warnings.warn("matmul will go", DeprecationWarning)
    return a @ b

class Loud(Backend):
    name = "loud"

    def probe(self):
        return [{"platform": "cpu", "version": "1"}]

    def namespace(self, device):
        return np

    def kernel(self, device, op):
        return matmul

def pytest_devmatrix_backends():
    return [Loud()]
"""
MEDDLING = """
import pytest

@pytest.fixture(autouse=True)
def database():
    raise ConnectionError

def pytest_collection_modifyitems(items):
    del items[1:]
"""


def outcomes(pytester, *arguments):
    assert cli.main(["conformance", *FEW, "--dm-results=out.jsonl", *arguments]) == 0
    lines = map(json.loads, (pytester.path / "out.jsonl").read_text().splitlines())
    return {line["id"]: line["outcome"] for line in lines if line["kind"] == "cell"}


def write(pytester, files):
    for name, text in files.items():
        (pytester.path / name).parent.mkdir(exist_ok=True)
        (pytester.path / name).write_text(text)


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": "[pytest]\naddopts = --cov=mine -m slow\npython_functions = check_*"},
        {"pyproject.toml": "[tool.pytest"},
        {"conftest.py": "import not_installed", "tests/conftest.py": MEDDLING},
        {"conftest.py": BACKEND + MEDDLING},
        {
            "devmatrix.yaml": "devmatrix: 1\n"
            "rules: [{id: mine, when: {op: matmul}, status: broken, reason: my own kernel is}]"
        },
    ],
    ids=["ini", "broken-ini", "conftest", "conftest-with-backend", "matrix"],
)
def test_a_projects_files_change_nothing(pytester, files):
    alone = outcomes(pytester, "--dm-device=numpy")
    assert list(alone.values()).count("passed") > 1
    write(pytester, files)
    assert outcomes(pytester, "--dm-device=numpy") == alone


def test_a_matrix_applies_once_it_is_named(pytester, capsys):
    rule = "{id: mine, when: {op: matmul}, status: skip, reason: too slow}"
    write(pytester, {"devmatrix.yaml": f"devmatrix: 1\nrules: [{rule}]"})
    assert "passed" in outcomes(pytester, "--dm-device=numpy").values()
    assert "--dm-matrix devmatrix.yaml would add it" in capsys.readouterr().out
    named = outcomes(pytester, "--dm-device=numpy", "--dm-matrix=devmatrix.yaml")
    assert set(named.values()) == {"skipped"}


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": BACKEND},
        {
            "tests_here/__init__.py": "",
            "tests_here/loud.py": BACKEND,
            "tests_here/conftest.py": "from .loud import pytest_devmatrix_backends",
        },
    ],
    ids=["top", "package"],
)
def test_the_folders_backend_runs_and_its_warnings_fail_no_cell(pytester, files):
    write(pytester, {"pytest.ini": "[pytest]\nfilterwarnings = error", **files})
    assert "passed" in outcomes(pytester, "--dm-device=loud").values()


def test_under_pytest_itself_a_warning_fails_no_cell_either(pytester):
    write(pytester, {"pytest.ini": "[pytest]\nfilterwarnings = error", "conftest.py": BACKEND})
    suite = ("-p", "devmatrix", "--pyargs", "pytest_devmatrix.conformance")
    result = pytester.runpytest_inprocess(*suite, *FEW, "--dm-device=loud", "-Werror")
    assert result.ret == 0 and result.parseoutcomes()["passed"]


def test_workers_get_the_folders_backend_and_nothing_else(pytester):
    write(pytester, {"pytest.ini": "[pytest]\naddopts = --cov", "conftest.py": BACKEND + MEDDLING})
    command = (sys.executable, "-m", "pytest_devmatrix", "conformance", "-p", "xdist", "-n1")
    result = pytester.run(*command, *FEW, "--dm-device=loud")
    assert result.ret == 0 and result.parseoutcomes()["passed"] > 1


@pytest.mark.parametrize(
    "line", ["import not_installed", "import pytest; pytest.importorskip('not_installed')"]
)
def test_a_backend_that_cannot_be_imported_stops_the_run_with_the_cause(pytester, capsys, line):
    write(pytester, {"conftest.py": line + BACKEND})
    assert cli.main(["conformance", *FEW]) == 4
    error = capsys.readouterr().err
    assert "conftest.py has devmatrix hooks" in error and "not_installed" in error
    assert "Traceback" not in error


def test_a_strict_run_fails_where_this_package_uses_what_is_deprecated(pytester, monkeypatch):
    write(pytester, {"conftest.py": BACKEND.replace("Warning)", "Warning, stacklevel=2)")})
    assert "passed" in outcomes(pytester, "--dm-device=loud").values()
    monkeypatch.setenv("DEVMATRIX_STRICT_BUILTIN", "1")
    command = (sys.executable, "-m", "pytest_devmatrix", "conformance", "--dm-no-shrink", "-x")
    result = pytester.run(*command, *FEW, "--dm-device=loud")
    assert result.ret == 1 and "matmul will go" in result.stdout.str()
