"""A copy of a reference in which ``np.zeros``, ``np.arange`` and their like make noisy arrays.

NumPy asks an array how to apply a function to it, but these take no array, and SciPy's softmax
never asks. Without the copy, a result could not be assembled in ``np.zeros(shape)``, and angles
made from ``np.arange(n)`` would have no errors, though a kernel's have. The reference itself, NumPy
and SciPy are left as they are.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .. import trees
from .array import Computation
from .formulas import SCIPY_FORMULAS
from .moving import CREATORS, MODELS

LIBRARIES = ("numpy", "scipy")
# The reference ops ask their arguments for the namespace to use.
_LEFT_ALONE = frozenset((*LIBRARIES, *sys.stdlib_module_names, "array_api_compat", "reference_ops"))


@dataclass(frozen=True)
class NeedsComputation:
    """The base of references that are not rebound, but told which computation they run in."""

    computation: Computation | None = field(default=None, kw_only=True)


class Rebinder:
    """Copies references, with `stand_ins` in place of some of NumPy's functions."""

    def __init__(
        self, stand_ins: Mapping[Any, Any], computation: Computation | None = None
    ) -> None:
        self._computation = computation
        self._made: dict[int, Any] = {id(f): stand_in for f, stand_in in stand_ins.items()}
        if special := sys.modules.get("scipy.special"):
            for name, formula in SCIPY_FORMULAS.items():
                function = getattr(special, name)
                self._made[id(function)] = partial(_either, formula, function)

    @classmethod
    def of(cls, computation: Computation) -> Rebinder:
        return cls({f: partial(MODELS[f], computation) for f in CREATORS}, computation)

    def __call__(self, value: Any) -> Any:
        """What the copy sees in place of `value`."""
        if id(value) in self._made:
            return self._made[id(value)]
        if isinstance(value, NeedsComputation):
            return replace(value, computation=self._computation)
        if isinstance(value, ModuleType):
            package = value.__name__.partition(".")[0]
            if value.__name__ == "cupy":
                # A reference runs on the CPU, and CuPy's functions mean what NumPy's do.
                return _Module(np, self, get_array_module=lambda *_: self(np))
            is_followed = package in LIBRARIES or package not in _LEFT_ALONE
            return _Module(value, self) if is_followed else value
        if isinstance(value, MethodType):
            return MethodType(self(value.__func__), value.__self__)
        if type(value) is partial:
            return partial(self(value.func), *value.args, **value.keywords)
        if isinstance(value, FunctionType):
            package = str(value.__globals__.get("__name__")).partition(".")[0]
            return value if package in _LEFT_ALONE else self._copy(value)
        return value

    def _copy(self, function: FunctionType) -> FunctionType:
        names, cells = dict(function.__globals__), function.__closure__ or ()
        own_cells = tuple(CellType() for _ in cells)
        copy = FunctionType(function.__code__, names, None, function.__defaults__, own_cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        vars(copy).update(vars(function))
        # Known before what it refers to, which may be itself.
        self._made[id(function)] = copy
        names.update({name: self(names[name]) for name in _names(copy.__code__) if name in names})
        for own, cell in zip(own_cells, cells, strict=True):
            if cell != CellType():
                own.cell_contents = self(cell.cell_contents)
        return copy


def _either(formula: Any, function: Any, /, *arguments: Any, **options: Any) -> Any:
    is_plain = all(isinstance(x, np.ndarray | np.generic) for x in trees.flat((arguments, options)))
    return (function if is_plain else formula)(*arguments, **options)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


class _Module:
    def __init__(self, module: ModuleType, rebinder: Rebinder, **more: Any) -> None:
        self._module, self._rebinder = module, rebinder
        vars(self).update(more)

    def __getattr__(self, name: str) -> Any:
        value = self._rebinder(getattr(self._module, name))
        setattr(self, name, value)
        return value


class ArrayNamespace(_Module):
    """What code that is written for the array API gets as its ``xp``."""

    def __init__(self, rebinder: Rebinder) -> None:
        super().__init__(np, rebinder)
        self.__name__ = "noisy"

    def asarray(self, x: Any, dtype: Any = None, device: Any = None, copy: Any = None) -> Any:
        if trees.is_array(x) and not isinstance(x, np.ndarray | np.generic):
            return x.astype(dtype or x.dtype, copy=bool(copy))
        return self.full(np.shape(x), np.asarray(x, dtype))
