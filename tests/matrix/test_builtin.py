from datetime import date
from pathlib import Path

import pytest
from support.matrices import cell, device, ids

from pytest_devmatrix.core.cell import CONFORMANCE_PREFIX
from pytest_devmatrix.core.status import Status
from pytest_devmatrix.matrix import load, loads
from pytest_devmatrix.matrix.analysis.solver import Solver
from pytest_devmatrix.matrix.analysis.useless_rules import why_never
from pytest_devmatrix.matrix.reading import loader

IN_SUITE = f"{CONFORMANCE_PREFIX}test_x.py::test"


@pytest.fixture(scope="module")
def matrix():
    return load(["builtin:rocm"], root=Path())


def on(matrix, profile):
    return device(matrix.profiles[profile].device, **matrix.profiles[profile].facts)


def test_the_promised_capabilities_and_profiles_are_always_defined():
    matrix = load([], root=Path())
    assert matrix.project_rules == ()
    assert set(matrix.profiles) >= {"cpu", "h100", "t4", "mi300", "mi50-rocm2", "m2"}
    assert matrix.profiles["mi50-rocm2"].facts["rocm"] == "2.6"
    assert set(matrix.capabilities()) >= {
        *("complex_blas", "pool_5d", "float64_conv", "float64_rnn", "depthwise_gradients"),
        *("half_matmul", "half_fft", "channels_first", "explicit_padding", "rnn_masking"),
        *("ragged_input", "non_hermitian_irfft", "jit", "tf32", "stream_tracing"),
        "deterministic_scatter",
    }
    assert all(capability.about for capability in matrix.capabilities().values())


@pytest.mark.parametrize("name", ["cpu", "cuda", "rocm", "mps", "cupy"])
def test_each_platform_has_a_matrix_to_include(name):
    matrix = load([f"builtin:{name}"], root=Path())
    assert set(matrix.project_rules) == {rule for rule in matrix.rules if rule.path.stem == name}


def test_the_suites_rules_are_read_when_wanted_and_are_the_same_then(monkeypatch):
    text = "devmatrix: 1\ninclude: [builtin:rocm]\n"
    at_once = loads(f"{text}disable: [builtin:gone]").rules
    read, read_rule = [], loader.read_rule
    monkeypatch.setattr(loader, "read_rule", lambda *given: read.append(1) or read_rule(*given))
    matrix = loads(text)
    first = matrix.project_rules[0]
    assert matrix.rules_with({first.id}) == [first] and matrix.warnings(date.max) == []
    assert len(read) == len(matrix.project_rules) < len(at_once)
    assert [rule.id for rule in matrix.rules_with({at_once[0].id})] == [at_once[0].id]
    assert [rule.id for rule in matrix.rules] == [rule.id for rule in at_once]
    assert not any(rule.expires for rule in at_once)


def test_every_rule_says_where_it_comes_from_and_can_match(matrix):
    solver = Solver(matrix)
    assert [rule.id for rule in matrix.rules if not (rule.link or rule.seen)] == []
    assert [rule.id for rule in matrix.rules if why_never(rule, solver)] == []
    assert all(rule.id.startswith("builtin:") for rule in matrix.rules)


@pytest.mark.parametrize(
    ("axes", "needs"),
    [
        ({"op": "avg_pool", "ndim": 5}, "pool_5d"),
        ({"op": "max_pool", "ndim": 5}, "pool_5d"),
        ({"op": "conv", "ndim": 5, "dtype": "float32"}, ""),
        ({"op": "logm", "dtype": "float32"}, "complex_blas"),
        ({"op": "fft", "dtype": "complex64"}, ""),
        ({"op": "conv", "dtype": "float64"}, "float64_conv"),
        ({"op": "lstm", "dtype": "float64"}, "float64_rnn"),
        ({"op": "depthwise_conv", "phase": "backward"}, "depthwise_gradients"),
        ({"op": "matmul", "dtype": "bfloat16"}, "half_matmul"),
        ({"op": "irfftn", "dtype": "float16"}, "half_fft"),
        ({"layout": "channels_first", "mode": "jit"}, "channels_first jit"),
        ({"precision": "tf32"}, "tf32"),
    ],
)
def test_axes_tell_what_a_cell_needs(matrix, axes, needs):
    assert matrix.verdict(cell(**axes)).needs == set(needs.split())


@pytest.mark.parametrize(
    "op", ["conv", "depthwise_conv", "matmul", "lu", "solve_triangular", "expm", "logm"]
)
def test_only_the_old_rocm_card_skips_complex_blas(matrix, op):
    def status(profile):
        axes = {"op": op, "dtype": "complex64", "impl": "reference"}
        return matrix.verdict(cell(IN_SUITE, on(matrix, profile), **axes)).status

    assert status("mi50-rocm2") is Status.UNSUPPORTED
    assert status("mi300") is status("h100") is Status.SUPPORTED


def test_a_projects_5d_pooling_is_skipped_on_the_old_card_but_the_reference_is_not(matrix):
    def rules(profile, **axes):
        return ids(matrix.verdict(cell(on=on(matrix, profile), op="max_pool", **axes)))

    assert rules("mi50-rocm2", ndim=5) == ["builtin:rocm-pool-5d"]
    assert rules("mi50-rocm2", ndim=4) == rules("mi300", ndim=5) == []
    assert rules("mi50-rocm2", ndim=5, impl="reference") == []


@pytest.mark.parametrize(
    ("rule", "last", "first_without", "subject"),
    [
        ("complex-blas", "2.9", "2.10", {"op": "matmul", "dtype": "complex64"}),
        ("complex-trsm", "3.1", "3.3", {"op": "solve_triangular", "dtype": "complex64"}),
        ("pool-5d", "3.1", "3.3", {"op": "avg_pool", "ndim": 5}),
        ("rnn-masking", "5.7.1", "6.0", {"needs": ["rnn_masking"]}),
        ("irfft-gradient", "5.0", "5.1", {"op": "irfft", "phase": "backward"}),
    ],
)
def test_a_rocm_gap_ends_with_its_release(matrix, rule, last, first_without, subject):
    def matches(rocm):
        name = "jax-rocm" if rule == "rnn-masking" else "torch-rocm"
        verdict = matrix.verdict(cell(on=device(name, rocm=rocm), **subject))
        return f"builtin:rocm-{rule}" in ids(verdict)

    assert matches(last)
    assert not matches(first_without)


@pytest.mark.parametrize("op", ["conv", "lstm"])
def test_miopens_float64_gaps_spare_the_backends_that_go_round_it(matrix, op):
    def is_skipped(backend, **axes):
        subject = cell(on=device(f"{backend}-rocm", rocm="7.1"), op=op, dtype="float64", **axes)
        return matrix.verdict(subject).status.skips

    assert is_skipped("jax")
    assert not any([is_skipped("torch"), is_skipped("cupy"), is_skipped("jax", impl="reference")])


FFT_OF_NOTHING = {"op": "fft", "dtype": "float32", "needs": ["empty_input"]}
BFLOAT16_FFT = {"op": "rfft", "dtype": "bfloat16"}
CONV_GRADIENT = {"op": "conv", "phase": "backward"}


@pytest.mark.parametrize(
    ("name", "facts", "subject", "status"),
    [
        ("jax-rocm", {}, {"op": "conv", "dtype": "complex128"}, "unsupported"),
        ("jax-rocm", {}, {"op": "conv", "dtype": "complex64"}, "supported"),
        ("torch-rocm", {"rocm": "5.7"}, {"op": "lstm", "needs": ["rnn_masking"]}, "supported"),
        ("jax-rocm", {"rocm": "5.0"}, {"op": "irfft", "phase": "backward"}, "supported"),
        ("torch-cuda", {}, {"op": "expm", "dtype": "float16"}, "broken"),
        ("torch-mps", {}, {**CONV_GRADIENT, "dtype": "float16"}, "unsupported"),
        ("torch-mps", {}, {**CONV_GRADIENT, "dtype": "bfloat16"}, "supported"),
        ("torch-cuda", {}, FFT_OF_NOTHING, "flaky"),
        ("torch-mps", {}, FFT_OF_NOTHING, "flaky"),
        ("torch-cpu", {}, FFT_OF_NOTHING, "broken"),
        ("torch-cpu", {"version": "2.14.1"}, FFT_OF_NOTHING, "flaky"),
        ("torch-cpu", {"version": "2.15.0"}, FFT_OF_NOTHING, "supported"),
        ("torch-rocm", {"rocm": "7.1"}, BFLOAT16_FFT, "unsupported"),
        ("torch-rocm", {"rocm": "7.1", "version": "2.14.0"}, BFLOAT16_FFT, "supported"),
        ("torch-cuda", {"compute": "7.5", "version": "2.14.0"}, BFLOAT16_FFT, "supported"),
        ("torch-cuda", {"compute": "9.0", "version": "2.14.0"}, BFLOAT16_FFT, "unsupported"),
    ],
)
def test_a_gap_holds_where_its_source_says(matrix, name, facts, subject, status):
    on = device(name, **{"version": "2.13.0", "machine": "x86_64", **facts})
    assert matrix.verdict(cell(IN_SUITE, on, impl="native", **subject)).status is Status(status)


@pytest.mark.parametrize("name", ["torch-cuda", "torch-rocm"])
def test_only_a_gpu_librarys_own_convolution_is_normwise(matrix, name):
    for impl in ("native", "reference"):
        conv = cell(IN_SUITE, device(name), op="conv", dtype="float32", impl=impl)
        assert ("normwise" in matrix.verdict(conv).arithmetic) == (impl == "native")
