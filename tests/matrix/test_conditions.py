import enum
from importlib.metadata import version
from pathlib import PurePosixPath

import ml_dtypes
import numpy as np
import pytest
from support.matrices import CPU, CUDA, ROCM, cell, device, holds, matrix_of

from pytest_devmatrix.matrix import MatrixError, condition_from
from pytest_devmatrix.matrix.document.nodes import to_data


@pytest.mark.parametrize(
    ("when", "devices"),
    [
        ("{device: cupy-rocm}", [ROCM]),
        ("{device: '*-c*'}", [CPU, CUDA]),
        ("{device: torch}", [CUDA]),
        ("{backend: [NumPy, CUPY]}", [CPU, ROCM]),
        ("{platform: GPU}", [ROCM, CUDA]),
        ("{platform: gpu, backend: torch}", [CUDA]),
        ("[{platform: cpu}, {arch: sm_90}]", [CPU, CUDA]),
        ("{arch: gfx94*}", [ROCM]),
        ("{arch: gfx94}", []),
        ("{arch: 'gfx9?2'}", []),
        ("{arch: 'gfx[9]42'}", []),
        ("{arch: '*'}", [ROCM, CUDA]),
        ("{os: linux, machine: x86_64, python: 3.11}", [CPU]),
        ("{python: 3.1}", []),
        ("{rocm: '<100'}", [ROCM]),
        ("{hip: 6.1}", [ROCM]),
        ("{cuda: 13, compute: '>=8.0'}", [CUDA]),
        ("{count: '>=2'}", [ROCM]),
        ("{count: 1}", [CPU]),
    ],
)
def test_device_keys_hold_on_just_these_devices(when, devices):
    assert [each for each in (CPU, ROCM, CUDA) if holds(when, cell(on=each))] == devices


@pytest.mark.parametrize(
    ("written", "inside", "outside"),
    [
        ("6.1", ["6.1", "6.1.0", "6.1.9"], ["6.10", "6.2", "6.0.9", "6", "unknown"]),
        ("5.10", ["5.10", "5.10.2"], ["5.1", "5.100"]),
        ("6.0", ["6", "6.0.5"], ["6.1"]),
        ("6", ["6", "6.9"], ["7", "60"]),
        ("'>=6.0,<7'", ["6", "6.99"], ["5.9", "7.0.0"]),
        ("'>= 2.13, < 2.14'", ["2.13.0+cpu", "2.13.0.dev1", "2.13.0a0"], ["2.14.0rc1", "2.2"]),
        ("'==2.13.0'", ["2.13", "2.13.0+cpu", "2.13.0.dev1"], ["2.13.1"]),
        ("'<2.10'", ["2.6", "2.9.9"], ["2.10"]),
        ("'>7.1'", ["7.1.25421-4179531dcd"], ["7.1.0"]),
        ("'<=7.1'", ["7.1.0"], ["7.1.1"]),
        ("'!=6.1.*'", ["6.0.9", "6.2"], ["6.1", "6.1.3"]),
        ("'~=6.1'", ["6.1", "6.9"], ["7", "6.0"]),
        ("[5.7, '>=7']", ["5.7.1", "10.1"], ["6.0"]),
        ("6.x", ["6.3"], ["7"]),
    ],
)
def test_versions_compare_by_release_numbers(written, inside, outside):
    matrix = matrix_of(f"when: {{version: {written}}}, status: skip")
    found = [v for v in inside + outside if matrix.verdict(cell(on=device(version=v))).rules]
    assert found == inside


def test_packages_are_the_installed_distributions():
    assert holds(f"{{packages: {{PyTest: '>={version('pytest')}'}}}}", cell())
    assert not holds("{packages: {pytest: '<1'}}", cell())
    assert not holds("{packages: {pytest: '*', no-such-thing: '*'}}", cell())


def test_facts_keep_their_types():
    here = cell(on=device(ecc=True, gigabytes=80, driver="550.10", board="MI300X"))
    for facts in ("ecc: true", "gigabytes: '>=40'", "driver: 550.10", "driver: '>550.9'"):
        assert holds(f"{{facts: {{{facts}, board: MI3*}}}}", here)
    for facts in ("ecc: 1", "gigabytes: 8", "driver: 550.1", "absent: '*'"):
        assert not holds(f"{{facts: {{{facts}}}}}", here)


def test_variables_compare_as_text(monkeypatch):
    monkeypatch.setenv("DM_SWITCH", "on")
    monkeypatch.setenv("DM_LEVEL", "1")
    monkeypatch.setenv("DM_BLANK", "")
    assert holds("{env: {DM_SWITCH: on, DM_LEVEL: [0, 1], DM_BLANK: ''}}", cell())
    assert not holds("{env: {DM_LEVEL: 1.0}}", cell())
    assert not holds("{env: {DM_UNSET: '*'}}", cell())


def test_a_variable_that_a_test_sets_changes_no_later_verdict(monkeypatch):
    matrix = matrix_of("when: {env: {DM_LATE: 1}}, status: skip")
    assert not matrix.verdict(cell()).rules
    monkeypatch.setenv("DM_LATE", "1")
    assert not matrix.verdict(cell(on=ROCM)).rules


@pytest.mark.parametrize("written", ["float32", "Float32", "np.float32", "torch.float32", "f4"])
def test_a_dtype_is_the_same_however_it_is_spelt(written):
    when = f"{{dtype: {written}}}"
    assert holds(when, cell(dtype="float32"))
    assert not holds(when, cell(dtype="float64"))
    for given in (np.float32, np.dtype("f4"), "float32", "f"):
        assert holds(when, cell(params={"dtype": given}, marked=False))
        assert holds(f"{{params: {{out_dtype: {written}}}}}", cell(params={"out_dtype": given}))


def test_axes_match_values_groups_and_ranges():
    assert holds("{dtype: half, op: [lu, conv]}", cell(dtype="bfloat16", op="conv"))
    assert not holds("{dtype: half, op: lu}", cell(dtype="bfloat16"))
    assert holds("{ndim: 7}", cell(ndim=7))
    assert holds("{ndim: '>=4'}", cell(ndim=4))
    assert not holds("{ndim: '>=4'}", cell(ndim=3))
    assert not holds("{ndim: 5}", cell(params={"ndim": 5}, marked=False))


def test_a_projects_axis_tells_true_from_one():
    head = "axes: {flag: [true, 1, on], index_dtype: [int32, int64]}"
    matrix = matrix_of("when: {flag: true}, status: skip", head=head)
    assert [bool(matrix.verdict(cell(flag=v)).rules) for v in (1, True, "on")] == [0, 1, 0]
    assert holds("{index_dtype: np.int64}", cell(index_dtype="int64"), head)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("tests", True),
        ("./tests/", True),
        ("tests\\test_a.py", True),
        (".", True),
        ("test", False),
        ("tests/test_a", False),
        ("tests/test_a.py::TestX", True),
        ("tests/test_a.py::TestX::test_convert", True),
        ("tests/test_a.py::TestX::test_conv", False),
        ("tests/test_a.py::TestX::test_conv*", True),
        ("tests/test_a.py::TestX::test_convert[a-5]", True),
        ("tests/test_a.py::TestX::test_convert[a-6]", False),
        ("tests/test_a.py::TestX::test_convert[*-5]", True),
        ("tests/test_a.py::TestX::test_conver[t]", False),
        ("tests/test_?.py", False),
        ("*::test_convert", True),
        ("*::test_conv", False),
        ("*/test_a.py", True),
        ("*a-5*", True),
    ],
)
def test_a_node_id_covers_all_below_it(pattern, expected):
    subject = cell("tests/test_a.py::TestX::test_convert[a-5]")
    assert holds(f"{{test: '{pattern}'}}", subject) == expected


def test_many_wildcards_do_not_backtrack():
    assert not holds(f"{{test: '{'*a' * 40}b'}}", cell("t.py::" + "a" * 200 + "[b-c]"))


def test_markers_and_needs_want_any_one_name():
    assert holds("{marker: [slow, gpu], needs: [jit, tf32]}", cell(markers=["slow"], needs=["jit"]))
    assert not holds("{marker: slow}", cell(markers=["slower"]))
    assert not holds("{needs: jit}", cell(needs=["tf32"]))


class Color(enum.Enum):
    RED = "r"


class Touchy:
    __hash__ = None

    def __eq__(self, other):
        raise AssertionError("compared")

    def __getattr__(self, name):
        raise RuntimeError(name)


VALUES = {
    "none": None,
    "true": True,
    "np-true": np.True_,
    "one": 1,
    "np-five": np.int8(5),
    "tiny": 1e-5,
    "np-tenth": np.float32(0.1),
    "nan": float("nan"),
    "five-one": 5.1,
    "version": "5.10",
    "no": "no",
    "null-text": "null",
    "order": "F",
    "tuple": (2, 3),
    "list": [2, 3],
    "nested": ((1, None), "a"),
    "dict": {"k": 1},
    "array": np.array([2, 3]),
    "enum": Color.RED,
    "function": np.sin,
    "bytes": b"raw",
    "path": PurePosixPath("a/b"),
    "bfloat16": ml_dtypes.bfloat16,
    "complex-type": np.dtype("F"),
    "complex": 1 + 2j,
}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("null", "none"),
        ("'null'", "null-text"),
        ("true", "true np-true"),
        ("1", "one"),
        ("1.0", "one"),
        ("'1'", ""),
        ("'>=5'", "np-five five-one"),
        ("'>0,<1'", "tiny np-tenth"),
        ("1e-5", "tiny"),
        ("0.1", "np-tenth"),
        (".nan", "nan"),
        ("5.1", "five-one"),
        ("'5.10'", "version"),
        ("no", "no"),
        ("[2, 3]", ""),
        ("[[2, 3]]", "tuple list"),
        ("[[2, '>2']]", "tuple list"),
        ("[[[1, null], a]]", "nested"),
        ("{k: 1}", "dict"),
        ("RED", "enum"),
        ("Color.RED", "enum"),
        ("r", "enum"),
        ("[sin, raw, a/b, 1+2j]", "function bytes path complex"),
        ("half", "bfloat16"),
        ("complex", "complex-type"),
    ],
)
def test_a_parameter_may_be_any_object(written, expected):
    matrix = matrix_of(f"when: {{params: {{x: {written}}}}}, status: skip")
    values = {**VALUES, "touchy": Touchy()}
    found = [name for name, x in values.items() if matrix.verdict(cell(params={"x": x})).rules]
    assert found == expected.split()
    assert not matrix.verdict(cell(params={"y": None})).rules


def test_a_condition_compiles_from_plain_data():
    matrix = matrix_of()
    data = [{"dtype": "half", "ndim": 5, "params": {"shape": [[2, 3]], "flag": True, "n": "5"}}]
    condition = condition_from(data, matrix)
    params = {"shape": (2, 3), "flag": True, "n": "5"}
    assert condition.holds(cell(dtype="float16", ndim=5, params=params))
    assert not condition.holds(cell(dtype="float16", ndim=5, params={**params, "n": 5}))
    assert to_data(condition.node) == data
    with pytest.raises(MatrixError, match="did you mean 'rocm'"):
        condition_from({"platform": "rcom"}, matrix)
