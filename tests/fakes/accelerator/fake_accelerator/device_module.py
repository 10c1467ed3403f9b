"""What PyTorch offers as `torch.npu`, or under whatever name the accelerator has."""

from types import SimpleNamespace

import torch


def is_available():
    return device_count() > 0


def is_initialized():
    return True


def _is_in_bad_fork():
    return False


def device_count():
    return 1


def current_device():
    return 0


def set_device(device):
    """There is only one device, so it is current already."""


def synchronize(device=None):
    """Every kernel has finished when it returns."""


def manual_seed_all(seed):
    """Random operators draw from the CPU's generator, which PyTorch seeds itself."""


def get_rng_state(device=None):
    return torch.get_rng_state()


def set_rng_state(state, device=None):
    torch.set_rng_state(state)


def get_amp_supported_dtype():
    return [torch.float16, torch.bfloat16]


def get_device_name(device=None):
    return "Stand-in 100"


def get_device_properties(device=None):
    return SimpleNamespace(name=get_device_name(device), total_memory=16 * 2**30)
