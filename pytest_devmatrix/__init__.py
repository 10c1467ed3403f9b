"""Run array tests on every device, with the skips kept in YAML capability matrices.

The names here are the whole public API; the subpackages are internal. They load on first use, so
that a suite that does not use the plugin pays nothing for it.

PYTEST_DONT_REWRITE: without this word pytest warns if the package was imported before it started.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .core.garbage_collector import collector_paused

if TYPE_CHECKING:
    from .cases import Case as Case
    from .devices import Backend as Backend
    from .devices import Device as Device
    from .judge.closeness import assert_close as assert_close
    from .kernel_check import check_kernel as check_kernel
    from .operator_check import check_operators as check_operators
    from .ops.generic import Op as Op
    from .plugin.queries import expect as expect
    from .plugin.queries import require as require
    from .plugin.queries import supports as supports
    from .plugin.queries import tolerance_factor as tolerance_factor
    from .plugin.unittest_runs import use_with_unittest as use_with_unittest

_HOMES = {
    "Backend": ".devices",
    "Case": ".cases",
    "Device": ".devices",
    "Op": ".ops.generic",
    "assert_close": ".judge.closeness",
    "check_kernel": ".kernel_check",
    "check_operators": ".operator_check",
    "expect": ".plugin.queries",
    "require": ".plugin.queries",
    "supports": ".plugin.queries",
    "tolerance_factor": ".plugin.queries",
    "use_with_unittest": ".plugin.unittest_runs",
}

# A type checker that saw this would accept any name.
if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        with collector_paused():
            return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
