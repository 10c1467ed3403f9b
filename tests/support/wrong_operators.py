"""Wrong operators on the CPU, for tests that run pytest in their own process."""

import threading
import warnings
from contextlib import contextmanager

import pytest

torch = pytest.importorskip("torch")
# A run in this process forgets the modules that it imports, and PyTorch's cannot be imported twice.
pytest.importorskip("pytest_devmatrix.operator_check.watching")
pytest.importorskip("torch._dynamo")

IMPORTS = (
    "import torch, torch.nn.functional as F; "
    "from pytest_devmatrix import check_kernel, check_operators; "
    "X = torch.linspace(-3, 3, 64).reshape(4, 16)"
)


@contextmanager
def planted(name, factor=1.001):
    """Make an operator's results too large by a factor. The judge's thread is spared."""
    out = getattr(torch.ops.aten, name).out

    def kernel(x, *options):
        result = out(x, *options, out=torch.empty_like(x))
        is_spared = threading.current_thread() is not threading.main_thread()
        return result if is_spared else result * factor

    with torch.library._scoped_library("aten", "IMPL") as library:
        with warnings.catch_warnings(action="ignore"):
            library.impl(name, kernel, "CPU")
        yield
