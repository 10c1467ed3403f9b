"""Near relatives of the checks that a rule must not replace, each beside a twin that it may."""

import pytest

GUARD = "if runtime.is_hip: pytest.skip()"
MARK = "@pytest.mark.skipif(runtime.is_hip, reason='r')"
MODULE = "if runtime.is_hip:\n    pytest.skip(allow_module_level=True)\n"
TEST = "\ndef test(): ..."
GUARDED = f"\ndef test():\n    {GUARD}"
RETURNING = "\ndef test():\n    if runtime.is_hip: return"
OVER = "@pytest.mark.parametrize('s', [1, [1]])\ndef test(s):\n"
CLASS = f"class Base:\n    {MARK}\n    def test(self): ...\n"
WRAPPER = (
    "import functools\ndef timed(f):\n    @functools.wraps(f{})\n    def wrapper():\n"
    "        try: f()\n        except {}: pass\n    return wrapper\n@timed" + GUARDED
)
MOCK = "from unittest import mock\nfrom unittest.mock import patch as fake\n"

# Each has a source with a hole, what makes the check manual there, and what leaves it convertible.
TWINS = {
    "a question that needs a GPU": (
        MODULE + "X = runtime.%s" + TEST,
        "runtimeGetVersion()",
        "is_hip",
    ),
    "a name that may be missing": (
        "import a\nif found():\n    import b\n" + MODULE + "X = %s" + TEST,
        *("b", "a"),
    ),
    "an attribute that may be missing": (MODULE + "X = %s" + TEST, "driver.Graph", "torch.half"),
    "an item that may be missing": (MODULE + "X = %s[int]" + TEST, "SIZES", "list"),
    "a set": (OVER + "    if runtime.is_hip and s == %s: return", "{1}", "[1]"),
    "a set that grows": (
        "S = {1}\n%s.add(2)\n" + OVER + "    if runtime.is_hip and s in S: return",
        *("S", "other"),
    ),
    "a return that must fail": ("@unittest.%s" + RETURNING, "expectedFailure", "skipIf(X, 'r')"),
    "a return in a failing file": ("pytestmark = pytest.mark.%s" + RETURNING, "xfail", "slow"),
    "a return that a wrapper checks": (
        "import functools\ndef counted(f):\n    @functools.wraps(f)\n    def wrapper():\n"
        "        %s\n    return wrapper\n@counted" + RETURNING,
        *("f(); assert CALLS", "CALLS.clear(); f()"),
    ),
    "a base that may register": (MODULE + "class A(%s): ..." + TEST, "Op", "unittest.TestCase"),
    "a hook": (MODULE + "def %s(metafunc): ..." + TEST, "pytest_generate_tests", "helper"),
    "a wrapper that drops marks": (WRAPPER.format("%s", "OSError"), ", updated=()", ""),
    "a wrapper that catches skips": (WRAPPER.format("", "%s"), "BaseException", "OSError"),
    "a metaclass": (CLASS + "class TestIt(Base, metaclass=%s): ...", "Copier", "abc.ABCMeta"),
    "a decorated subclass": (CLASS + "@%s\nclass TestIt(Base): ...", "wrap_all", "pytest.mark.a"),
    "a hook for subclasses": (CLASS + "    def %s(cls): ...", "__init_subclass__", "helper"),
    "inner tests": (
        f"class TestIt:\n    def setup_method(self):\n        {GUARD}\n    class %s: ...",
        *("TestInner", "Model"),
    ),
    "a hidden fixture": (
        f"@pytest.fixture(autouse=True)\ndef need():\n    {GUARD}\n"
        "class TestIt:\n    @pytest.fixture\n    def %s(self): ...",
        *("need", "other"),
    ),
    "a mock by a constant": (MOCK + "T = 'a.%s'\n@mock.patch(T, 1)" + GUARDED, "is_hip", "b"),
    "a mock by an f-string": (MOCK + "@mock.patch(f'{P}.%s', 1)" + GUARDED, "is_hip", "b"),
    "a mock by a call": (MOCK + "@mock.patch(%s, 1)" + GUARDED, "target()", "'a.b'"),
    "a mock by an alias": (MOCK + "@fake('a.%s', 1)" + GUARDED, "is_hip", "b"),
    "a mock of globals": (MOCK + "@mock.patch.dict(globals(), %s=1)" + GUARDED, "runtime", "b"),
    "a module's set-up": ("def %s(): runtime.is_hip = 1" + GUARDED, "setup_module", "test_b"),
    "an inherited mock": (
        MOCK + "class TestA:\n    @mock.patch('a.%s', 1)\n    def test(self): self.need()\n"
        f"    def need(self): ...\nclass TestB(TestA):\n    def need(self):\n        {GUARD}",
        *("is_hip", "b"),
    ),
    "hidden GPUs": ("os.environ['%s'] = ''" + GUARDED, "HIP_VISIBLE_DEVICES", "MODE"),
}


@pytest.mark.parametrize(("source", "staying", "going"), TWINS.values(), ids=TWINS)
def test_it_stays_and_its_twin_goes(project, source, staying, going):
    assert project.write(source % staying).only()["verdict"] == "manual"
    assert project.write(source % going).only()["verdict"] == "convertible"


def test_a_mock_in_a_conftest_that_was_not_scanned_is_seen(project):
    project.write(GUARDED, "unit/test_it.py")
    project.write("@pytest.fixture(autouse=True)\ndef amd(): runtime.is_hip = 1", "conftest.py")
    assert "conftest.py:3 replaces `is_hip`" in project.run("unit")
