"""What a probe can learn of a GPU, of its driver, and of the libraries behind TensorFlow.

TensorFlow tells only the versions that it was built against, and no AMD architecture. But it runs
on GPUs only under Linux, where the vendor's libraries can be found and asked. It loads NVIDIA's as
it lists the GPUs, but of AMD's it may load only HIP's until an op needs another.
"""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ...core.facts import installed_version
from ...devices.facts import hip_version, nvidia_facts, release
from ...devices.library import NoDeviceError
from ...devices.versions import (
    driver_has_gpu,
    driver_version,
    library_versions,
    loaded_library,
    rocm_release,
)

_CUDA_LIBRARIES = ("cublas", "cufft", "cusolver", "cusparse")
_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")


def gpu_facts(tf: Any, platform: str, gpus: Sequence[Any]) -> dict[str, Any]:
    details = tf.config.experimental.get_device_details(gpus[0])
    facts = {"count": len(gpus), "model": details.get("device_name")}
    facts["driver"] = driver_version(platform)
    if platform == "rocm":
        return facts | _rocm_facts()
    if compute := details.get("compute_capability"):
        facts |= nvidia_facts(*compute)
    built = release(tf.sysconfig.get_build_info().get("cuda_version"))
    facts["cuda"] = ".".join(map(str, built[:2])) or None
    readers = {n: partial(_properties, n) for n in _CUDA_LIBRARIES}
    return facts | library_versions(cudnn=lambda: _loaded("cudnn").cudnnGetVersion(), **readers)


def why_no_gpu(tf: Any, platform: str) -> Exception:
    """TensorFlow lists no GPU if it cannot load one of NVIDIA's libraries, and only logs that.

    Its plain wheel is built for CUDA too, and is used on CPUs without those libraries. So the GPU
    counts as broken only if the extra ``and-cuda`` has brought cuDNN.
    """
    major = "".join(map(str, release(tf.sysconfig.get_build_info().get("cuda_version"))[:1]))
    if (
        platform == "cuda"
        and installed_version(f"nvidia-cudnn-cu{major}")
        and driver_has_gpu("cuda")
    ):
        missing = [f"lib{name}" for name in (*_CUDA_LIBRARIES, "cudnn") if not loaded_library(name)]
        cause = f", and has not loaded {', '.join(missing)}" if missing else ""
        return RuntimeError(f"TensorFlow does not list the GPU that the driver has{cause}")
    return NoDeviceError()


def _rocm_facts() -> dict[str, Any]:
    hip = None
    with suppress(OSError):
        number = ctypes.c_int()
        _succeeded(_loaded("amdhip64").hipRuntimeGetVersion(ctypes.pointer(number)))
        hip = hip_version(number.value)
    readers = {name: partial(_from_text, name) for name in ("rocblas", "rocfft", "rocsolver")}
    versions = library_versions(miopen=_miopen, hipsparse=_hipsparse, **readers)
    return {"arch": _amd_arch(), "hip": hip, "rocm": rocm_release(hip), **versions}


def _amd_arch() -> str | None:
    """From the kernel's list, which has hidden GPUs too. So it is unset if they are not alike."""
    targets = set()
    for node in _AMD_NODES.glob("*/properties"):
        # A container may not read the GPUs that it was not given.
        with suppress(OSError):
            targets |= set(re.findall(r"^gfx_target_version ([1-9]\d*)", node.read_text(), re.M))
    if len(targets) != 1:
        return None
    number = int(targets.pop())
    return f"gfx{number // 10_000}{number // 100 % 100:x}{number % 100:x}"


def _loaded(library: str) -> Any:
    """The copy that TensorFlow has loaded, or else the one that lies beside its HIP library."""
    path = loaded_library(library)
    if path is None and (hip := loaded_library("amdhip64")):
        path = min(hip.parent.glob(f"lib{library}.so*"), default=None)
    if path is None:
        raise FileNotFoundError(f"lib{library} is not loaded")
    return ctypes.CDLL(str(path))


def _succeeded(status: int) -> None:
    if status != 0:
        raise OSError(f"the library returned the status {status}")


def _properties(library: str) -> list[int]:
    """The major, minor and patch level are the properties 0, 1 and 2."""
    parts = [ctypes.c_int() for _ in range(3)]
    for which, part in enumerate(parts):
        _succeeded(getattr(_loaded(library), f"{library}GetProperty")(which, ctypes.pointer(part)))
    return [part.value for part in parts]


def _from_text(library: str) -> tuple[int, ...]:
    text = ctypes.create_string_buffer(256)
    read = getattr(_loaded(library), f"{library}_get_version_string")
    _succeeded(read(text, ctypes.c_size_t(len(text))))
    return release(text.value.decode())[:3]


def _miopen() -> list[int]:
    parts = [ctypes.c_size_t() for _ in range(3)]
    _succeeded(_loaded("MIOpen").miopenGetVersion(*map(ctypes.pointer, parts)))
    return [part.value for part in parts]


def _hipsparse() -> int:
    library, handle, number = _loaded("hipsparse"), ctypes.c_void_p(), ctypes.c_int()
    _succeeded(library.hipsparseCreate(ctypes.pointer(handle)))
    _succeeded(library.hipsparseGetVersion(handle, ctypes.pointer(number)))
    return number.value
