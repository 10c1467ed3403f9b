"""CuPy, on CUDA and on ROCm. Both builds spell their API ``cupy.cuda``."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ...core.dtypes import COMMON_DTYPES
from ...devices.facts import (
    amd_arch,
    cuda_version,
    gpu_precisions,
    hip_version,
    nvidia_facts,
    release,
)
from ...devices.host import numpy_dtype
from ...devices.library import SAMPLE, Library, NoDeviceError, verify_doubled
from ...devices.settings import GlobalSetting
from ...devices.versions import NO_GPU_STATUSES, rocm_release
from .precision import float32_precision, math_mode
from .versions import versions

if TYPE_CHECKING:
    import numpy as np

    from ...devices.device import Device, Kernel

# From the CUDA runtime's driver_types.h.
_INSUFFICIENT_DRIVER = 35


class CuPy(Library):
    name = "cupy"
    module = "cupy"

    def how_to_install(self) -> str:
        return "pip install 'pytest-devmatrix[cuda13]', or the extra cuda12 or rocm"

    def probe_platform(self, platform: str) -> Mapping[str, Any] | None:
        import cupy

        runtime = cupy.cuda.runtime
        if platform != ("rocm" if runtime.is_hip else "cuda"):
            return None
        count = _count(runtime)
        _add(cupy)
        properties = runtime.getDeviceProperties(0)
        facts = {
            "platform": platform,
            "version": cupy.__version__,
            "count": count,
            "model": properties["name"].decode(errors="replace"),
            **versions(cupy),
        }
        if runtime.is_hip:
            # No `compute`: HIP fills in major and minor too, and an MI100 would pass for an H100.
            hip = hip_version(runtime.runtimeGetVersion())
            arch = amd_arch(properties["gcnArchName"].decode())
            return {**facts, "arch": arch, "hip": hip, "rocm": rocm_release(hip)}
        return {
            **facts,
            **nvidia_facts(properties["major"], properties["minor"]),
            "cuda": cuda_version(_toolkit(cupy)),
        }

    def dtypes(self, facts: Mapping[str, Any]) -> Collection[str]:
        too_old = () < release(facts.get("version")) < (14,)
        return set(COMMON_DTYPES) - {"bfloat16"} if too_old else COMMON_DTYPES

    def precisions(self, facts: Mapping[str, Any]) -> Collection[str]:
        # CuPy's products on HIP never read the compute type, so they have no TF32.
        return gpu_precisions(facts) if facts["platform"] == "cuda" else ("ieee",)

    def namespace(self, device: Device) -> Any:
        import array_api_compat.cupy

        return array_api_compat.cupy

    def native(self, device: Device) -> Any:
        import cupy

        return cupy.cuda.Device(0)

    def dtype(self, device: Device, name: str) -> Any:
        return numpy_dtype(name)

    def asarray(self, device: Device, host: np.ndarray) -> Any:
        import cupy

        with device.native:
            return cupy.asarray(host)

    def holds(self, device: Device, array: Any) -> bool:
        import cupy

        return isinstance(array, cupy.ndarray) and array.device.id == device.native.id

    @contextmanager
    def activated(self, device: Device, precision: str) -> Iterator[None]:
        import cupy

        with ExitStack() as stack:
            device.native.__enter__()
            stack.callback(_leave_if_alive, device.native)
            stack.enter_context(float32_precision(cupy, precision))
            if device.platform == "cuda":
                stack.enter_context(math_mode(cupy, precision))
            yield

    def global_settings(self) -> Sequence[GlobalSetting]:
        import cupy
        import cupyx

        return [
            *super().global_settings(),
            GlobalSetting(cupy.cuda.get_current_stream, lambda stream: stream.use()),
            GlobalSetting(cupy.cuda.get_allocator, cupy.cuda.set_allocator),
            GlobalSetting(lambda: cupyx.geterr()["linalg"], lambda to: cupyx.seterr(linalg=to)),
        ]

    def synchronize(self, device: Device) -> None:
        device.native.synchronize()

    def check(self, device: Device) -> None:
        import cupy

        with device.native:
            _add(cupy)

    def release_memory(self, device: Device) -> None:
        import cupy

        with device.native:
            cupy.get_default_memory_pool().free_all_blocks()

    def kernel(self, device: Device, op: str) -> Kernel | None:
        from .kernels import KERNELS

        return KERNELS.get(op)


def _leave_if_alive(native: Any) -> None:
    """A dead device fails this call too; the health check reports it, against the right cell."""
    with suppress(RuntimeError):
        native.__exit__(None, None, None)


def _count(runtime: Any) -> int:
    try:
        count: int = runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        # A missing driver is reported as an old one, but has no version.
        no_driver = error.status == _INSUFFICIENT_DRIVER and runtime.driverGetVersion() == 0
        if no_driver or error.status in NO_GPU_STATUSES:
            raise NoDeviceError from error
        raise
    if count == 0:
        raise NoDeviceError
    return count


def _toolkit(cupy: Any) -> int:
    """The installed toolkit, whose cuBLAS and cuFFT do the work; else the wheel's own runtime."""
    try:
        return int(cupy.cuda.get_local_runtime_version())
    except Exception:
        return int(cupy.cuda.runtime.runtimeGetVersion())


def _add(cupy: Any) -> None:
    # An elementwise kernel is compiled at run time, so this finds a missing NVRTC too.
    x = cupy.asarray(SAMPLE, dtype="float32")
    verify_doubled((x + x).get().tolist())
