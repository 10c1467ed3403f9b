"""The libraries in a process share a GPU's context, and lose it together."""

CONFTEST = """
from pytest_devmatrix import Backend

class OnCuda(Backend):
    is_dead = False
    def __init__(self, name, module):
        self.name, self.module = name, module
    def probe(self):
        return [{"platform": "cuda"}]
    def check(self, device):
        if OnCuda.is_dead:
            raise RuntimeError("misaligned address")

def pytest_devmatrix_backends():
    return [OnCuda("early", "os"), OnCuda("late", "late_library")]
"""
TESTS = """
import pytest
from conftest import OnCuda

@pytest.mark.devmatrix(device="early")
def test_kills(device):
    OnCuda.is_dead = True

@pytest.mark.devmatrix(device=["late", "numpy"])
def test_right(device):
    pass
"""


def test_a_library_that_loads_later_is_not_blamed_for_the_dead_context(pytester):
    pytester.makeconftest(CONFTEST)
    pytester.makepyfile(test_it=TESTS, late_library="")
    pytester.syspathinsert()
    result = pytester.runpytest("-p", "devmatrix", "--dm-device=early,late,numpy", "-rA")
    result.assert_outcomes(failed=1, passed=1, skipped=1)
    result.stdout.fnmatch_lines(["SKIPPED*stopped working in test_it.py::test_kills*"])
