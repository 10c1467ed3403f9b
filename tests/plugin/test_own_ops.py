"""A user's `Op` in a real run: cells, rules, errors, and the commands that read them."""

import json
import subprocess
import sys

import numpy as np
import pytest

CONFTEST = """
import numpy as np
from pytest_devmatrix import Op

def rms_norm(x, w, *, eps=1e-5):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * w

def pytest_devmatrix_ops():
    return [{}]
"""
RMS_NORM = """Op(
    "rms_norm", rms_norm, shapes={"x": "rows d", "w": "d"}, options={"eps": [1e-5, 1e-3]}
)"""
IGNORES_EPS = """
import numpy as np

@pytest.mark.devmatrix(op="rms_norm", dtype="float32")
def test_it(case):
    case.check(lambda x, w, eps=None: x * w * ((x * x).mean(-1, keepdims=True) + 1e-5) ** -0.5)
"""


def command(suite, *arguments):
    line = [sys.executable, "-m", "pytest_devmatrix", *arguments]
    done = subprocess.run(line, cwd=suite.path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_learn_finds_the_option_that_a_kernel_ignores_and_the_report_shows_the_op(suite):
    suite.conftest(CONFTEST.format(RMS_NORM))
    suite.tests(IGNORES_EPS)
    suite.matrix()
    ran = suite.run("--dm-device", "numpy")
    assert {"passed", "failed"} == set(ran.outcomes.values())
    # No epsilon shows in a result of zeros, nor beside very large values.
    assert all("eps" in name for name, outcome in ran.outcomes.items() if outcome == "failed")
    assert "needs: eps" in command(suite, "learn", "results.jsonl")
    command(suite, "report", "results.jsonl", "-o", "report.md")
    assert "rms_norm" in (suite.path / "report.md").read_text()
    suite.matrix("when: {op: rms_norm, needs: eps}, status: broken")
    assert suite.run().status == 0


def test_a_float8_op_is_run_and_exported_with_no_dtype_named(suite):
    product = 'lambda a, b: a @ b, shapes={"a": "m 4", "b": "4 2"}'
    suite.conftest(
        CONFTEST.format(f'Op("mm", {product}, dtypes="float8", result_dtype="bfloat16")')
    )
    suite.tests("""
        @pytest.mark.devmatrix(op="mm", only=[])
        def test_it(case):
            case.check(lambda a, b: (a.astype("f4") @ b.astype("f4")).astype("bfloat16"))
    """)
    suite.matrix("when: {dtype: float8_e5m2fnuz}, status: unsupported", devices="[numpy, strict]")
    ran = suite.run()
    assert ran.status == 0, ran.text
    passed = {name.split("-")[2] for name, outcome in ran.outcomes.items() if outcome == "passed"}
    assert passed == {"float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2"}
    assert all(end != "passed" for name, end in ran.outcomes.items() if "strict" in name)

    command(suite, "export", "out", "--op", "mm", "--dtype", "float8_e4m3fn")
    (path,) = (suite.path / "out").rglob("*-m3.npz")
    with np.load(path) as archive:
        assert (
            json.loads(archive["meta"].tobytes())["phases"]["forward"]["result"]["dtype"]
            == "bfloat16"
        )
        product = archive["input/a"].astype(float) @ archive["input/b"]
        np.testing.assert_allclose(archive["forward/expected/result"], product)


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        (RMS_NORM.replace('"w":', '"ww":'), "op 'rms_norm': shapes: unknown argument"),
        (
            RMS_NORM.replace(", rms_norm,", ", lambda x, w, eps=1e-5: np.fft.fft(x).real,"),
            "op 'rms_norm': no error bound can be derived through np.fft.fft",
        ),
    ],
)
def test_a_mistake_in_an_op_stops_the_run_before_any_test(suite, op, cause):
    suite.conftest(CONFTEST.format(op))
    suite.tests(IGNORES_EPS + "\ndef test_other(): pass")
    ran = suite.run("--dm-device", "numpy")
    assert ran.status in (2, 4) and cause in ran.text, ran.text
    assert "passed" not in ran.outcomes.values()
    assert "Traceback" not in ran.text and "pytest_devmatrix/" not in ran.text, ran.text
