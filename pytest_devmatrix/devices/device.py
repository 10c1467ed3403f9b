"""`Backend`, which an array library fills in, and `Device`, which a test gets.

Each is written in terms of the other.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from os import PathLike
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias

from ..core.axes import BUILTIN_AXES
from ..core.device import DeviceInfo, FactValue
from ..core.dtypes import COMMON_DTYPES, DTYPES, NARROWED, dtype_name
from ..core.errors import unknown
from ..core.garbage_collector import many_imports
from .host import needs_64_bits, opaque_types, plain_host_array, readers, rounded, to_host

if TYPE_CHECKING:
    import numpy as np

Kernel: TypeAlias = Callable[..., Any]


class Backend:
    """An array library or runtime. Subclass it, and return it from ``pytest_devmatrix_backends``.

    `name` and `probe` are enough for devices that have facts and get rules. `namespace` adds
    arrays if the library follows the array API standard; if not, `asarray` and `to_numpy` do.
    """

    name: str
    """In lower case. The name of a built-in backend replaces that backend."""
    platforms: Sequence[str] = ()
    """All that `probe` could report. If given, a run that wants none of them does not probe."""
    module: str | None = None
    """The library's import name. If given, it tells whether the library is installed or loaded."""
    only_if_named: bool = False
    """Whether a run leaves it out unless ``devices``, ``--dm-device`` or a marker names it."""
    matrices: Sequence[str | PathLike[str]] = ()
    """Rule files for its cells in the built-in suite, relative to the file of its class."""
    has_views: bool = True
    """Whether slicing and reshaping share memory. If not, its arrays get no guard bands."""
    sampled_in_suite: bool = False
    """Whether each call is so slow to compile that the quick suite should run only a sample."""
    slow_modes: Collection[str] = ()
    """The modes in which the built-in suite runs programs only under ``--dm-cases full``."""

    def probe(self) -> Sequence[Mapping[str, Any]]:
        """One mapping of facts, with ``platform`` among them, for each platform that works.

        It runs in a child process, so whatever it stores is lost. An empty list means
        ``no device``, and an exception, a crash or a hang means ``broken``.
        """
        raise NotImplementedError(f"{type(self).__name__} must define probe()")

    # These three also describe the devices of profiles, so they must not import the library.

    def dtypes(self, facts: Mapping[str, Any]) -> Collection[str]:
        """The names of the dtypes that a device with these facts has."""
        return COMMON_DTYPES

    def modes(self, facts: Mapping[str, Any]) -> Collection[str]:
        """The values of the ``mode`` axis that it has; `wrap` provides all but ``eager``."""
        return ("eager",)

    def precisions(self, facts: Mapping[str, Any]) -> Collection[str]:
        """The values of the ``precision`` axis that it has; `activated` selects one."""
        return ("ieee",)

    def namespace(self, device: Device) -> Any:
        """The array namespace, which tests get as ``xp``; ``None`` if there is none."""
        return None

    def native(self, device: Device) -> Any:
        """The library's own object for this device. Asked for once."""
        return None

    def dtype(self, device: Device, name: str) -> Any:
        """The library's own dtype: by default the namespace's, or else the plain name."""
        return getattr(self.namespace(device), name, name)

    def asarray(self, device: Device, host: np.ndarray) -> Any:
        """Put `host` on the device. It is a contiguous copy in the right dtype, yours to keep."""
        if (xp := self.namespace(device)) is None:
            raise NotImplementedError(
                f"{device.name} has no arrays: "
                f"define namespace() or asarray() on {type(self).__name__}"
            )
        if device.native is None:
            return xp.asarray(host)
        return xp.asarray(host, device=device.native)

    def to_numpy(self, device: Device, array: Any) -> np.ndarray:
        """Read an array back, keeping its dtype: by default with ``__array__`` or DLPack."""
        return plain_host_array(array)

    def holds(self, device: Device, array: Any) -> bool:
        """Whether `array` is on this device: by default, whether `asarray` makes its type."""
        return isinstance(array, device._array_type)

    def activated(self, device: Device, precision: str) -> AbstractContextManager[object]:
        """The context of a marked cell: make the device current, and restore it afterwards."""
        return nullcontext()

    def has_64_bits(self, device: Device) -> bool:
        """Whether 64-bit dtypes work just now. In some libraries that is a mode."""
        return True

    def with_64_bits(self, device: Device) -> AbstractContextManager[object]:
        """Turn that mode on, for a cell or a call that needs it."""
        return nullcontext()

    def wrap(self, device: Device, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        """`function` as it runs in one of `modes` other than ``eager``."""
        raise NotImplementedError(
            f"{type(self).__name__} lists the mode {mode!r}, so it must define wrap()"
        )

    def lazy_view(self, device: Device, array: Any) -> Any:
        """A view that is only marked as conjugated, or if real as negated; ``None`` if none is."""
        return None

    def synchronize(self, device: Device) -> None:
        """Wait for the device's queued work, and raise any error that it left."""

    def check(self, device: Device) -> None:
        """Raise if the device no longer works. Called after each cell, so keep it small."""

    def release_memory(self, device: Device) -> None:
        """Give back the freed memory that the library keeps. Called after a huge array is freed."""

    # The rest serves the built-in suite.

    def kernel(self, device: Device, op: str) -> Kernel | None:
        """The library's own `op`, with the reference's signature; ``None`` if it has none.

        A hand-written gradient is asked for by the reference's name for it, such as ``conv_vjp``.
        """
        return None

    def vjp(self, device: Device, function: Kernel) -> Kernel | None:
        """The gradient of `function` by the library's autodiff; ``None`` if it has none.

        `function` takes arrays by position and options by keyword, and returns an array or a tuple
        of them. Its gradient takes a cotangent like that result and then the same arguments, and
        returns a tuple with one array for each of the function's.
        """
        return None

    def branch(
        self,
        device: Device,
        condition: Any,
        if_true: Callable[[], Any],
        if_false: Callable[[], Any],
    ) -> Any:
        """Call one of two functions, as a boolean array says. A mode that traces needs its own."""
        return if_true() if condition else if_false()

    def accumulate(
        self, device: Device, step: Callable[[Any, Any], Any], state: Any, inputs: Sequence[Any]
    ) -> Sequence[Any]:
        """The states that ``state = step(state, x)`` goes through, one for each of `inputs`.

        A state or an input is an array or a tuple of them. Define it to use the library's own loop.
        """
        return [state := step(state, x) for x in inputs]

    def saved_activations(
        self, device: Device, function: Kernel, arrays: Sequence[Any]
    ) -> Sequence[Any] | None:
        """The arrays that ``function(*arrays)`` keeps for its gradient; ``None`` if unknown."""
        return None

    def speed_up(self, device: Device, function: Kernel, op: str, is_native: bool) -> Kernel:
        """`function`, made cheaper to call a few times. If `is_native`, keep its arithmetic."""
        return function

    def _plain_namespace(self, device: Device) -> Any:
        """A namespace that is enough to reshape and view arrays, and may be quicker to import."""
        return self.namespace(device)


class Device:
    """An array library on a platform. The library is imported when it is first needed."""

    def __init__(self, backend: Backend, info: DeviceInfo) -> None:
        self._backend = backend
        self._warm = False
        self.info = info
        if type(backend).to_numpy is not Backend.to_numpy:
            readers.add(self)

    def __repr__(self) -> str:
        return f"<Device {self.name}>"

    def __str__(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        """Such as ``cupy-rocm``."""
        return self.info.name

    @property
    def backend(self) -> str:
        return self.info.backend

    @property
    def platform(self) -> str:
        return self.info.platform

    @property
    def facts(self) -> Mapping[str, FactValue]:
        """What rules can match on. A fact that is unset is absent."""
        return MappingProxyType(self.info.facts)

    @cached_property
    def xp(self) -> Any:
        """The array API namespace."""
        if (xp := self._backend.namespace(self)) is None:
            raise NotImplementedError(
                f"{self.name} has no array namespace: "
                f"define namespace() on {type(self._backend).__name__}"
            )
        return xp

    @cached_property
    def native(self) -> Any:
        """The library's own device object, for a ``device=`` argument."""
        return self._backend.native(self)

    def asarray(self, host: Any, dtype: Any = None) -> Any:
        """A copy of `host` on this device, rounded to the nearest values of `dtype`.

        `host` is an array of any library, a number or nested lists. `dtype` is a name or any
        library's dtype; by default it is that of `host`.
        """
        values = to_host(host)
        if dtype is not None:
            name = self._name_of(dtype)
        else:
            name = values.dtype.name
            if name not in DTYPES:
                raise TypeError(
                    f"cannot make an array of numbers from a {type(host).__name__} of {name}"
                )
            if not hasattr(host, "dtype") and not (name in self.info.dtypes and self.has_64_bits):
                # Python's numbers ask for no width, so a device without 64 bits can take them.
                fits = "int" not in name or not needs_64_bits(values, name)
                name = NARROWED.get(name, name) if fits else name
        return self.taking(rounded(values, name))

    def to_numpy(self, array: Any) -> np.ndarray:
        """A copy of `array` in NumPy, with its dtype (bfloat16 and float8 by ``ml_dtypes``)."""
        return self.viewed(array).copy("K")

    def synchronize(self) -> None:
        """Wait for the work that is queued on the device."""
        self._backend.synchronize(self)

    def wrap(self, function: Callable[..., Any], mode: str) -> Callable[..., Any]:
        """`function` as it runs in `mode`, which is one of the device's, such as ``jit``."""
        self._require("mode", mode, self.info.modes)
        return function if mode == "eager" else self._backend.wrap(self, function, mode)

    # The rest serves the plugin, and is not public.

    def taking(self, host: np.ndarray) -> Any:
        """`asarray` for a new, contiguous array, whose memory the device may keep."""
        self._require("dtype", host.dtype.name, self.info.dtypes)
        array = self._backend.asarray(self, host)
        is_described = hasattr(array, "shape") and hasattr(array, "dtype")
        if not is_described and type(array).__module__ != "builtins":
            opaque_types.add(type(array))
        return array

    def viewed(self, array: Any) -> np.ndarray:
        """`to_numpy` for values that are read at once, which may share the array's memory."""
        import numpy as np

        return np.asarray(self._backend.to_numpy(self, array))

    def dtype(self, name: str) -> Any:
        name = self._name_of(name)
        self._require("dtype", name, self.info.dtypes)
        return self._backend.dtype(self, name)

    @property
    def plain_xp(self) -> Any:
        return self._backend._plain_namespace(self)

    @property
    def has_namespace(self) -> bool:
        return self.plain_xp is not None

    def member(self, name: str) -> Any:
        """One of the backend's members for the built-in suite. A method gets this device."""
        found = getattr(self._backend, name)
        return partial(found, self) if callable(found) else found

    def holds(self, array: Any) -> bool:
        """Whether `array` is this library's, and on this device."""
        return self._backend.holds(self, array)

    def activated(self, precision: str = "ieee") -> AbstractContextManager[object]:
        """The settings that a marked cell runs under."""
        if precision != "ieee":
            self._require("precision", precision, self.info.precisions)
        return self._backend.activated(self, precision)

    @property
    def has_64_bits(self) -> bool:
        return self._backend.has_64_bits(self)

    def with_64_bits(self, is_needed: bool = True) -> AbstractContextManager[object]:
        """The library's 64-bit mode, if it is needed. Otherwise the mode stays as it is."""
        return self._backend.with_64_bits(self) if is_needed else nullcontext()

    def warm_up(self) -> None:
        """Import and initialise the library, so that no test is billed for it."""
        if not self._warm:
            with many_imports():
                _ = self.plain_xp
                if self._backend.module is not None:
                    __import__(self._backend.module)
            self.check()
            self._warm = True

    @property
    def is_loaded(self) -> bool:
        """Whether a test can have used the device; true if the backend names no module."""
        module = self._backend.module
        return module is None or sys.modules.get(module) is not None

    def check(self) -> None:
        """Raise the error that queued work left, or that a dead device gives."""
        self._backend.synchronize(self)
        self._backend.check(self)

    @cached_property
    def _array_type(self) -> type:
        import numpy as np

        name = "float32" if "float32" in self.info.dtypes else min(self.info.dtypes)
        return type(self.asarray(np.zeros(1), name))

    def reads(self, array: Any) -> bool:
        try:
            return self.is_loaded and self.holds(array)
        except Exception:
            # A dead device, or one that makes no arrays, must not fail another device's test.
            return False

    def _name_of(self, dtype: Any) -> str:
        if (name := dtype_name(dtype) or dtype_name(getattr(dtype, "name", None))) is not None:
            return name
        for name in sorted(self.info.dtypes):
            if not isinstance(dtype, str) and self._backend.dtype(self, name) == dtype:
                return name
        raise TypeError(unknown("dtype", dtype, DTYPES))

    def _require(self, axis: str, value: str, present: Collection[str]) -> None:
        if value in present:
            return
        builtin = BUILTIN_AXES[axis]
        known = [*builtin, *sorted(set(present).difference(builtin))]
        if value not in known:
            raise ValueError(unknown(axis, value, known))
        has = ", ".join(str(name) for name in known if name in present)
        error = TypeError if axis == "dtype" else ValueError
        raise error(f"{self.name} has no {axis} {value}; it has {has}")
