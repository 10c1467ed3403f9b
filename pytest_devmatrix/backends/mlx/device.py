"""MLX. Its arrays belong to no device: each op runs on whichever device is the default."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from ...core.dtypes import COMMON_DTYPES
from ...devices.facts import gpu_precisions, nvidia_facts
from ...devices.host import numpy_dtype
from ...devices.library import SAMPLE, Library, NoDeviceError, verify_doubled
from ...devices.settings import GlobalSetting, set_to
from ...devices.versions import driver_version

if TYPE_CHECKING:
    import numpy as np

    from ...devices.device import Device, Kernel

_TF32 = "MLX_ENABLE_TF32"


class Mlx(Library):
    name = "mlx"
    module = "mlx.core"
    only_if_named = True
    matrices = ("rules.yaml", "gpu_rules.yaml")
    # On a CPU, mx.compile runs a C++ compiler for each group of ops that it fuses.
    slow_modes = ("jit",)

    def how_to_install(self) -> str:
        return f"{super().how_to_install()}; for CUDA, 'mlx[cuda12]' or 'mlx[cuda13]'"

    def probe_platform(self, platform: str) -> Mapping[str, Any] | None:
        import mlx.core as mx

        facts = {"platform": platform, "version": mx.__version__, "count": 1}
        if platform != "cpu":
            # This says whether MLX was built for the platform, even where there is no such GPU.
            if not getattr(mx, platform).is_available():
                return None
            facts |= _gpu_facts(mx, platform)
        _add(mx, _device_of(mx, platform))
        return facts

    def dtypes(self, facts: Mapping[str, Any]) -> Collection[str]:
        lacking = {"complex128"} if facts["platform"] == "cpu" else {"complex128", "float64"}
        return set(COMMON_DTYPES) - lacking

    def modes(self, facts: Mapping[str, Any]) -> Collection[str]:
        return ("eager", "jit", "recompute")

    def precisions(self, facts: Mapping[str, Any]) -> Collection[str]:
        return ("ieee", "tf32") if facts.get("neural_accelerators") else gpu_precisions(facts)

    def namespace(self, device: Device) -> Any:
        import mlx.core as mx

        return mx

    def native(self, device: Device) -> Any:
        import mlx.core as mx

        return _device_of(mx, device.platform)

    def dtype(self, device: Device, name: str) -> Any:
        return getattr(device.xp, "bool_" if name == "bool" else name)

    def asarray(self, device: Device, host: np.ndarray) -> Any:
        # With no dtype, float64 would become float32.
        return device.xp.array(host, self.dtype(device, host.dtype.name))

    def to_numpy(self, device: Device, array: Any) -> np.ndarray:
        import mlx.core as mx
        import numpy as np

        if not isinstance(array, mx.array):
            return super().to_numpy(device, array)
        # MLX computes a result only when it is read, so this is where a kernel's error is raised.
        mx.eval(array)
        if array.dtype == mx.bfloat16:
            return np.asarray(array.view(mx.uint16)).view(numpy_dtype("bfloat16"))
        return np.asarray(array)

    def holds(self, device: Device, array: Any) -> bool:
        return isinstance(array, device.xp.array)

    @contextmanager
    def activated(self, device: Device, precision: str) -> Iterator[None]:
        import mlx.core as mx

        is_cpu = device.platform == "cpu"
        tf32 = nullcontext() if is_cpu else set_to(_tf32(mx), int(precision == "tf32"))
        with set_to(_default_device(mx), device.native), tf32:
            yield

    def global_settings(self) -> Sequence[GlobalSetting]:
        import mlx.core as mx

        return [*super().global_settings(), _default_device(mx)]

    def wrap(self, device: Device, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        from mlx import nn

        transform = device.xp.compile if mode == "jit" else device.xp.checkpoint
        if isinstance(function, nn.Module):
            # Both would take the module's parameters for constants.
            with_state = partial(device.xp.compile, inputs=function.state)
            transform = with_state if mode == "jit" else nn.utils.checkpoint
        wrapped: Callable[..., Any] = transform(function)
        return wrapped

    def synchronize(self, device: Device) -> None:
        device.xp.synchronize(device.xp.default_stream(device.native))

    def check(self, device: Device) -> None:
        _add(device.xp, device.native)

    def release_memory(self, device: Device) -> None:
        device.xp.clear_cache()

    def kernel(self, device: Device, op: str) -> Kernel | None:
        from .kernels import KERNELS

        return KERNELS.get(op)

    def vjp(self, device: Device, function: Kernel) -> Kernel:
        def vjp(cotangent: Any, /, *arrays: Any, **options: Any) -> tuple[Any, ...]:
            # MLX's complex gradients follow the reference's convention.
            cotangents = cotangent if isinstance(cotangent, tuple) else (cotangent,)
            _, gradients = device.xp.vjp(lambda *xs: function(*xs, **options), arrays, cotangents)
            return tuple(gradients)

        return vjp

    def branch(
        self,
        device: Device,
        condition: Any,
        if_true: Callable[[], Any],
        if_false: Callable[[], Any],
    ) -> Any:
        # A compiled function cannot read a value, and MLX has no conditional op.
        return device.xp.where(condition, if_true(), if_false())


def _device_of(mx: Any, platform: str) -> Any:
    return mx.Device(mx.cpu if platform == "cpu" else mx.gpu, 0)


def _default_device(mx: Any) -> GlobalSetting:
    return GlobalSetting(mx.default_device, mx.set_default_device)


def _tf32(mx: Any) -> GlobalSetting:
    return GlobalSetting(partial(mx.config.get, _TF32, 1), partial(mx.config.update, _TF32))


def _gpu_facts(mx: Any, platform: str) -> dict[str, Any]:
    if not (count := mx.device_count(mx.gpu)):
        raise NoDeviceError
    if not hasattr(mx, "config"):
        raise RuntimeError(f"MLX {mx.__version__} cannot switch TF32 off for a test; upgrade it")
    info = mx.device_info(_device_of(mx, platform))
    facts = {"count": count, "model": info["device_name"], "arch": info["architecture"]}
    if platform == "metal":
        # Only these units, which came with the M5, multiply float32 at less than full precision.
        return facts | {"neural_accelerators": mx.metal.is_nax_available()}
    compute = info["compute_capability_major"], info["compute_capability_minor"]
    return facts | nvidia_facts(*compute) | {"driver": driver_version(platform)}


def _add(mx: Any, native: Any) -> None:
    x = mx.array(SAMPLE, mx.float32)
    verify_doubled(mx.add(x, x, stream=native).tolist())
