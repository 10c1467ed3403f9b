"""Checking that the private names which we use of other projects are still there.

Any release may move such a name. Some would then raise deep inside a hook; others would just stop
matching, and a rule would lose its hold. So code that uses such names lists them for a check.
"""

from __future__ import annotations

import inspect
import platform
import sys
from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from types import CodeType, ModuleType
from typing import TypeAlias

from .errors import BadInputError

PrivateNames: TypeAlias = Mapping[str, str]
"""Maps ``module:attribute`` to the words that the code of this function or class must use.

The words, parted by spaces, are what cannot be looked up from outside: the attributes of an
instance, arguments, and the names of inner functions and variables.
"""


class MovedNameError(BadInputError):
    def __init__(self, path: str, word: str = "") -> None:
        name = path.replace(":", ".")
        ours, theirs = _release_of("pytest_devmatrix"), _release_of(name.partition(".")[0])
        super().__init__(
            f"{ours} does not work with {theirs}: it relies on "
            f"{f'{word!r} in {name}' if word else name}, which has moved or changed. "
            f"Upgrade pytest-devmatrix, or install another release of {theirs.partition(' ')[0]}"
        )


def check_names(names: PrivateNames) -> None:
    for path, words in names.items():
        try:
            found = resolve_name(path)
        except (ImportError, AttributeError):
            raise MovedNameError(path) from None
        missing, used = set(words.split()), _words_in(found)
        # A large class has thousands of words, and every run waits for this.
        while missing and (word := next(used, None)) is not None:
            missing.discard(word)
        if missing:
            raise MovedNameError(path, min(missing))


def check_names_if_imported(module: str, names: PrivateNames) -> None:
    # A module that loads lazily has another type until it is first used.
    if type(sys.modules.get(module)) is ModuleType:
        check_names(names)


def _words_in(thing: object) -> Iterator[str]:
    if isinstance(thing, str):
        yield thing
    elif isinstance(thing, CodeType):
        yield thing.co_name
        yield from (*thing.co_names, *thing.co_varnames, *thing.co_cellvars, *thing.co_freevars)
        yield from _words_in(thing.co_consts)
    elif isinstance(thing, tuple):
        for part in thing:
            yield from _words_in(part)
    elif isinstance(thing, type):
        for base in thing.__mro__:
            yield from vars(base)
            yield from _words_in(tuple(filter(inspect.isfunction, vars(base).values())))
    elif inspect.isfunction(thing) or inspect.ismethod(thing):
        yield from _words_in(getattr(inspect.unwrap(thing), "__code__", None))


def _release_of(package: str) -> str:
    """Such as ``pytest-xdist 3.8.0``."""
    from importlib.metadata import packages_distributions, version

    if package in sys.stdlib_module_names:
        return f"Python {platform.python_version()}"
    # An editable install, such as ours may be, need not list its packages.
    known = {"pytest_devmatrix": ["pytest-devmatrix"], **packages_distributions()}
    if package in known:
        return f"{known[package][0]} {version(known[package][0])}"
    return f"{package} {getattr(sys.modules.get(package), '__version__', 'of unknown version')}"
