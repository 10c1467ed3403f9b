"""A package outside the project brings kernels, autodiff and rules, with public names alone."""

import json
from collections import Counter
from pathlib import Path

import pytest
from support.catalogue import cases_of, small_cases_of
from support.devices import assumed

import reference_ops
from pytest_devmatrix import Backend, cases
from pytest_devmatrix.conformance.native import native_kernel
from pytest_devmatrix.core.errors import BadInputError, UnsupportedError
from pytest_devmatrix.matrix import load
from pytest_devmatrix.ops import builtin_op

# Its buffers show no shape and no dtype, and it has no namespace.
PACKAGE = """
import copy
import dataclasses

import numpy as np

import reference_ops
from pytest_devmatrix import Backend


class Buffer:
    def __init__(self, host):
        self._host = host


def convert(tree, kind, function):
    if isinstance(tree, kind):
        return function(tree)
    if isinstance(tree, tuple | list):
        return type(tree)(convert(x, kind, function) for x in tree)
    if isinstance(tree, dict):
        return {key: convert(x, kind, function) for key, x in tree.items()}
    if dataclasses.is_dataclass(tree):
        tree = copy.copy(tree)
        for field in dataclasses.fields(tree):
            object.__setattr__(tree, field.name, convert(getattr(tree, field.name), kind, function))
    return tree


def on_buffers(function):
    def kernel(*arguments, **options):
        arguments, options = convert((arguments, options), Buffer, lambda x: x._host)
        return convert(function(*arguments, **options), np.ndarray | np.generic, Buffer)

    return kernel


class Opaque(Backend):
    name = "opaque"
    matrices = ["gaps.yaml"]

    def probe(self):
        return [{"platform": "npu"}]

    def dtypes(self, facts):
        return ["float32", "float64", "complex128", "int32", "int64", "bool"]

    def asarray(self, device, host):
        return Buffer(host)

    def to_numpy(self, device, array):
        return array._host

    def kernel(self, device, op):
        if op == "avg_pool":
            return on_buffers(lambda *xs, **options: 1.01 * reference_ops.avg_pool(*xs, **options))
        if op in ("matmul", "matmul_vjp", "gru", "gru_vjp"):
            return on_buffers(getattr(reference_ops, op.replace("gru", "rnn")))
        return None


def pytest_devmatrix_backends():
    return [Opaque()]
"""
GAPS = """
devmatrix: 1
rules:
  - {id: opaque-no-batches, when: {op: matmul, needs: batched}, status: unsupported, reason: soon}
"""
SUITE = "pytest_devmatrix.conformance"


def read_cells(path):
    lines = map(json.loads, path.read_text().splitlines())
    return [line for line in lines if line["kind"] == "cell"]


@pytest.fixture
def package(pytester):
    folder = pytester.mkdir("opaque_runtime")
    (folder / "__init__.py").write_text(PACKAGE)
    (folder / "gaps.yaml").write_text(GAPS)
    return folder


def test_the_suite_judges_a_packages_kernels_under_its_rules(pytester, package):
    wanted = "float32 and (matmul or gru or pool) and not bidirectional"
    options = ("--dm-device=opaque,numpy", "--dm-results=out.jsonl", "--tb=no", "--dm-no-shrink")
    chosen = f"-k=(opaque and {wanted}) or (matmul and float32 and native and forward)"
    modules = [f"{SUITE}.test_{family}" for family in ("matmul", "rnn", "pool")]
    assert (
        pytester.runpytest_subprocess(
            "-p", "devmatrix", "--pyargs", *modules, "-p", "opaque_runtime", *options, chosen
        ).ret
        == 1
    )
    found = Counter()
    for cell in read_cells(pytester.path / "out.jsonl"):
        op, impl, phase = (cell["axes"][name] for name in ("op", "impl", "phase"))
        needs, outcome = cell.get("needs", ()), cell["outcome"]
        is_view = bool({"strided_view", "unaligned", "aliased"} & {*needs})
        if "lazy_view" in needs:
            assert outcome == "skipped" and "builtin:no-such-view" in cell["rules"]
        elif cell["device"] == "numpy-cpu":
            assert outcome == "passed"
            found["another backend"] += "batched" in needs
        elif op == "matmul" and "batched" in needs:
            assert (outcome, cell["rules"]) == ("skipped", ["opaque-no-batches"])
            found["rule"] += 1
        elif impl == "native" and op in ("matmul", "gru") and not is_view:
            assert outcome == "passed", cell
            found[op, phase] += 1
        elif (op, impl, phase) == ("avg_pool", "native", "forward") and not is_view:
            found["caught"] += outcome == "failed"
        else:
            assert (outcome, cell["status"]) == ("skipped", "unsupported"), cell
            found[cell["reason"]] += 1
    assert set(+found) == {
        *("another backend", "rule", "caught"),
        *((op, phase) for op in ("matmul", "gru") for phase in ("forward", "backward")),
        "opaque has no max_pool of its own",
        "opaque has no autodiff",
        "opaque-npu has no array namespace to make a view with",
        "opaque-npu has no array namespace to run array API code on",
    }


@pytest.fixture(scope="module")
def runtime():
    names = {"__name__": "opaque_runtime"}
    exec(PACKAGE, names)
    return names


@pytest.mark.parametrize(
    "op",
    ["conv", "max_pool", "rfftn", "lu", "solve_triangular", "rnn", "lstm", "bidirectional_rnn"],
)
def test_asarray_and_to_numpy_are_enough_for_every_case(runtime, op):
    device = assumed("opaque-npu", [runtime["Opaque"]()])
    dtype = "float64" if "float64" in builtin_op(op).dtypes else "complex128"
    kernel = runtime["on_buffers"](getattr(reference_ops, "rnn" if op in ("gru", "lstm") else op))
    for spec in small_cases_of(builtin_op(op), dtype=dtype):
        case = cases.Case(spec, device, dtype=dtype)
        if spec.view:
            with pytest.raises(UnsupportedError, match="view"):
                case.check(kernel)
        else:
            case.check(kernel)


def test_an_opaque_result_of_the_wrong_shape_or_dtype_fails(runtime):
    device = assumed("opaque-npu", [runtime["Opaque"]()])
    case = cases.Case(
        cases_of(builtin_op("matmul"), dtype="float32", only=[])[0], device, dtype="float32"
    )
    with pytest.raises(AssertionError, match="has dtype float64"):
        case.check(runtime["on_buffers"](lambda a, b: (a @ b).astype("float64")))
    with pytest.raises(AssertionError, match="has shape"):
        case.check(runtime["on_buffers"](lambda a, b: (a @ b)[None]))


def test_autodiff_sees_flat_buffers_even_for_an_rnn(runtime):
    buffer = runtime["Buffer"]

    class Differencing(runtime["Opaque"]):
        def kernel(self, device, op):
            return None if op.endswith("_vjp") else super().kernel(device, op)

        def vjp(self, device, function):
            def gradient(cotangent, *arrays):
                assert {type(x) for x in (*cotangent, *arrays, *function(*arrays))} == {buffer}
                return tuple(buffer(0 * x._host) for x in arrays)

            return gradient

    device = assumed("opaque-npu", [Differencing()])
    spec = cases_of(builtin_op("gru"), dtype="float64", phase="backward", only=[])[0]
    # The structure is put back, so the judge gets as far as the values, which are all zero.
    with pytest.raises(AssertionError, match=r"d_cell\.w.*elements are off"):
        cases.Case(spec, device, dtype="float64", phase="backward").check(
            native_kernel(device, "gru", "backward")
        )


def test_autodiff_is_given_a_plain_kernel_itself(runtime):
    class Lookup(Backend):
        name = "lookup"

        def kernel(self, device, op):
            return reference_ops.matmul if op == "matmul" else None

        def vjp(self, device, function):
            return {reference_ops.matmul: reference_ops.matmul_vjp}.get(function)

        def asarray(self, device, host):
            return host

    device = assumed("lookup-cpu", [Lookup()])
    spec = cases_of(builtin_op("matmul"), dtype="float32", phase="backward", only=[])[0]
    case = cases.Case(spec, device, dtype="float32", phase="backward")
    case.check(native_kernel(device, "matmul", "backward"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "no such file, though the backend 'mine' lists it"),
        ("devmatrix: 1\nrules: [{", "not valid YAML"),
        ("devmatrix: 1\naxes: {dtype: [float32]}", "a backend's matrix cannot have 'axes'"),
    ],
)
def test_a_mistake_in_a_backends_matrix_is_named(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "gaps.yaml").write_text(text)
    with pytest.raises(BadInputError, match=f"gaps.yaml.*{cause}"):
        load([], root=tmp_path, backend_files=[("mine", tmp_path / "gaps.yaml")])


def test_a_backends_rules_stay_in_the_suite_and_can_be_disabled(package):
    given = {"root": Path(), "backend_files": [("opaque", package / "gaps.yaml")]}
    matrix = load([], **given)
    assert "opaque-no-batches" in {rule.id for rule in matrix.rules}
    assert matrix.project_rules == ()
    Path("own.yaml").write_text("devmatrix: 1\ndisable: [opaque-no-batches]")
    assert "opaque-no-batches" not in {rule.id for rule in load(["own.yaml"], **given).rules}


@pytest.mark.parametrize(
    ("flags", "everywhere"),
    [((), False), (("--dm-device=shy,numpy",), True), (("--dm-backends=all",), True)],
)
def test_a_backend_may_wait_to_be_named(pytester, flags, everywhere):
    pytester.makeconftest(
        """
        from pytest_devmatrix import Backend

        class Shy(Backend):
            name, only_if_named = "shy", True
            def probe(self):
                return [{"platform": "npu"}]

        class Missing(Backend):
            module = "a_library_that_is_not_installed"
            def __init__(self, name):
                self.name, self.platforms = name, ["cpu"]

        def pytest_devmatrix_backends():
            return [Shy(), *map(Missing, ["torch", "jax", "tensorflow", "mlx"])]
        """
    )
    pytester.makepyfile(
        """
        import pytest

        @pytest.mark.devmatrix(device="shy")
        def test_named(device): pass

        @pytest.mark.devmatrix
        def test_any(device): pass
        """
    )
    assert pytester.runpytest("-p", "devmatrix", "--dm-results=out.jsonl", *flags).ret == 0
    cells = read_cells(pytester.path / "out.jsonl")
    ran = {cell["id"].partition("::")[2] for cell in cells if cell["outcome"] == "passed"}
    assert {"test_named[shy-npu]", "test_any[numpy-cpu]"} <= ran
    assert ("test_any[shy-npu]" in ran) == everywhere
    header = (pytester.path / "out.jsonl").read_text().partition("\n")[0]
    assert "shy-npu" in header
