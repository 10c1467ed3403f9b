"""JAX."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.dtypes import DTYPES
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
from ...devices.versions import rocm_release
from .versions import versions

if TYPE_CHECKING:
    import numpy as np

    from ...devices.device import Device, Kernel

_PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
# JAX's own tests leave these out on a TPU.
_NOT_ON_A_TPU = ("float64", "complex128", "int64", "uint64", "float8_e4m3fnuz", "float8_e5m2fnuz")


class Jax(Library):
    name = "jax"
    module = "jax"
    cpu_only_environment: ClassVar[Mapping[str, str]] = {"JAX_PLATFORMS": "cpu"}
    # The first process to use JAX would otherwise take three quarters of the GPU's memory.
    environment: ClassVar[Mapping[str, str]] = {_PREALLOCATE: "false"}
    has_views = False
    sampled_in_suite = True

    def probe_platform(self, platform: str) -> Mapping[str, Any] | None:
        import jax

        from .plugins import NO_GPU, check_plugin, recording_failures

        try:
            with recording_failures():
                devices = jax.devices(platform)
        except RuntimeError as error:
            check_plugin(platform)
            if platform == "tpu" and find_spec("libtpu"):
                raise NoDeviceError from error
            # JAX tries for a TPU everywhere, and keeps the failure.
            if str(error).startswith(("Unknown backend", "Backend 'tpu' failed")):
                return None
            if platform != "cpu" and NO_GPU.search(str(error)):
                raise NoDeviceError from error
            if platform != "cpu" and not _is_about(error, platform):
                return None
            raise
        _add(jax, devices[0])
        facts = {"platform": platform, "version": jax.__version__, "count": len(devices)}
        return facts if platform == "cpu" else facts | _accelerator_facts(platform, devices[0])

    def dtypes(self, facts: Mapping[str, Any]) -> Collection[str]:
        return set(DTYPES).difference(_NOT_ON_A_TPU) if facts["platform"] == "tpu" else DTYPES

    def modes(self, facts: Mapping[str, Any]) -> Collection[str]:
        return ("eager", "jit", "recompute", "offload")

    def precisions(self, facts: Mapping[str, Any]) -> Collection[str]:
        return gpu_precisions(facts)

    def namespace(self, device: Device) -> Any:
        import jax.numpy

        return jax.numpy

    def native(self, device: Device) -> Any:
        import jax

        if device.facts.get("cpu_only"):
            jax.config.update("jax_platforms", "cpu")
        # As it starts, JAX would claim 75% of a GPU that other libraries' cells need too.
        unset = _PREALLOCATE not in os.environ
        os.environ.setdefault(_PREALLOCATE, "false")
        try:
            return jax.devices(device.platform)[0]
        finally:
            if unset:
                del os.environ[_PREALLOCATE]

    def dtype(self, device: Device, name: str) -> Any:
        return numpy_dtype(name)

    def asarray(self, device: Device, host: np.ndarray) -> Any:
        import jax

        # Outside the 64-bit mode, 64-bit values would be narrowed without a word.
        with jax.enable_x64(True):
            return jax.device_put(host, device.native)

    def holds(self, device: Device, array: Any) -> bool:
        import jax

        return isinstance(array, jax.Array) and array.devices() == {device.native}

    @contextmanager
    def activated(self, device: Device, precision: str) -> Iterator[None]:
        import jax

        matmul = "tensorfloat32" if precision == "tf32" else "highest"
        with _set(jax.default_device, device.native), _set(jax.default_matmul_precision, matmul):
            yield

    def has_64_bits(self, device: Device) -> bool:
        import jax

        return bool(jax.enable_x64.value)

    def with_64_bits(self, device: Device) -> AbstractContextManager[object]:
        import jax

        return _set(jax.enable_x64, True)

    def global_settings(self) -> Sequence[GlobalSetting]:
        import jax

        def write(values: Mapping[str, Any]) -> None:
            present = jax.config.values
            for name, value in values.items():
                if present[name] != value:
                    jax.config.update(name, value)

        return [*super().global_settings(), GlobalSetting(lambda: dict(jax.config.values), write)]

    def wrap(self, device: Device, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        from .modes import transformed

        return transformed(function, mode)

    def synchronize(self, device: Device) -> None:
        import jax

        # JAX can wait only for arrays, not for a device.
        for array in device.native.client.live_arrays():
            if not array.is_deleted() and not array.is_ready():
                array.block_until_ready()
        jax.effects_barrier()

    def check(self, device: Device) -> None:
        import jax

        _add(jax, device.native)

    def kernel(self, device: Device, op: str) -> Kernel | None:
        from .kernels import KERNELS

        return KERNELS.get(op)

    def vjp(self, device: Device, function: Kernel) -> Kernel:
        from ...judge.autodiff.jax import vjp

        return partial(vjp, function)

    def saved_activations(
        self, device: Device, function: Kernel, arrays: Sequence[Any]
    ) -> list[Any]:
        from .autodiff import saved_activations

        return saved_activations(function, arrays)

    def branch(
        self,
        device: Device,
        condition: Any,
        if_true: Callable[[], Any],
        if_false: Callable[[], Any],
    ) -> Any:
        import jax

        return jax.lax.cond(condition, if_true, if_false)

    def speed_up(self, device: Device, function: Kernel, op: str, is_native: bool) -> Kernel:
        from .compiling import sped_up

        return sped_up(device, function, op, is_native)


@contextmanager
def _set(setting: Any, value: Any) -> Iterator[None]:
    """Change a setting for the process, and not only as a context: a test may start threads."""
    import jax

    with ExitStack() as stack:
        stack.callback(jax.config.update, setting.name, setting.get_global())
        jax.config.update(setting.name, value)
        if setting.value != value:
            stack.enter_context(setting(value))
        yield


def _is_about(error: RuntimeError, platform: str) -> bool:
    """JAX starts its platforms together, and gives the first failure whichever is asked for."""
    named = re.search(r"[Bb]ackend '(\w+)'", str(error))
    return named is None or named[1] == platform


def _add(jax: Any, native: Any) -> None:
    import numpy as np

    x = jax.device_put(np.array(SAMPLE, dtype=np.float32), native)
    verify_doubled(jax.device_get(x + x).tolist())


def _accelerator_facts(platform: str, native: Any) -> dict[str, Any]:
    facts: dict[str, Any] = {"model": native.device_kind, **versions(platform, native)}
    # The toolkit that XLA was built against, as in "PJRT C API\ncuda 12090".
    built = re.search(rf"{platform} (\d+)\s*$", native.client.platform_version)
    if platform == "cuda":
        facts |= nvidia_facts(*release(native.compute_capability)[:2])
        facts["cuda"] = cuda_version(int(built[1])) if built else None
    elif platform == "rocm":
        # XLA promises no encoding here, so only a number as long as HIP's own is trusted.
        hip = hip_version(int(built[1])) if built and len(built[1]) >= 8 else None
        facts |= {"arch": amd_arch(native.compute_capability), "hip": hip}
        facts["rocm"] = rocm_release(hip)
    return facts
