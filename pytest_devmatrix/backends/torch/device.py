"""PyTorch. Its ROCm builds spell their API ``torch.cuda``."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial, wraps
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.dtypes import COMMON_DTYPES, DTYPES, ML_DTYPES
from ...core.errors import BadInputError, unknown
from ...core.private_names import PrivateNames
from ...devices.facts import amd_arch, gpu_precisions, nvidia_facts, rocm_of_hip
from ...devices.library import SAMPLE, Library, NoDeviceError, verify_doubled
from ...devices.settings import GlobalSetting, set_to
from ...devices.versions import driver_version, library_versions
from . import extension
from .settings import SWITCHES, settings_of

if TYPE_CHECKING:
    import numpy as np

    from ...devices.device import Device, Kernel

# The switches that every supported release has; `precision` looks for the newer ones itself.
_SWITCHES = (
    *SWITCHES,
    "cudnn_allow_tf32",
    "cublas_allow_fp16_reduced_precision_reduction",
    "cublas_allow_bf16_reduced_precision_reduction",
)


class Torch(Library):
    name = "torch"
    module = "torch"
    # torch.compile takes seconds for each program.
    slow_modes = ("jit",)
    survives_fork = True
    private_names: ClassVar[PrivateNames] = {
        "torch:_GLOBAL_DEVICE_CONTEXT": "",
        "torch:_neg_view": "",
        "torch:_C._has_xpu": "",
        "torch:_C._get_privateuse1_backend_name": "",
        "torch:backends.__allow_nonbracketed_mutation": "",
        **{f"torch:_C._{verb}_{name}": "" for name in _SWITCHES for verb in ("get", "set")},
    }

    def may_have_extension(self) -> bool:
        return extension.may_be_installed()

    def load_extension(self) -> str | None:
        import torch

        return extension.load(torch)

    def probe_platform(self, platform: str) -> Mapping[str, Any] | None:
        import torch

        facts = _FACTS[platform](torch) if platform in _FACTS else extension.facts(torch, platform)
        if facts is None:
            return None
        _add(torch, _native_name(platform))
        return {"platform": platform, "version": torch.__version__, **facts}

    def dtypes(self, facts: Mapping[str, Any]) -> Collection[str]:
        names = set(COMMON_DTYPES if facts["platform"] == "mps" else DTYPES)
        if _is_false(facts, "has_fp64") or facts["platform"] == "mps":
            names -= {"float64", "complex128"}
        for lacking in str(facts.get("lacks", "")).replace(",", " ").split():
            if lacking not in DTYPES:
                raise BadInputError(f"the fact 'lacks' has an {unknown('dtype', lacking, DTYPES)}")
            names.discard(lacking)
        return names

    def modes(self, facts: Mapping[str, Any]) -> Collection[str]:
        # `checkpoint` sets up autocast even where it is off.
        if _is_false(facts, "has_autocast"):
            return ("eager", "jit", "offload")
        return ("eager", "jit", "recompute", "offload")

    def precisions(self, facts: Mapping[str, Any]) -> Collection[str]:
        return gpu_precisions(facts)

    def namespace(self, device: Device) -> Any:
        import array_api_compat.torch

        return array_api_compat.torch

    def native(self, device: Device) -> Any:
        import torch

        if device.platform not in self.platforms:
            extension.load(torch)
        return torch.device(_native_name(device.platform))

    def dtype(self, device: Device, name: str) -> Any:
        import torch

        return getattr(torch, name)

    def asarray(self, device: Device, host: np.ndarray) -> Any:
        import torch

        if host.dtype.name in ML_DTYPES:
            bits = torch.from_numpy(host.view(f"i{host.itemsize}"))
            tensor = bits.view(getattr(torch, host.dtype.name))
        else:
            tensor = torch.from_numpy(host)
        # Copied on the CPU too: a tensor that borrows NumPy's memory cannot be resized.
        return tensor.to(device.native, copy=True)

    def holds(self, device: Device, array: Any) -> bool:
        import torch

        return isinstance(array, torch.Tensor) and array.device == device.native

    @contextmanager
    def activated(self, device: Device, precision: str) -> Iterator[None]:
        import torch

        from .precision import float32_precision, full_precision_sums

        native = device.native
        with ExitStack() as stack:
            stack.enter_context(float32_precision(torch, precision))
            stack.enter_context(full_precision_sums(torch))
            stack.enter_context(extension.without_tf32(torch, device.platform))
            stack.enter_context(_selected(torch, native))
            # This sends every op through Python, so it is left out where it would change nothing.
            if torch.get_default_device() != native:
                stack.enter_context(native)
            yield

    def global_settings(self) -> Sequence[GlobalSetting]:
        import torch

        return [*super().global_settings(), *settings_of(torch)]

    def wrap(self, device: Device, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        import torch

        if mode == "jit":
            # The compiler imports this, and it warns of PyTorch's own use of TorchScript, which
            # would fail a right kernel wherever warnings are errors.
            with warnings.catch_warnings(action="ignore"), suppress(ImportError):
                import_module("torch.utils.mkldnn")
            # After eight compilations of one function, PyTorch would quietly run it eagerly.
            torch.compiler.reset()
            vendor = extension.VENDORS.get(device.platform)
            options = {"backend": vendor.compiler} if vendor and vendor.compiler else {}
            compiled: Callable[..., Any] = torch.compile(function, **options)
            return compiled

        @wraps(function, updated=())
        def recomputed(*args: Any, **kwargs: Any) -> Any:
            from torch.utils.checkpoint import checkpoint

            # The closure keeps the function's keywords apart from those of `checkpoint`.
            return checkpoint(lambda *xs: function(*xs, **kwargs), *args, use_reentrant=False)

        @wraps(function, updated=())
        def offloaded(*args: Any, **kwargs: Any) -> Any:
            with torch.autograd.graph.save_on_cpu():
                return function(*args, **kwargs)

        return {"recompute": recomputed, "offload": offloaded}[mode]

    def lazy_view(self, device: Device, array: Any) -> Any:
        import torch

        if array.is_complex():
            return array.conj()
        # In public, only the imaginary part of a conjugate has this bit, and no bfloat16 is that.
        return torch._neg_view(array)

    def synchronize(self, device: Device) -> None:
        import torch

        native = device.native
        api = getattr(torch, native.type)
        if native.type in ("cuda", "xpu"):
            api.synchronize(native)
        elif hasattr(api, "synchronize"):
            # Those of MPS and Gaudi take no device.
            api.synchronize()
        else:
            # A copy to the host waits for the work before it.
            _add(torch, native)

    def check(self, device: Device) -> None:
        import torch

        _add(torch, device.native)

    def release_memory(self, device: Device) -> None:
        import torch

        native = device.native
        if release := getattr(getattr(torch, native.type), "empty_cache", None):
            release()

    def kernel(self, device: Device, op: str) -> Kernel | None:
        from .kernels import KERNELS

        return KERNELS.get(op)

    def vjp(self, device: Device, function: Kernel) -> Kernel:
        from ...judge.autodiff.torch import vjp

        return partial(vjp, function)

    def saved_activations(
        self, device: Device, function: Kernel, arrays: Sequence[Any]
    ) -> list[Any]:
        from .autodiff import saved_activations

        return saved_activations(function, arrays)


def _is_false(facts: Mapping[str, Any], name: str) -> bool:
    # A profile's facts may be text.
    return str(facts.get(name)).lower() == "false"


def _add(torch: Any, native: Any) -> None:
    x = torch.tensor(SAMPLE, dtype=torch.float32, device=native)
    verify_doubled((x + x).cpu().tolist())


def _native_name(platform: str) -> str:
    return {"cpu": "cpu", "rocm": "cuda:0"}.get(platform, f"{platform}:0")


def _selected(torch: Any, native: Any) -> AbstractContextManager[None]:
    """Make the device the current one of its type, if the type has a current one."""
    api = getattr(torch, native.type)
    if native.type == "cpu" or not (hasattr(api, "current_device") and hasattr(api, "set_device")):
        return nullcontext()
    return set_to(GlobalSetting(api.current_device, api.set_device), native.index)


def _first_gpu(torch: Any) -> tuple[Any, dict[str, Any]]:
    # The reason why a GPU is there but cannot be used, such as an old driver, is only a warning.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if not available:
        for text in (str(warning.message) for warning in caught):
            if " initialization: " in text and "no NVIDIA driver" not in text:
                raise RuntimeError(text)
        raise NoDeviceError
    properties = torch.cuda.get_device_properties(0)
    return properties, {"count": torch.cuda.device_count(), "model": properties.name}


def _cuda_facts(torch: Any) -> dict[str, Any] | None:
    if torch.version.hip or not torch.version.cuda:
        return None
    properties, facts = _first_gpu(torch)
    facts |= library_versions(cudnn=lambda: torch.backends.cudnn.version())
    facts["driver"] = driver_version("cuda")
    return {**facts, **nvidia_facts(properties.major, properties.minor), "cuda": torch.version.cuda}


def _rocm_facts(torch: Any) -> dict[str, Any] | None:
    if not torch.version.hip:
        return None
    properties, facts = _first_gpu(torch)
    facts |= library_versions(miopen=lambda: torch.backends.cudnn.version())
    facts["driver"] = driver_version("rocm")
    hip = torch.version.hip.partition("-")[0]
    # The wheels bring their own ROCm, so the system's release says nothing about them.
    rocm = getattr(torch.version, "rocm", None) or rocm_of_hip(hip)
    return {**facts, "arch": amd_arch(properties.gcnArchName), "hip": hip, "rocm": rocm}


def _mps_facts(torch: Any) -> dict[str, Any] | None:
    if not torch.backends.mps.is_built():
        return None
    if not torch.backends.mps.is_available():
        raise NoDeviceError
    return {"count": 1}


def _xpu_facts(torch: Any) -> dict[str, Any] | None:
    if not torch.xpu.is_available():
        if torch._C._has_xpu:
            raise NoDeviceError
        return None
    properties = torch.xpu.get_device_properties(0)
    return {
        "count": torch.xpu.device_count(),
        "model": properties.name,
        "has_fp64": bool(properties.has_fp64),
    }


_FACTS: Mapping[str, Callable[[Any], dict[str, Any] | None]] = {
    "cpu": lambda torch: {"count": 1},
    "cuda": _cuda_facts,
    "rocm": _rocm_facts,
    "mps": _mps_facts,
    "xpu": _xpu_facts,
}
