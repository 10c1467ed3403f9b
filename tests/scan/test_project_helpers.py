"""Helpers in the project's own source, which is read although only the tests are scanned."""

from pathlib import Path

import pytest

ROCM = "def is_amd():\n    return torch.cuda.is_available() and torch.version.hip is not None\n"


def marked(condition, imports="from pkg.utils import *"):
    return f"{imports}\n@pytest.mark.skipif({condition}, reason='r')\ndef test_it(): ...\n"


def scanned(project, helpers, test, package="pkg"):
    project.path = "tests"
    project.write("", f"{package}/__init__.py").write(helpers, f"{package}/utils.py")
    return project.write(test, "tests/test_it.py")


@pytest.mark.parametrize("package", ["pkg", "src/pkg"])
@pytest.mark.parametrize(
    "test",
    [
        marked("is_amd()", "from pkg.utils import is_amd"),
        marked("pkg.utils.is_amd()", "import pkg.utils"),
        "def test_it():\n    from pkg.utils import is_amd\n    if is_amd(): pytest.skip()",
    ],
)
def test_an_imported_helper_is_read(project, test, package):
    found = scanned(project, ROCM, test, package).conditions()
    assert found == [({"platform": "rocm"}, None)]


def test_the_project_may_be_above_the_rootdir(project):
    scanned(project, ROCM, marked("is_amd()"))
    Path("pytest.ini").rename("tests/pytest.ini")
    Path("setup.py").touch()
    assert project.only()["verdict"] == "convertible"


def test_checks_in_the_unscanned_source_are_neither_listed_nor_removed(project):
    helpers = f"{ROCM}def setup():\n    if is_amd(): pytest.skip()\n"
    scanned(project, helpers, marked("is_amd()")).apply()
    assert Path("pkg/utils.py").read_text().endswith(helpers)
    assert project.checks() == []


@pytest.mark.parametrize("setting", ["STRICT", "is_strict()"])
def test_a_setting_in_the_unscanned_source_makes_no_check_dead(project, setting):
    helpers = "STRICT = False\ndef is_strict(): return False\n"
    scanned(project, helpers, marked(f"torch.version.hip and {setting}"))
    assert project.only()["verdict"] == "manual"


def test_a_mock_of_what_the_helper_asks_keeps_the_check(project):
    test = """
        from pkg.utils import is_old
        @unittest.mock.patch("pkg.utils.is_amd", lambda: False)
        def test_it():
            if is_old(): pytest.skip()
    """
    scanned(project, f"{ROCM}def is_old(): return is_amd()\n", test)
    assert "replaces `is_amd`" in project.only()["why"]


def test_a_helper_that_does_not_parse_is_unknown(project):
    summary = scanned(project, "def (", marked("is_amd()", "from pkg.utils import is_amd"))
    assert "1 is_amd()" in summary.run()


def test_a_projects_own_name_wins_over_a_built_in_entry(project):
    scanned(project, "TEST_CUDA = not torch.version.hip\n", marked("not TEST_CUDA"))
    assert project.supporting().conditions() == [({"platform": "rocm"}, None)]


@pytest.mark.parametrize(
    "helpers",
    [
        "def is_mi():\n for a in ARCHS:\n  if a in torch.cuda.get_device_name(): return True\n"
        "MI = is_mi()",
        "if torch.version.hip:\n    from other import MI\nelse:\n    MI = False",
        "try:\n    from torch.testing._internal.common_cuda import IS_THOR as MI\n"
        "except ImportError:\n    MI = False",
    ],
)
def test_what_asks_about_the_device_but_cannot_be_worked_out_is_manual(project, helpers):
    assert scanned(project, helpers, marked("MI")).only()["verdict"] == "manual"


def test_data_that_a_helper_makes_on_the_device_is_no_question_about_it(project):
    helpers = "def make(n):\n    for _ in n:\n        if torch.version.hip: return zeros(n)\n"
    assert scanned(project, helpers, marked("make(3).ndim > 1")).checks() == []


def test_each_use_of_a_decorator_that_may_skip_is_manual(project):
    helpers = """
        def not_on_amd(test):
            def wrapper(*args):
                log(test)
                if torch.version.hip: pytest.skip()
                return test(*args)
            return wrapper
    """
    scanned(project, helpers, "from pkg.utils import *\n@not_on_amd\ndef test_it(): ...")
    assert project.only()["verdict"] == "manual"


def test_a_mark_that_is_chosen_at_import_is_manual(project):
    helpers = "try:\n    amd = pytest.mark.skipif(torch.version.hip)\nexcept E:\n    amd = other"
    scanned(project, helpers, "from pkg.utils import *\n@amd\ndef test_it(): ...")
    assert project.only()["verdict"] == "manual"


def test_calls_of_one_helper_keep_their_own_arguments(project):
    helpers = "def is_sm(n): return torch.cuda.get_device_capability()[0] == n\n"
    scanned(project, helpers, marked("is_sm(7)") + marked("is_sm(8)").replace("test_it", "test_b"))
    found = [when["compute"] for when, _ in project.conditions()]
    assert found == [">=7,<8", ">=8,<9"]


@pytest.mark.parametrize(
    ("wraps", "verdict"), [("@functools.wraps(test)", "convertible"), ("", "manual")]
)
def test_a_decorator_with_optional_brackets_is_read_like_any_other(project, wraps, verdict):
    project.write(f"""
        import functools
        def logged(title=None):
            def decorate(test):
                {wraps}
                def wrapper(): return test()
                return wrapper
            if callable(title):
                return decorate(title)
            return decorate
        @logged("a")
        @pytest.mark.skipif(runtime.is_hip, reason="r")
        def test_it(): ...
    """)
    assert project.only()["verdict"] == verdict
