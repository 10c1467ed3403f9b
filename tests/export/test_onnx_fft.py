"""ONNX Runtime's DFT has two faults, so ONNX's own evaluator is the second opinion on the FFTs."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator
from support.exports import affordable

from pytest_devmatrix.backends.adapting import FFT_OPS
from pytest_devmatrix.cases.graph import InexpressibleError
from pytest_devmatrix.export.onnx_tests import files_of
from pytest_devmatrix.judge.comparison import Comparison
from pytest_devmatrix.ops.fft.transform import Transform


def tensor(files, prefix):
    (data,) = (data for path, data in files.items() if prefix in path)
    return onnx.numpy_helper.to_array(onnx.load_tensor_from_string(data))


def in_onnx_runtime(model, x):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return session.run(None, {"x": x})[0]


def excess_of_onnx_runtime(transform, dtype):
    """How many times the bound ONNX Runtime 1.32 may be off; 1 for powers of two.

    At other lengths its error grows as n, not log n, and its float64 inverse is only as accurate
    as float32.
    """
    others = [n for n in transform.lengths if n & (n - 1)]
    single = transform.is_inverse and dtype in ("float64", "complex128")
    return max(sum(others), 1) * (2.0**29 if others and single else 1)


@pytest.mark.parametrize("op", FFT_OPS)
def test_models_are_valid_and_two_runtimes_reproduce_them(op):
    strictly = 0
    for vector in affordable(op):
        if "non_finite" in vector.spec.needs:
            with pytest.raises(InexpressibleError, match="complex NaN"):
                files_of(vector)
            continue
        files = files_of(vector)
        model = files[f"test_{vector.name}/model.onnx"]
        onnx.checker.check_model(onnx.load_from_string(model), full_check=True)
        x, expected, bound = (tensor(files, p) for p in ("/input_", "0/output_", "bounds/output_"))
        runs = [(ReferenceEvaluator(model).run(None, {"x": x})[0], 1)]
        # Its Python API takes no bfloat16.
        if vector.dtype != "bfloat16":
            transform = Transform.of(op, *shape_and_options(vector))
            runs.append(
                (in_onnx_runtime(model, x), excess_of_onnx_runtime(transform, vector.dtype))
            )
            strictly += runs[-1][1] == 1
        for result, excess in runs:
            assert (result.shape, result.dtype) == (expected.shape, expected.dtype), vector.name
            comparison = Comparison(vector.name, result, expected, bound)
            assert comparison.worst <= excess, comparison.report()
    assert strictly >= 6


def shape_and_options(vector):
    arguments = vector.instance("forward").arguments
    return np.shape(arguments["x"]), arguments
