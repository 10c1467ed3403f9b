"""Run array tests on every device, with the skips kept in YAML capability matrices.

The names here are the whole public API; the subpackages are internal. They load on first use, so
that a suite that does not use the plugin pays nothing for it.

PYTEST_DONT_REWRITE: without this word pytest warns if the package was imported before it started.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core.garbage_collector import collector_paused

if TYPE_CHECKING:
    from .cases import Case
    from .devices import Backend, Device
    from .judge import assert_close
    from .kernel_check import check_kernel
    from .operator_check import check_operators
    from .ops.generic import Op
    from .plugin.queries import expect, require, supports, tolerance_factor
    from .plugin.unittest_runs import use_with_unittest

__all__ = [
    "Backend",
    "Case",
    "Device",
    "Op",
    "assert_close",
    "check_kernel",
    "check_operators",
    "expect",
    "require",
    "supports",
    "tolerance_factor",
    "use_with_unittest",
]

_HOMES = {
    "Backend": ".devices",
    "Case": ".cases",
    "Device": ".devices",
    "Op": ".ops.generic",
    "assert_close": ".judge",
    "check_kernel": ".kernel_check",
    "check_operators": ".operator_check",
    "expect": ".plugin.queries",
    "require": ".plugin.queries",
    "supports": ".plugin.queries",
    "tolerance_factor": ".plugin.queries",
    "use_with_unittest": ".plugin.unittest_runs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with collector_paused():
        return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
