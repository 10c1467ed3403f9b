"""Exported models are valid ONNX, and ONNX Runtime agrees with the outputs beside them."""

import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as runtime_errors
from support.exports import affordable

from pytest_devmatrix.cases.graph import InexpressibleError
from pytest_devmatrix.core import axes
from pytest_devmatrix.export.onnx_tests import files_of
from pytest_devmatrix.export.selection import vectors
from pytest_devmatrix.judge.comparison import Comparison

NOT_IN_ONNX = {"lu", "solve_triangular", "expm", "logm"}
# They are written with the public Op, which has no graph.
WITHOUT_A_GRAPH = {"softmax", "layer_norm", "attention"}
# ONNX Runtime's DFT is inaccurate at most lengths, so test_onnx_fft.py has a second judge for it.
OPS = [
    op
    for op in axes.OPS
    if op not in {*NOT_IN_ONNX, *WITHOUT_A_GRAPH, "program"} and "fft" not in op
]


def tensors(files, prefix):
    found = (onnx.load_tensor_from_string(data) for path, data in files.items() if prefix in path)
    return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in found}


def exported(op, dtypes=()):
    for vector in affordable(op, dtypes):
        try:
            files = files_of(vector)
        except InexpressibleError:
            continue
        yield vector, files[f"test_{vector.name}/model.onnx"], files


def run_in_onnx_runtime(model, inputs):
    """The outputs, or ``None`` if it has no kernel for the model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if any(x.dtype.name == "bfloat16" for x in inputs.values()):
        return None
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return session.run(None, inputs)
    except runtime_errors.NotImplemented:
        return None
    except runtime_errors.RuntimeException as error:
        # Its GRU and LSTM are registered for float64, and refuse it only when they run.
        if "does not support double" in str(error):
            return None
        raise


@pytest.mark.parametrize("op", sorted(NOT_IN_ONNX | WITHOUT_A_GRAPH))
def test_an_op_without_a_model_is_refused_by_name(op):
    with pytest.raises(InexpressibleError, match=op):
        files_of(vectors([op], ["float32"])[0])


@pytest.mark.parametrize("op", OPS)
def test_models_are_valid_and_onnx_runtime_reproduces_them(op):
    problems, reproduced = [], 0
    for vector, model, files in exported(op):
        inputs, outputs = tensors(files, "/input_"), tensors(files, "0/output_")
        bounds = tensors(files, "bounds/output_")
        try:
            onnx.checker.check_model(onnx.load_from_string(model), full_check=True)
            results = run_in_onnx_runtime(model, inputs)
        except Exception as error:
            problems.append(f"{vector.name}: {error}")
            continue
        for name, gradient in tensors(files, "gradients/gradient_").items():
            argument = inputs[name.removeprefix("grad_out@")]
            assert (gradient.shape, gradient.dtype) == (argument.shape, argument.dtype)
        if results is None:
            continue
        reproduced += 1
        for (name, expected), result in zip(outputs.items(), results, strict=True):
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype), vector.name
            comparison = Comparison(f"{vector.name} {name}", result, expected, bounds[name])
            if comparison.worst > 1:
                problems.append(comparison.report())
    assert not problems, "\n".join(problems)
    assert reproduced
