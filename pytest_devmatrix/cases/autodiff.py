"""Making the gradient of a function with a library's autodiff."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from ..core.errors import BadInputError, UnsupportedError
from ..judge import trees
from .answer import InPlace

if TYPE_CHECKING:
    from ..devices import Device, Kernel


def backend_kernel(device: Device, member: str, about: object) -> Kernel | None:
    """Return the function that one of the backend's methods gives, if it gives one."""
    found: Kernel | None = device.member(member)(about)
    if found is not None and not callable(found):
        wrong = f"{member}() must return a function or None, not {found!r:.60}"
        raise BadInputError(f"the backend {device.backend!r}: {wrong}")
    return found


def autodiff_of(device: Device) -> Callable[[Kernel], Kernel]:
    """Return what gives the gradient of a function of plain arrays on this device."""

    def autodiff(function: Kernel) -> Kernel:
        if (found := backend_kernel(device, "vjp", function)) is None:
            raise UnsupportedError(f"{device.backend} has no autodiff")
        return found

    return autodiff


def vjp_of(
    autodiff: Callable[[Kernel], Kernel],
    function: Kernel,
    part: Callable[[trees.Tree], trees.Tree] | None = None,
) -> Kernel:
    """Return the ``_vjp`` of `function`, or of a `part` of its result.

    `autodiff` takes functions of plain arrays, so any other is flattened for it. The gradients are
    those of the positional arguments that hold arrays, each in its structure.
    """
    plain = autodiff(function)

    def vjp(cotangent: trees.Tree, *arguments: Any, **options: Any) -> Any:
        if part is None and all(map(trees.is_array, (cotangent, *arguments))):
            return plain(cotangent, *arguments, **options)

        def flattened(*arrays: Any) -> Any:
            result = function(*trees.refill(arguments, arrays), **options)
            return _alone_or_all(result if part is None else part(result))

        gradients = autodiff(flattened)(_alone_or_all(cotangent), *trees.flat(arguments))
        refilled = trees.refill(arguments, gradients)
        return tuple(x for x in refilled if x is None or trees.has_arrays(x))

    return vjp


def vjp_by_name(
    autodiff: Callable[[Kernel], Kernel],
    function: Kernel,
    part: Callable[[trees.Tree], trees.Tree],
    *,
    positional: Sequence[str],
    wanted: Sequence[str],
    changed: Sequence[str],
    scratch: Collection[str] = (),
) -> Kernel:
    """Return a ``_vjp`` that gives the gradients of the `wanted` arguments alone.

    `positional` names the arguments that go by position. `function` changes those in `changed`,
    which are results, and may destroy those in `scratch`.
    """
    written = (*changed, *scratch)

    def vjp(cotangent: trees.Tree, /, *arguments: Any, **options: Any) -> Any:
        named = {**dict(zip(positional, arguments, strict=True)), **options}

        def of_wanted(*values: Any) -> Any:
            given = dict(named)
            for name, value in zip(wanted, values, strict=True):
                # An autodiff does not let a function change the variables themselves.
                given[name] = trees.map_arrays(lambda x: x * 1, value) if name in written else value
            result = function(*map(given.get, positional), **{k: given[k] for k in options})
            return InPlace(result, {name: given[name] for name in changed}) if changed else result

        return vjp_of(autodiff, of_wanted, part)(cotangent, *map(named.get, wanted))

    return vjp


def _alone_or_all(tree: trees.Tree) -> Any:
    arrays = trees.flat(tree)
    return arrays[0] if len(arrays) == 1 else arrays
