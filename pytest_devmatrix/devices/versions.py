"""The versions of a GPU's driver and of its vendor's libraries, for a backend's probe."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.facts import installed_version
from .facts import cuda_version, release, rocm_of_hip

# Each library packs its version into one number: these are the steps of its major and minor.
_STEPS = {
    "cublas": (10_000, 100),
    "cudnn": (10_000, 100),
    "cufft": (1000, 100),
    "cusolver": (1000, 100),
    "cusparse": (1000, 100),
    "hipsparse": (100_000, 100),
    "miopen": (1_000_000, 1000),
    "rocblas": (10_000, 100),
    "rocfft": (10_000, 100),
}
_AMDGPU_VERSION = Path("/sys/module/amdgpu/version")
_MEMORY_MAP = Path("/proc/self/maps")

NO_GPU_STATUSES = (34, 100)
"""What CUDA returns for a driver that is only a stub, and for no device. HIP has the second."""


def library_versions(**readers: Callable[[], int | Sequence[int]]) -> dict[str, str]:
    """A library that is missing has no fact. The device works all the same, for other tests."""
    found = {}
    for name, read in readers.items():
        with suppress(Exception):
            found[name] = _dotted(name, read())
    return found


def _dotted(library: str, version: int | Sequence[int]) -> str:
    if isinstance(version, int):
        # cuDNN's major had a step of 1,000 until version 9.
        major, minor = (1000, 100) if library == "cudnn" and version < 10_000 else _STEPS[library]
        version = (version // major, version % major // minor, version % minor)
    return ".".join(map(str, version))


def driver_version(platform: str) -> str | None:
    """On CUDA, the newest CUDA that the driver runs. On ROCm, the kernel module's version."""
    with suppress(OSError):
        if platform == "rocm":
            return _AMDGPU_VERSION.read_text().strip()
        # Every run imports this module, and only a GPU's probe comes here.
        import ctypes

        if _cuda_driver().cuDriverGetVersion(ctypes.pointer(number := ctypes.c_int())) == 0:
            return cuda_version(number.value)
    return None


def driver_has_gpu(platform: str) -> bool:
    """Whether there is a GPU for a library to find. It starts CUDA, so only a probe may ask."""
    if platform == "rocm":
        return Path("/dev/kfd").exists()
    try:
        return _cuda_driver().cuInit(0) not in NO_GPU_STATUSES
    except OSError:
        return False


def _cuda_driver() -> Any:
    import ctypes

    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def loaded_library(name: str) -> Path | None:
    """The copy of ``libNAME.so`` that this process has loaded, if it has."""
    with suppress(OSError):
        # The version that ends the name may itself end in a git hash.
        pattern = rf" (/.*/lib{name}\.so(?:\.[^/\s]*)?)$"
        if found := re.search(pattern, _MEMORY_MAP.read_text(errors="replace"), re.M):
            return Path(found[1])
    return None


def rocm_release(hip: str | None) -> str | None:
    """The release of the ROCm in use, which CuPy, JAX and TensorFlow do not report.

    A machine may have several, so the one whose HIP library is loaded comes first.
    """
    homes = [Path(os.environ.get("ROCM_HOME") or os.environ.get("ROCM_PATH") or "/opt/rocm")]
    if library := loaded_library("amdhip64"):
        if "_rocm_sdk_core" in library.parts and (wheel := installed_version("rocm-sdk-core")):
            return ".".join(map(str, release(wheel)))
        homes.insert(0, library.parent.parent)
    for home in homes:
        for file in (".info/version", "core/.info/version"):
            with suppress(OSError):
                if numbers := release((home / file).read_text(errors="replace").strip()):
                    return ".".join(map(str, numbers))
    return rocm_of_hip(hip)
