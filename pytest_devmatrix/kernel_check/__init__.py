"""`check_kernel`: one call of a kernel, judged against a reference with the same arguments."""

from .check import check_kernel

__all__ = ["check_kernel"]
