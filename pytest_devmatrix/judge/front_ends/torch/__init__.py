"""The front end for PyTorch. It sees the operators below autograd, and so the gradients' too."""

from .recording import record

__all__ = ["record"]
