"""Random test files full of vendor checks, and the pretended machines that run them."""

from textwrap import indent

MACHINES = {
    "cuda12": {"platform": "cuda", "cuda": "12.0", "compute": "7.5"},
    "cuda13": {"platform": "cuda", "cuda": "13.1", "compute": "9.0"},
    "rocm7": {"platform": "rocm", "rocm": "7.0", "hip": "7.0.51831"},
    "rocm8": {"platform": "rocm", "rocm": "8.1", "hip": "8.1.0"},
}
# No backend finds this accelerator, so the rules are judged for the CPU beside it.
STRANGERS = {
    "cpu": {"platform": "cpu"},
    "npu": {"platform": "cpu", "unseen": "npu"},
    "oneapi": {"platform": "cpu", "unseen": "gpu"},
    "tpu": {"platform": "tpu", "tpu": 8, "model": "TPU8i"},
}

# The suite's own helpers. They are written from the libraries' meaning, not from the vocabulary.
VENDOR = """
import functools, os, sys, types, unittest

FACTS = eval(os.environ["MACHINE"])
is_hip = FACTS["platform"] == "rocm"
parts = [int(part) for part in FACTS.get("hip" if is_hip else "cuda", "0").split(".")]
number = sum(map(int.__mul__, parts, (10**7, 10**5, 1) if is_hip else (1000, 10)))

platform = FACTS.pop("unseen", FACTS["platform"])
backend = "gpu" if platform in ("cuda", "rocm") else platform
if backend != "gpu" or platform == "gpu":
    number = float("nan")  # There is no toolkit, so no version is below or above a limit.

def matches(tags):
    return backend in tags or platform in tags

def skipping(skips):
    def decorate(test):
        @functools.wraps(test)
        def wrapper(*args, **kwargs):
            if skips:
                raise unittest.SkipTest("no")
            return test(*args, **kwargs)
        return wrapper
    return decorate

vendor = sys.modules[__name__]
vendor.runtime = types.SimpleNamespace(is_hip=is_hip, runtimeGetVersion=lambda: number)
vendor.driver = types.SimpleNamespace(get_build_version=lambda: number)
vendor.TEST_WITH_ROCM = is_hip
vendor.test_device_matches = matches
vendor.skip_on_devices = lambda *tags: skipping(matches(tags))
vendor.run_on_devices = lambda *tags: skipping(not matches(tags))
compute = float(FACTS.get("compute", 0))
vendor.is_cuda_compute_capability_at_least = lambda least: compute >= float(least)
vendor.mystery = lambda: parts[0] % 2 == 0
vendor.default_backend = lambda: backend
# A run finds any accelerator of PyTorch's, so one that stays unseen is another library's.
vendor.accelerator = types.SimpleNamespace(is_available=lambda: FACTS["platform"] != "cpu")
vendor.is_device_tpu = lambda number, variant: FACTS.get("model") == f"TPU{number}{variant}"
vendor.get_compute_capability = lambda: str(int(compute * 10)) if compute else "90" * is_hip
vendor.skipIfRocmVersionLessThan = lambda least: skipping(is_hip and tuple(parts[:2]) < least)
vendor.STATE = []

def expand(test):
    # As parameterized.expand does, it writes the cases into the class and returns nothing.
    case = functools.wraps(test)(lambda self: test(self))
    sys._getframe(1).f_locals[test.__name__ + "_0"] = case

def copy_tests(template, into):
    for name, test in vars(template).items():
        if name.startswith("test"):
            setattr(into, name, test)

def work(what):
    case = sys._getframe(1).f_locals.get("self")
    test = case.id() if isinstance(case, unittest.TestCase) else os.environ["PYTEST_CURRENT_TEST"]
    with open(os.environ["WORK_LOG"], "a") as log:
        print(test, what, file=log)
"""

CONFTEST = """
from pytest_devmatrix import Backend
from vendor import FACTS

class Pretended(Backend):
    name = "pretended"
    def probe(self):
        return [FACTS]

def pytest_devmatrix_backends():
    return [Pretended()]
"""

HEAD = """\
import unittest
from unittest import mock
import numpy as np
import pytest
import vendor
from absl.testing import parameterized
from vendor import TEST_WITH_ROCM, driver, mystery, runtime, work

ON_AMD = runtime.is_hip
jax, torch = vendor, vendor

def unwrapped(test):
    def wrapper():
        return test()
    return wrapper

def is_old(limit=13000):
    if runtime.is_hip:
        return False
    return runtime.runtimeGetVersion() < limit

"""

_DEVICE = [
    "runtime.is_hip",
    "ON_AMD",
    "TEST_WITH_ROCM",
    "is_old()",
    "is_old(11020)",
    "vendor.test_device_matches(['cuda'])",
    "vendor.test_device_matches(['gpu'])",
    "vendor.test_device_matches(['tpu', 'rocm'])",
    "vendor.is_cuda_compute_capability_at_least('8.0')",
    "vendor.test_device_matches(['cpu'])",
    "torch.accelerator.is_available()",
    "jax.default_backend() == 'npu'",
    "jax.default_backend() == 'gpu'",
    "vendor.is_device_tpu(8, 'i')",
    "vendor.get_compute_capability() == 75",
    "vendor.get_compute_capability() == '75'",
]
# These ask the real PyTorch.
_OF_TORCH = [
    "torch.accelerator.is_available()",
    "torch.cuda.is_available()",
    "torch.xpu.is_available()",
    "torch.backends.mps.is_available()",
    "torch.npu.is_available()",
    "torch.version.hip is not None",
    "torch.version.cuda is None",
    "torch.accelerator.current_accelerator().type == 'npu'",
]
_MAIN = "if __name__ == '__main__':\n    unittest.main()\n"
_NUMBERS = [402, 11020, 12000, 12001, 13010, 50000000, 70051831, 70100000, 80100000]
_PARAMETERS = [
    "n == 1",
    "n > 1",
    "n <= 2",
    "n in (0, 2)",
    "n",
    "n % 2",
    "dtype == np.float16",
    "dtype == 'float16'",
    "dtype not in (np.float16, np.complex64)",
    "np.issubdtype(dtype, np.complexfloating)",
    "len(shape) == 2",
    "shape[0] > 1",
    "shape == (1,)",
    "shape == [1]",
]
_CASES = "[(0, np.float16, (1,)), (1, np.complex64, (2, 3)), (2, np.float32, (1, 1))]"
_TRAPS = """
@unwrapped
@pytest.mark.skipif({}, reason='r')
def test_unwrapped(): work(0)

class TestExpanded(unittest.TestCase):
    @unittest.skipIf({}, 'r')
    @vendor.expand
    def test_it(self): work(0)

@pytest.mark.skipif({}, reason='r')
class Template:
    def test_it(self): work(0)
class TestCopy: pass
vendor.copy_tests(Template, TestCopy)

@mock.patch.object(runtime, 'is_hip', False)
def test_mocked():
    if runtime.is_hip: pytest.skip()
    work(0)

{least}
def test_least(): work(0)

def test_state(): work(len(vendor.STATE))

@pytest.mark.parametrize('place', ['cpu', 'rocm'])
def test_placed(place):
    if ON_AMD: pytest.skip()
    work(0)
"""


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self._marks = 0

    def condition(self, extra=(), depth=0):
        rng = self.rng
        kind = rng.random() + 0.2 * depth
        if kind < 0.4:
            join = rng.choice([" and ", " and ", " or "])
            return f"({join.join(self.condition(extra, depth + 1) for _ in range(2))})"
        if kind < 0.5:
            return f"(not {self.condition(extra, depth + 1)})"
        if extra and rng.random() < 0.4:
            return rng.choice(extra)
        if rng.random() < 0.3:
            call = rng.choice(["runtime.runtimeGetVersion()", "driver.get_build_version()"])
            return f"{call} {rng.choice(['<', '<=', '==', '!=', '>', '>='])} {rng.choice(_NUMBERS)}"
        return "mystery()" if rng.random() < 0.06 else rng.choice(_DEVICE)

    def work(self):
        self._marks += 1
        return f"work({self._marks})\n"

    def block(self, extra, stops, depth=0):
        """Guards, with now and then some work between them."""
        rng, text = self.rng, ""
        for _ in range(rng.choice([1, 1, 2])):
            if rng.random() < 0.1:
                text += self.work()
            heads = ["if", *["elif"] * (rng.random() < 0.3), *["else"] * (rng.random() < 0.25)]
            for head in heads:
                kind = rng.random()
                if kind < 0.25 and depth < 2:
                    body = self.block(extra, stops, depth + 1)
                else:
                    body = self.work() if kind > 0.87 else rng.choice(stops) + "\n"
                    body = self.work() * (rng.random() < 0.12) + body
                test = "" if head == "else" else f" {self.condition(extra)}"
                short = ":" not in body and body.count("\n") == 1 and rng.random() < 0.1
                text += f"{head}{test}:" + (f" {body}" if short else "\n" + indent(body, "  "))
        return text

    def decorator(self, for_class=False):
        options = [
            f"@pytest.mark.skipif({self.condition()}, reason='r')\n",
            f"@unittest.skipIf({self.condition()}, 'r')\n",
            f"@unittest.skipUnless({self.condition()}, 'r')\n",
        ]
        if not for_class:
            options += ["@vendor.skip_on_devices('rocm')\n", "@vendor.run_on_devices('rocm')\n"]
            options += ["@vendor.skipIfRocmVersionLessThan((7, 0, 1))\n"]
        return self.rng.choice(options) if self.rng.random() < 0.25 else ""

    def function(self, name):
        body = self.block(_PARAMETERS, ["pytest.skip('s')", "pytest.xfail('x')", "return"])
        return (
            f"@pytest.mark.parametrize('n, dtype, shape', {_CASES})\n{self.decorator()}"
            f"def {name}(n, dtype, shape):\n{indent(body + self.work(), '    ')}\n"
        )

    def cls(self, name, base):
        rng, stops = self.rng, ["self.skipTest('s')", "raise unittest.SkipTest('s')"]
        members = [f"FLAG = {rng.random() < 0.5}\n"] if rng.random() < 0.5 or "." in base else []
        if rng.random() < 0.4:
            members.append(
                "def setUp(self):\n"
                + "    super().setUp()\n" * (rng.random() < 0.7)
                + indent(self.block(["self.FLAG"], stops).replace("work(", "str("), "    ")
            )
        if "." in base or rng.random() < 0.3:
            body = self.block(["self.FLAG", "k == 1"], [*stops, "return"])
            members.append(f"def guard(self, k=0):\n{indent(body, '    ')}")
        for test in rng.sample(["test_a", "test_a_b", "test_c"], rng.choice([1, 2])):
            body = rng.choice(["", "", "self.guard(n)\n", "self.guard()\n"])
            body += self.block([*_PARAMETERS, "self.FLAG"], [*stops, "return"]) + self.work()
            members.append(
                f"@parameterized.parameters({_CASES})\n{self.decorator()}"
                f"def {test}(self, n, dtype, shape):\n{indent(body, '    ')}"
            )
        return f"{self.decorator(True)}class {name}({base}):\n{indent(''.join(members), '    ')}\n"

    def traps(self):
        """Each device condition alone, and the places where a check does not act as a rule does."""
        parts = [HEAD]
        for number, condition in enumerate(_DEVICE):
            for name, test in ((f"if_{number}", condition), (f"not_{number}", f"not {condition}")):
                parts.append(f"@unittest.skipIf({test}, 'r')\ndef test_{name}(): {self.work()}")
        least = "@vendor.skipIfRocmVersionLessThan((7, 0, 1))"
        conditions = (f"ON_AMD or {self.condition()}" for _ in range(3))
        return "".join(parts) + _TRAPS.format(*conditions, least=least)

    def skipping_module(self):
        """Its skip keeps a statement from running, which the test in `traps` would notice."""
        skip = f"if ON_AMD or {self.condition()}:\n    pytest.skip(allow_module_level=True)\n"
        return f"{HEAD}{skip}vendor.STATE.append(1)\ndef test(): {self.work()}"

    def file(self):
        parts = [HEAD, *(self.function(name) for name in ("test_f", "test_f1", "test_g"))]
        parts.append(self.cls("TestA", "parameterized.TestCase"))
        parts.append(self.cls("TestB", "TestA"))
        parts.append(self.cls("TestC", self.rng.choice(["TestA", "TestB"])))
        return "".join([*parts, _MAIN])

    def torch_file(self):
        """Each of PyTorch's own conditions alone, and some pairs of them."""
        single = [*_OF_TORCH, *(f"not {condition}" for condition in _OF_TORCH)]
        pairs = [
            self.rng.choice([" and ", " or "]).join(self.rng.sample(single, 2)) for _ in single
        ]
        tests = "".join(
            f"@unittest.skipIf({condition}, 'r')\ndef test_{number}(self): {self.work()}"
            for number, condition in enumerate([*single, *pairs])
        )
        head = "import unittest\nimport torch\nfrom vendor import work\n"
        return f"{head}class TestIt(unittest.TestCase):\n{indent(tests, '    ')}{_MAIN}"
