"""As much of TensorFlow as a probe touches, on the machine that ``FAKE_TENSORFLOW`` names.

cpu (the default), cuda and rocm work. cuda-no-gpu sees no GPU. On cuda-full the GPU has no memory
left, and, as in TensorFlow, takes the CPU with it unless it is hidden. On cuda-soft, ops are
quietly moved to the CPU.
"""

import os
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np

MACHINE = os.environ.get("FAKE_TENSORFLOW", "cpu")
_HIDDEN = os.environ.get("CUDA_VISIBLE_DEVICES") == "-1"
_GPUS = [] if _HIDDEN or MACHINE in ("cpu", "cuda-no-gpu") else ["GPU:0", "GPU:1"]

__version__ = "2.22.0"
float32 = np.float32
_scopes = []


class _Tensor:
    def __init__(self, values):
        assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true", "took all of the GPU's memory"
        if MACHINE == "cuda-full" and _GPUS:
            raise RuntimeError("cudaSetDevice() on GPU:0 failed. Status: out of memory")
        name = "/device:CPU:0" if MACHINE == "cuda-soft" else _scopes[-1]
        self._values, self.device = values, f"/job:localhost/replica:0/task:0{name}"

    def __add__(self, other):
        return _Tensor(self._values + other._values)

    def numpy(self):
        return self._values


def constant(values, dtype):
    return _Tensor(np.array(values, dtype))


@contextmanager
def device(name):
    _scopes.append(name)
    yield
    _scopes.pop()


def _build_info():
    is_cuda = MACHINE.startswith("cuda")
    versions = {"cuda_version": "12.5.1", "cudnn_version": "9"} if is_cuda else {}
    return {"is_cuda_build": is_cuda, "is_rocm_build": MACHINE == "rocm", **versions}


def _details(gpu):
    if MACHINE == "rocm":
        return {"device_name": "AMD Instinct MI300X"}
    return {"device_name": "NVIDIA H100", "compute_capability": (9, 0)}


_port = SimpleNamespace(IsMklEnabled=lambda: os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1")
_port.could_possibly_record = lambda: False
_port.eager_mode = nullcontext
for _name in ("", ".util", ".util._pywrap_util_port", ".eager", ".eager.context", ".eager.record"):
    sys.modules[f"tensorflow.python{_name}"] = _port

sysconfig = SimpleNamespace(get_build_info=_build_info)
config = SimpleNamespace(
    list_physical_devices=lambda kind: _GPUS,
    experimental=SimpleNamespace(get_device_details=_details),
)
