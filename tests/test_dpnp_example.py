"""What can be said of the dpnp example without dpnp, which only `make dpnp` installs."""

import ast
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import pytest_devmatrix
import reference_ops
from pytest_devmatrix.matrix import load

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "examples" / "devmatrix-dpnp" / "devmatrix_dpnp"


def test_it_imports_only_public_names():
    ours = {module.__name__: module.__all__ for module in (pytest_devmatrix, reference_ops)}
    used = [
        (getattr(node, "module", None) or alias.name, alias.name)
        for file in PACKAGE.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    used = [(module, name) for module, name in used if module.partition(".")[0] in ours]
    assert used
    assert [pair for pair in used if pair[1] not in ours.get(pair[0], ())] == []


def test_its_rules_load_and_include_those_that_the_docs_name():
    matrix = load(
        [], root=ROOT, backends=["dpnp"], backend_files=[("dpnp", PACKAGE / "rules.yaml")]
    )
    page = (ROOT / "docs" / "reference" / "library-faults.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`(dpnp-[\w-]+)`", page))
    assert named
    assert named <= {rule.id for rule in matrix.rules}


@pytest.mark.skipif(find_spec("dpnp") is not None, reason="dpnp is installed")
def test_without_dpnp_its_backend_says_so(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE.parent))
    plugins = ["-p", "devmatrix", "-p", "devmatrix_dpnp"]
    result = pytester.run(sys.executable, "-m", "pytest", *plugins, "--dm-device=dpnp-cpu")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*dpnp*not installed*"])
