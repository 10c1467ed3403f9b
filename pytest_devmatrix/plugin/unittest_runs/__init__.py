"""The rules in a run that `unittest` drives, such as ``python test_x.py``.

The suite's own runner still finds, orders and reports the tests. Each is also described as one of
pytest's items and passed through the plugin's `Runner`, so both kinds of run judge it alike.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import compat
from ..config.nested_runs import running_configs

if TYPE_CHECKING:
    from .runner import TestCaseRunner

_is_wanted = False


def use_with_unittest() -> None:
    """Apply the project's rules to the `unittest` and absl tests of this process.

    Call it at the top level of a test file. It also makes `require`, `supports` and `expect` work
    there. Under pytest it does nothing.
    """
    global _is_wanted
    if not _is_wanted and not is_under_pytest():
        from .patches import patch_unittest

        patch_unittest(unless=is_under_pytest)
        _is_wanted = True


def is_under_pytest() -> bool:
    """The answer can change, since a file's ``__main__`` block may start pytest."""
    if any(compat.SERVES_UNITTEST not in config.stash for config in running_configs):
        return True
    # Only the stack shows a pytest that has not loaded the plugin.
    return compat.is_called_by_pytest()


def unittest_runner() -> TestCaseRunner | None:
    """Return the runner that answers a question now, or ``None`` if pytest's does, or none."""
    if not _is_wanted or is_under_pytest():
        return None
    from .runner import runner_of_caller

    return runner_of_caller()
