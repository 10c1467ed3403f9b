"""The whole programs as ONNX, with ONNX Runtime as the judge of their outputs and gradients."""

from functools import cache
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest

from pytest_devmatrix.export.onnx_tests import files_of
from pytest_devmatrix.export.selection import vectors
from pytest_devmatrix.judge import trees
from pytest_devmatrix.judge.roundoff import widen
from pytest_devmatrix.ops.programs.cases import PROGRAMS

VECTORS = {(vector.spec.id, vector.dtype): vector for vector in vectors(["program"])}


class Exported:
    def __init__(self, vector):
        self._files = files_of(vector)
        data = self._files[f"test_{vector.name}/model.onnx"]
        self.model = onnx.load_from_string(data)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
        self.inputs = self.tensors("/input_")

    def tensors(self, part):
        found = (onnx.load_tensor_from_string(x) for path, x in self._files.items() if part in path)
        return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in found}

    def run(self, **changed):
        return self._session.run(None, self.inputs | changed)


@cache
def exported(name, dtype):
    return Exported(VECTORS[name, dtype])


every_program = pytest.mark.parametrize(
    ("name", "dtype"), list(product(PROGRAMS, ["float32", "float64"]))
)


@every_program
def test_onnx_runtime_passes_each_program(name, dtype):
    case = exported(name, dtype)
    onnx.checker.check_model(case.model, full_check=True)
    bounds = case.tensors("bounds/output_")
    for (key, expected), actual in zip(case.tensors("0/output_").items(), case.run(), strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        assert np.all(np.abs(actual.astype(float) - expected) <= bounds[key])
        assert bounds[key].max() < 1e-3 * np.abs(expected).max()


@every_program
def test_each_parameters_gradient_is_the_slope_of_the_model(name, dtype):
    case, vector = exported(name, dtype), VECTORS[name, dtype]
    gradients, bounds = case.tensors("gradients/gradient_"), case.tensors("bounds/gradient_")
    count = len(trees.flat(vector.instance("forward").arguments["parameters"]))
    assert list(gradients) == list(bounds) == [f"grad_out@{x}" for x in case.inputs][:count]
    largest = max(np.abs(gradient).max() for gradient in gradients.values())
    assert max(bound.max() for bound in bounds.values()) < 1e-2 * largest

    # Differences need double precision, so the float64 model gets this case's inputs.
    model, point = exported(name, "float64"), trees.map_arrays(widen, case.inputs)
    cotangents, rng = case.tensors("gradients/cotangent_").values(), np.random.default_rng(0)
    for (parameter, x), gradient in zip(point.items(), gradients.values(), strict=False):
        assert (gradient.shape, gradient.dtype) == (x.shape, dtype)
        step = 1e-6 * rng.standard_normal(x.shape)
        ahead, behind = (model.run(**point | {parameter: x + s}) for s in (step, -step))
        change = sum(np.sum(c * (a - b)) for c, a, b in zip(cotangents, ahead, behind, strict=True))
        assert change / 2 == pytest.approx(np.sum(gradient * step), rel=1e-5, abs=1e-12), parameter


@pytest.mark.parametrize(
    ("name", "op_type"),
    [*((name, "If") for name in PROGRAMS if "branch" in name), ("loop", "Loop")],
)
def test_control_flow_stays_in_the_graph(name, op_type):
    op_types = [node.op_type for node in exported(name, "float32").model.graph.node]
    assert op_type in op_types and "MatMul" not in op_types


def test_the_other_arm_of_a_branch_is_in_the_model_too():
    case = exported("branch_true", "float64")
    [result] = case.run(condition=np.array(False))
    assert np.array_equal(result, case.inputs["x"] ** 2)


def test_data_has_no_gradient():
    case = exported("stacked_gru", "float32")
    parameters = [f"layers.{layer}.{name}" for layer in (0, 1) for name in "wrb"]
    assert list(case.inputs) == [*parameters, "x", "mask", "target"]
    assert list(case.tensors("gradients/gradient_")) == [f"grad_out@{name}" for name in parameters]
