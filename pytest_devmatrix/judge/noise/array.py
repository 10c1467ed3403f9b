"""The array that a reference is given in place of NumPy's.

It is no subclass of ``ndarray``: NumPy would then turn it into a plain array in many places without
asking, and its errors would be lost unseen.
"""

from __future__ import annotations

import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .runs import EXACT, Runs

INTO_PLAIN = (
    "a conversion to a plain array, as by np.asarray, np.array or an assignment into one",
    "Leave it out, join arrays with np.stack, and make arrays to fill with np.zeros_like",
)
# Methods that mean what NumPy's function of the same name means.
METHODS = frozenset(
    """all any argmax argmin argpartition argsort choose clip conj conjugate copy cumprod cumsum
    diagonal dot max mean min nonzero prod ravel repeat round searchsorted squeeze std sum swapaxes
    take trace var""".split()  # noqa: SIM905
)


class NotModelledError(Exception):
    """The reference did something whose rounding errors cannot be followed."""

    def __init__(self, what: str, advice: str) -> None:
        super().__init__(what)
        self.what, self.advice, self.stack = what, advice, traceback.extract_stack()


@dataclass(frozen=True, eq=False)
class Ordering:
    """One call of a function such as ``argsort`` or ``argmax``."""

    keys: np.ndarray
    """The exact values that were put in order."""
    bound: np.ndarray
    """The error that each key may have."""
    positions: np.ndarray
    """What each run gave, with as many axes as `keys`."""
    axis: int
    is_stable: bool

    @property
    def is_in_doubt(self) -> bool:
        return bool((self.positions != self.positions[EXACT]).any())


@dataclass(frozen=True, eq=False)
class Product:
    """One matrix product, with its exact operands and result."""

    function: Callable[..., np.ndarray]
    operands: Sequence[np.ndarray]
    result: np.ndarray
    runs: np.ndarray
    """The result in each run, unless the reference has since changed it in place."""


@dataclass(eq=False)
class Computation:
    """What the arrays of one call of a reference share."""

    runs: Runs
    call_ufunc: Callable[..., Any]
    call_function: Callable[..., Any]
    namespace: Any = None
    refusals: list[NotModelledError] = field(default_factory=list)
    """Kept as well as raised, since NumPy or the reference may catch an exception."""
    tests_a_nan: bool = False
    """A function that tells NaN from numbers, such as ``isnan`` or ``fmax``, was given one."""
    sorts_a_nan: bool = False
    orderings: list[Ordering] = field(default_factory=list)
    mixes_elements: bool = False
    """It used one element in several sums, as a matrix product or a running sum does."""
    additions: int = 0
    """How often it added two arrays. Many additions are the sign of a recurrence."""
    recent_products: deque[Product] = field(default_factory=lambda: deque(maxlen=3))
    """The last matrix products of a backward pass, the latest first."""
    softmax_sums: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=8))
    """The last sums of a softmax's exponentials. A reference may divide by them much later."""
    averaged: tuple[int, ...] | None = None
    """The shape of the last terms whose rows were summed, if they were such a product's."""

    def refuse(self, what: str, advice: str = "") -> NoReturn:
        self.refusals.append(NotModelledError(what, advice))
        raise self.refusals[-1]

    def values(self, x: Any) -> np.ndarray:
        """The value of `x` in each run, which may be read-only."""
        if isinstance(x, Noisy):
            return x.values
        return np.broadcast_to(x, (self.runs.size, *np.shape(x)))

    def exact(self, x: Any) -> Noisy:
        """A new array that holds `x` in every run."""
        return Noisy(self, self.values(x).copy())

    def rounded(self, values: np.ndarray, extra: Any = 0.0) -> Noisy:
        """The result of an operation, with its error and up to `extra` more."""
        return Noisy(self, self.runs.rounded(values, extra) if self.rounds(values) else values)

    def rounds(self, values: np.ndarray) -> bool:
        if is_discrete(values):
            return False
        if values.dtype.char not in "dD":
            self.refuse(f"arithmetic in {values.dtype}", "A reference computes in float64")
        return True


def is_discrete(x: Any) -> bool:
    return x.dtype.kind in "biu"


class Noisy(NDArrayOperatorsMixin):
    """An array with a hidden first axis, which has an entry for each run.

    If it is a product, its `origin` says of what. `products` makes and reads that note.
    """

    __slots__ = ("computation", "origin", "values")
    device = "cpu"

    def __init__(self, computation: Computation, values: np.ndarray, origin: Any = None) -> None:
        self.computation, self.values, self.origin = computation, values, origin

    def __repr__(self) -> str:
        return f"Noisy({self.values[EXACT]!r})"

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        return self.computation.call_ufunc(self.computation, ufunc, method, inputs, options)

    def __array_function__(
        self, function: Any, types: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
    ) -> Any:
        return self.computation.call_function(self.computation, function, arguments, options)

    def __array_namespace__(self, api_version: str | None = None) -> Any:
        return self.computation.namespace

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        if name not in METHODS:
            self.computation.refuse(f"ndarray.{name}")
        return partial(getattr(np, name), self)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @property
    def ndim(self) -> int:
        return self.values.ndim - 1

    @property
    def size(self) -> int:
        return self.values.size // len(self.values)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def T(self) -> Noisy:
        return Noisy(self.computation, self.values.transpose(0, *range(self.ndim, 0, -1)))

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Noisy:
        return Noisy(self.computation, self.values.real)

    @property
    def imag(self) -> Noisy:
        return Noisy(self.computation, self.values.imag)

    def __len__(self) -> int:
        return len(self.values[EXACT])

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        if (basic := _basic(index)) is None:
            return self.__array_function__(np.ndarray.__getitem__, (), (self, index), {})
        part = self.values[basic]
        # One element is a number of its own, and no view.
        return Noisy(self.computation, part.copy() if part.ndim == 1 else part)

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(value, Noisy):
            value = value.astype(self.dtype, copy=False)
        if (basic := _basic(index)) is not None:
            part = self.values[basic]
            if np.ndim(value) < part.ndim:
                part[...] = widened(value, part.ndim - 1)
                return
        self.__array_function__(np.ndarray.__setitem__, (), (self, index, value), {})

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Any:
        return self.ravel(order).copy()

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return self.__array_function__(np.astype, (), (self, dtype), {"copy": copy})

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *arguments: Any, **options: Any) -> None:
        self[...] = np.sort(self, *arguments, **options)

    @property
    def is_settled(self) -> bool:
        """Whether it holds integers or booleans that no rounding error can change."""
        return is_discrete(self) and bool((self.values == self.values[EXACT]).all())

    def settled(self, what: str, advice: str = "") -> np.ndarray:
        """The plain array, if no error is lost with it. `what` names the use that needs it."""
        if not is_discrete(self):
            self.computation.refuse(what, advice)
        if not self.is_settled:
            self.computation.refuse(
                f"{what}, where a rounding error could change the outcome", "Choose with np.where"
            )
        return self.values[EXACT, ...]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.settled(*INTO_PLAIN), dtype)

    def __bool__(self) -> bool:
        return bool(self.astype(bool).settled("bool(), as in an if statement"))

    def __index__(self) -> int:
        if self.ndim:
            # NumPy tries this first on any index.
            raise TypeError("only a scalar can be an index")
        return self.settled("a number used as an index or a size").__index__()

    def __int__(self) -> int:
        return int(self.settled("int()", "Use .astype(int)"))

    def __float__(self) -> float:
        what = "float(), as in the math module or an assignment into a plain array"
        return float(self.settled(what, "Keep the number as NumPy gives it"))

    def __complex__(self) -> complex:
        return complex(self.settled("complex()", "Keep the number as NumPy gives it"))

    def item(self, *index: Any) -> Any:
        return self.settled("ndarray.item", "Keep the number as NumPy gives it").item(*index)

    def tolist(self) -> Any:
        return self.settled("ndarray.tolist", "Iterate over the array itself").tolist()


def _basic(index: Any) -> tuple[Any, ...] | None:
    """An index that gives a view, with the hidden axis put first; ``None`` for any other."""
    parts = index if isinstance(index, tuple) else (index,)
    if all(part is None or part is ... or type(part) in (int, slice) for part in parts):
        return (slice(None), *parts)
    return None


def widened(x: Any, ndim: int) -> Any:
    """The values of `x`, with axes added after the hidden one so that they broadcast."""
    if not isinstance(x, Noisy):
        return x
    return x.values if x.ndim == ndim else x.values[:, *[None] * (ndim - x.ndim)]


def aligned(*operands: Any) -> list[Any]:
    ndim = max([x.ndim if isinstance(x, Noisy) else np.asarray(x).ndim for x in operands])
    return [widened(x, ndim) for x in operands]


def exact_of(x: Any) -> Any:
    return x.values[EXACT, ...] if isinstance(x, Noisy) else x
