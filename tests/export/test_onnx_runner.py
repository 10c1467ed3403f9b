"""ONNX's own test runner takes an export as it is."""

import json
import unittest

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.backend.test import runner
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

from pytest_devmatrix.export.selection import vectors
from pytest_devmatrix.export.writing import export
from pytest_devmatrix.ops.fft.transform import Transform


def small(op, dtype):
    return [each for each in vectors([op], [dtype]) if each.spec.cost < 20_000]


def failures(folder, backend, monkeypatch):
    """The names of the cases that fail. The runner gets our cases in place of ONNX's own."""
    cases = load_model_tests(str(folder.parent), folder.name)
    monkeypatch.setattr(runner, "load_model_tests", lambda kind: cases if kind == "simple" else [])
    result = unittest.TestResult()
    runner.Runner(backend).test_suite.run(result)
    assert not result.errors, result.errors[0][1]
    assert result.testsRun - len(result.skipped) == len(cases) > 0
    return {test.id().rpartition(".")[2].removesuffix("_cpu") for test, _ in result.failures}


class OnnxRuntime:
    @staticmethod
    def supports_device(device):
        return device == "CPU"

    def __init__(self, model):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        names = [x.name for x in model.graph.input]
        self.run = lambda inputs: session.run(None, dict(zip(names, inputs, strict=True)))

    @classmethod
    def prepare(cls, model, device):
        return cls(model)


class Evaluator(OnnxRuntime):
    def __init__(self, model):
        names, evaluator = [x.name for x in model.graph.input], ReferenceEvaluator(model)
        self.run = lambda inputs: evaluator.run(None, dict(zip(names, inputs, strict=True)))


class HalfInputs(OnnxRuntime):
    def __init__(self, model):
        right = OnnxRuntime(model).run
        self.run = lambda inputs: right([x.astype("float16").astype(x.dtype) for x in inputs])


@pytest.mark.parametrize(
    ("op", "dtype", "backend"),
    [
        ("matmul", "float32", OnnxRuntime),
        ("matmul", "float16", OnnxRuntime),
        ("max_pool", "float32", OnnxRuntime),
        ("lstm", "float32", OnnxRuntime),
        # ONNX Runtime's DFT is itself inaccurate at most lengths.
        ("fft", "complex64", Evaluator),
        ("rfft", "float16", Evaluator),
    ],
)
def test_right_kernels_pass_the_runner(op, dtype, backend, tmp_path, monkeypatch):
    export(tmp_path / "ours", small(op, dtype), "onnx")
    assert failures(tmp_path / "ours", backend, monkeypatch) == set()


def test_onnx_runtimes_right_ffts_pass_only_with_the_exported_tolerances(tmp_path, monkeypatch):
    def lengths(vector):
        arguments = vector.instance("forward").arguments
        return Transform.of("rfft", arguments["x"].shape, arguments).lengths

    # Its DFT is accurate at powers of two.
    found = [each for each in vectors(["rfft"], ["float32"]) if "forward" in each.phases]
    export(tmp_path, [x for x in found if not any(n & (n - 1) for n in lengths(x))], "onnx")
    assert failures(tmp_path, OnnxRuntime, monkeypatch) == set()
    for path in tmp_path.glob("*/data.json"):
        path.unlink()
    assert failures(tmp_path, OnnxRuntime, monkeypatch)


def test_the_runners_tolerances_fail_a_product_of_rounded_inputs(tmp_path, monkeypatch):
    chosen = [each for each in small("matmul", "float32") if not each.spec.values]
    export(tmp_path / "ours", chosen, "onnx")
    failed = failures(tmp_path / "ours", HalfInputs, monkeypatch)
    assert failed >= {f"test_{each.name}" for each in chosen if all(each.spec.sizes.values())}


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex128"])
def test_the_runner_admits_every_result_that_the_bounds_do(dtype, tmp_path):
    export(tmp_path, small("fft", dtype) + small("matmul", dtype), "onnx")
    for folder in tmp_path.iterdir():
        expected, bound = (
            onnx.numpy_helper.to_array(onnx.load_tensor(folder / "test_data_set_0" / name))
            for name in ("output_0.pb", "bounds/output_0.pb")
        )
        tolerances = json.loads((folder / "data.json").read_text())
        with np.errstate(all="ignore"):
            for sign in (-1, 1):
                edge = (expected.astype(float) + sign * bound).astype(expected.dtype)
                within = abs(edge.astype(float) - expected.astype(float)) <= bound
                result = np.where(within, edge, expected)
                runner.Runner.assert_similar_outputs([expected], [result], **tolerances)
