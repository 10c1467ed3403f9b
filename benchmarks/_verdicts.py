"""What `check_kernel` and `assert_close` make of a PyTorch function that is its own reference."""

import copy
from dataclasses import dataclass, field

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from pytest_devmatrix import check_kernel
from pytest_devmatrix.core.running_cell import Gauge, using

OFF = 1.001


@dataclass
class Verdict:
    outcome: str
    """passed, failed or refused."""
    worst: float | None = None
    message: str = field(default="", repr=False)


def verdict(kernel, reference, args, kwargs=None, **options):
    with using(Gauge()) as gauge:
        try:
            check_kernel(kernel, reference, args, kwargs, **options)
        except AssertionError as error:
            return Verdict("failed", gauge.worst, str(error))
        except ValueError as error:
            return Verdict("refused", None, str(error))
    return Verdict("passed", gauge.worst)


def is_floating(x):
    return isinstance(x, torch.Tensor) and (x.is_floating_point() or x.is_complex())


def scaled(result):
    """The result with every floating number 0.1% off."""
    return tree_map_only(torch.Tensor, lambda y: y * OFF if is_floating(y) else y, result)


def slightly_off(function):
    """A function whose results are 0.1% off. A module stays one, with the same parameters."""
    if not isinstance(function, torch.nn.Module):
        return lambda *args, **kwargs: scaled(function(*args, **kwargs))
    wrong = copy.deepcopy(function)
    wrong.register_forward_hook(lambda module, args, result: scaled(result))
    return wrong


def doubled(tree):
    def wide(x):
        dtype = torch.promote_types(x.dtype, torch.float64) if is_floating(x) else x.dtype
        return x.detach().to(dtype).requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, wide, tree)


def is_zero(result, least=0.0):
    """Whether no finite floating number of the result is above `least`."""
    arrays = [y.detach() for y in tree_leaves(result) if is_floating(y)]
    return not any((y[y.isfinite()].abs() > least).any() for y in arrays)


def is_close(actual, exact, **tolerances):
    """Whether `assert_close` takes `actual` for the float64 result, rounded to its dtype."""
    try:
        for found, wanted in zip(tree_leaves(actual), tree_leaves(exact), strict=True):
            if isinstance(found, torch.Tensor):
                wanted = wanted.to(found.dtype)
                torch.testing.assert_close(found, wanted, equal_nan=True, **tolerances)
    except AssertionError:
        return False
    return True
