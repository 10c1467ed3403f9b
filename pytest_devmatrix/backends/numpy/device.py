"""NumPy, with the bfloat16 and float8 of ``ml_dtypes``."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ...core.dtypes import DTYPES
from ...core.errors import UnsupportedError
from ...core.facts import installed_version
from ...devices.host import numpy_dtype
from ...devices.library import Library

if TYPE_CHECKING:
    import numpy as np

    from ...devices.device import Device, Kernel


class NumPy(Library):
    name = "numpy"
    module = "numpy"
    isolated = False

    def probe_platform(self, platform: str) -> Mapping[str, Any]:
        return {"platform": platform, "version": installed_version("numpy"), "count": 1}

    def dtypes(self, facts: Mapping[str, Any]) -> Collection[str]:
        return DTYPES

    def namespace(self, device: Device) -> Any:
        import array_api_compat.numpy

        return array_api_compat.numpy

    def _plain_namespace(self, device: Device) -> Any:
        # The copy in array-api-compat imports every subpackage, even f2py.
        import numpy as np

        return np

    def native(self, device: Device) -> str:
        return "cpu"

    def dtype(self, device: Device, name: str) -> Any:
        return numpy_dtype(name)

    def asarray(self, device: Device, host: np.ndarray) -> Any:
        return host

    def holds(self, device: Device, array: Any) -> bool:
        import numpy as np

        return isinstance(array, np.ndarray | np.generic)

    def kernel(self, device: Device, op: str) -> Kernel | None:
        from .kernels import FROM_SCIPY, KERNELS

        if op in FROM_SCIPY and find_spec("scipy") is None:
            raise UnsupportedError(f"SciPy is not installed, and numpy's {op} comes from it")
        return KERNELS.get(op)
