"""A dispatch mode that stands for a device with faults, below an `OperatorCheck`."""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pytest_devmatrix.core.running_cell import Allowance
from pytest_devmatrix.operator_check.watching import OperatorCheck


class Device(TorchDispatchMode):
    """Has a kernel of its own for each operator named. That gets the CPU's, and the arguments."""

    def __init__(self, **kernels):
        super().__init__()
        self.kernels = kernels

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kernel = self.kernels.get(op.overloadpacket.__name__, lambda op, *a, **k: op(*a, **k))
        return kernel(op, *args, **(kwargs or {}))


def slightly_off(op, *args, **kwargs):
    return op(*args, **kwargs) * 1.001


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


@contextmanager
def watched(**kernels):
    with Device(**kernels), OperatorCheck(lambda *_: Allowance()) as check:
        yield check


def wrong_in(function, **kernels):
    with watched(**kernels) as check:
        function()
    assert check.judged and not check.unjudged
    return [call.operator for call in check.wrong]
