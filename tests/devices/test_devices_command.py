import json
import sys

import pytest
from support.fakes import FAKES, use_fake_cupy

CONFTEST = """
from pytest_devmatrix import Backend

class MyRuntime(Backend):
    name = "myrt"
    def probe(self):
        return [{"platform": "npu", "version": "1.2"}]

def pytest_devmatrix_backends():
    return [MyRuntime()]

def pytest_devmatrix_facts(device):
    return {"rack": "[bold]row 2"}
"""


@pytest.fixture
def devices(pytester, monkeypatch):
    use_fake_cupy(monkeypatch, "rocm")
    monkeypatch.setenv("PYTHONPATH", str(FAKES / "other_libraries"), prepend=":")
    monkeypatch.setenv("FAKE_TORCH", "cuda-no-gpu")
    monkeypatch.setenv("FAKE_JAX", "cpu")
    pytester.makeconftest(CONFTEST)
    return lambda *flags: pytester.run(sys.executable, "-m", "pytest_devmatrix", "devices", *flags)


def test_the_listing_has_the_projects_backends_and_facts(devices):
    result = devices()
    assert result.ret == 0
    result.stdout.re_match_lines(
        [
            r'numpy-cpu +version=2.* rack="\[bold\]row 2"',
            r"cupy-rocm +version=14.2.0 .*arch=gfx942",
            r" +modes: eager; precisions: ieee$",
            r" +modes: eager; precisions: ieee; lacks: float16, bfloat16$",
            r"myrt-npu +version=1.2",
            r"torch-cuda +no device$",
        ]
    )


def test_json_is_all_that_is_printed(devices):
    data = json.loads(devices("--json").stdout.str())
    assert data["absent"] == [{"name": "torch-cuda", "why": "no device"}]
    found = {device["name"]: device for device in data["devices"]}
    assert found.keys() >= {"strict-cpu", "tensorflow-cpu"}
    assert found["myrt-npu"]["facts"]["rack"] == "[bold]row 2"


def test_patterns_narrow_the_listing_and_must_each_have_a_device(devices):
    data = json.loads(devices("npu,numpy", "--json").stdout.str())
    assert [device["name"] for device in data["devices"]] == ["numpy-cpu", "myrt-npu"]
    result = devices("npu", "torch-cuda")
    assert result.ret == 4
    assert "torch-cuda: no device" in result.stderr.str()


def test_a_bad_backend_exits_4_with_no_traceback(devices, pytester):
    pytester.makeconftest(CONFTEST.replace("[MyRuntime()]", "[MyRuntime]"))
    result = devices()
    assert result.ret == 4
    assert "give an instance" in result.stderr.str()
    assert "Traceback" not in result.stderr.str()
