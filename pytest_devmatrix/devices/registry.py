"""Which backend answers to each name."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.device import ANY_ACCELERATOR, BUILTIN_PLATFORMS
from ..core.errors import BadInputError
from .device import Backend
from .facts import NAME, NAME_RULE
from .library import is_builtin
from .members import check_members


def by_name(backends: Iterable[Backend]) -> dict[str, Backend]:
    """Return the backends in force: the built-in names in their order, then the others sorted.

    The order of `backends`, which follows the order in which plugins load, never matters.
    """
    chosen: dict[str, Backend] = {}
    for backend in backends:
        _validate(backend)
        rival = chosen.get(backend.name)
        if rival is None or is_builtin(rival):
            chosen[backend.name] = backend
        elif not is_builtin(backend) and type(rival) is not type(backend):
            raise BadInputError(
                f"two backends are named {backend.name!r}: {_class_of(rival)} and "
                f"{_class_of(backend)}; rename one"
            )
    order = [*BUILTIN_PLATFORMS, *sorted(chosen)]
    return {name: chosen[name] for name in order if name in chosen}


def _class_of(backend: Backend) -> str:
    return f"{type(backend).__module__}.{type(backend).__qualname__}"


def _validate(backend: object) -> None:
    if isinstance(backend, type):
        raise BadInputError(
            f"pytest_devmatrix_backends gave the class {backend.__name__}; "
            f"give an instance, {backend.__name__}()"
        )
    if not isinstance(backend, Backend):
        raise BadInputError(
            f"pytest_devmatrix_backends gave {backend!r:.60}, which is not a Backend; "
            "subclass pytest_devmatrix.Backend"
        )
    where = f"backend {_class_of(backend)}"
    name = getattr(backend, "name", None)
    if name is None:
        raise BadInputError(f"{where} has no name; set its 'name' attribute")
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise BadInputError(f"{where} is named {name!r}; use {NAME_RULE}")
    if name == ANY_ACCELERATOR or any(name in known for known in BUILTIN_PLATFORMS.values()):
        raise BadInputError(f"{where} is named {name!r}, which as a pattern means a platform")
    if not is_builtin(backend):
        check_members(backend, where)
