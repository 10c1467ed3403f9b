"""Reading the ``devmatrix`` marker, and the names and values that tests ask about."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pytest

from ...core.axes import AxisValue
from ...core.device import ANY_ACCELERATOR, BUILTIN_PLATFORMS
from ...core.dtypes import DTYPES, GROUPS, dtype_name, expand_dtype
from ...core.errors import BadInputError, nearest, unknown
from ..config.options import MARKER
from ..config.project import Project
from .sizes import SizeLimits, read_sizes

_KEYWORDS = ("device", "needs", "only", "without")


@dataclass(frozen=True, slots=True)
class Marker:
    """A test's markers, merged and checked."""

    axes: Mapping[str, tuple[AxisValue, ...]]
    devices: tuple[str, ...]
    needs: frozenset[str]
    only: frozenset[str] | None
    without: frozenset[str] = frozenset()
    sizes: SizeLimits = ()
    outright_dtypes: frozenset[str | None] = frozenset()
    """Those that it names one by one, and not only through a group such as ``floating``."""


class KnownNames:
    """The axes, capabilities and devices that a test may name."""

    def __init__(self, project: Project, *, conformance: bool) -> None:
        self.axes = project.matrix.axes(conformance)
        self._capabilities = project.matrix.capabilities(conformance)
        self.ops = project.ops.builtin() if conformance else project.ops
        self.is_conformance = conformance
        self._project = project

    def marker_of(self, node: pytest.Item) -> Marker:
        keywords = _keywords(node)
        sizes = keywords.pop("sizes", None)
        if "sizes" in self.axes and not isinstance(sizes, Mapping | None):
            raise BadInputError(
                "sizes= limits cases, so it cannot narrow the matrix's axis 'sizes'; "
                "rename that axis in the matrix and in your tests"
            )
        if "without" in self.axes and "without" in keywords:
            raise BadInputError(
                "without= filters cases, so it cannot narrow the matrix's axis 'without'; "
                "rename that axis in the matrix and in your tests"
            )
        for name in keywords:
            if name not in self.axes and name not in _KEYWORDS:
                raise BadInputError(unknown("keyword", name, [*self.axes, *_KEYWORDS, "sizes"]))
        devices, needs, only, without = (keywords.pop(name, None) for name in _KEYWORDS)
        if devices is not None and not _listed(devices):
            raise BadInputError("device= has no values")
        return Marker(
            axes={name: self.values(name, given) for name, given in keywords.items()},
            devices=tuple(map(self._pattern, _listed(devices))),
            needs=frozenset(map(self.capability, _listed(needs))),
            only=None if only is None else frozenset(map(self.capability, _listed(only))),
            without=frozenset(map(self.capability, _listed(without))),
            sizes=() if sizes is None else read_sizes(sizes),
            outright_dtypes=frozenset(
                dtype_name(given)
                for given in _listed(keywords.get("dtype"))
                if str(given).lower() not in GROUPS
            ),
        )

    def capability(self, name: object) -> str:
        if not isinstance(name, str) or name not in self._capabilities:
            raise BadInputError(unknown("capability", name, sorted(self._capabilities)))
        return name

    def values(self, axis: str, given: object) -> tuple[AxisValue, ...]:
        if axis not in self.axes:
            raise BadInputError(unknown("axis", axis, self.axes))
        values = [value for one in _listed(given) for value in self._expand(axis, one)]
        if not values:
            raise BadInputError(f"{axis}= has no values")
        return tuple(dict.fromkeys(values))

    def defaults(self, axis: str) -> tuple[AxisValue, ...]:
        """What an argument takes if the marker does not narrow it."""
        values = self.axes[axis]
        if axis == "dtype" and values == DTYPES:
            return GROUPS["inexact"]
        return self._project.matrix.default_ops if axis == "op" else values

    def _expand(self, axis: str, value: Any) -> Sequence[AxisValue]:
        known = self.axes[axis]
        if axis == "dtype":
            names = [name for name in expand_dtype(value) or () if name in known]
            if names:
                return names
            raise BadInputError(unknown("dtype", value, [*known, *GROUPS]))
        if axis == "ndim" and str(value).isdecimal():
            return [int(value)]
        # Values are compared as text, since a matrix's `1` and a marker's `"1"` mean the same.
        matching = [candidate for candidate in known if str(candidate) == str(value)]
        if not matching:
            raise BadInputError(unknown(axis, value, known))
        return matching[:1]

    def _pattern(self, given: object) -> str:
        project = self._project
        pairs = {(b, p) for b, platforms in BUILTIN_PLATFORMS.items() for p in platforms}
        for profile in project.matrix.profiles.values():
            pairs.add((str(profile.facts["backend"]), str(profile.facts["platform"])))
        others = set(project.third_parties)
        pairs |= {(backend.name, p) for backend in project.backends for p in backend.platforms}
        known = {ANY_ACCELERATOR, *others, *_patterns_for(pairs)}
        pattern = str(given).lower()
        if pattern not in known:
            known.update(_patterns_for((each.backend, each.platform) for each in project.present))
        # A backend of the project's own may have platforms that are neither present nor declared.
        could_be_theirs = pattern.rpartition("-")[0] in others or (
            bool(others) and nearest(pattern, known) is None
        )
        if pattern not in known and not could_be_theirs:
            known.update(_patterns_for(project.extension_devices))
            if pattern not in known:
                raise BadInputError(unknown("device", given, sorted(known)))
        return pattern


def _patterns_for(devices: Iterable[tuple[str, str]]) -> Iterator[str]:
    for backend, platform in devices:
        yield from (backend, platform, f"{backend}-{platform}", f"{backend}-{ANY_ACCELERATOR}")


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    if isinstance(given, set | frozenset):
        return sorted(given, key=str)
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes | type)
    return list(given) if several else [given]


def _keywords(node: pytest.Item) -> dict[str, Any]:
    """Merge a test's markers. The nearest wins each key, and ``None`` cancels an outer one."""
    keywords: dict[str, Any] = {}
    for holder in node.listchain():
        for mark in _outermost_first(holder):
            if mark.args:
                raise BadInputError(
                    f"the marker takes keywords only, as in {MARKER}(op={mark.args[0]!r})"
                )
            keywords.update(mark.kwargs)
    return {name: value for name, value in keywords.items() if value is not None}


def _outermost_first(holder: Any) -> list[pytest.Mark]:
    marks = [mark for mark in holder.own_markers if mark.name == MARKER]
    if len(marks) < 2:
        return marks
    # pytest lists a base class's markers first, stacked decorators from the innermost out, and
    # those of a `pytest.param` last.
    if isinstance(holder, pytest.Class):
        owners = [_marks_of(cls) for cls in reversed(holder.obj.__mro__)]
    else:
        owners = [_marks_of(getattr(holder, "obj", None))]
    declared = [mark for owned in owners for mark in reversed(owned)]
    rank = {id(mark): place for place, mark in enumerate(declared)}
    return sorted(marks, key=lambda mark: rank.get(id(mark), len(rank)))


def _marks_of(owner: object) -> list[Any]:
    marks = getattr(owner, "__dict__", {}).get("pytestmark", [])
    return [getattr(mark, "mark", mark) for mark in (marks if isinstance(marks, list) else [marks])]
