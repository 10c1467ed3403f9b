"""Checks that look convertible or dead, where a rule or the patch would change what runs."""

from datetime import date
from pathlib import Path
from textwrap import indent

import pytest
import yaml

from pytest_devmatrix import matrix
from pytest_devmatrix.lint.check import review

STAYING = {
    "own constant": """
        TEST_CUDA = torch.cuda.is_available() and has_two()
        @pytest.mark.skipif(not TEST_CUDA, reason="r")
        def test(): ...
    """,
    "computed cases over a class's default": """
        @testing.parameterize(*cases())
        class TestIt:
            mode = "a"
            def test(self):
                if runtime.is_hip and self.mode == "a": pytest.skip()
    """,
    "another project's cases over a class's default": """
        @parameterized_class([{"mode": "b"}])
        class TestIt:
            mode = "a"
            def test(self):
                if runtime.is_hip and self.mode == "a": pytest.skip()
    """,
    "attribute behind an unscanned base": """
        class Base:
            mode = "a"
            def test(self):
                if runtime.is_hip and self.mode == "a": pytest.skip()
        class TestIt(elsewhere.ModeB, Base): ...
    """,
    "subclass in a factory": """
        class Base(unittest.TestCase):
            def setUp(self):
                if runtime.is_hip: self.skipTest("r")
        def make():
            class Sub(Base):
                def setUp(self): ...
    """,
    "borrowed test": """
        @pytest.mark.skipif(runtime.is_hip, reason="r")
        class TestLender:
            def test(self): ...
        class TestBorrower:
            test = TestLender.test
    """,
    "skip above expand": """
        from parameterized import parameterized as cases
        class TestIt(unittest.TestCase):
            @unittest.skipIf(runtime.is_hip, "r")
            @cases.expand([(1,), (2,)])
            def test(self, n): ...
    """,
    "mark under a decorator without wraps": """
        def timed(test):
            def wrapper(): return test()
            return wrapper
        @timed
        @pytest.mark.skipif(runtime.is_hip, reason="r")
        def test_it(): ...
    """,
    "skip above an alias of absl's decorator": """
        each_size = parameterized.parameters(1, 2)
        class TestIt(parameterized.TestCase):
            @pytest.mark.skipif(runtime.is_hip, reason="r")
            @each_size
            def test(self, n): ...
    """,
    "template that a decorator copies": """
        def shared(template):
            for name, test in vars(template).items(): setattr(TestOther, name, test)
            return template
        @pytest.mark.skipif(runtime.is_hip, reason="r")
        @shared
        class Template:
            def test(self): ...
    """,
    "guard under a decorator that was not scanned": """
        @elsewhere.in_a_subprocess
        def test():
            if runtime.is_hip: pytest.skip()
    """,
    "template that is copied": """
        @unittest.skipIf(runtime.is_hip, "r")
        class Template(unittest.TestCase):
            def test(self): ...
        class TestIt(unittest.TestCase): ...
        copy_tests(Template, TestIt)
    """,
    "template that a loop copies": """
        class Template(unittest.TestCase):
            def setUp(self):
                if runtime.is_hip: self.skipTest("r")
            def test(self): ...
        for name, test in Template.__dict__.items(): add(name, test)
    """,
    "subclass that type makes": """
        class Base:
            mode = "a"
            def test(self):
                if runtime.is_hip and self.mode == "a": pytest.skip()
        TestIt = type("TestIt", (Base,), {"mode": "b"})
    """,
    "helper with a computed name": """
        class TestIt:
            def need_fft(self):
                if runtime.is_hip: pytest.skip()
            def test_a(self): self.need_fft()
            def test_b(self, what): getattr(self, f"need_{what}")()
    """,
    "return after a computation": """
        def test():
            y = fft(x)
            if runtime.is_hip: return
            assert y
    """,
    "mark above parameterize": """
        @pytest.mark.skipif(runtime.is_hip, reason="r")
        @testing.parameterize({"n": 1})
        class TestIt(unittest.TestCase):
            def test(self): ...
    """,
    "list that a call fills": """
        def test():
            errors = []
            result = run(errors)
            if runtime.is_hip and errors: pytest.xfail()
    """,
    "variable of a callback": """
        def test():
            def callback():
                nonlocal called
                called = True
            called = False
            result = run(callback)
            if runtime.is_hip and not called: pytest.skip()
    """,
    "variable that := assigns": """
        def test():
            ok = True
            result = run(ok := probe())
            if runtime.is_hip and not ok: pytest.skip()
    """,
    "variable that except assigns": """
        def test():
            error = None
            try: run()
            except OSError as error:
                if runtime.is_hip and error is not None: pytest.skip()
    """,
    "variable that a pattern assigns": """
        def test():
            n = 0
            match run():
                case [n]:
                    if runtime.is_hip and n: pytest.skip()
    """,
    "boolean as a number": """
        @pytest.mark.parametrize("n", [True, False])
        def test(n):
            if runtime.is_hip and not n > 0: pytest.skip()
    """,
    "marked test": """
        @pytest.mark.devmatrix(op="add")
        @pytest.mark.skipif(not torch.cuda.is_available(), reason="r")
        def test(device): ...
    """,
    "module with a marked test": """
        pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="r")
        adds = pytest.mark.devmatrix(op="add")
        class TestIt:
            @adds
            def test(self, device): ...
    """,
    "test whose fixture takes its device": """
        @pytest.fixture
        def model(place): ...
        @pytest.mark.skipif(not torch.cuda.is_available(), reason="r")
        def test_it(model): ...
    """,
    "test that an autouse fixture gives a device": """
        @pytest.fixture(autouse=True, params=["cpu", "cuda"])
        def place(request): ...
        @pytest.mark.skipif(not torch.cuda.is_available(), reason="r")
        def test_it(): ...
    """,
    "test whose parameter is its device": """
        @unittest.skipIf(not torch.cuda.is_available(), "r")
        class TestIt(unittest.TestCase):
            def test(self, place): ...
    """,
}


@pytest.mark.parametrize("source", STAYING.values(), ids=STAYING)
def test_it_stays(project, source):
    project.supporting("suite: {device_from: place}").write(source)
    assert project.only()["verdict"] == "manual"


def test_a_built_in_name_that_the_suite_defines_means_what_the_suite_says(project):
    project.write("""
        def is_device_rocm(): return not runtime.is_hip
        def test():
            if is_device_rocm(): pytest.skip()
    """)
    assert project.conditions() == [({}, {"platform": "rocm"})]


def test_a_built_in_name_keeps_its_meaning_when_its_library_is_scanned_too(project):
    project.write("", "torch/__init__.py").write("TEST_WITH_ROCM = flag()", "torch/common.py")
    project.write("""
        from torch.common import TEST_WITH_ROCM
        @unittest.skipIf(TEST_WITH_ROCM, "r")
        def test(): ...
    """)
    assert project.supporting().conditions() == [({"platform": "rocm"}, None)]


def test_the_rules_take_no_device_from_marked_tests(project):
    project.write("""
        @pytest.mark.devmatrix(op="add")
        def test_marked(device): ...
        @pytest.mark.skipif(runtime.is_hip, reason="r")
        def test_plain(): ...
    """)
    assert len(project.rules()) == 1
    assert "devices" not in yaml.safe_load(Path("rules.yaml").read_text())


@pytest.mark.parametrize(
    ("devices", "stays"),
    [("numpy, torch", True), ("torch-cpu", True), ("torch-gpu", False), ("cuda", False)],
)
def test_it_stays_if_its_rule_would_be_judged_for_another_device(project, devices, stays):
    project.supporting(f"devices: [{devices}]")
    project.write("@unittest.skipIf(not torch.cuda.is_available(), 'r')\ndef test(): ...")
    assert ("must be judged for torch-gpu" in project.only()["why"]) == stays


def skipping_if(condition):
    return f"@pytest.mark.skipif({condition}, reason='r')\ndef test_it(): ...\n"


@pytest.mark.parametrize(
    ("condition", "on_known_gpus", "with_the_cpu"),
    [
        ("not tf.test.is_gpu_available()", "dead", "convertible"),
        ("jtu.test_device_matches(['cpu'])", "dead", "convertible"),
        ("not jtu.test_device_matches(['gpu'])", "dead", "convertible"),
        ("jax.default_backend() != 'gpu'", "dead", "convertible"),
        ("jax.default_backend() == 'neuron'", "dead", "dead"),
        ("jtu.device_under_test() in ('tpu', 'METAL')", "dead", "dead"),
        ("jtu.test_device_matches(['METAL'])", "manual", "manual"),
        ("torch.version.cuda is None", "convertible", "manual"),
        ("test.is_built_with_cuda()", "convertible", "manual"),
        ("not TEST_WITH_ROCM", "convertible", "manual"),
        ("TEST_WITH_ROCM", "convertible", "manual"),
    ],
)
def test_it_stays_unless_supported_rules_out_the_devices_that_a_rule_would_mistake(
    project, condition, on_known_gpus, with_the_cpu
):
    assert project.write(skipping_if(condition)).only()["verdict"] == "manual"
    assert project.supporting().only()["verdict"] == on_known_gpus
    project.supporting("supported: {platform: [cpu, cuda, rocm]}")
    assert project.only()["verdict"] == with_the_cpu


NEEDS_A_GPU = "pytest.mark.skipif(not torch.cuda.is_available())"
ON_ROCM = "@skipIfRocm\ndef test(): ..."
IN_THE_BODY = "    if torch.version.hip: pytest.skip()\n"
GPU_IN_THE_BODY = "    if not torch.cuda.is_available(): pytest.skip()\n"


@pytest.mark.parametrize(
    ("source", "is_converted"),
    [
        (f"@{NEEDS_A_GPU}\n{ON_ROCM}", True),
        (f"pytestmark = {NEEDS_A_GPU}\n{ON_ROCM}", True),
        (f"@{NEEDS_A_GPU}\nclass TestIt:\n  def test(self):\n{IN_THE_BODY}", True),
        (f"def test():\n{GPU_IN_THE_BODY}{IN_THE_BODY}", True),
        (f"def test():\n{IN_THE_BODY}    x = on_gpu()\n{GPU_IN_THE_BODY}", False),
        (f"@{NEEDS_A_GPU}\ndef test_other(): ...\n{ON_ROCM}", False),
        (f"@pytest.mark.skipif(torch.xpu.is_available())\n{ON_ROCM}", False),
        (f"@pytest.mark.skipif(not torch.cuda.is_available() and CI)\n{ON_ROCM}", False),
    ],
)
def test_a_question_about_the_build_is_converted_if_the_test_needs_a_gpu_anyway(
    project, source, is_converted
):
    project.always.clear()
    project.write("from torch.testing._internal.common_utils import skipIfRocm\n" + source)
    assert (({"platform": "rocm"}, None) in project.conditions()) == is_converted


def test_a_check_for_any_accelerator_of_pytorchs_is_converted_if_a_run_would_find_it(project):
    project.write(skipping_if("not torch.accelerator.is_available()"))
    assert project.conditions() == [({"platform": "cpu"}, None)]
    project.write("import torch_xla", "conftest.py")
    assert project.only()["verdict"] == "manual"


@pytest.mark.parametrize(
    ("below", "verdict"),
    [
        ("torch.set_default_dtype(torch.float64)", "manual"),
        ("else:\n    torch.set_default_dtype(torch.float64)", "manual"),
        ("os.environ['MODE'] = 'fast'", "manual"),
        ("import kernels", "manual"),
        ("DEVICE = open_device()", "manual"),
        ("@register\ndef kernel(): ...", "manual"),
        ("def helper(x=allocate()): ...", "manual"),
        ("class Config:\n    torch.manual_seed(0)", "manual"),
        ("SIZES = [1, 2]\n@pytest.fixture(params=SIZES)\ndef n(): set_up()", "convertible"),
        ("if __name__ == '__main__':\n    main()", "convertible"),
    ],
)
def test_a_modules_skip_stays_unless_only_definitions_follow(project, below, verdict):
    skip = "if runtime.is_hip:\n    pytest.skip(allow_module_level=True)"
    assert project.write(f"{skip}\n{below}\ndef test(): ...").only()["verdict"] == verdict


@pytest.mark.parametrize(
    "patch",
    [
        "@mock.patch('cupy.cuda.runtime.is_hip', True)\ndef test(self):\n    GUARD",
        "@mock.patch.object(runtime, 'is_hip', True)\ndef test(self):\n    GUARD",
        "@mock.patch.multiple(runtime, is_hip=True)\ndef test(self):\n    GUARD",
        "@mock.patch('test_it.runtime')\ndef test(self, _):\n    GUARD",
        "@mock.patch('test_it.on_amd')\ndef test(self, _):\n    GUARD",
        "def test(self):\n    runtime.is_hip = True\n    GUARD",
        "def test(self, pretend):\n    GUARD",
        "def setup_method(self):\n    setattr(runtime, 'is_hip', 1)\ndef test(self):\n    GUARD",
    ],
)
@pytest.mark.parametrize("supported", ["rocm", "cuda"])
def test_a_check_under_a_mock_is_neither_converted_nor_dead(project, patch, supported):
    fixture = "@pytest.fixture\ndef pretend(monkeypatch): monkeypatch.setattr(runtime, 'is_hip', 1)"
    project.write(fixture, "conftest.py").supporting(f"supported: {{platform: {supported}}}")
    members = indent(patch.replace("GUARD", "if on_amd(): pytest.skip()"), "    ")
    project.write(f"def on_amd(): return runtime.is_hip\nclass TestIt:\n{members}")
    assert project.only()["verdict"] == "manual"


def test_a_mock_in_another_test_is_no_obstacle(project):
    other = "def test_other(monkeypatch): monkeypatch.setattr(runtime, 'is_hip', True)"
    assert project.write(skipping_if("runtime.is_hip") + other).only()["verdict"] == "convertible"


@pytest.mark.parametrize("is_readable", [True, False])
def test_it_stays_if_a_file_that_was_not_scanned_imports_its_own(project, is_readable):
    project.write("class TestIt:\n    def test(self):\n        if runtime.is_hip: pytest.skip()")
    heir = "from test_it import TestIt\nclass TestMore(TestIt): ..."
    project.write(heir + "(" * (not is_readable), "test_more.py")
    assert "test_more.py imports" in project.run("test_it.py" if is_readable else ".")


def test_only_the_checks_that_ask_the_primary_devices_library_are_converted(project):
    project.write("ON_GPU = torch.cuda.is_available()", "flags.py")
    project.write("from flags import ON_GPU\n" + skipping_if("ON_GPU"), "test_a.py")
    for name in ("test_b.py", "test_c.py"):
        project.write(skipping_if("jtu.is_device_cuda()"), name)
    assert [each["verdict"] for each in project.checks()] == ["manual", *["convertible"] * 2]
    project.rules()
    assert yaml.safe_load(Path("rules.yaml").read_text())["devices"] == ["jax-gpu", "jax-cpu"]
    project.supporting("devices: [torch-gpu]")
    assert [each["verdict"] for each in project.checks()] == ["convertible", *["manual"] * 2]


def test_check_says_when_device_from_changes_what_scanned_rules_mean(project):
    project.write(skipping_if("not torch.cuda.is_available()"))
    project.supporting("suite: {device_from: xp}").rules()

    def findings(device_from, more=""):
        project.supporting(f"include: [rules.yaml]\nsuite: {{device_from: {device_from}}}\n{more}")
        return review(matrix.load(["devmatrix.yaml"], root=Path()), date.today())[0]

    assert findings("xp") == []
    (finding,) = findings("[xp, device]")
    assert "in a test with the parameter 'device'," in finding
    with Path("rules.yaml").open("a") as rules:
        rules.write(finding.split("'")[-2])
    assert findings("[xp, device]") == []
    assert "must be judged for torch-gpu" in findings("xp", "devices: [numpy]")[0]


def test_stars_that_lead_back_to_their_package_are_followed_once(project):
    project.write("".join(f"from pkg.{each} import *\n" for each in "abc"), "pkg/__init__.py")
    for each in "ab":
        project.write("from pkg import *\ndef amd(): return False", f"pkg/{each}.py")
    project.write("def amd(): return runtime.is_hip", "pkg/c.py")
    project.write("import pkg\n" + skipping_if("pkg.fc() and runtime.is_hip"))
    assert project.only()["verdict"] == "manual"
    project.write("import pkg\n" + skipping_if("pkg.amd()"))
    assert project.conditions() == [({"platform": "rocm"}, None)]


def test_helpers_that_each_call_the_next_many_times_are_not_followed_for_ever(project):
    helpers = "".join(f"def f{n}(): return {f'f{n + 1}() or ' * 20}False\n" for n in range(9))
    assert (
        project.write(helpers + skipping_if("runtime.is_hip and f0()")).only()["verdict"]
        == "manual"
    )
