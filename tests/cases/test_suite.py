"""The built-in suite and its command, as a user runs them."""

import json
import sys
from itertools import product

import pytest
from support.kernels import device_named, failures

import reference_ops
from pytest_devmatrix.backends.jax import compiling
from pytest_devmatrix.cases.selection import dtypes_in_quick_suite, select
from pytest_devmatrix.conformance.native import native_kernel
from pytest_devmatrix.conformance.sample import sample
from pytest_devmatrix.core.axes import OPS
from pytest_devmatrix.ops import builtin_op

COMMAND = (sys.executable, "-m", "pytest_devmatrix", "conformance")
SUITE = ("-p", "devmatrix", "--pyargs")


def cells(path):
    lines = map(json.loads, path.read_text().splitlines())
    return [line for line in lines if line["kind"] == "cell"]


def assert_matmul_passes_just_where(runs, path):
    """`runs` is asked about each ``impl`` and phase. Only PyTorch can make a lazy view."""
    found, matmul = cells(path), builtin_op("matmul")
    for impl, phase in product(("reference", "native"), matmul.phases):
        expected = {
            f"matmul-{impl}-{phase}-float32-{spec.id}]": (
                "passed" if runs(impl, phase) and "lazy_view" not in spec.needs else "skipped"
            )
            for spec in select(matmul, "float32", phase)
            if spec in matmul.cases()
            or "float32" in dtypes_in_quick_suite(spec, phase, impl == "native")
        }
        assert len(expected) > 15
        assert expected == {
            cell["id"].partition("-cpu-")[2]: cell["outcome"]
            for cell in found
            if f"-{impl}-{phase}-" in cell["id"]
        }


@pytest.mark.parametrize("autoload", [True, False])
def test_the_command_runs_from_an_empty_folder(autoload, pytester, monkeypatch):
    if autoload:
        monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    selection = (
        "--dm-device",
        "numpy",
        "-k",
        "matmul and float32",
        "--ignore-glob=/*/test_[!m]*.py",
    )
    result = pytester.run(*COMMAND, *selection, "-W", "error", "--dm-results", "out.jsonl")
    assert result.ret == 0
    assert_matmul_passes_just_where(
        lambda *cell: cell != ("native", "backward"), pytester.path / "out.jsonl"
    )
    assert "warnings" not in result.parseoutcomes()
    for cell in cells(pytester.path / "out.jsonl"):
        assert cell["id"].startswith("pytest_devmatrix/conformance/test_matmul.py::")
        assert cell["outcome"] == "passed" or {"builtin:no-autodiff", "builtin:no-such-view"} & {
            *cell["rules"]
        }


def test_the_command_exits_as_pytest_does(pytester):
    result = pytester.run(*COMMAND, "--dm-device", "cupy-rocm")
    assert result.ret == 4
    assert "Traceback" not in result.stderr.str()


def test_without_scipy_its_cells_are_skipped_and_say_so(pytester):
    pytester.makeconftest("import sys; sys.modules['scipy'] = None")
    selection = ("--dm-device", "numpy", "-k", "expm and native and forward and float64", "-rs")
    result = pytester.runpytest_subprocess(
        *SUITE, "pytest_devmatrix.conformance.test_linalg", *selection
    )
    assert result.ret == 0
    assert "passed" not in result.parseoutcomes()
    result.stdout.fnmatch_lines(["SKIPPED*SciPy is not installed*"])


def test_a_backend_of_ones_own_runs_the_reference_and_skips_the_native_kernels(pytester):
    pytester.makeconftest(
        """
        import numpy as np
        from pytest_devmatrix import Backend

        class Mine(Backend):
            name = "mine"

            def probe(self):
                return [{"platform": "cpu", "version": "1"}]

            def dtypes(self, facts):
                return ["float32"]

            def namespace(self, device):
                return np

        def pytest_devmatrix_backends():
            return [Mine()]
        """
    )
    options = ("--dm-device=mine", "-k=float32", "-rs", "--dm-results=out.jsonl")
    result = pytester.runpytest_subprocess(
        *SUITE, "pytest_devmatrix.conformance.test_matmul", *options
    )
    assert result.ret == 0
    assert_matmul_passes_just_where(
        lambda impl, _: impl == "reference", pytester.path / "out.jsonl"
    )
    result.stdout.fnmatch_lines(["SKIPPED*mine has no matmul of its own*"])


def test_a_kernel_that_a_library_lacks_is_named():
    with pytest.raises(NotImplementedError, match="strict has no matmul"):
        native_kernel(device_named("strict-cpu"), "matmul", "forward")
    with pytest.raises(NotImplementedError, match="numpy has no autodiff"):
        native_kernel(device_named("numpy-cpu"), "matmul", "backward")


@pytest.mark.parametrize("op", OPS)
def test_the_samples_of_48_seeds_leave_out_nothing_and_each_has_every_need(op):
    for phase in builtin_op(op).phases:
        every = {
            (spec, dtype)
            for dtype in builtin_op(op).dtypes
            for spec in select(builtin_op(op), dtype, phase)
        }
        assert (
            set().union(*(sample(builtin_op(op), "reference", phase, seed) for seed in range(48)))
            == every
        )
        native = sample(builtin_op(op), "native", phase, 0)
        assert {dtype for _, dtype in native} == {dtype for _, dtype in every}
        assert {n for spec, _ in native for n in spec.needs} == {
            n for spec, _ in every for n in spec.needs
        }


@pytest.mark.parametrize("size", ["quick", "full"])
def test_a_rule_skips_what_is_outside_the_sample_in_the_quick_suite_alone(size, pytester):
    pytester.makefile(".yaml", devmatrix="devmatrix: 1\nprofiles: {j: {device: jax-cpu}}")
    pytester.makepyfile(
        test_mine="""
        import pytest

        @pytest.mark.devmatrix(op="matmul")
        def test_mine(case):
            pass
        """
    )
    tests = ("pytest_devmatrix.conformance.test_matmul", "test_mine.py")
    options = ("--dm-assume=j", "--dm-results=out.jsonl", f"--dm-cases={size}")
    assert pytester.runpytest_subprocess(*SUITE, *tests, *options).ret == 0
    found = cells(pytester.path / "out.jsonl")
    skipped = {cell["id"] for cell in found if "builtin:jax-quick-sample" in cell["rules"]}
    assert any("test_mine" in cell["id"] for cell in found)
    assert not any("test_mine" in cell_id for cell_id in skipped)
    assert bool(skipped) == (size == "quick")
    assert len(skipped) < sum("test_matmul" in cell["id"] for cell in found)


def test_jax_is_made_to_forget_its_programs_when_they_are_many(monkeypatch):
    import jax

    cleared = []
    monkeypatch.setattr(jax, "clear_caches", lambda: cleared.append(True))
    kernel = compiling.sped_up(device_named("jax-cpu"), reference_ops.matmul, "matmul", False)
    assert not failures(kernel, "matmul", "float32", device="jax-cpu", only=[])
    for most in (10**9, 0):
        monkeypatch.setattr(compiling, "_MOST_PROGRAMS", most)
        compiling.sped_up(device_named("jax-cpu"), list, "lstm", False)()
        assert bool(cleared) == (most == 0)


@pytest.mark.parametrize("quickly", [False, True])
def test_jax_optimises_again_after_a_cell(quickly):
    import jax

    def program():
        assert jax.config.values["jax_disable_most_optimizations"] == quickly
        raise KeyError

    with pytest.raises(KeyError):
        compiling.sped_up(device_named("jax-cpu"), program, "program", not quickly)()
    assert not jax.config.values["jax_disable_most_optimizations"]
