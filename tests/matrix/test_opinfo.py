"""The built-in rules for PyTorch's GPUs, against the tables of the installed PyTorch."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.devices import assumed
from support.matrices import cell, ids

from pytest_devmatrix.core.cell import CONFORMANCE_PREFIX
from pytest_devmatrix.matrix import load
from pytest_devmatrix.ops import builtin_op

FFTS = ("fft", "ifft", "rfft", "irfft", "fftn", "ifftn", "rfftn", "irfftn")
AXES = {
    "matmul": {"op": "matmul"},
    "matrix_exp": {"op": "expm"},
    "linalg.lu_factor_ex": {"op": "lu"},
    "linalg.solve_triangular": {"op": "solve_triangular"},
    **{f"fft.{op}": {"op": op} for op in FFTS},
    **{
        f"nn.functional.{op}{rank}d": {"op": op, "ndim": rank + 2}
        for op in ("conv", "max_pool", "avg_pool")
        for rank in (1, 2, 3)
    },
}
FACTS = {"cuda": {"compute": "9.0"}, "rocm": {"rocm": "7.1"}, "mps": {}}
# PyTorch has these, but they return 16 bits where the reference gives single precision.
OTHER_RESULT = ["builtin:torch-gpu-half-fft-result"]


@pytest.mark.skipif(find_spec("torch") is None, reason="PyTorch is not installed")
def test_a_dtype_is_skipped_on_a_gpu_exactly_where_pytorch_lacks_it():
    script = Path(__file__).parents[1] / "support" / "opinfo.py"
    tables = json.loads(subprocess.check_output([sys.executable, "-P", script, *AXES]))
    assert set(tables["ops"]) == set(AXES)
    matrix, wrong = load([], root=Path()), []
    for platform, facts in FACTS.items():
        gpu = assumed(f"torch-{platform}", version=tables["version"], **facts).info
        for name, axes in AXES.items():
            for dtype in gpu.dtypes.intersection(builtin_op(axes["op"]).dtypes):
                subject = {**axes, "impl": "native", "phase": "forward", "dtype": dtype}
                verdict = matrix.verdict(cell(f"{CONFORMANCE_PREFIX}t.py::test", gpu, **subject))
                skipping = [r.id for r in verdict.rules if r.status and r.status.skips]
                has_it = dtype in tables["ops"][name][platform]
                is_right = skipping in ([], OTHER_RESULT) if has_it else bool(skipping)
                if not is_right:
                    wrong.append((platform, name, dtype, has_it, ids(verdict)))
    assert wrong == []
