"""Accelerators that another package, an *extension*, adds to PyTorch.

An extension names PyTorch's one spare device type, PrivateUse1, and puts a module of that name in
``torch``, such as ``torch.npu``. Which functions that module has is up to the extension.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter
from typing import Any

from ...core.dtypes import DTYPES
from ...devices.library import NoDeviceError

# Single precision cannot hold this number.
_NEEDS_DOUBLE_PRECISION = 1 + 2**-40


@dataclass(frozen=True, slots=True)
class Vendor:
    """What PyTorch cannot tell us about a well-known extension."""

    module: str
    """The import that loads it. Its older releases do not load with ``import torch``."""
    tf32_switches: tuple[str, ...] = ()
    """The attributes of ``torch`` that let it round float32 operands. Some are on by default."""
    compiler: str | None = None
    """The backend that ``torch.compile`` needs, if that is not the default."""


VENDORS: Mapping[str, Vendor] = {
    "npu": Vendor("torch_npu", ("npu.conv.allow_hf32", "npu.matmul.allow_hf32")),
    "musa": Vendor("torch_musa", ("backends.mudnn.allow_tf32",)),
    "mlu": Vendor("torch_mlu", ("backends.cnnl.allow_tf32", "backends.mlu.matmul.allow_tf32")),
    "hpu": Vendor("habana_frameworks.torch.core", compiler="hpu_backend"),
}


def may_be_installed() -> bool:
    """Whether PyTorch may have an extension. This imports neither."""
    # This import is slow, and a run that wants no accelerator never comes here.
    from importlib.metadata import entry_points

    # A mock of PyTorch has no compiled core.
    torch = sys.modules.get("torch")
    if torch is not None and "torch._C" in sys.modules and _registered_platform(torch):
        return True
    return _loads_unasked() and bool(entry_points(group="torch.backends") or _installed_vendors())


def load(torch: Any) -> str | None:
    """Load the extension unless ``import torch`` has, and return its platform if there is one."""
    if _registered_platform(torch) is None and _loads_unasked():
        for vendor in _installed_vendors()[:1]:
            import_module(vendor.module)
    return _registered_platform(torch)


def _loads_unasked() -> bool:
    return os.environ.get("TORCH_DEVICE_BACKEND_AUTOLOAD", "1") == "1"


def _installed_vendors() -> list[Vendor]:
    return [vendor for vendor in VENDORS.values() if find_spec(vendor.module.partition(".")[0])]


def _registered_platform(torch: Any) -> str | None:
    # Gaudi has a device type of its own in PyTorch, so it leaves the spare one unnamed.
    names = (torch._C._get_privateuse1_backend_name(), "hpu")
    return next((name for name in names if hasattr(torch, name)), None)


def facts(torch: Any, platform: str) -> dict[str, Any]:
    api = getattr(torch, platform)
    count = api.device_count() if hasattr(api, "device_count") else 1
    if count == 0 or (hasattr(api, "is_available") and not api.is_available()):
        raise NoDeviceError
    package = sys.modules.get(getattr(api, "__name__", "").partition(".")[0])
    lacking = [name for name in DTYPES if not _keeps(torch, f"{platform}:0", name)]
    return {
        "count": count,
        "model": api.get_device_name(0) if hasattr(api, "get_device_name") else None,
        "extension": getattr(package, "__version__", None),
        "lacks": ",".join(lacking) or None,
        "has_autocast": _has_autocast(torch, platform),
    }


def _has_autocast(torch: Any, platform: str) -> bool:
    try:
        torch.autocast(platform, enabled=False)
    except Exception:
        return False
    return True


def _keeps(torch: Any, native: str, dtype: str) -> bool:
    """Whether a tensor can go to the device and back in this dtype.

    Some extensions take double precision and store single. Any other wrong value is a fault for the
    tests to find, so it does not count here.
    """
    host = torch.tensor([_NEEDS_DOUBLE_PRECISION], dtype=torch.float64, device="cpu")
    host = host.to(getattr(torch, dtype))
    try:
        back = host.to(native).cpu()
    except Exception:
        return False
    is_narrowed = dtype in ("float64", "complex128") and back.item() == 1
    return back.dtype == host.dtype and not is_narrowed


@contextmanager
def without_tf32(torch: Any, platform: str) -> Iterator[None]:
    """Turn off the vendor's own switches for TF32, which PyTorch's do not reach."""
    with ExitStack() as stack:
        for path in switches_that_allow_tf32(torch, platform):
            stack.callback(_set_switch, torch, path, True)
            _set_switch(torch, path, False)
        yield


def switches_that_allow_tf32(torch: Any, platform: str) -> list[str]:
    """Return those of the vendor's switches that are on. A release may lack any of them."""
    found = []
    for path in VENDORS[platform].tf32_switches if platform in VENDORS else ():
        with suppress(AttributeError):
            if attrgetter(path)(torch):
                found.append(path)
    return found


def _set_switch(torch: Any, path: str, is_on: bool) -> None:
    owner, _, name = path.rpartition(".")
    # Once PyTorch's test utilities are imported, a switch can be set only inside this context.
    with torch.backends.__allow_nonbracketed_mutation():
        setattr(attrgetter(owner)(torch), name, is_on)
