"""An out-of-tree PyTorch accelerator whose memory and kernels are the CPU's.

`import torch` loads it when the folder above this one is on PYTHONPATH, as it loads real ones. So
does a call of `load`. PyTorch cannot unload it, so tests use it in a child process.

    FAKE_ACCELERATOR_NAME    its name in PyTorch, by default `npu`
    FAKE_ACCELERATOR_LACKS   the dtypes and operators that it lacks, as in `float64,complex,erf`
    FAKE_ACCELERATOR_FAULTS  its wrong operators, as in `silu,mm:past_tile`; see `faults`

It always lacks the fused cells of LSTM and GRU, for which the CPU has no kernel.
"""

import atexit
import os
import time

from fake_accelerator.faults import plant, planted

__all__ = ["load", "plant", "planted"]
__version__ = "1.0"


def load():
    """Register the accelerator with PyTorch, once, and return its name."""
    import torch
    from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

    from fake_accelerator import device_module, faults

    name = os.environ.get("FAKE_ACCELERATOR_NAME", "npu")
    if hasattr(torch, name):
        return name
    _setup_privateuseone_for_python_backend(name, device_module)
    from fake_accelerator import kernels, memory  # They need the name that was just registered.

    kernels.lack(*_listed("FAKE_ACCELERATOR_LACKS"))
    for fault in _listed("FAKE_ACCELERATOR_FAULTS"):
        operator, _, spoiler = fault.partition(":")
        plant(operator, getattr(faults, spoiler or "slightly_large"))
    kernels.register()
    # A backend in Python has no streams and no allocator, which these two would otherwise use.
    torch._C._accelerator_synchronizeDevice = device_module.synchronize
    torch.UntypedStorage.clone = memory.cloned
    # Autograd's thread takes the GIL once more after `backward` returns. If the interpreter is
    # ending by then, the process aborts.
    atexit.register(time.sleep, 0.2)
    return name


def _listed(variable):
    return os.environ.get(variable, "").replace(",", " ").split()
