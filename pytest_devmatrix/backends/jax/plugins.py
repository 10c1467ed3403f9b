"""Why a GPU plugin of JAX did not start.

JAX loads its plugins once, when any device is first asked for. It logs a plugin's failure and goes
on, and afterwards says only that the platform is unknown.
"""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import format_exception

from ...devices.library import NoDeviceError
from ...devices.versions import driver_has_gpu

NO_GPU = re.compile(r"no visible|no_?device|no supported devices|no AMD GPUs", re.IGNORECASE)


class _Failures(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.by_platform: dict[str, BaseException] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if "plugin configuration error" not in str(record.msg):
            return
        error = (record.exc_info and record.exc_info[1]) or ImportError(record.getMessage())
        # A record of a failed import does not name the plugin, but its traceback does.
        text = "".join([str(record.args), *format_exception(error)])
        if plugin := re.search(r"jax_plugins\W+\w*?(cuda|rocm)", text):
            self.by_platform[plugin[1]] = error


_FAILURES = _Failures()


@contextmanager
def recording_failures() -> Iterator[None]:
    logger = logging.getLogger("jax._src.xla_bridge")
    level = logger.level
    # The user may have silenced JAX.
    logger.setLevel(logging.WARNING)
    logger.addHandler(_FAILURES)
    try:
        yield
    finally:
        logger.removeHandler(_FAILURES)
        logger.setLevel(level)


def check_plugin(platform: str) -> None:
    """Raise what the platform's plugin failed with, or `NoDeviceError` if it had no GPU to use."""
    error = _FAILURES.by_platform.get(platform)
    wanted = (os.environ.get("JAX_PLATFORMS") or platform).split(",")
    if error is None or not {platform, "gpu"}.intersection(wanted):
        return
    # With no GPU a plugin fails in many ways, and none is a fault of the installation.
    if NO_GPU.search(str(error)) or not driver_has_gpu(platform):
        raise NoDeviceError from error
    raise error if isinstance(error, Exception) else RuntimeError(repr(error))
