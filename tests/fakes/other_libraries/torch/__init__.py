"""As much of PyTorch as a probe touches, on the machine that ``FAKE_TORCH`` names.

cpu, cuda, rocm, old-rocm, mps and xpu work. So does the CPU of cuda-no-gpu, cuda-old-driver,
cuda-no-kernel, cuda-segfault, cuda-hang and xpu-no-gpu, but not their GPU.

An extension adds the platform npu on extension, extension-no-device and extension-segfault. On
extension-unloadable it makes the import fail.
"""

import os
import signal
import subprocess
import sys
import time
import warnings
from array import array
from types import SimpleNamespace

MACHINE = os.environ["FAKE_TORCH"]
_ROCM = MACHINE.endswith("rocm")

print('{"platform": "noise"}')
os.write(2, b"\xff\xfe not UTF-8\n" * 20_000)

__version__ = "2.9.0+fake"
if MACHINE == "extension-unloadable":
    raise RuntimeError("Failed to load the backend extension: torch_npu")

_C = SimpleNamespace(
    _get_privateuse1_backend_name=lambda: "privateuseone", _has_xpu=MACHINE.startswith("xpu")
)


def __getattr__(name):
    if name.startswith(("bool", "int", "uint", "float", "bfloat", "complex")):
        return name
    raise AttributeError(name)


def _register_device_module(name, module):
    _C._get_privateuse1_backend_name = lambda: name
    globals()[name] = module


if MACHINE.startswith("extension"):
    _register_device_module(
        "npu", SimpleNamespace(is_available=lambda: MACHINE != "extension-no-device")
    )

version = SimpleNamespace(
    cuda="12.8" if MACHINE.startswith("cuda") else None,
    hip={"rocm": "7.16.26332", "old-rocm": "6.2.41133-dd7f95766"}.get(MACHINE),
    **({"rocm": "10.1.0"} if MACHINE == "rocm" else {}),
)


class Tensor(list):
    dtype = None

    def to(self, where):
        """As on Cambricon's cards, doubles keep their dtype but are stored as floats."""
        return Tensor(array("f", self)) if where.endswith(":0") else self

    def item(self):
        return self[0]

    def __add__(self, other):
        return Tensor(a + b for a, b in zip(self, other, strict=True))

    def cpu(self):
        return self

    def tolist(self):
        return list(self)


def tensor(values, *, dtype, device):
    if device != "cpu":
        if MACHINE == "cuda-no-kernel":
            raise RuntimeError("CUDA error: no kernel image is available\nSearch for it online.")
        if MACHINE.endswith("segfault"):
            os.write(2, b"driver: bad page\n")
            signal.raise_signal(signal.SIGSEGV)
        if MACHINE == "cuda-hang":
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
            time.sleep(60)
    return Tensor(values)


def _cuda_is_available():
    if MACHINE == "cuda-old-driver":
        warnings.warn(
            "CUDA initialization: The NVIDIA driver on your system is too old", stacklevel=1
        )
    return (_ROCM or MACHINE.startswith("cuda")) and MACHINE not in (
        "cuda-no-gpu",
        "cuda-old-driver",
    )


_GPU = SimpleNamespace(name="NVIDIA A100", major=8, minor=0, gcnArchName="NVIDIA A100")
if _ROCM:
    _GPU = SimpleNamespace(
        name="AMD MI250X", major=9, minor=0, gcnArchName="gfx90a:sramecc+:xnack-"
    )

cuda = SimpleNamespace(
    is_available=_cuda_is_available, device_count=lambda: 4, get_device_properties=lambda i: _GPU
)
xpu = SimpleNamespace(
    is_available=lambda: MACHINE == "xpu",
    device_count=lambda: 1,
    get_device_properties=lambda i: SimpleNamespace(name="Intel Arc A770", has_fp64=False),
)
backends = SimpleNamespace(
    mps=SimpleNamespace(is_built=lambda: MACHINE == "mps", is_available=lambda: MACHINE == "mps")
)
