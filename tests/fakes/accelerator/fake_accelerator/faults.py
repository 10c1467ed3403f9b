"""Faults that can be planted in one operator.

A spoiler is a function that gets each floating-point result of the operator, as a CPU tensor. It
changes the tensor in place, or returns other values for it. An operator is named as in
`torch.ops.aten`, with no overload, so `add` and `add_` are two operators.
"""

from contextlib import contextmanager

TILE = 32
_planted = {}


def slightly_large(result):
    """Make every element 0.1% too large."""
    return result * 1.001


def past_tile(result):
    """Make the columns after the first tile 0.1% too large."""
    if result.ndim:
        result[..., TILE:] *= 1.001


def doubled(result):
    """Double every element, which shows in the coarsest dtype too."""
    return result * 2


def plant(operator, spoiler=slightly_large, *, result=None):
    """Spoil every result of an operator from now on, or only the one at the index `result`."""
    _planted[operator] = spoiler, result


@contextmanager
def planted(operator, spoiler=slightly_large, *, result=None):
    """Plant a fault for the length of a block."""
    plant(operator, spoiler, result=result)
    try:
        yield
    finally:
        del _planted[operator]


def spoil(operator, results):
    """Apply the operator's fault, if it has one, to the list of its results."""
    if operator not in _planted:
        return
    spoiler, only = _planted[operator]
    for index, result in enumerate(results):
        if result is None or only not in (None, index):
            continue
        is_inexact = result.is_floating_point() or result.is_complex()
        if is_inexact and (spoiled := spoiler(result)) is not None:
            result.copy_(spoiled)
