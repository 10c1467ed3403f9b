"""The one test of the built-in suite, which each family of ops gets a copy of."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache

import numpy as np
import pytest

from ..cases import Case
from ..core.errors import UnsupportedError
from ..core.ops import FAMILIES
from ..devices import Device, Kernel
from ..ops import builtin_op
from ..plugin.run.cell_run import STRICT_VARIABLE
from .native import native_kernel

# A library that warns may still be right. A mark outweighs the filters of the ini file and of -W.
# A strict run still tells us when this package's own code uses something that is deprecated.
_OURS = r"error::DeprecationWarning:(pytest_devmatrix|reference_ops)\."
_IS_STRICT = os.environ.get(STRICT_VARIABLE, "") not in ("", "0")
ignoring_warnings = pytest.mark.filterwarnings("ignore", *([_OURS] if _IS_STRICT else []))


def family_test(family: str) -> Callable[..., None]:
    @ignoring_warnings
    @pytest.mark.devmatrix(op=[op.name for op in FAMILIES[family]], phase=["forward", "backward"])
    def test(op: str, impl: str, phase: str, case: Case) -> None:
        """Judge the reference on the case's device, or the device's own kernel."""
        __tracebackhide__ = True
        kernel = kernel_of(case.device, op, impl, phase)
        # Some cases hold NaN and infinities on purpose.
        with np.errstate(all="ignore"):
            case.check(kernel)

    test.__name__ = test.__qualname__ = f"test_{family}"
    return test


def require_namespace(device: Device) -> None:
    if not device.has_namespace:
        raise UnsupportedError(f"{device.name} has no array namespace to run array API code on")


@cache
def kernel_of(device: Device, op: str, impl: str, phase: str) -> Kernel:
    if impl == "native":
        kernel = native_kernel(device, op, phase)
    else:
        require_namespace(device)
        kernel = builtin_op(op).functions[phase]
    quicker: Kernel = device.member("speed_up")(kernel, op, impl == "native")
    return quicker
