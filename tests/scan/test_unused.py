"""The patch removes the imports and helpers that only its checks used, and no others."""

from pathlib import Path

import pytest

HIP = "from cupy.cuda import runtime\n"


def patched(project, head, condition="runtime.is_hip", tail="", name="test_it.py"):
    """Return what is left above a test whose check is removed."""
    test = f"def test_it():\n    if {condition}: return\n    run()\n"
    Path(name).write_text(head + test + tail)
    project.supporting("supported: {platform: [cuda, rocm]}").apply()
    left, found, _ = Path(name).read_text().partition("def test_it():\n    run()\n")
    assert found
    return left


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (HIP, ""),
        (f"import os\n\n{HIP}\n\n", "import os\n\n\n"),
        ("from cupy.cuda import a, runtime, b\n", "from cupy.cuda import a, b\n"),
        ("from cupy.cuda import a, runtime  # it\n", "from cupy.cuda import a  # it\n"),
        ("from cupy.cuda import (runtime, a)\n", "from cupy.cuda import (a)\n"),
        ("from cupy.cuda import (\n  a,\n  runtime,\n)\n", "from cupy.cuda import (\n  a,\n)\n"),
        ("from cupy.cuda import (\n  runtime,\n)\n", ""),
        (f"# Copyright\n{HIP}\n", "# Copyright\n\n"),
        ("from elsewhere import runtime\n", ""),
    ],
)
def test_an_import_goes_and_the_rest_stays_tidy(project, before, after):
    assert patched(project, before) == after


def test_what_only_an_unused_helper_used_goes_too(project):
    head = f"{HIP}\nAMD = runtime.is_hip\n\n\n# It asks.\ndef on_amd():\n"
    head += "    return AMD\n\n\ndef idle(): ...\n"
    assert patched(project, head, "on_amd()") == "def idle(): ...\n"


def test_an_alias_of_a_mark_goes_with_its_last_use(project):
    alias = "no_amd = pytest.mark.skipif(runtime.is_hip, reason='r')\n"
    Path("test_it.py").write_text(f"import pytest\n{HIP}{alias}@no_amd\ndef test(): ...\n")
    assert project.patched() == "def test(): ...\n"


def test_a_variable_that_only_the_check_read_goes(project):
    kept = "def test():\n    handle = open_it()\n"
    check = "    old = driver.get_build_version() < 402\n    if old and handle: pytest.skip()\n"
    assert project.supporting().write(kept + check).patched() == kept


@pytest.mark.parametrize(
    ("base", "head", "call", "goes"),
    [
        ("", "def need(self):", "self.need()", True),
        ("unittest.TestCase", "def setUp(self):", "", True),
        ("", "@pytest.fixture(autouse=True)\n    def need(self):", "", True),
        ("", "@pytest.fixture(autouse=True)\n    def need(self, seed):", "", False),
        ("elsewhere.Base", "def setUp(self):", "", False),
        ("", "def need(self, x):", "self.need(make())", False),
    ],
)
def test_a_function_that_held_only_checks_goes_with_its_calls(project, base, head, call, goes):
    test = f"\n    def test(self):\n        {call}\n        run()\n"
    project.write(
        f"class TestIt({base}):\n    {head}\n        if runtime.is_hip: pytest.skip()\n{test}"
    )
    left = project.patched()
    assert "is_hip" not in left
    assert any(word in left for word in ("need", "setUp")) != goes


def test_a_helper_stays_where_names_are_looked_up(project):
    head = f"{HIP}def on_amd(): return runtime.is_hip\n"
    assert patched(project, head, "on_amd()", "def test_b(): globals()[name]") == head


def test_an_import_in_a_function_goes_though_another_function_has_its_own(project):
    other = f"def test_b():\n    {HIP}    runtime.free()\n"
    Path("test_it.py").write_text(
        f"def test():\n    {HIP}\n    if runtime.is_hip: return\n    run()\n{other}"
    )
    assert project.patched() == f"def test():\n    run()\n{other}"


@pytest.mark.parametrize(
    ("head", "condition"),
    [
        ("from cupy.cuda import runtime  # noqa: F401\n", "runtime.is_hip"),
        ("from cupy.cuda import runtime as runtime\n", "runtime.is_hip"),
        (f"try:\n    {HIP}except ImportError:\n    give_up()\n", "runtime.is_hip"),
        ("from cupy.cuda import a, \\\n    runtime\n", "runtime.is_hip"),
        ("import vendor\n", "vendor.runtime.is_hip"),
        ("from torch_npu import runtime\n", "runtime.is_hip"),
        ("from registering import on_amd\n", "on_amd()"),
        ("from fixtures import gpu\n", "jtu.is_device_tpu() and gpu"),
        ("from fixtures import Shared\n", "jtu.is_device_tpu() and Shared.slow"),
        ("READY = start_driver()\n", "jtu.is_device_tpu() and READY"),
    ],
)
def test_what_may_have_an_effect_stays(project, head, condition):
    project.write("register()\ndef on_amd(): return runtime.is_hip", "registering.py")
    fixtures = "@pytest.fixture(autouse=True)\ndef gpu(): ...\nclass Shared(unittest.TestCase): ..."
    assert patched(project.write(fixtures, "fixtures.py"), head, condition) == head


def test_an_import_of_a_submodule_that_no_check_named_stays(project):
    head = "import torch\nimport torch._dynamo\n"
    assert patched(project, head, "torch.version.hip") == "import torch._dynamo\n"


@pytest.mark.parametrize(
    "use",
    [
        "runtime.free()",
        "del runtime",
        "patch('tests.test_it.runtime.free')",
        "target = f'{__name__}.runtime'",
        "def test_b(x=runtime.DEFAULT):\n    from other import runtime",
        "def test_b():\n    global runtime\n    runtime.free()\n    from other import runtime",
        "__all__ = ['runtime']",
        "def test_b(runtime): ...",
        "def test_b(x: 'runtime.Stream'): ...",
        "@mark.usefixtures('runtime')\ndef test_b(): ...",
        "@mark.skipif('not runtime.ready()')\ndef test_b(): ...",
        "def test_b():\n    '''\n    >>> runtime.free()\n    '''",
    ],
)
def test_a_name_that_the_file_still_needs_stays(project, use):
    assert patched(project, HIP, tail=use) == HIP


@pytest.mark.parametrize(
    "use", ["patch('cupy.cuda.runtime.free')", f"def test_b():\n    {HIP}    runtime.free()"]
)
def test_another_name_that_is_spelt_alike_keeps_no_import(project, use):
    assert patched(project, HIP, tail=use) == ""


def test_an_import_goes_if_one_that_stays_loads_its_package(project):
    Path("kit").mkdir()
    project.write("register()\ndef on_amd(): return runtime.is_hip", "kit/__init__.py")
    stays = "from kit.tools import run\n"
    assert patched(project, f"from kit import on_amd\n{stays}", "on_amd()") == stays


@pytest.mark.parametrize(
    ("other", "left"),
    [
        ("from test_it import (\n    a,\n    runtime,\n)", HIP),
        ("from .test_it import *", HIP),
        ("import test_it as it\nit.runtime.free()", HIP),
        ("patch('test_it.runtime.free')", HIP),
        (f"from test_it import a\n{HIP}", ""),
    ],
)
def test_a_name_that_an_unscanned_file_takes_stays(project, other, left):
    Path("tool.py").write_text(other)
    Path("test_it.py").write_text(f"{HIP}def test():\n    if runtime.is_hip: run()\n")
    project.supporting("supported: {platform: cuda}").apply("test_it.py")
    assert Path("test_it.py").read_text() == f"{left}def test():\n    pass\n"


@pytest.mark.parametrize(
    ("rest", "gap"), [("SIZE = 1\n\n\ndef test(): ...\n", "\n"), ("def test(): ...\n", "\n\n")]
)
def test_a_modules_mark_goes_with_its_comment_and_leaves_the_usual_gap(project, rest, gap):
    helper = "\n\ndef on_amd():\n    return runtime.is_hip\n\n\n"
    mark = "# Not on AMD.\npytestmark = pytest.mark.skipif(on_amd(), reason='r')\n"
    project.write(f"import os\n{helper}{mark}{gap}{rest}")
    assert project.patched() == f"import os\n{gap}{rest}"
