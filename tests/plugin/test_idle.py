"""What the plugin costs and changes where it is not used."""

from importlib.util import find_spec

import pytest

WATCH = """
    import sys
    import pytest

    def audit(event, arguments):
        if event in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.exec"):
            started.append(event)

    started = []
    sys.addaudithook(audit)

    def pytest_unconfigure():
        print("started", started)
        print("imported", sorted({name.partition(".")[0] for name in sys.modules} & WATCHED))

    WATCHED = {"numpy", "yaml", "torch", "jax", "cupy"}
"""


def test_an_unused_plugin_prints_nothing_starts_nothing_and_imports_nothing(pytester):
    pytester.makeconftest(WATCH)
    pytester.makepyfile("""
        import unittest
        import pytest_devmatrix
        def test_x(): pass
        class TestIt(unittest.TestCase):
            def test_y(self): pass
    """)
    loaded = pytester.runpytest_subprocess("-p", "devmatrix", "-qq", "-rA")
    loaded.stdout.fnmatch_lines(["started []", "imported []"])
    assert loaded.outlines == pytester.runpytest_subprocess("-qq", "-rA").outlines
    assert "devmatrix:" not in pytester.runpytest_subprocess("-p", "devmatrix").stdout.str()


def test_an_unused_plugin_stays_asleep_under_xdist(pytester):
    pytester.makeconftest(WATCH)
    pytester.makepyfile("import sys\ndef test_x(): assert 'yaml' not in sys.modules")
    result = pytester.runpytest_subprocess("-p", "devmatrix", "-p", "xdist", "-n", "1")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["imported []"])
    assert "devmatrix:" not in result.stdout.str()


@pytest.mark.skipif(not (find_spec("torch") and find_spec("jax")), reason="needs PyTorch and JAX")
def test_collection_imports_no_accelerator_library(pytester):
    pytester.makeconftest(WATCH)
    pytester.makepyfile("""
        import pytest
        @pytest.mark.devmatrix(op="matmul")
        def test_x(xp, dtype, case): pass
    """)
    result = pytester.runpytest_subprocess("-p", "devmatrix", "--co", "-q", "--dm-device=torch,jax")
    result.stdout.fnmatch_lines(["*test_x[[]jax-cpu-float32-*", "imported ['numpy', 'yaml']"])


@pytest.mark.parametrize("flags", [[], ["-p", "devmatrix"]])
def test_the_plugin_loads_with_autoloading_on(pytester, monkeypatch, flags):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    pytester.makepyfile("import pytest\n@pytest.mark.devmatrix\ndef test_x(xp): xp.ones(1)")
    pytester.runpytest_subprocess(*flags, "--dm-device=numpy").assert_outcomes(passed=1)


def test_a_plain_run_loads_nothing_that_only_a_flag_or_another_library_needs(pytester):
    pytester.makefile(".yaml", devmatrix="{devmatrix: 1, include: builtin:rocm, devices: [numpy]}")
    pytester.makeconftest("""
        import os, sys

        opened = []
        sys.addaudithook(lambda event, args: event == "open" and opened.append(str(args[0])))

        def pytest_unconfigure():
            print("read", *sorted({os.path.basename(p) for p in opened if p.endswith(".yaml")}))
            print("imported", *sys.modules)
    """)
    pytester.makepyfile("import pytest\n@pytest.mark.devmatrix\ndef test_x(xp): pass")
    result = pytester.runpytest_subprocess("-p", "devmatrix")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["read capabilities.yaml devmatrix.yaml profiles.yaml rocm.yaml"])
    imported = {name.removeprefix("pytest_devmatrix.") for name in result.outlines[-1].split()}
    assert "plugin.run.running" in imported
    unused = {"shards", "results", "cases", "plugin.workers", "plugin.config.trial"}
    assert imported.isdisjoint({*unused, "tensorflow", "mlx", "msgspec"})


def test_a_case_that_passes_loads_no_other_op_and_nothing_that_explains_a_failure(pytester):
    pytester.makeconftest("import sys\ndef pytest_unconfigure(): print(*sys.modules)")
    pytester.makepyfile("""
        import pytest
        @pytest.mark.devmatrix(op="matmul", dtype="float32", only=["strided_view"], device="numpy")
        def test_x(case): case.check(lambda a, b: a @ b)
    """)
    result = pytester.runpytest_subprocess("-p", "devmatrix")
    imported = {name.removeprefix("pytest_devmatrix.") for name in result.outlines[-1].split()}
    assert result.ret == 0 and {"ops.matmul", "reference_ops._linalg._matmul"} <= imported
    assert not imported & {
        *("ops.conv", "reference_ops._conv", "reference_ops._rnn", "reference_ops._fft"),
        *("judge.hints", "judge.noise", "judge.front_ends", "judge.closeness"),
        *("array_api_compat.numpy", "ml_dtypes", "scipy", "torch", "jax", "msgspec"),
    }
