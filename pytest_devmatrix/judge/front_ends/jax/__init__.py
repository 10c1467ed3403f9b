"""JAX's front end."""

from .tracing import record

__all__ = ["record"]
