"""JAX's arrays and autodiff, for `check_kernel`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax.extend.core import primitives
from jax.tree_util import keystr

from ..devices import Device
from ..judge import trees
from ..judge.autodiff.jax import vjp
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

    def state_of(self, value: object) -> Mapping[str, Any]:
        """A registered pytree, such as a module of Equinox or Flax, has its arrays as its state."""
        if not _is_registered(value):
            return super().state_of(value)
        found = jax.tree.leaves_with_path(value)
        return {keystr(path).removeprefix("."): x for path, x in found if self.owns(x)}

    def rebuilt(self, module: Any, copy_of: Mapping[int, Any]) -> Any:
        if not _is_registered(module):
            return super().rebuilt(module, copy_of)
        return jax.tree.map(lambda x: copy_of.get(id(x), x), module)

    def opened(self, result: Any) -> Any:
        return (_is_registered(result) and self.state_of(result)) or super().opened(result)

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


def _is_registered(value: object) -> bool:
    """Whether it is a container that only JAX knows how to open."""
    return trees.children(value) is None and not jax.tree_util.all_leaves([value])


LIBRARY = Jax()
