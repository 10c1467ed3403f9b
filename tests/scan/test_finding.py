"""The forms of a check, the tests that each reaches, and when it has to stay."""

from pathlib import Path

import pytest


def sources(project):
    return [(rule["when"]["source"], rule.get("unless")) for rule in project.rules()]


@pytest.mark.parametrize(
    ("decorator", "status", "reason"),
    [
        ("pytest.mark.skipif(runtime.is_hip, reason='no sort')", "unsupported", "no sort"),
        ("pytest.mark.skipif('runtime.is_hip', reason='it hangs')", "crashes", "it hangs"),
        ("unittest.skipIf(runtime.is_hip, 'no ' + 'sort')", "unsupported", "no sort"),
        ("unittest.skipUnless(not runtime.is_hip, reason='r')", "unsupported", "r"),
        ("pytest.mark.xfail(runtime.is_hip, reason='r')", "flaky", "r"),
        ("pytest.mark.xfail(runtime.is_hip, reason='r', strict=True)", "broken", "r"),
        ("pytest.mark.xfail(runtime.is_hip, reason='r', run=False)", "skip", "r"),
        ("jtu.skip_on_devices('rocm', skip_reason='r')", "unsupported", "r"),
        ("skipIfRocm(msg='r')", "unsupported", "r"),
        ("test.disable_for_rocm(skip_message='r')", "unsupported", "r"),
        (
            "test.disable_with_predicate(pred=test.is_built_with_rocm, skip_message='r')",
            "unsupported",
            "r",
        ),
        ("no_amd", "unsupported", "alias"),
        ("amd_lacks('fft')", "unsupported", "fft"),
        ("not_on_amd", "unsupported", "wrapped"),
    ],
)
def test_a_decorator_becomes_a_rule(project, decorator, status, reason):
    project.supporting().write(f"""
        no_amd = pytest.mark.skipif(runtime.is_hip, reason='alias')
        def amd_lacks(what):
            return unittest.skipIf(runtime.is_hip, what)
        def not_on_amd(test):
            @functools.wraps(test)
            def wrapper(*args, **kwargs):
                if runtime.is_hip:
                    raise unittest.SkipTest('wrapped')
                return test(*args, **kwargs)
            return wrapper
        @{decorator}
        def test_it(): ...
    """)
    (rule,) = project.rules()
    assert rule["when"] == {"platform": "rocm", "source": "test_it.py::test_it"}
    assert (rule["status"], rule["reason"]) == (status, reason)


def test_xfail_follows_the_ini_file_and_keeps_its_exceptions(project):
    Path("pytest.ini").write_text("[pytest]\nxfail_strict = true\n")
    project.write("@pytest.mark.xfail(runtime.is_hip, raises=(OSError, KeyError))\ndef test(): ...")
    (rule,) = project.rules()
    assert (rule["status"], rule["raises"]) == ("broken", ["OSError", "KeyError"])


def test_marks_on_modules_and_parameters(project):
    project.write("""
        pytestmark = [pytest.mark.slow, pytest.mark.skipif(not runtime.is_hip, reason='a')]
        @pytest.mark.parametrize('n, m', [
            (1, 2), pytest.param(1, 3, marks=pytest.mark.skipif(runtime.is_hip, reason='b'))])
        def test_it(n, m): ...
    """)
    assert project.conditions() == [
        ({"test": "test_it.py"}, {"platform": "rocm"}),
        ({"platform": "rocm", "params": {"m": 3}}, None),
    ]
    assert "pytestmark = [pytest.mark.slow]\n" in (text := project.patched())
    assert "(1, 2), pytest.param(1, 3)])" in text


def test_a_module_that_skips_itself_is_converted_unless_another_imports_it(project):
    project.write("if runtime.is_hip:\n    pytest.skip(allow_module_level=True)\ndef test(): ...")
    assert project.conditions() == [({"platform": "rocm", "test": "test_it.py"}, None)]
    project.write("from test_it import test", "test_other.py")
    assert project.only()["verdict"] == "manual"


@pytest.mark.parametrize(
    ("body", "verdict", "silent", "advice"),
    [
        ("if ROCM: return", "convertible", True, ""),
        ("if ROCM: pytest.xfail('r')", "convertible", False, ""),
        ("x = make(); print(x)\nif ROCM: pytest.skip()", "convertible", False, ""),
        ("assert f()\nif ROCM: return\nassert g()", "manual", True, 'supports("it")'),
        ("assert f()\nif ROCM: pytest.skip()", "manual", False, 'require("it")'),
        ("y = check_forward()\nif ROCM: pytest.skip()", "manual", False, "an assertion comes"),
        ("launch()\nif ROCM: pytest.skip()", "manual", False, "calls `launch` before"),
        (
            "if odd():\n  assert f()\n  pytest.skip()\nif ROCM: pytest.skip()",
            "manual",
            False,
            "odd",
        ),
        ("if odd(): return\nif ROCM: pytest.skip()", "manual", False, "it calls `odd`"),
        ("for t in T:\n  if ROCM and t: continue", "manual", True, 'supports("it")'),
        ("with self.subTest():\n  if ROCM: self.skipTest('r')", "manual", False, "`with`"),
        ("try: f()\nexcept E:\n  if ROCM: pytest.skip()", "manual", False, "`try`"),
        ("if not ROCM: check()", "manual", False, 'supports("it")'),
        ("dtypes = ['f'] if ROCM else ['f', 'F']", "manual", False, 'supports("it")'),
        ("if not ROCM: dtypes += ['F']", "manual", False, 'supports("it")'),
        ("close(rtol=1e-3 if ROCM else 1e-6)", "manual", False, "tolerance_factor()"),
        ("if ROCM: tol = 1e-3", "manual", False, "tolerance_factor()"),
        ("def inner():\n  if ROCM: pytest.skip()", "manual", False, "no rule can name"),
    ],
)
def test_the_forms_in_a_body(project, body, verdict, silent, advice):
    lines = body.replace("ROCM", "test.is_built_with_rocm()").replace("\n", "\n    ")
    check = project.supporting().write(f"def test_it():\n    {lines}\n").only()
    assert (check["verdict"], check["silent"]) == (verdict, silent)
    assert advice in check["why"]


def test_what_does_not_ask_about_the_device_is_no_check(project):
    project.write("""
        @pytest.mark.skipif(sys.platform == 'win32', reason='r')
        def test_it(n):
            '''if runtime.is_hip: return'''
            if n > 3:
                pytest.skip('is_hip')
            assert runtime.is_hip in (True, False)
    """)
    assert project.checks() == []


def test_set_up_reaches_the_subclasses_that_call_it(project):
    project.write("""
        class Base(unittest.TestCase):
            def setUp(self):
                if runtime.is_hip:
                    self.skipTest('r')
        class Calls(Base):
            def setUp(self):
                super().setUp()
        class Hides(Base):
            def setUp(self): ...
    """)
    assert sources(project) == [("test_it.py::Base", {"source": "test_it.py::Hides"})]


def test_an_override_that_reaches_the_same_helper_is_named_too(project):
    project.write("""
        class TestBase:
            def guard(self):
                if runtime.is_hip:
                    pytest.skip('r')
            def test_it(self):
                self.guard()
        class TestOverrides(TestBase):
            def test_it(self):
                self.guard()
    """)
    names = ["test_it.py::TestBase::test_it", "test_it.py::TestOverrides::test_it"]
    assert sources(project) == [(names, None)]


def test_a_class_attribute_is_read_for_each_subclass(project):
    project.write("""
        class Real(unittest.TestCase):
            INTERPRET = False
            def test_dot(self):
                if runtime.is_hip and not self.INTERPRET:
                    self.skipTest('r')
    """)
    project.write("import test_it\nclass Fake(test_it.Real):\n    INTERPRET = True", "test_b.py")
    assert sources(project) == [
        ("test_it.py::Real::test_dot", {"source": "test_b.py::Fake::test_dot"})
    ]


HELPER = """
def need_sparse():
    if not runtime.is_hip:
        return
    pytest.skip('r')
def test_a():
    need_sparse()
def test_b():
    need_sparse()
def test_c(): ...
"""


def test_a_helper_reaches_the_tests_that_call_it(project):
    assert sources(project.write(HELPER)) == [(["test_it.py::test_a", "test_it.py::test_b"], None)]


@pytest.mark.parametrize(
    "use",
    [
        "def test_d():\n    run(need_sparse)",
        "def test_d():\n    assert f()\n    need_sparse()",
        "@pytest.fixture\ndef sparse():\n    need_sparse()\ndef test_d(sparse):\n    sparse()",
        "need_sparse()",
    ],
)
def test_one_use_of_a_helper_that_cannot_be_followed_keeps_its_check(project, use):
    assert project.write(HELPER + use).only()["verdict"] == "manual"


def test_a_helper_is_traced_under_another_name(project):
    project.write(HELPER)
    project.write("from test_it import need_sparse as need\ndef test():\n    need()", "test_b.py")
    assert "test_b.py::test" in sources(project)[0][0]


@pytest.mark.parametrize(
    "source",
    [
        "@unittest.skipIf(runtime.is_hip, 'r')\nclass TestPlain:\n    def test(self): ...",
        "@jtu.skip_on_devices('rocm')\nclass TestIt(unittest.TestCase):\n    def test(self): ...",
        "class TestPlain:\n    def setUp(self):\n        if runtime.is_hip: pytest.skip()",
        "class T(Case):\n    def tearDown(self):\n        if runtime.is_hip: pytest.skip()",
        "@skipCUDAIfRocm\ndef test_it(device): ...",
        "@pytest.mark.skipif(runtime.is_hip, reason='r')\ndef test_it(): ...\ndef test_it(): ...",
        "@unittest.skipIf(runtime.is_hip, 'r')\ndef test_a(): ...\ndef test_b(): test_a()",
    ],
)
def test_a_check_that_does_not_simply_skip_its_test_is_manual(project, source):
    assert project.write(source).only()["verdict"] == "manual"
