"""The kernel and the reference, each as a function from a flat list of arrays to another."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Number
from typing import Any

from reference_ops._trees import leaves, tree_map

from ..devices import Device
from ..judge import trees
from ..judge.noise import UnboundedReferenceError
from .library import Library

__tracebackhide__ = True


@dataclass(frozen=True, eq=False)
class Arguments:
    """What both sides are called with."""

    positional: Mapping[str, Any]
    """By the names of the reference's parameters."""
    keywords: Mapping[str, Any]

    @classmethod
    def of(cls, reference: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
        names = _parameter_names(reference)[: len(args)]
        names += [f"args[{index}]" for index in range(len(names), len(args))]
        return cls(dict(zip(names, args, strict=True)), kwargs)

    @property
    def named(self) -> dict[str, Any]:
        return {**self.positional, **self.keywords}

    def leaves(self) -> Iterator[tuple[str, Any]]:
        """Yield each value that is no container, with its path, such as ``cache[0]``."""
        for name, value in self.named.items():
            yield from leaves(value, name, is_leaf=trees.is_array)


def _parameter_names(function: Any) -> list[str]:
    # A compiled function may not tell its parameters.
    with suppress(ValueError, TypeError):
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
        return [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return []


@dataclass(frozen=True, eq=False)
class Side:
    """The kernel or the reference, with the arrays that it gets."""

    function: Callable[..., Any]
    arguments: Arguments
    library: Library
    captured: Mapping[str, Any] = field(default_factory=dict)
    """The arrays with gradients that it reaches in other ways, as through a closure."""

    @cached_property
    def _modules(self) -> list[tuple[str, Any, Mapping[str, Any]]]:
        """The function, if it is a module, and those among the arguments: prefix, itself, state."""
        found = [("", self.function), *((f"{path}.", x) for path, x in self.arguments.leaves())]
        states = ((prefix, x, self.library.state_of(x)) for prefix, x in found)
        return [each for each in states if each[2]]

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The caller's arrays by name: the arguments', then the modules'. Each stands once."""
        given = [(path, x) for path, x in self.arguments.leaves() if self.library.owns(x)]
        taken = {*self.arguments.named, "cotangent"}
        for prefix, _, state in self._modules:
            given += [
                (prefix + k if prefix + k not in taken else f"self.{k}", x)
                for k, x in state.items()
            ]
        by_identity: dict[int, tuple[str, Any]] = {}
        for name, x in (*given, *self.captured.items()):
            by_identity.setdefault(id(x), (name, x))
        return dict(by_identity.values())

    @cached_property
    def own(self) -> list[str]:
        """The names of the arrays that belong to the function itself, if it is a module."""
        state = {id(x) for x in self.library.state_of(self.function).values()}
        passed = {id(x) for _, x in self.arguments.leaves()}
        return [name for name, x in self.arrays.items() if id(x) in state - passed]

    def run(
        self,
        copies: Mapping[str, Any],
        results_of: Callable[[trees.Tree, Mapping[str, Any]], Sequence[Any]],
        *,
        device: Device | None,
        differentiated: Sequence[str],
        cotangents: Mapping[int, tuple[str, Any]] | None = None,
    ) -> Sequence[Any]:
        """Call the function on `copies` of its arrays, and return its results or its gradients.

        Parameters
        ----------
        results_of
            Lists the results, from what the function returned and the arrays that it was given.
        device
            The kernel's; ``None`` for the reference.
        """
        library = self.library

        def call(variables: Sequence[Any]) -> Sequence[Any]:
            given = {**copies, **dict(zip(differentiated, variables, strict=True))}
            for name, x in self.arrays.items():
                if name not in self.captured:
                    given[name] = library.like(given[name], x, is_for_reference=device is None)
            copy_of = {id(x): given[name] for name, x in self.arrays.items()}
            returned, successors = self._call(copy_of, is_reference=device is None)
            given = {name: successors.get(id(x), x) for name, x in given.items()}
            return results_of(self._as_arrays(returned, device), given)

        captured = [
            (x, library.like(copies[name], x, is_for_reference=device is None))
            for name, x in self.captured.items()
        ]
        variables = [self.captured.get(name, copies[name]) for name in differentiated]
        with library.filled(captured):
            return library.differentiated(call, variables, cotangents)

    def other_sources(
        self, results: Sequence[Any], given: Mapping[str, Any], differentiated: Sequence[str]
    ) -> list[Any]:
        """Return the caller's arrays that the results have gradients for, beside those named."""
        sources = self.library.sources
        named = sources(given[name] for name in differentiated)
        # A module's parameter has been replaced by a copy, which stands for the caller's array.
        callers = {key: x for name, x in self.arrays.items() for key in sources([given[name]])}
        return [callers.get(key, x) for key, x in sources(results).items() if key not in named]

    def _as_arrays(self, returned: trees.Tree, device: Device | None) -> trees.Tree:
        """Return a result with arrays for its numbers, and with plain containers."""

        def converted(y: Any) -> trees.Tree:
            if _is_number(y):
                return self.library.scalar(y, device)
            opened = self.library.opened(y)
            return y if opened is y else self._as_arrays(opened, device)

        def is_leaf(y: Any) -> bool:
            return trees.is_array(y) or self.library.opened(y) is not y

        return tree_map(converted, returned, is_leaf=is_leaf)

    def _call(
        self, copy_of: Mapping[int, Any], *, is_reference: bool
    ) -> tuple[trees.Tree, dict[int, Any]]:
        """Return the result, and by the id of each copy the array that is now in its place.

        A function may change an argument by putting a new array into it, as in ``cache[0] = k``.
        """
        holders = {id(module) for _, module, _ in self._modules}

        def copy(x: Any) -> Any:
            return self.library.rebuilt(x, copy_of) if id(x) in holders else copy_of.get(id(x), x)

        def filled(value: Any) -> Any:
            held = {id(x) for _, x in leaves(value, is_leaf=trees.is_array)}
            if held.isdisjoint({*copy_of, *holders}):
                return value
            return tree_map(copy, value, is_leaf=trees.is_array)

        function = copy(self.function)
        passed = Arguments(
            {name: filled(value) for name, value in self.arguments.positional.items()},
            {name: filled(value) for name, value in self.arguments.keywords.items()},
        )
        values = {"": function, **passed.named}

        def call() -> tuple[trees.Tree, dict[int, Any]]:
            before = dict(self._reached(values))
            returned = function(*passed.positional.values(), **passed.keywords)
            if is_reference:
                self._check_changes(values, before)
            return returned, {
                id(before[path]): x
                for path, x in self._reached(values)
                if before.get(path, x) is not x
            }

        modules = [(module, filled(state)) for _, module, state in self._modules]
        outcome: tuple[trees.Tree, dict[int, Any]] = self.library.with_state(modules, call)
        return outcome

    def _reached(self, values: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
        """Yield each array that the named values hold, with its path."""
        for name, value in values.items():
            for path, x in leaves(value, name, is_leaf=trees.is_array):
                if self.library.owns(x):
                    yield path, x
                yield from ((f"{path}.{k}", y) for k, y in self.library.state_of(x).items())

    def _check_changes(self, values: Mapping[str, Any], before: Mapping[str, Any]) -> None:
        """Refuse a new array in a place that has no name of its own among `arrays`."""
        counts = Counter(map(id, before.values()))
        # A module may make a cache for itself.
        for path, x in self._reached({k: x for k, x in values.items() if not callable(x)}):
            if path not in before:
                raise UnboundedReferenceError(
                    f"the reference adds {path} to its argument, where it cannot be judged. "
                    "Return it, or pass an array for it to replace"
                )
            if x is not before[path] and counts[id(before[path])] > 1:
                raise UnboundedReferenceError(
                    f"the reference replaces {path}, whose array is passed in several places. "
                    "Pass a copy in each"
                )


def _is_number(value: object) -> bool:
    return isinstance(value, Number) and not trees.is_array(value)
