"""A check imports no array library but that of its arrays."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

TESTS = """
    import sys
    import numpy as np
    import pytest
    from pytest_devmatrix import check_kernel

    SIZES = {"rows": 2, "columns": 3}

    def test_call():
        check_kernel(np.tanh, np.tanh, [np.ones(3, "float32")])

    @pytest.mark.devmatrix(op="softmax", dtype="float32", only=[], sizes=SIZES)
    def test_case(case):
        case.check(__import__("reference_ops").softmax)

    def test_last():
        assert not {"torch", "jax"} & set(sys.modules)
"""
SCRIPT = """
import sys, {module} as xp
from pytest_devmatrix import check_kernel
check_kernel(xp.tanh, xp.tanh, [xp.ones(3)], gradients=True)
print(*{{"torch", "jax"}} & set(sys.modules))
"""


def test_a_run_on_numpy_imports_neither_pytorch_nor_jax(pytester):
    pytester.makepyfile(TESTS)
    result = pytester.runpytest_subprocess("-p", "devmatrix", "--dm-device", "numpy")
    assert result.ret == 0
    assert result.parseoutcomes()["passed"] >= 3


@pytest.mark.parametrize(("library", "module"), [("torch", "torch"), ("jax", "jax.numpy")])
def test_a_check_on_one_library_does_not_import_the_other(library, module):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    script = SCRIPT.format(module=module)
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [library]
