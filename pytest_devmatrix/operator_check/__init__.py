"""Judging each PyTorch operator that runs in a block, on the inputs that its device gave it.

Only `block` and `findings` can be imported without PyTorch.
"""

from .block import check_operators

__all__ = ["check_operators"]
