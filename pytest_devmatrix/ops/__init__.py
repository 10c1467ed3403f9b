"""The registry of ops, and a folder for each built-in family.

A family's package has ``OPS``, its definitions. Beside it lie its ``spec`` (a case as data), its
``cases`` (those particular to it), its ``bound`` and its ONNX ``graph``.
"""

from .registry import OpEntry, Registry, builtin_op, builtin_ops

__all__ = ["OpEntry", "Registry", "builtin_op", "builtin_ops"]
