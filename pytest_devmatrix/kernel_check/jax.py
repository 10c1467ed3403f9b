"""JAX's arrays and autodiff, for `check_kernel`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax.extend.core import primitives

from ..backends.jax.autodiff import vjp
from ..devices import Device
from .library import Library, device_at


class Jax(Library):
    name = "jax"

    def owns(self, value: object) -> bool:
        # A random key has no values to copy, and is passed on as it is.
        return isinstance(value, jax.Array) and not jax.dtypes.issubdtype(
            value.dtype, jax.dtypes.prng_key
        )

    def device_of(self, arrays: Sequence[Any]) -> Device:
        if any(isinstance(x, jax.core.Tracer) for x in arrays):
            raise ValueError("check_kernel needs arrays with values: call it outside jit and grad")
        if any(len(x.devices()) > 1 for x in arrays):
            raise ValueError("check_kernel takes arrays that lie on one device, not sharded ones")
        natives = [x.device for x in arrays or [jax.numpy.zeros(())]]
        native = next((each for each in natives if each.platform != "cpu"), natives[0])
        return device_at("jax", native.platform, native)

    def scalar(self, number: complex, device: Device | None) -> Any:
        return jax.device_put(number, device and device.native)

    def like(self, copy: Any, array: Any, *, is_for_reference: bool) -> Any:
        if not getattr(array, "weak_type", False):
            return copy
        # An array that was made from a Python number takes on the dtype of the other operand.
        convert = primitives.convert_element_type_p
        return convert.bind(copy, new_dtype=copy.dtype, weak_type=True, sharding=None)

    def differentiated(
        self,
        function: Callable[[Sequence[Any]], Sequence[Any]],
        arrays: Sequence[Any],
        cotangents: Mapping[int, tuple[str, Any]] | None,
    ) -> Sequence[Any]:
        __tracebackhide__ = True
        if cotangents is None:
            return function(arrays)

        def with_cotangents(*variables: Any) -> list[Any]:
            __tracebackhide__ = True
            results = function(variables)
            return [results[place] for place in cotangents]

        return vjp(with_cotangents, [g for _, g in cotangents.values()], *arrays)


LIBRARY = Jax()
