"""The sections ``suite``, ``labels`` and ``supported``."""

from types import SimpleNamespace

import jsonschema
import numpy as np
import pytest
import yaml
from support.auditing import Scratch
from support.matrices import CUDA, ROCM, cell, matrix_of, problems, text_of

from pytest_devmatrix.core.errors import BadInputError
from pytest_devmatrix.matrix.reading.schema import json_schema

HEAD = """
suite: {device_from: xp, dtype_from: [lhs_dtype, cfg.dtype]}
labels:
  - {when: {test: fft}, unless: {test: "*::test_inverse"}, op: fft}
  - {when: {test: "*::test_inverse"}, op: ifft, ndim: 2}
  - {when: {test: "*::TestGemm*", dtype: complex}, needs: complex_blas}
supported:
  - {platform: cuda, cuda: ">=12"}
  - {platform: rocm, rocm: ">=7"}
"""


def described(id, head=HEAD, **params):
    return matrix_of(head=head).suite.describe(cell(id, params=params, marked=False))


def test_labels_give_axes_and_needs():
    assert described("fft/t.py::test_a").axes == {"op": "fft"}
    assert described("fft/t.py::test_inverse").axes == {"op": "ifft", "ndim": 2}
    assert described("t.py::TestGemmEx::test", lhs_dtype="D").needs == {"complex_blas"}
    assert described("t.py::TestGemmEx::test", lhs_dtype="d").needs == set()


def test_the_first_parameter_that_holds_a_dtype_gives_it():
    cfg = {"dtype": np.float16}
    assert described("t.py::f", cfg=cfg, lhs_dtype=np.int8).axes == {"dtype": "int8"}
    assert described("t.py::f", cfg=cfg, lhs_dtype=None).axes == {"dtype": "float16"}
    assert described("t.py::f", other=np.float16).axes == {}


def test_op_from_gives_any_op_to_rules_and_labels():
    head = "suite: {op_from: [op.name, op]}\nlabels: [{when: {op: half}, needs: complex_blas}]"
    matrix = matrix_of("when: {op: [linalg.det, cos]}, status: skip", head=head)
    info = described("t.py::f", head, op=SimpleNamespace(name="half"))
    assert (info.axes, info.needs) == ({"op": "half"}, {"complex_blas"})
    assert not matrix.verdict(info).rules
    assert matrix.verdict(described("t.py::f", head, op=np.cos)).rules
    assert described("t.py::f", head, op=object()).axes == {}


def test_an_unknown_op_that_is_no_slip_points_to_operators_and_op_from():
    (other,) = problems(text_of("when: {op: silu}, status: skip"))
    assert "unknown op 'silu'" in other
    assert "params: {operator: ...}" in other
    assert "'op_from'" in other
    assert problems(text_of("when: {op: matmull}, status: skip"))[0].endswith("'matmul'?")


def test_learn_writes_rules_on_ops_from_parameters_and_check_finds_a_misspelt_one(tmp_path):
    scratch = Scratch(tmp_path)
    scratch.tests("""
        from types import SimpleNamespace
        ops = pytest.mark.parametrize("op", [SimpleNamespace(name=n) for n in ("cos", "sinh")])
        @ops
        def test_a(op): assert op.name == "cos"
        @ops
        def test_b(op): assert op.name == "cos"
    """)
    scratch.matrix({"slip": "when: {op: [cos, sinhh]}, status: flaky"}, "suite: {op_from: op.name}")
    assert scratch.pytest()[0] == 1
    found = scratch.devmatrix("check", "--results", "results.jsonl").stdout
    assert "op 'sinhh' matches nothing; did you mean 'sinh'?" in found
    scratch.write("learnt.yaml", learnt := scratch.devmatrix("learn", "results.jsonl").stdout)
    assert [rule["when"]["op"] for rule in yaml.safe_load(learnt)["rules"]] == ["sinh"]
    assert scratch.pytest("--dm-matrix=learnt.yaml", "--dm-device=toy")[0] == 0


def test_two_labels_that_disagree_are_both_named():
    head = "labels:\n- {when: {test: a}, op: fft}\n- {when: {test: a/t.py}, op: lu}"
    with pytest.raises(BadInputError, match=r"yaml:4: .* the op lu, .*yaml:3 gives it fft"):
        described("a/t.py::f", head)


def test_supported_is_a_condition_on_devices():
    supported = matrix_of(head=HEAD).supported
    assert supported.holds(cell(on=CUDA))
    assert not supported.holds(cell(on=ROCM))
    assert not matrix_of().supported


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("suite: {device_form: xp}", "did you mean 'device_from'"),
        ("suite: xp", "'suite' must be a mapping"),
        ("suite: {dtype_from: }", "'dtype_from' has no value"),
        ("labels: [{op: fft}]", "this label has no 'when'"),
        ("labels: [{when: {test: a}}]", "this label says nothing"),
        ("labels: [{when: {test: a}, op: ftt}]", "did you mean 'fft'"),
        ("labels: [{when: {test: a}, op: [fft, lu]}]", "gives a test one op"),
        ("labels: [{when: {test: a}, dtype: half}]", "several values of dtype"),
        ("labels: [{when: {test: a}, needs: nothing}]", "unknown capability"),
        ("labels: [{when: {test: a}, platform: cuda}]", "it goes under 'when'"),
        ("labels: [{when: {op: lu}, needs: complex_blas}]", "until a label gives it"),
        ("supported: [{dtype: float32}]", "'supported' lists devices"),
        ("supported: [{platform: rcom}]", "did you mean 'rocm'"),
    ],
)
def test_a_mistake_names_its_cause(head, message):
    [problem] = problems(text_of(head=head))
    assert message in problem


def test_the_schema_knows_the_sections():
    schema = json_schema(matrix_of())
    rule = "when: {source: 'a.py::T::f', params: {shape.len: '>=4'}}, status: skip"
    jsonschema.validate(yaml.safe_load(text_of(rule, head=HEAD)), schema)
    for head in ("suite: {device: xp}", "labels: [{op: fft}]", "supported: [{cdua: 12}]"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(yaml.safe_load(text_of(head=head)), schema)
