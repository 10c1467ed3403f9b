"""What the files of a machine tell about its accelerators, without any library."""

from __future__ import annotations

import os
import sys
from pathlib import Path

# A machine has one of these files if it has such an accelerator, and its driver.
_DRIVER_FILES = {
    "cuda": ("/dev/nvidiactl", "/dev/dxg"),
    "rocm": ("/dev/kfd",),
    "xpu": ("/sys/module/i915", "/sys/module/xe"),
    "tpu": ("/dev/accel0", "/dev/vfio/0"),
}


def may_have(platform: str) -> bool:
    """Whether this machine may have a device of the platform."""
    if platform in ("mps", "metal"):
        return sys.platform == "darwin"
    if platform == "cuda" and sys.platform == "win32":
        return Path(os.environ.get("SYSTEMROOT", ""), "System32", "nvcuda.dll").exists()
    return platform not in _DRIVER_FILES or any(map(os.path.exists, _DRIVER_FILES[platform]))
