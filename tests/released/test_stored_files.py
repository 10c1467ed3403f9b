"""Files that version 0.1 read or wrote still open whole."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.inspecting import Project

from pytest_devmatrix import cli
from pytest_devmatrix.export import npz, onnx_tests
from pytest_devmatrix.export.selection import vectors

SAMPLES = Path(__file__).parent / "samples"
VECTOR = "matmul-float32-5x7x3"


@pytest.fixture
def project(pytester, capsys):
    shutil.copytree(SAMPLES / "project", pytester.path, dirs_exist_ok=True)
    (pytester.path / "test_stored.py.txt").rename(pytester.path / "test_stored.py")
    return Project(pytester, capsys)


def outcomes(path):
    lines = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    cells = (line for line in lines if line["kind"] == "cell")
    return {cell["id"]: (cell["outcome"], cell.get("rules")) for cell in cells}


def test_the_matrix_and_the_plans_arguments_give_the_stored_outcomes(project, pytester):
    (job,) = json.loads((project.path / "plan.json").read_text())["include"]
    more = ("--dm-timings=timings.json", "--dm-results=again.jsonl")
    assert pytester.runpytest_inprocess("-p", "devmatrix", *job["args"].split(), *more).ret == 0
    stored = outcomes(project.path / "results.jsonl")
    assert outcomes(project.path / "again.jsonl") == stored
    assert {outcome for outcome, _ in stored.values()} == {"passed", "skipped", "xfailed"}


def test_the_results_prove_the_plan_and_give_the_same_timings(project):
    project.run("merge", "results.jsonl", "--expect", "plan.json", "--timings", "again.json")
    stored, again = (
        json.loads((project.path / name).read_text())["jobs"]["lab"]["tests"]
        for name in ("timings.json", "again.json")
    )
    assert again == stored


def test_the_timings_time_every_test(project, capsys):
    assert cli.main(["plan", "--profile=lab", "--minutes=1", "--timings=timings.json"]) == 0
    assert "4 tests (100% timed)" in capsys.readouterr().err


def exported(format, name=VECTOR):
    (vector,) = (v for v in vectors(["matmul"], ["float32"]) if v.name == name)
    return format.files_of(vector)


@pytest.mark.parametrize("vector", [VECTOR, "matmul-float32-m5-k7-n3-wide_rows_view"])
def test_an_npz_export_holds_all_that_the_stored_one_does(vector):
    stored = dict(np.load(io.BytesIO((SAMPLES / f"{vector}.npz").read_bytes())))
    again = np.load(io.BytesIO(exported(npz, vector)[f"{vector}.npz"]))
    meta, stored_meta = (json.loads(file["meta"].tobytes()) for file in (again, stored))
    assert {key: meta[key] for key in stored_meta} == stored_meta
    for name in set(stored) - {"meta"}:
        np.testing.assert_allclose(again[name], stored[name], rtol=1e-10, strict=True)


@pytest.mark.parametrize("folder", [VECTOR, "onnx-format-2"], ids=["format 1", "format 2"])
def test_an_onnx_export_has_the_stored_model_and_data(folder):
    again = exported(onnx_tests)
    (model,) = (onnx.load_from_string(again[name]) for name in again if name.endswith(".onnx"))
    assert model.graph == onnx.load(SAMPLES / folder / "model.onnx").graph
    tensors = sorted((SAMPLES / folder).rglob("*.pb"))
    assert len(tensors) == 9
    for path in tensors:
        (data,) = (
            again[name] for name in again if name.endswith(f"{path.parent.name}/{path.name}")
        )
        found, stored = (
            onnx.numpy_helper.to_array(onnx.load_tensor_from_string(each))
            for each in (data, path.read_bytes())
        )
        np.testing.assert_allclose(found, stored, rtol=1e-6, strict=True)
