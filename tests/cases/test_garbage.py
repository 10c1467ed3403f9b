"""No built-in rule lets a wrong result through. ``make garbage`` tries the whole suite."""

import os
from pathlib import Path

import pytest
from support.garbage import VARYING

from pytest_devmatrix.backends import builtin_backends
from pytest_devmatrix.core.status import Status
from pytest_devmatrix.devices import rule_files
from pytest_devmatrix.matrix import load

# Some cells under each kind of rule.
SAMPLE = {
    "test_conv": "backward and bfloat16-2d]",
    "test_fft": "forward-float16-3x5x8] and irfft",
    "test_matmul": "forward-bfloat16-5x7x3]",
    "test_pool": "avg_pool and forward-float64-1d",
}


def run(pytester, device, *arguments):
    plugins = ("-p", "devmatrix", "-p", "support.garbage", "--dm-device", device)
    return pytester.runpytest_inprocess(*plugins, "--tb=line", "--pyargs", *arguments)


@pytest.mark.parametrize("module", SAMPLE)
def test_garbage_is_caught(pytester, module):
    chosen = ("-k", f"native and {SAMPLE[module]}")
    device = "torch" if module == "test_conv" else "numpy"
    result = run(pytester, device, f"pytest_devmatrix.conformance.{module}", *chosen)
    result.stdout.fnmatch_lines(["garbage: * caught, 0 got through"])
    assert result.ret == 0


def test_garbage_that_a_worker_catches_counts_as_caught(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    plugins = ("-p", "devmatrix", "-p", "support.garbage", "-p", "xdist", "-n", "1")
    suite = ("--pyargs", "pytest_devmatrix.conformance.test_matmul", "-k", "float32-5x7x3]")
    result = pytester.runpytest_subprocess(*plugins, "--dm-device=numpy", *suite)
    result.stdout.fnmatch_lines(["garbage: [1-9]* caught, 0 got through"])
    assert result.ret == 0


def test_a_blanket_excuse_would_be_noticed(pytester):
    rule = "{id: blanket, when: {op: matmul}, status: flaky, reason: why}"
    pytester.makefile(".yaml", devmatrix=f"devmatrix: 1\nrules: [{rule}]")
    result = run(
        pytester, "numpy", "pytest_devmatrix.conformance.test_matmul", "-k", "float32-5x7x3]"
    )
    assert result.ret == 1
    result.stdout.fnmatch_lines(["garbage: 0 caught, [1-9]* got through"])


def test_only_documented_variation_is_flaky_for_wrong_values(tmp_path):
    wrong_values = AssertionError(
        "result: 3 of 4 elements are off\nd_bias: 1 of 2 elements are off\n"
        "NaN and infinities must be in the same places"
    )
    files = [(each.name, path) for each in builtin_backends() for path in rule_files(each)]
    rules = load([], root=tmp_path, backend_files=files).rules
    assert {r.id for r in rules if r.status is Status.FLAKY and r.covers(wrong_values)} <= VARYING
