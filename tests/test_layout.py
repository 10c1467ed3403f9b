"""What the source's layout promises, beyond the contracts of import-linter."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

import pytest_devmatrix
from pytest_devmatrix.core.ops import FAMILIES
from pytest_devmatrix.devices.library import Library

PACKAGE = Path(pytest_devmatrix.__file__).parent


def test_each_family_is_a_folder_that_defines_the_ops_of_its_line():
    for family, listings in FAMILIES.items():
        defined = import_module(f"pytest_devmatrix.ops.{family}").OPS
        assert [op.name for op in defined] == [listing.name for listing in listings]


def code_of(file):
    """The nodes of a module, without its comments and docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"))))
    docstrings = {n.value for n in nodes if isinstance(n, ast.Expr)}
    return [n for n in nodes if not (isinstance(n, ast.Constant) and n in docstrings)]


@pytest.mark.parametrize(("name", "words"), [("tensorflow", "tensorflow|keras"), ("mlx", "mlx")])
def test_no_code_outside_a_backends_folder_names_its_library(name, words):
    def names_it(file):
        return re.search(words, file.read_text(encoding="utf-8"), re.I) and any(
            isinstance(text, str) and re.search(words, text, re.I)
            for node in code_of(file)
            for _, text in ast.iter_fields(node)
        )

    files = {f.relative_to(PACKAGE).as_posix() for f in PACKAGE.rglob("*.py") if names_it(f)}
    # `scan` reads other people's source. What is left is the table of built-in backends, and the
    # names that the reader lets a stored matrix use in its own way.
    outside = {file for file in files if not file.startswith((f"backends/{name}/", "scan/"))}
    assert outside == {"core/device.py", "matrix/conditions/vocabulary.py"}


@pytest.mark.parametrize("name", ["tensorflow", "mlx"])
def test_a_backend_defines_only_known_members_and_reads_no_private_attribute(name):
    kind = import_module(f"pytest_devmatrix.backends.{name}").BACKEND
    assert set(vars(kind)) <= {*dir(Library), "name"}
    nodes = (n for file in (PACKAGE / "backends" / name).rglob("*.py") for n in code_of(file))
    assert [n.attr for n in nodes if re.fullmatch(r"_[a-z]\w*", getattr(n, "attr", ""))] == []
