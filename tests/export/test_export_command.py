import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.catalogue import cases_of
from support.exports import affordable

import reference_ops
from pytest_devmatrix import Op
from pytest_devmatrix.cli import main
from pytest_devmatrix.core.axes import OPS
from pytest_devmatrix.export import npz
from pytest_devmatrix.export.selection import vectors
from pytest_devmatrix.export.writing import export
from pytest_devmatrix.ops import Registry, builtin_op


def load(path):
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(bytes(arrays.pop("meta"))), arrays


def rebuilt(value, arrays):
    """An argument, from nothing but the documented format."""
    if isinstance(value, list):
        return [rebuilt(part, arrays) for part in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return arrays[value["array"]]
    if "dict" in value:
        return {key: rebuilt(part, arrays) for key, part in value["dict"].items()}
    fields = {name: rebuilt(part, arrays) for name, part in value["arguments"].items()}
    return getattr(reference_ops, value["cell"])(**fields)


def entries(description, result):
    if isinstance(description, list):
        for part, value in zip(description, result, strict=True):
            yield from entries(part, value)
    elif isinstance(description, dict) and "array" in description:
        yield description, result
    elif isinstance(description, dict) and "dict" in description:
        for key, part in description["dict"].items():
            yield from entries(part, result[key])
    elif isinstance(description, dict):
        for name, part in description["arguments"].items():
            yield from entries(part, getattr(result, name))


def tensor(path):
    proto = onnx.load_tensor(str(path))
    return proto.name, onnx.numpy_helper.to_array(proto)


@pytest.mark.parametrize("op", OPS)
def test_npz_holds_all_that_is_needed_to_run_and_judge_each_case(op, tmp_path):
    chosen = affordable(op, ["float32"])
    export(tmp_path, chosen, "npz")
    specs = {vector.spec.id: vector.spec for vector in chosen}
    found = set()
    for path in tmp_path.iterdir():
        meta, arrays = load(path)
        assert (meta["format"], path.name) == (1, f"{op}-float32-{meta['case']}.npz")
        functions = specs[meta["case"]].functions
        for phase, call in meta["phases"].items():
            found.add((phase, meta["case"]))
            arguments = {name: rebuilt(value, arrays) for name, value in call["arguments"].items()}
            with np.errstate(all="ignore"):
                result = functions[phase](**arguments)
            for entry, actual in entries(call["result"], result):
                expected = arrays[entry["array"]]
                assert np.shape(actual) == expected.shape
                if entry["bound"] is None:
                    assert call["note"], path.name
                    continue
                finite = np.isfinite(expected)
                error = np.abs(np.asarray(actual)[finite] - expected[finite])
                assert np.all(error <= arrays[entry["bound"]][finite]), path.name
    assert found == {(phase, vector.spec.id) for vector in chosen for phase in vector.phases}
    assert {(phase, x.spec.id) for x in vectors([op], ["float32"]) for phase in x.phases} == {
        (phase, spec.id)
        for phase in builtin_op(op).phases
        for spec in cases_of(builtin_op(op), phase=phase, dtype="float32")
    }


def test_npz_keeps_bfloat16_as_float32_and_is_the_same_for_the_same_seed(tmp_path):
    name = "matmul-bfloat16-5x7x3.npz"
    for folder, seed in (("a", "0"), ("b", "0"), ("c", "1")):
        main(["export", str(tmp_path / folder), "--op=matmul", "--dtype=bfloat16", "--seed", seed])
    a, b, c = ((tmp_path / folder / name).read_bytes() for folder in "abc")
    assert a == b
    meta, arrays = load(tmp_path / "a" / name)
    assert meta["phases"]["forward"]["arguments"]["a"] == {"array": "input/a", "dtype": "bfloat16"}
    assert not np.any(arrays["input/a"].view("uint32") & 0xFFFF)
    assert not np.array_equal(arrays["input/a"], load(tmp_path / "c" / name)[1]["input/a"])
    assert c != a


def test_onnx_has_the_backend_test_layout_with_gradients_beside_it(tmp_path):
    assert main(["export", str(tmp_path), "--op=matmul", "--dtype=float64", "--format=onnx"]) == 0
    folder = tmp_path / "test_matmul-float64-5x7x3"
    assert onnx.load(folder / "model.onnx").graph.node[0].op_type == "MatMul"
    (_, a), (_, b), (output, y) = (
        tensor(folder / "test_data_set_0" / f"{name}.pb")
        for name in ("input_0", "input_1", "output_0")
    )
    gradients = dict(map(tensor, (folder / "test_data_set_0" / "gradients").iterdir()))
    assert set(gradients) == {"grad_out@a", "grad_out@b", f"grad_in@{output}"}
    np.testing.assert_allclose(y, a @ b)
    np.testing.assert_allclose(gradients["grad_out@a"], gradients[f"grad_in@{output}"] @ b.T)
    np.testing.assert_allclose(gradients["grad_out@b"], a.T @ gradients[f"grad_in@{output}"])


def test_a_gradient_goes_with_the_inputs_that_are_stored_beside_it(tmp_path):
    # A regime scales or signs the inputs anew for each phase.
    chosen = [
        each
        for each in vectors(["matmul"], ["float16"])
        if each.spec.values in ("cancelling", "near_limit") and "backward" in each.phases
    ]
    export(tmp_path, chosen, "npz")
    export(tmp_path, chosen, "onnx")
    assert chosen
    for vector in chosen:
        meta, arrays = load(tmp_path / f"{vector.name}.npz")
        call = meta["phases"]["forward"]
        a, b = (arrays[call["arguments"][name]["array"]].astype(float) for name in "ab")
        np.testing.assert_allclose(arrays[call["result"]["array"]], a @ b, atol=1e-8)

        data = tmp_path / f"test_{vector.name}" / "test_data_set_0"
        if (data / "gradients").exists() and a.ndim == b.ndim == 2:
            names = (
                "input_1",
                "gradients/cotangent_0",
                "gradients/gradient_0",
                "bounds/gradient_0",
            )
            b, dy, da, bound = (tensor(data / f"{name}.pb")[1].astype(float) for name in names)
            assert np.all(abs(dy @ b.T - da) <= bound), vector.name


def test_onnx_runtimes_runner_finds_one_data_set_beside_each_model(tmp_path):
    assert main(["export", str(tmp_path), "--op=matmul", "--dtype=float64", "--format=onnx"]) == 0
    assert {path.name for path in tmp_path.glob("*/*")} == {
        "model.onnx",
        "data.json",
        "test_data_set_0",
    }
    model = onnx.load(tmp_path / "test_matmul-float64-5x7x3" / "model.onnx")
    assert {entry.key: entry.value for entry in model.metadata_props} == {"devmatrix_format": "3"}


def test_an_export_leaves_one_of_an_earlier_format_whole(tmp_path):
    stored = Path(__file__).parents[1] / "released" / "samples" / "matmul-float32-5x7x3"
    copy = shutil.copytree(stored, tmp_path / stored.name)
    assert main(["export", str(tmp_path), "--op=matmul", "--dtype=float32", "--format=onnx"]) == 0
    assert contents(copy) == contents(stored)


def contents(folder):
    return {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*") if x.is_file()}


def test_large_cases_come_in_one_dtype_unless_dtypes_are_named():
    default, named = vectors(["matmul"]), vectors(["matmul"], ["inexact"])
    assert {each.spec for each in default} == {each.spec for each in named}
    long = {each.spec for each in named if "long" in each.spec.needs}
    assert [each.dtype for each in default if each.spec in long] == ["float32"] * len(long) != []
    assert sum(each.spec in long for each in named) > len(long)
    own = builtin_op("matmul").cases("quick")
    assert [x for x in default if x.spec in own] == [x for x in named if x.spec in own]


def test_a_case_that_is_only_a_huge_stride_is_left_out():
    cases = set(cases_of(builtin_op("matmul"), size="full", dtype="float32"))
    missing = cases - {each.spec for each in vectors(["matmul"], ["float32"], size="full")}
    assert missing and all("huge_stride" in spec.needs for spec in missing)


def test_no_secret_among_an_ops_arguments_is_exported(monkeypatch):
    token = "hf_Zq81xKw0Lm3Tt7Rb"
    monkeypatch.setenv("API_TOKEN", token)
    raw = token.encode()
    op = Op("twice", lambda x, key=token, raw=raw: 2 * x, shapes={"x": "n"})
    vector = vectors(["twice"], ["float32"], registry=Registry([[op]]))[0]
    (data,) = npz.files_of(vector).values()
    assert token.encode() not in data and b"API_TOKEN" in data


def test_onnx_says_how_many_it_left_out_and_why(tmp_path, capsys):
    arguments = ["--op", "matmul,lu", "--dtype", "float32", "--format", "onnx"]
    assert main(["export", str(tmp_path), *arguments]) == 0
    products, factorisations = (
        len(
            {
                s
                for phase in builtin_op(op).phases
                for s in cases_of(builtin_op(op), phase=phase, dtype="float32")
            }
        )
        for op in ("matmul", "lu")
    )
    out = capsys.readouterr().out
    assert f"wrote {products} of {products + factorisations} cases" in out
    assert f"left out {factorisations}:" in out
    assert f"{factorisations}  lu has no ONNX model" in out
    assert len(list(tmp_path.iterdir())) == products


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (["--op", "cnov"], "did you mean 'conv'?"),
        (["--op", ""], "unknown op ''"),
        (["--dtype", "flaot32"], "did you mean 'float32'?"),
        (["--op", "matmul", "--dtype", "int8"], "matmul has no case in int8"),
        (["--format", "csv"], "invalid choice"),
        (["--seed", "x"], "invalid int value"),
    ],
)
def test_bad_arguments_exit_4_and_write_nothing(arguments, text, tmp_path, capsys):
    assert main(["export", str(tmp_path / "out"), *arguments]) == 4
    assert text in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_file_in_place_of_the_folder_is_kept(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["export", str(tmp_path / "notes"), "--op", "matmul"]) == 4
    assert "is not a folder" in capsys.readouterr().err
    assert main(["export", str(tmp_path / "notes" / "below"), "--op", "matmul"]) == 4
    assert main(["export", str(tmp_path), "--op", "matmul", "--dtype", "float32"]) == 0
    assert (tmp_path / "notes").read_text() == "mine"


def test_without_onnx_the_error_says_what_to_install(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert main(["export", str(tmp_path), "--op", "matmul", "--format", "onnx"]) == 4
    assert "pip install 'pytest-devmatrix[onnx]'" in capsys.readouterr().err
