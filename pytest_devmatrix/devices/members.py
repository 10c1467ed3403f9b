"""Checking that a backend's members are what `Backend` describes, and are spelt as it spells them.

A member that is not would leave the default in force, and tests would be skipped for no reason.
"""

from __future__ import annotations

import dis
import inspect
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from os import PathLike
from pathlib import Path
from types import CodeType
from typing import Any

from ..core.axes import BUILTIN_AXES
from ..core.errors import BadInputError
from .device import Backend
from .facts import NAME, NAME_RULE

_YAML = (".yaml", ".yml")
# The other methods are called for their effect or for one value, so none can be a generator.
_MAY_YIELD = ("dtypes", "modes", "precisions")
# Two names that the test of spelling gets wrong: the singular of a member, and another derivative.
_IS_MISSPELLING = {("matrix", "matrices"): True, ("jvp", "vjp"): False}
# One wrong letter among six gives 0.83.
_LEAST_LIKENESS = 0.82


def check_members(backend: Backend, where: str) -> None:
    """Raise `BadInputError` for each member that is malformed or misspelt."""
    members = [name for name in vars(Backend) if not name.startswith("_")]
    own = _own_attributes(backend)
    problems = [
        f"{where}: its {name!r} must be {wanted}; mend it, or rename it if it is for something else"
        for name in members
        if name in own and (wanted := _wanted(backend, name, name))
    ]
    problems += [
        f"{where}: {name!r} is no member of Backend; did you mean {member!r}? "
        "If not, start its name with '_'"
        for name in own
        if name not in members and not name.startswith("_")
        for member in members
        if member not in own and _stands_for(backend, name, member, own)
    ]
    if problems:
        raise BadInputError("\n".join(problems))


def rule_files(backend: Backend) -> list[Path]:
    """The YAML files that the backend's ``matrices`` names."""
    given = [Path(entry) for entry in _entries(backend.matrices)]
    if all(path.is_absolute() for path in given):
        return given
    owner = next((kind for kind in type(backend).__mro__ if "matrices" in vars(kind)), None)
    if owner is None or "matrices" in vars(backend):
        owner = type(backend)
    return [Path(inspect.getfile(owner)).parent / path for path in given]


def _own_attributes(backend: Backend) -> dict[str, Any]:
    """What the instance and its classes define, as written: no property is read."""
    holders = [kind for kind in reversed(type(backend).__mro__) if kind not in Backend.__mro__]
    return {name: value for holder in (*holders, backend) for name, value in vars(holder).items()}


def _wanted(backend: Backend, name: str, member: str) -> str | None:
    """What `member` must be, if the backend's attribute `name` is something else."""
    default = getattr(Backend, member)
    if callable(default):
        return _wanted_of_method(backend, name, member)
    try:
        value = getattr(backend, name)
    except Exception as error:
        return f"readable, but it raised {error!r:.100}"
    fits, wanted = _form_of_value(member, value)
    return None if fits else f"{wanted}, not {value!r:.60}"


def _form_of_value(member: str, value: Any) -> tuple[bool, str]:
    """Whether `value` suits a member that is no method, and what would."""
    match member:
        case "platforms":
            is_list = isinstance(value, list | tuple)
            fits = is_list and all(isinstance(x, str) and NAME.fullmatch(x) for x in value)
            return fits, f"a list of names, each of {NAME_RULE}"
        case "module":
            is_name = isinstance(value, str) and all(map(str.isidentifier, value.split(".")))
            return is_name or value is None, "the name by which the library is imported"
        case "matrices":
            fits = all(
                isinstance(entry, str | PathLike) and Path(entry).suffix.lower() in _YAML
                for entry in _entries(value)
            )
            return fits, "a list of .yaml files"
        case "slow_modes":
            # A backend may have modes of its own, so only a near miss is refused.
            modes = [str(mode) for mode in BUILTIN_AXES["mode"]]
            fits = all(
                isinstance(entry, str) and not any(_is_misspelling(entry, mode) for mode in modes)
                for entry in _entries(value)
            )
            return fits, f"a list of modes, such as {', '.join(modes)}"
    return isinstance(value, bool), "True or False"


def _wanted_of_method(backend: Backend, name: str, member: str) -> str | None:
    parameters = list(inspect.signature(getattr(Backend, member)).parameters)
    wanted = f"a method {member}({', '.join(parameters)})"
    if _is_property(inspect.getattr_static(backend, name)):
        # Reading it might load the library.
        return f"{wanted}, not a property"
    method = getattr(backend, name)
    if not callable(method):
        return f"{wanted}, not {method!r:.60}"
    if inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method):
        return f"{wanted} that is not async"
    if inspect.isgeneratorfunction(method) and member not in _MAY_YIELD:
        advice = "has @contextlib.contextmanager" if member == "activated" else "does not yield"
        return f"{wanted} that {advice}"
    try:
        # A decorator may supply some of the arguments of the function that it wraps.
        signature = inspect.signature(method, follow_wrapped=False)
    except (TypeError, ValueError):
        # Compiled code need not show its parameters.
        return None
    try:
        signature.bind(*parameters[1:])
    except TypeError:
        return f"{wanted}, but after self it takes ({', '.join(signature.parameters)})"
    return None


def _is_property(declared: Any) -> bool:
    # classmethod, partialmethod and the like are descriptors too, but give methods.
    is_method = callable(declared) or "method" in type(declared).__name__
    return not is_method and hasattr(declared, "__get__")


def _stands_for(backend: Backend, name: str, member: str, own: dict[str, Any]) -> bool:
    """Whether `name` is spelt nearly as `member`, has its form, and serves nothing else."""
    if not _is_misspelling(name, member) or name in _names_read(own.values()):
        return False
    if isinstance(getattr(Backend, member), bool):
        # No name of a flag is near an everyday word.
        return True
    return not _is_property(own[name]) and _wanted(backend, name, member) is None


def _is_misspelling(name: str, right: str) -> bool:
    if name == right or (name, right) in _IS_MISSPELLING:
        return _IS_MISSPELLING.get((name, right), False)
    a, b = (text.replace("_", "").casefold() for text in (name, right))
    is_alike = abs(len(a) - len(b)) <= 1 and SequenceMatcher(None, a, b).ratio() >= _LEAST_LIKENESS
    return is_alike or sorted(a) == sorted(b)


def _names_read(attributes: Iterable[Any]) -> Iterator[str]:
    """The attributes that the code of these functions reads; one that is only set is unused."""
    for attribute in attributes:
        function = inspect.unwrap(attribute) if inspect.isfunction(attribute) else attribute
        if isinstance(function, staticmethod | classmethod | property):
            function = function.fget if isinstance(function, property) else function.__func__
        code = function.__code__ if inspect.isfunction(function) else function
        if isinstance(code, CodeType):
            steps = dis.get_instructions(code)
            yield from (s.argval for s in steps if s.opname in ("LOAD_ATTR", "LOAD_METHOD"))
            yield from _names_read(code.co_consts)


def _entries(value: Any) -> Iterable[Any]:
    """One name may stand for a list of one."""
    return value if isinstance(value, list | tuple | set | frozenset) else (value,)
