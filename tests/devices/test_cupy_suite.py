"""The built-in suite on CuPy's own Python code, over the fake core. Warnings are errors."""

import json
import sys

import pytest
from support.fakes import use_fake_cupy


@pytest.mark.parametrize(
    ("machine", "selection", "passing", "excused"),
    [
        (
            "cuda",
            "float16 or complex64",
            {"conv", "max_pool", "avg_pool", "irfftn", "lu", "solve_triangular", "expm"}
            | {"matmul", "softmax"},
            {"builtin:cupy-float16-irfft", "builtin:cupy-empty-matrix"},
        ),
        ("rocm", "test_matmul and float16 or irfft and complex64", {"matmul", "irfftn"}, set()),
    ],
    ids=["cuda", "rocm"],
)
def test_the_adapters_and_rules_agree_with_cupys_code(
    pytester, monkeypatch, machine, selection, passing, excused
):
    use_fake_cupy(monkeypatch, machine)
    # The fake's filters would copy each of a long case's windows, which takes many gigabytes.
    selection = f"({selection}) and not late_peak"
    result = pytester.run(
        *(sys.executable, "-m", "pytest_devmatrix", "conformance", "--dm-device=cupy", "-Werror"),
        *(f"-k=native and forward and {selection}", "--dm-results=out.jsonl", "-q"),
        "--dm-no-shrink",
    )
    assert result.ret == 0
    lines = map(json.loads, (pytester.path / "out.jsonl").read_text().splitlines())
    cells = [line for line in lines if line["kind"] == "cell"]
    assert {cell["axes"]["op"] for cell in cells if cell["outcome"] == "passed"} >= passing
    assert {r for cell in cells if cell["outcome"] == "xfailed" for r in cell["rules"]} >= excused
