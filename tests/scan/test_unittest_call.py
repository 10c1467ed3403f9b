"""The patch gives `use_with_unittest()` to each file that runs itself and needs the rules."""

from pathlib import Path

import pytest

CALL = "import pytest_devmatrix  # isort: skip\n\npytest_devmatrix.use_with_unittest()\n"
MAIN = "if __name__ == '__main__':\n    unittest.main()\n"
SKIP = "    @unittest.skipIf(runtime.is_hip, 'r')\n"
TEST = "    def test(self): ...\n"
CLASS = "class Base(unittest.TestCase):\n"


def files_with_the_call():
    return sorted(str(file) for file in Path().rglob("*.py") if CALL in file.read_text())


def test_it_goes_to_the_files_whose_tests_the_rules_may_match(project):
    project.write(CLASS + SKIP + TEST, "shared/base.py")
    project.write("from .base import *", "shared/__init__.py")
    project.write(f"import shared\nclass TestIt(shared.Base): ...\n{MAIN}", "test_heir.py")
    project.write(f"from test_heir import TestIt\n{MAIN}", "test_importer.py")
    project.write("def need():\n    if runtime.is_hip: raise unittest.SkipTest", "helpers.py")
    project.write(f"import helpers\ndef test(): helpers.need()\n{MAIN}", "test_helped.py")
    project.write(f"import helpers\ndef test(): ...\n{MAIN}", "test_unhelped.py")
    project.write(CLASS + SKIP + TEST, "test_without_main.py")
    project.apply()
    assert files_with_the_call() == ["test_heir.py", "test_helped.py", "test_importer.py"]


def test_a_dead_check_needs_no_rule_and_so_no_call(project):
    project.supporting("supported: {platform: cuda}").write(CLASS + SKIP + TEST + MAIN)
    assert "is_hip" not in project.patched()
    assert files_with_the_call() == []


def test_a_file_gets_it_once(project):
    project.write(CALL + CLASS + SKIP + TEST + MAIN)
    assert project.patched().count("use_with_unittest") == 1


@pytest.mark.parametrize(
    ("head", "encoding", "newline"),
    [
        ('"""Doc."""\nfrom __future__ import annotations\nimport unittest\n', "utf-8-sig", "\r\n"),
        ("# coding: latin-1\nimport unittest; NAMES = [\n    'é',\n]\n", "latin-1", "\n"),
        ("import os\nos.environ['A'] = '1'\nimport unittest  # Why.\n", "utf-8", "\n"),
        ("", "utf-8-sig", "\n"),
    ],
)
def test_it_follows_the_imports_and_keeps_the_files_form(project, head, encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    Path("test_it.py").write_bytes(saved(head + CLASS + SKIP + TEST + MAIN))
    project.apply()
    gap = "\n" if head else ""
    assert Path("test_it.py").read_bytes() == saved(f"{head}{gap}{CALL}\n{CLASS}{TEST}{MAIN}")
